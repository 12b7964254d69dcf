// Scatter plots: one set of points, grouped by whatever the reader colours them by.
const CLASS_COLOURS = THEME.range.category;
const GREY = { colour: "var(--faint)", shape: "circle" };

// A class has the same look whether it is the truth or the prediction. The rarest share one.
function looksOf(codes, names) {
  const counts = Map.groupBy(codes.filter((code) => code >= 0), (code) => code);
  const commonest = [...counts.keys()].sort((a, b) => counts.get(b).length - counts.get(a).length || a - b);
  const looks = new Map(commonest.slice(0, 2 * CLASS_COLOURS.length).sort((a, b) => a - b).map((code, place) => [code, {
    series: names[code],
    colour: CLASS_COLOURS[place % CLASS_COLOURS.length],
    shape: Object.keys(SHAPES)[(place + 2 * Math.floor(place / CLASS_COLOURS.length)) % 5],
    order: place + 1,
  }]));
  const [noise, others] = [{ series: "(noise)", ...GREY, shape: "cross", order: -1 }, { series: "(others)", ...GREY, order: 0 }];
  return (code) => looks.get(code) ?? (code < 0 ? noise : others);
}

function setUpEmbedding(section) {
  const saved = savedIn(section);
  const [figure] = figuresIn(section);
  const rows = saved.ids.map((_, row) => row);
  const [modelPicker, spacePicker] = [pickerOf(section, "model"), pickerOf(section, "space")];
  const plain = { series: "Right", ...GREY, order: 0 };
  const wrong = { series: "Wrong", colour: "var(--bad)", shape: "cross", order: 1 };

  figure.groups = () => {
    const space = saved.spaces[picked(section, "space")];
    const model = modelPicker && picked(section, "model");
    const labels = model && saved.labels[model];
    const labelNames = saved.clusters?.[model] ?? saved.classes;
    const classLook = looksOf([...(saved.truth ?? []), ...(saved.clusters ? [] : Object.values(saved.labels).flat())], saved.classes);
    const clusterLook = saved.clusters && labels && looksOf(labels, labelNames);
    const lookOf = {
      truth: (row) => classLook(saved.truth[row]),
      prediction: (row) => classLook(labels[row]),
      cluster: (row) => clusterLook(labels[row]),
      error: (row) => (labels[row] === saved.truth[row] ? plain : wrong),
    }[picked(section, "colouring")];
    return [...Map.groupBy(rows, lookOf)].sort(([a], [b]) => a.order - b.order).map(([look, members]) => ({
      ...look,
      x: members.map((row) => space.x[row]),
      y: members.map((row) => space.y[row]),
      id: members.map((row) => saved.ids[row]),
      truth: members.map((row) => saved.classes[saved.truth?.[row]] ?? ""),
      label: members.map((row) => labelNames[labels?.[row]] ?? ""),
      image: members.map((row) => saved.images?.[row] ?? ""),
    }));
  };

  // A pipeline's own layout and the Model picker always name the same model.
  function keepInStep(changed) {
    const [owner, model] = [saved.spaces[picked(section, "space")].model, modelPicker && picked(section, "model")];
    if (!modelPicker || owner === null || owner === model) return;
    if (changed === "space") return pickEverywhere(modelPicker, owner);
    const place = [model, null].map((one) => saved.spaces.findIndex((space) => space.model === one)).find((one) => one >= 0);
    if (place !== undefined) pickEverywhere(spacePicker, String(place));
  }

  function describe() {
    const [space, colouring] = [saved.spaces[picked(section, "space")], picked(section, "colouring")];
    const model = modelPicker && picked(section, "model");
    const colours = { truth: "the true class", prediction: `the predictions of ${model}`, cluster: `the clusters of ${model}`, error: `the errors of ${model}` };
    const effect = space.model === model ? "" : colouring === "truth"
      ? " Choosing a model changes neither, only the labels under the pointer."
      : " Choosing a model changes the colours, and not this layout.";
    section.querySelector("[data-show='space']").textContent = space.note;
    section.querySelector("[data-show='view']")?.replaceChildren(
      `The layout is ${space.model === null ? space.title : `that of ${space.model}`}, and the colours are ${colours[colouring]}.`,
      modelPicker && !modelPicker.hidden ? effect : "");
  }

  section.addEventListener("pick", (event) => {
    keepInStep(event.detail);
    describe();
    figure.redraw();
  });
  keepInStep(choices.get(`${choices.prefixOf(section)}model`).length ? "model" : "space");
  describe();
}

all("[data-section='embeddings']:has(.chart)").forEach(setUpEmbedding);

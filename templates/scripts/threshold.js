// The threshold explorer. The page holds exact counts for each threshold, and all else follows from them.
function outcomeAt(model, place) {
  const [tp, fp] = [model.tp[place], model.fp[place]];
  const [fn, tn] = [Math.max(0, model.positives - tp), Math.max(0, model.negatives - fp)];
  const rates = { precision: tp / (tp + fp), recall: tp / model.positives, specificity: tn / model.negatives };
  return { place, threshold: model.thresholds[place], tp, fp, fn, tn, ...rates, f1: (2 * tp) / (2 * tp + fp + fn) };
}

function setUpExplorer(section) {
  const models = savedIn(section);
  const slider = section.querySelector("[type='range']");
  const field = (name) => section.querySelector(`[data-show="${name}"]`);
  const input = (name) => section.querySelector(`[name="${name}"]`);
  const typed = (name) => input(name).valueAsNumber;
  const [roc, precision] = figuresIn(section);
  const boxes = ["false_positive", "false_negative", "recall"].map(input);
  const nameOf = (box) => `${section.id}-${box.name}`;
  // The target is a goal's name or a threshold. It outlasts the model, so that each is solved for the same.
  const aimAt = (...target) => (choices.set(section.id, target), solve());
  let model, outcomes;

  function show(place, message = "", threshold = outcomes[place].threshold) {
    const now = { ...outcomes[place], threshold };
    slider.value = place;
    slider.ariaValueText = input("threshold").value = now.threshold;
    field("yaml").textContent = `threshold: ${now.threshold}`;
    field("outcome").textContent = message;
    for (const [name, total] of Object.entries({ tp: model.positives, fn: model.positives, fp: model.negatives, tn: model.negatives })) {
      field(name).textContent = formatCount(now[name]);
      field(name).parentElement.dataset.sort = Number(now[name].toPrecision(10));
      field(name).parentElement.style.setProperty("--heat", now[name] && 0.15 + (0.85 * now[name]) / total);
    }
    for (const name of ["precision", "recall", "specificity", "f1"]) {
      field(name).textContent = Number.isNaN(now[name]) ? "–" : now[name].toFixed(3);
    }
    roc.show("point", [{ x: 1 - now.specificity, y: now.recall }]);
    precision.show("point", Number.isNaN(now.precision) ? [] : [{ x: now.recall, y: now.precision }]);
  }

  function load() {
    model = models[picked(section, "model")];
    outcomes = model.thresholds.map((_, place) => outcomeAt(model, place));
    slider.max = outcomes.length - 1;
    slider.style.setProperty("--colour", model.colour);
    field("offered").textContent = model.every
      ? "The slider offers every distinct outcome, and the counts are exact."
      : `The slider offers ${outcomes.length} thresholds, and the counts are exact at each. ${model.optimal
        ? "Among them are the best of all for F1, for any costs and for each half percent of recall."
        : "The buttons find the best of these, and another threshold may do a little better."}`;
    roc.redraw();
    precision.redraw();
    solve();
  }

  function curve(x, y) {
    const step = Math.ceil(outcomes.length / 600);
    const points = outcomes.filter((one) => one.place % step === 0 && !Number.isNaN(y(one))).reverse();
    const [xs, ys] = [points.map(x), points.map(y)];
    return [{ series: model.series, model: model.series, colour: model.colour, dash: model.dash, x: [0, ...xs], y: [y === recallOf ? 0 : ys[0], ...ys] }];
  }
  const recallOf = (one) => one.recall;
  roc.groups = () => curve((one) => 1 - one.specificity, recallOf);
  precision.groups = () => curve(recallOf, (one) => one.precision);

  const best = (among, merit) => among.reduce((leader, one) => (merit(one) > merit(leader) ? one : leader));
  const goals = {
    start: () => show(model.start),
    f1: () => show(best(outcomes, (one) => one.f1).place),
    cost() {
      if (!(typed("false_positive") >= 0 && typed("false_negative") >= 0)) return show(model.start, "Type two costs of 0 or more.");
      const cost = (one) => one.fp * typed("false_positive") + one.fn * typed("false_negative");
      const cheapest = best(outcomes, (one) => -cost(one));
      show(cheapest.place, `Costs ${formatCount(cost(cheapest))} in all, or ${formatCount(cost(cheapest) / (model.positives + model.negatives))} a row.`);
    },
    recall() {
      const enough = outcomes.filter((one) => one.recall >= typed("recall") && one.tp + one.fp > 0);
      if (!enough.length || typed("recall") < 0) return show(model.start, "Type a recall from 0 to 1.");
      show(best(enough, (one) => one.precision).place);
    },
  };

  function solve() {
    const [target = "start"] = choices.get(section.id);
    for (const button of all("[data-goal]:not([data-goal='start'])", section)) button.ariaPressed = button.dataset.goal === target;
    const wanted = Number.parseFloat(target);
    if (!Number.isFinite(wanted)) return goals[Object.hasOwn(goals, target) ? target : "start"]();
    const next = outcomes.find((one) => one.threshold >= wanted) ?? outcomes.at(-1);
    if (next.threshold === wanted || (model.every && Number(wanted.toPrecision(6)) === wanted)) return show(next.place, "", wanted);
    // A lower threshold never has less recall than the one that was typed.
    const lower = outcomes.findLast((one) => one.threshold < wanted);
    show(lower?.place ?? 0, `This is the nearest ${lower ? "below" : "to"} ${wanted} on offer.`);
  }

  for (const button of all("[data-goal]", section)) {
    button.onclick = () => (button.dataset.goal === "start" ? aimAt() : aimAt(button.dataset.goal));
  }
  for (const box of boxes) {
    choices.follow(nameOf(box), () => {
      const [value = box.defaultValue] = choices.get(nameOf(box));
      if (box.value !== value) box.value = value;
      // The arrow keys change the last digit. Left to itself, the browser steps by 1.
      const decimals = box.value.split(".")[1]?.length ?? 0;
      box.step = `1e-${Math.max(decimals, box.name === "recall" ? 2 : 0)}`;
    });
    box.oninput = () => {
      choices.set(nameOf(box), box.value === box.defaultValue ? [] : [box.value]);
      aimAt(box.name === "recall" ? "recall" : "cost");
    };
  }
  input("threshold").onchange = () => (Number.isNaN(typed("threshold")) ? show(slider.value, "Type a number.") : aimAt(typed("threshold")));
  input("threshold").onkeydown = (event) => {
    const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!step) return;
    event.preventDefault(); // the thresholds on offer are not evenly spaced
    if (outcomes[slider.valueAsNumber + step]) aimAt(outcomes[slider.valueAsNumber + step].threshold);
  };
  slider.oninput = () => aimAt(outcomes[slider.value].threshold);
  section.querySelector("[data-copy]").onclick = async () => {
    getSelection().selectAllChildren(field("yaml"));
    try {
      await navigator.clipboard.writeText(field("yaml").textContent);
      field("outcome").textContent = "Copied.";
    } catch {
      field("outcome").textContent = "Selected; copy it with the keyboard.";
    }
  };
  section.addEventListener("pick", load);
  load();
  choices.follow([section.id, ...boxes.map(nameOf)], solve);
  addEventListener("pageshow", solve); // a threshold that was typed and never entered
}

all("[data-section='threshold']:has(.explorer)").forEach(setUpExplorer);

// The confusion matrix: counts or shares, and the rows behind a cell.
function showShares(matrix, shares) {
  const cells = all("[data-count]", matrix);
  const lineOf = (cell) => cell.dataset.cell.split(",")[shares === "row" ? 0 : 1];
  const totals = new Map();
  for (const cell of cells) totals.set(lineOf(cell), (totals.get(lineOf(cell)) ?? 0) + Number(cell.dataset.count));
  const valueOf = (cell) => cell.dataset.count / (shares === "count" ? 1 : totals.get(lineOf(cell)));
  const most = Math.max(...cells.map(valueOf));
  const mostWrong = Math.max(...all(".wrong", matrix).map(valueOf));
  for (const cell of cells) {
    cell.querySelector("b").textContent = (shares === "count" ? formatCount : formatShare)(valueOf(cell));
    cell.style.setProperty("--heat", 0.15 + (0.85 * valueOf(cell)) / (cell.matches(".wrong") ? mostWrong : most));
  }
}

function exampleTable(rows, saved) {
  const fields = [
    rows.some((row) => row.image) && ["Image", (row) => (row.image ? make("img", { className: "thumbnail", src: row.image, alt: "" }) : "")],
    [saved.id, (row) => row.id],
    "score" in rows[0] && ["Score", (row) => String(row.score)],
    ...saved.columns.map((name, place) => [name, (row) => make("bdi", {}, row.columns[place])]),
  ].filter(Boolean);
  const line = (tag, contents) => make("tr", {}, ...contents.map((content) => make(tag, { className: "text prose" }, content)));
  const table = make("table", {},
    make("thead", {}, line("th", fields.map(([name]) => name))),
    make("tbody", {}, ...rows.map((row) => line("td", fields.map(([, content]) => content(row))))));
  return make("div", { className: "scroll", tabIndex: 0 }, table);
}

function showExamples(section, saved, cell) {
  for (const other of all("[data-cell]", section)) other.ariaPressed = other === cell;
  const target = section.querySelector(".examples");
  if (!cell) return target.replaceChildren();
  const model = cell.closest(".panel").dataset.key;
  const rows = saved.examples[model].filter((row) => `${row.truth},${row.label}` === cell.dataset.cell);
  if (!rows.length) return target.replaceChildren(make("p", { className: "note" }, "The page has no room for this cell’s rows."));
  const [truth, label] = [rows[0].truth, rows[0].label].map((index) => make("bdi", {}, `“${saved.classes[index]}”`));
  const which = saved.scored.includes(model) ? "The rows that the model was surest of" : "A random sample";
  target.replaceChildren(
    make("h3", {}, "True ", truth, ", predicted ", label),
    exampleTable(rows, saved),
    make("p", { className: "note" }, `${which}.`));
}

for (const section of all("[data-section='confusion']")) {
  section.addEventListener("pick", (event) => {
    if (event.detail === "shares") for (const matrix of all(".matrix", section)) showShares(matrix, picked(section, "shares"));
  });
  if (!section.querySelector(".examples")) continue;
  const saved = savedIn(section);
  for (const cell of all("[data-cell]", section)) {
    Object.assign(cell, { role: "button", tabIndex: 0, onclick: () => showExamples(section, saved, cell) });
    cell.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      cell.click();
    };
  }
  const showCommonestError = () => {
    const errors = all(".panel:not([hidden]) :is(.wrong, .pair)", section);
    const count = (cell) => Number(cell.dataset.count ?? cell.dataset.sort);
    showExamples(section, saved, errors.sort((a, b) => count(b) - count(a))[0]);
  };
  section.addEventListener("pick", (event) => event.detail === "model" && showCommonestError());
  showCommonestError();
}

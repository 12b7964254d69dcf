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
    cell.dataset.sort = valueOf(cell);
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
  return make("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: "Rows of the chosen cell" }, table);
}

function whichRows(kept, cell, saved, model) {
  const count = Number(cell.dataset.count ?? cell.dataset.sort);
  const which = saved.scored.includes(model) ? "those that the model was surest of" : "a random sample";
  const why = "The page keeps only a few rows of each cell, so that it stays small";
  if (saved.weighted) return `The cell holds a sum of weights. ${why}: ${which}.`;
  if (kept < count) return `${kept} of this cell’s ${formatCount(count)} rows ${kept === 1 ? "is" : "are"} shown. ${why}: ${which}.`;
  return kept === 1 ? "This is the cell’s only row." : `These are all ${kept} of the cell’s rows.`;
}

function showExamples(section, saved, cell) {
  for (const other of all("[data-cell]", section)) other.ariaPressed = other === cell;
  const target = section.querySelector(".examples");
  if (!cell) return target.replaceChildren();
  const model = cell.closest(".panel").dataset.key;
  const rows = saved.examples[model].filter((row) => `${row.truth},${row.label}` === cell.dataset.cell);
  if (!rows.length) return target.replaceChildren(make("p", { className: "note" }, "The page has no room for this cell’s rows."));
  const [truth, label] = [rows[0].truth, rows[0].label].map((index) => make("bdi", {}, `“${saved.classes[index]}”`));
  target.replaceChildren(
    make("h3", {}, "True ", truth, ", predicted ", label),
    exampleTable(rows, saved),
    make("p", { className: "note" }, whichRows(rows.length, cell, saved, model)));
  target.querySelector("table").dispatchEvent(new Event("newtable", { bubbles: true }));
}

// A matrix is one tab stop, and the arrow keys move to the nearest cell that has rows.
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const makeTabStop = (cell) => all("[data-cell]", cell.closest("table")).forEach((one) => (one.tabIndex = one === cell ? 0 : -1));
function neighbour(cell, down, right) {
  const distance = (other) => {
    const [rows, columns] = [other.parentElement.rowIndex - cell.parentElement.rowIndex, other.cellIndex - cell.cellIndex];
    if (right) return rows ? 0 : columns * right;
    return rows * down > 0 ? 1000 * rows * down + Math.abs(columns) : 0;
  };
  return all("[data-cell]", cell.closest("table")).filter((one) => distance(one) > 0).sort((a, b) => distance(a) - distance(b))[0];
}

for (const section of all("[data-section='confusion']")) {
  const showChosenShares = () => all(".matrix", section).forEach((matrix) => showShares(matrix, picked(section, "shares")));
  section.addEventListener("pick", (event) => event.detail === "shares" && showChosenShares());
  if (pickerOf(section, "shares")) showChosenShares();
  if (!section.querySelector(".examples")) continue;
  const [saved, name] = [savedIn(section), `${section.id}-cell`];
  for (const cell of all("[data-cell]", section)) {
    Object.assign(cell, { role: "button", onclick: () => choices.set(name, [cell.dataset.cell]), onfocus: () => makeTabStop(cell) });
    cell.onkeydown = (event) => {
      if (Object.hasOwn(ARROWS, event.key)) neighbour(cell, ...ARROWS[event.key])?.focus();
      else if (event.key === "Enter" || event.key === " ") cell.click();
      else return;
      event.preventDefault();
    };
  }
  for (const table of all("table:has([data-cell])", section)) makeTabStop(table.querySelector("[data-cell]"));
  // Until the reader chooses a cell, the commonest error is open.
  const showChosenCell = () => {
    const cells = all(".panel:not([hidden]) [data-cell]", section);
    const count = (cell) => Number(cell.dataset.count ?? cell.dataset.sort);
    const errors = cells.filter((cell) => cell.matches(".wrong, .pair")).sort((a, b) => count(b) - count(a));
    showExamples(section, saved, cells.find((cell) => cell.dataset.cell === choices.get(name)[0]) ?? errors[0]);
  };
  section.addEventListener("pick", (event) => event.detail === "model" && showChosenCell());
  choices.follow(name, showChosenCell);
}

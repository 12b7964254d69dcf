// Sorts a table by a column: by each cell's data-sort number, or else by its text. Undefined values stay last.
const collator = new Intl.Collator(undefined, { numeric: true });

function sortKey(cell) {
  if (!cell || cell.dataset.sort === "") return null;
  return cell.dataset.sort === undefined ? cell.textContent.trim() || null : Number(cell.dataset.sort);
}

function sortTable(table, rows, heading, order) {
  for (const other of all("thead th", table)) other.ariaSort = other === heading ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const keyed = rows.map((row) => [heading ? sortKey(row.cells[heading.cellIndex]) : null, row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

// The link names the table and the column, so that it still fits when tomorrow's run has them in another order.
const sortNames = [];
function setUpSorting(table) {
  const panels = all(".panel", table.closest("section") ?? table).filter((panel) => panel.contains(table));
  const stem = [table.closest("[id]")?.id, ...panels.map((panel) => panel.dataset.key), "sort"].filter(Boolean).join("-");
  const name = stem + (sortNames.filter((other) => other === stem).length || "");
  sortNames.push(stem);
  table.dataset.choice = name;
  const [rows, headings] = [[...table.tBodies[0].rows], all("thead th", table)];
  const titles = headings.map((heading) => (heading.querySelector("bdi") ?? heading).textContent.trim());
  const columns = titles.map((title, place) => (titles.indexOf(title) === place ? title : `${title} ${place}`));
  headings.forEach((heading, place) => {
    const onclick = () => {
      const ascends = heading.ariaSort ? heading.ariaSort === "descending" : heading.classList.contains("text");
      choices.set(name, [`${columns[place]}.${ascends ? "up" : "down"}`]);
    };
    heading.append(make("button", { type: "button", onclick }, ...heading.childNodes));
  });
  let sorted = false;
  choices.follow(name, () => {
    const [, column, way] = choices.get(name)[0]?.match(/^(.*)\.(up|down)$/s) ?? [];
    const heading = headings[columns.indexOf(column)];
    if (heading || sorted) sortTable(table, rows, heading, way === "up" ? "ascending" : "descending");
    sorted = heading !== undefined;
  });
}

// A long table starts with its first rows, so that it does not bury the sections below it.
function setUpFolding(table) {
  const button = make("button", { type: "button", className: "action unfold screen" });
  const describe = () => {
    const [folded, rows] = [table.classList.contains("folded"), all("tbody tr:not([hidden])", table).length];
    Object.assign(button, { ariaExpanded: !folded, hidden: rows <= 12, textContent: folded ? `Show all ${rows} rows` : "Show fewer" });
  };
  button.onclick = () => (table.classList.toggle("folded"), describe());
  addEventListener("rowschange", describe);
  button.onclick();
  table.parentElement.after(button);
}

for (const table of all("table.sortable")) {
  setUpSorting(table);
  if (table.tBodies[0].rows.length > 16) setUpFolding(table);
}

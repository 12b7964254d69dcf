// Sorts a table by a column: by each cell's data-sort number, or else by its text. Undefined values stay last.
const collator = new Intl.Collator(undefined, { numeric: true });

function sortKey(cell) {
  if (!cell || cell.dataset.sort === "") return null;
  return cell.dataset.sort === undefined ? cell.textContent.trim() : Number(cell.dataset.sort);
}

function sortTable(table, heading) {
  const first = heading.classList.contains("text") ? "ascending" : "descending";
  const order = !heading.ariaSort ? first : heading.ariaSort === "ascending" ? "descending" : "ascending";
  for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const keyed = [...table.tBodies[0].rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

for (const table of all("table.sortable")) {
  for (const heading of all("thead th", table)) {
    heading.append(make("button", { type: "button", onclick: () => sortTable(table, heading) }, ...heading.childNodes));
  }
}

// A long table starts with its first rows, so that it does not bury the sections below it.
for (const table of all("table.sortable").filter((table) => table.tBodies[0].rows.length > 16)) {
  const button = make("button", { type: "button", className: "action unfold screen" });
  button.onclick = () => {
    const folded = table.classList.toggle("folded");
    button.ariaExpanded = !folded;
    button.textContent = folded ? `Show all ${table.tBodies[0].rows.length} rows` : "Show fewer";
  };
  button.onclick();
  table.parentElement.after(button);
}

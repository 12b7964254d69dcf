// Orders the slices worst first for the chosen model. Those too small to judge stay last.
for (const section of all("[data-section='slices']").filter((section) => pickerOf(section, "model"))) {
  const tables = all("[data-worst]", section).map((marker) => {
    const table = marker.closest("table");
    const rows = all("tbody tr", table).sort((a, b) => a.dataset.place - b.dataset.place);
    return { table, rows, sign: marker.dataset.worst === "highest" ? -1 : 1 };
  });
  const order = () => {
    for (const { table, rows, sign } of tables.filter(({ table }) => !table.querySelector("[aria-sort]"))) {
      const column = all("thead .model", table).find((name) => name.textContent === picked(section, "model"))?.closest("th").cellIndex;
      const valueOf = (row) => sign * (sortKey(row.cells[column]) ?? sign * Number.MAX_VALUE);
      const worstFirst = (a, b) => a.matches(".dim") - b.matches(".dim") || valueOf(a) - valueOf(b);
      table.tBodies[0].append(...(column === undefined ? rows : rows.toSorted(worstFirst)));
    }
    dispatchEvent(new Event("rowschange"));
  };
  section.addEventListener("pick", (event) => event.detail === "model" && order());
  pickerOf(section, "model").addEventListener("click", () => {
    for (const { table } of tables) if (table.querySelector("[aria-sort]")) choices.set(table.dataset.choice, []);
    order();
  });
  order();
}

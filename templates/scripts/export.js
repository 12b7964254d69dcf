// Copies a table or saves it as CSV, with the exact numbers behind the rounded ones.
function wordsOf(element, without) {
  const copy = element.cloneNode(true);
  for (const swatch of all(".model > .swatch[aria-label]", copy)) swatch.replaceWith(`${swatch.ariaLabel}: `);
  for (const part of all(`sup, .direction, ${without}`, copy)) part.remove();
  for (const part of all("small, br, div", copy)) part.before(" ");
  return copy.textContent.replace(/[\s\u200b]+/g, " ").trim();
}

// A cell holds a value, and may hold an interval and remarks.
function partsOf(cell) {
  const isHeat = cell.closest(".heat") !== null;
  const words = wordsOf(cell, "small, [role='img']");
  const remarks = all("small:not([data-range]), [aria-label='flagged']", cell);
  const [low, high] = cell.querySelector("[data-range]")?.dataset.range.split(" ").map(Number) ?? [];
  const note = isHeat ? "" : remarks.map((one) => one.ariaLabel ?? wordsOf(one, "sup")).filter(Boolean).join("; ");
  let value = words === "–" ? "" : words;
  if (cell.matches(".text, th")) value = words;
  if (cell.matches("td") && cell.dataset.sort && /\d/.test(words) && !Number.isNaN(Number(cell.dataset.sort))) value = Number(cell.dataset.sort);
  else if (cell.matches("td:not(.text)") && /^[−-]?\d[\d,]*(\.\d+)?$/.test(words)) value = Number(words.replace("−", "-").replaceAll(",", ""));
  else if (isHeat && cell.matches("td") && !words) value = 0;
  return { value, low, high, note };
}

// What the reader sees, in the reader's order, with the folded rows and without the hidden models.
function recordsOf(table) {
  const spread = (row, read) => [...row.cells].filter((cell) => !cell.hidden)
    .flatMap((cell) => [read(cell), ...Array(cell.colSpan - 1).fill(undefined)]);
  const body = all(":scope > :is(tbody, tfoot) > tr:not([hidden])", table).map((row) => spread(row, partsOf));
  const headings = table.tHead ? spread([...table.tHead.rows].at(-1), (cell) => cell) : [];
  const columns = (table.tHead ? headings : body[0] ?? []).flatMap((_, place) => {
    const heading = headings[place] ? wordsOf(headings[place], "[role='img']") : "";
    const used = (part) => body.some((row) => (row[place]?.[part] ?? "") !== "");
    return ["value", "low", "high", "note"]
      .filter((part) => used(part) || (part === "value" && headings[place]?.matches("th")))
      .map((part) => [part === "value" ? heading : `${heading} ${part}`, ...body.map((row) => row[place]?.[part] ?? "")]);
  });
  return (columns[0] ?? []).map((_, row) => columns.map((column) => column[row])).slice(table.tHead ? 0 : 1);
}

// As in metrics.csv, an apostrophe keeps a spreadsheet from running text as a formula.
function delimited(records, separator) {
  const field = (value) => {
    if (typeof value === "number") return String(value);
    const text = /^[=+\-@]/.test(value) && !/^-\d+(\.\d+)?$/.test(value) ? `'${value}` : value;
    return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return records.map((record) => `${record.map(field).join(separator)}\r\n`).join("");
}

// The clipboard's own interface is closed to plain HTTP and to a notebook's frame.
function copyText(text) {
  const fill = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied ? Promise.resolve() : navigator.clipboard.writeText(text);
}

function addTableTools(table) {
  const box = table.closest(".scroll") ?? table;
  const section = table.closest("section");
  const label = box.ariaLabel ?? section?.querySelector("h2")?.textContent ?? "Table";
  const status = make("span", { role: "status" });
  const copy = async () => {
    try {
      await copyText(delimited(recordsOf(table), "\t")); // tabs paste into a spreadsheet's columns
      status.textContent = "Copied";
    } catch {
      status.textContent = "The browser refused";
    }
    setTimeout(() => status.replaceChildren(), 3000);
  };
  const save = () => {
    // Without the byte order mark, Excel takes UTF-8 for another encoding.
    const href = URL.createObjectURL(new Blob(["\ufeff", delimited(recordsOf(table), ",")], { type: "text/csv" }));
    const name = `${section?.dataset.section ? choices.prefixOf(table) : ""}${label}`;
    make("a", { href, download: `${name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 120)}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const frame = make("div", { className: "table" }, make("div", { className: "tools screen", role: "group", ariaLabel: `Export: ${label}` },
    make("span", { className: "scroll-hint", ariaHidden: true }, "Scroll for more →"), status,
    make("button", { type: "button", ariaLabel: "Copy the table", onclick: copy }, "Copy"),
    make("button", { type: "button", ariaLabel: "Save as CSV", onclick: save }, "CSV")));
  box.before(frame);
  frame.append(box);

  // Phones draw no scrollbar, and a number cut at the edge reads as another number.
  function markEdge() {
    frame.classList.toggle("cut", box.scrollWidth - box.clientWidth - box.scrollLeft > 2);
    const cells = box.scrollLeft ? all("tbody td:not(.text, .bar), tfoot td", table) : [];
    const covered = new Set(cells.filter((cell) => {
      const [first, text] = [cell.parentElement.cells[0], new Range()];
      text.selectNodeContents(cell);
      return text.getBoundingClientRect().left < Math.max(first.getBoundingClientRect().right, box.getBoundingClientRect().left) - 1;
    }));
    for (const cell of [...all(".covered", table), ...covered]) cell.classList.toggle("covered", covered.has(cell));
  }
  const sizes = new ResizeObserver(markEdge);
  for (const element of [box, table]) sizes.observe(element);
  box.addEventListener("scroll", markEdge, { passive: true });
}

all("main table").forEach(addTableTools);
addEventListener("newtable", (event) => addTableTools(event.target));

// Hides a model from every table, by its data-model marks. The pickers and the charts follow "hide" themselves.
const modelMarks = all("main [data-model]:not(.picker *)");
const modelNames = new Map(all("main .model[data-model]").map((mark) => [mark.dataset.model, mark]));

// A name in a heading stands for its column, and one in the body for its row. In a sentence it stays.
function ownedBy(mark) {
  const cell = mark.closest("th, td");
  if (!cell) return mark.matches(".model") ? [] : [mark];
  if (!cell.closest("thead")) return [cell.parentElement];
  const columnOf = (one) => [...one.parentElement.cells].slice(0, one.cellIndex).reduce((sum, { colSpan }) => sum + colSpan, 0);
  const [start, end] = [columnOf(cell), columnOf(cell) + cell.colSpan];
  return all("th, td", cell.closest("table")).filter((one) => columnOf(one) >= start && columnOf(one) + one.colSpan <= end);
}

function setUpHiding() {
  const label = (name) => {
    const copy = modelNames.get(name).cloneNode(true);
    delete copy.dataset.model;
    return copy;
  };
  const boxes = new Map([...modelNames.keys()].map((name) => [
    name, make("input", { type: "checkbox", autocomplete: "off", onchange: () => choices.toggle("hide", name) }),
  ]));
  const menu = make("div", { className: "model-menu", popover: "auto", role: "group", ariaLabel: "Models to show" },
    ...[...boxes].map(([name, box]) => make("label", {}, box, label(name))));
  const opener = make("button", { type: "button", className: "action model-opener", ariaLabel: "Hide models", popoverTargetElement: menu },
    make("span", {}, "Hide "), "models");
  if (modelNames.size > 1) document.querySelector("nav .theme")?.before(opener, menu);
  const notice = make("p", { className: "hidden-models", role: "status" });
  document.querySelector("main")?.append(notice);

  let concealed = [];
  choices.follow("hide", () => {
    const names = choices.get("hide").filter((name) => modelNames.has(name));
    for (const element of concealed) element.hidden = false;
    concealed = modelMarks.filter((mark) => names.includes(mark.dataset.model)).flatMap(ownedBy);
    for (const element of concealed) element.hidden = true;
    for (const [name, box] of boxes) box.checked = !names.includes(name);
    for (const section of all("section[data-section]")) {
      const offered = all("[data-picker='model'] :is(option, button), [data-pair]", section);
      section.classList.toggle("emptied", offered.length > 0 && offered.every((choice) => choice.hidden));
    }
    notice.hidden = !names.length;
    notice.replaceChildren(
      make("span", {}, make("b", {}, "Hidden: ", names.length > 3 ? `${names.length} models` : make("bdi", {}, names.join(", ")), "."),
        " Verdicts and gates count all models."),
      make("button", { type: "button", className: "action screen", ariaLabel: "Show all models", onclick: () => choices.set("hide", []) }, "Show all"));
    dispatchEvent(new Event("rowschange"));
  });
}

setUpHiding();

// The theme, the navigation and the pickers.
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const savedIn = (element) => JSON.parse(element.querySelector(":scope > script").textContent);
root.classList.add("js");
// After Back, the browser would refill the controls without telling the figures. The link restores both.
for (const control of all("input, select")) control.autocomplete = "off";

// Children are nodes or text, never markup, so users' text stays text.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const formatCount = (amount) =>
  amount.toLocaleString("en", amount >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

function formatShare(share) {
  if (Number.isNaN(share)) return "–";
  if (share > 0 && share < 0.001) return "<0.1%";
  return share > 0.999 && share < 1 ? ">99.9%" : `${Number((100 * share).toFixed(1))}%`;
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
document.querySelector(".theme")?.addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
  root.dataset.theme = dark ? "light" : "dark";
  dispatchEvent(new Event("themechange"));
  try {
    localStorage.setItem("evalreport-theme", root.dataset.theme);
  } catch {} // a sandboxed frame has no storage
});
prefersDark.addEventListener("change", () => dispatchEvent(new Event("themechange")));

const links = all("nav .links a[href^='#']");
function markCurrentLink() {
  const top = (link) => document.getElementById(link.getAttribute("href").slice(1))?.getBoundingClientRect().top;
  const current = links.findLast((link) => top(link) < innerHeight / 3) ?? links[0];
  if (!current || current.ariaCurrent) return;
  for (const link of links) link.ariaCurrent = link === current ? "true" : null;
  const list = current.parentElement;
  list.scrollTo(current.offsetLeft - list.offsetLeft - 60, current.offsetTop - list.clientHeight / 2);
}
addEventListener("scroll", markCurrentLink, { passive: true });
markCurrentLink();

// Shown in a notebook's frame, a link to an anchor would load the notebook's own address.
for (const link of location.href === "about:srcdoc" ? all("a[href^='#']") : []) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  });
}

const pickerOf = (section, kind) => section.querySelector(`[data-picker="${kind}"]`);
const choicesOf = (picker) => all("option, button", picker.querySelector("select") ?? picker);
const modelsOf = ({ dataset, value, parentElement }) =>
  dataset.pair ? JSON.parse(dataset.pair) : [parentElement.closest("[data-picker='model']") ? value : dataset.model];

const picked = (section, kind) => pickerOf(section, kind).querySelector("select, [aria-pressed='true']").value;

// Pickers of one kind share a name in the link. Not all offer the same, so each shows the latest choice that it has.
const pickers = all("[data-picker]");
const shownKeys = new Map();
const nameInLink = (picker) => choices.prefixOf(picker) + picker.dataset.picker;

function keyAmong(picker, keys) {
  const offered = choicesOf(picker).filter((choice) => !choice.hidden).map((choice) => choice.value);
  return keys.findLast((key) => offered.includes(key)) ?? offered[0] ?? choicesOf(picker)[0].value;
}

function showPickers() {
  const changed = pickers.filter((picker) => {
    for (const choice of choicesOf(picker)) {
      choice.hidden = choice.disabled = modelsOf(choice).some((model) => choices.get("hide").includes(model));
    }
    const key = keyAmong(picker, choices.get(nameInLink(picker)));
    return key !== shownKeys.get(picker) && shownKeys.set(picker, key);
  });
  for (const picker of changed) {
    const key = shownKeys.get(picker);
    for (const choice of choicesOf(picker)) {
      if (choice.tagName === "OPTION") choice.selected = choice.value === key;
      else choice.ariaPressed = choice.value === key;
    }
    for (const panel of all(`[data-panel="${picker.dataset.picker}"]`, picker.closest("section"))) panel.hidden = panel.dataset.key !== key;
  }
  for (const picker of changed) picker.closest("section").dispatchEvent(new CustomEvent("pick", { detail: picker.dataset.picker }));
}

function pickEverywhere(picker, key) {
  const before = picker.getBoundingClientRect().top;
  const name = nameInLink(picker);
  const keys = [...choices.get(name).filter((one) => one !== key), key];
  const shown = pickers.filter((other) => nameInLink(other) === name).map((other) => keyAmong(other, keys));
  choices.set(name, keys.filter((one) => shown.includes(one)));
  scrollBy(0, picker.getBoundingClientRect().top - before); // the sections above may have changed in height
}

// Two lists of models stand for a picker's one list of pairs. The second offers the models that the first is paired with.
function setUpPairs(picker) {
  const lists = ["Model", "Other model"].map((ariaLabel) => make("select", { ariaLabel, autocomplete: "off" }));
  const offered = () => choicesOf(picker).filter((choice) => !choice.hidden);
  const titles = new Map(choicesOf(picker).flatMap((one) => modelsOf(one).map((model, side) => [model, JSON.parse(one.dataset.titles)[side]])));
  const fill = (list, models, chosen) =>
    list.replaceChildren(...[...new Set(models)].map((value) => make("option", { value, selected: value === chosen }, titles.get(value))));
  function show() {
    const pair = modelsOf(picker.querySelector("select").selectedOptions[0]);
    const [first, second] = pair[1] === lists[0].value ? pair.reverse() : pair;
    fill(lists[0], offered().flatMap(modelsOf), first);
    fill(lists[1], offered().map(modelsOf).filter((one) => one.includes(first)).flat().filter((model) => model !== first), second);
  }
  lists.forEach((list) => list.addEventListener("change", (event) => {
    event.stopPropagation();
    const own = offered().filter((one) => modelsOf(one).includes(lists[0].value));
    const [now] = picker.querySelector("select").selectedOptions;
    const swapped = lists[0].value === lists[1].value && now;
    pickEverywhere(picker, (swapped || (own.find((one) => modelsOf(one).includes(lists[1].value)) ?? own[0])).value);
    show();
  }));
  picker.append(lists[0], make("span", {}, "with"), lists[1]);
  choices.follow(["hide", nameInLink(picker)], show);
}

for (const picker of pickers) {
  picker.addEventListener("change", (event) => pickEverywhere(picker, event.target.value));
  for (const button of all("button", picker)) button.addEventListener("click", () => pickEverywhere(picker, button.value));
}
choices.follow(["hide", ...new Set(pickers.map(nameInLink))], showPickers);
all("[data-picker='pair']:has(option)").forEach(setUpPairs);

addEventListener("beforeprint", () => all("details").forEach((details) => (details.open = true)));

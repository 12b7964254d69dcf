// The theme, the navigation and the pickers.
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const savedIn = (element) => JSON.parse(element.querySelector(":scope > script").textContent);
root.classList.add("js");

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
const choicesOf = (picker) => all("option, button", picker);

const picked = (section, kind) => pickerOf(section, kind).querySelector("select, [aria-pressed='true']").value;

function pick(picker, key) {
  const section = picker.closest("section");
  for (const choice of choicesOf(picker)) {
    if (choice.tagName === "OPTION") choice.selected = choice.value === key;
    else choice.ariaPressed = choice.value === key;
  }
  for (const panel of all(`[data-panel="${picker.dataset.picker}"]`, section)) panel.hidden = panel.dataset.key !== key;
  section.dispatchEvent(new CustomEvent("pick", { detail: picker.dataset.picker }));
}

function pickEverywhere(picker, key) {
  const before = picker.getBoundingClientRect().top;
  for (const other of all(`[data-picker="${picker.dataset.picker}"]`, picker.closest(".task, section:not(.task *)"))) {
    if (choicesOf(other).some((choice) => choice.value === key)) pick(other, key);
  }
  scrollBy(0, picker.getBoundingClientRect().top - before); // the sections above may have changed in height
}

for (const picker of all("[data-picker]")) {
  pick(picker, choicesOf(picker)[0].value);
  picker.addEventListener("change", (event) => pickEverywhere(picker, event.target.value));
  for (const button of all("button", picker)) button.addEventListener("click", () => pickEverywhere(picker, button.value));
}

addEventListener("beforeprint", () => all("details").forEach((details) => (details.open = true)));

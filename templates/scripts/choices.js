// What the reader chose. This runs in the head, so that the page never flashes in the wrong theme.
// The theme stays in the browser. All else stays in the link, behind the anchor: #curves&model=new&hide=old
const choices = (() => {
  "use strict";
  const followers = [];
  let anchor, chosen, timer, lastWritten = 0, writesInARow = 0;

  function read() {
    [, anchor, chosen] = location.hash.match(/^#?([^&]*)(.*)/);
    chosen = new URLSearchParams(chosen);
  }

  function write() {
    if (location.protocol === "about:") return; // a notebook's frame has no address
    const link = anchor + (chosen.size ? `&${chosen}` : "");
    history.replaceState({ written: true }, "", link ? `#${link}` : location.href.split("#")[0]);
  }

  // Browsers refuse a flood of writes, such as a held arrow key makes.
  function writeSoon() {
    clearTimeout(timer);
    writesInARow = Date.now() - lastWritten < 400 ? writesInARow + 1 : 0;
    lastWritten = Date.now();
    if (writesInARow < 20) write();
    else timer = setTimeout(write, 400);
  }

  function goToAnchor() {
    const [named] = new URLSearchParams(anchor).keys();
    document.getElementById(named)?.scrollIntoView();
  }

  const get = (name) => chosen.getAll(name);
  const tell = () => followers.forEach((follower) => follower());

  function set(name, values) {
    chosen.delete(name);
    for (const value of values) chosen.append(name, value);
    writeSoon();
    tell();
  }

  // Calls `show` now, and whenever one of the names changes. Controls only `set`, so they agree with the link.
  function follow(names, show) {
    let shown;
    const follower = () => {
      const now = JSON.stringify([names].flat().map(get));
      if (now === shown) return;
      shown = now;
      show();
    };
    followers.push(follower);
    follower();
  }

  read();
  addEventListener("DOMContentLoaded", () => {
    if (chosen.size && performance.getEntriesByType("navigation")[0]?.type === "navigate") goToAnchor();
    write();
  });
  addEventListener("popstate", () => {
    const [before, isNew] = [chosen, !history.state?.written];
    read();
    const pasted = isNew && chosen.size;
    if (isNew && !pasted) chosen = before; // a link to a section keeps the choices
    tell();
    if (pasted) goToAnchor();
    clearTimeout(timer);
    timer = setTimeout(write); // once the browser has found the plain anchor
  });

  function showTheme() {
    try {
      const theme = localStorage.getItem("evalreport-theme");
      if (!theme || theme === document.documentElement.dataset.theme) return;
      document.documentElement.dataset.theme = theme;
      dispatchEvent(new Event("themechange"));
    } catch {} // a sandboxed frame has no storage
  }
  showTheme();
  addEventListener("pageshow", showTheme);
  addEventListener("storage", showTheme);

  const toggle = (name, value) =>
    set(name, get(name).includes(value) ? get(name).filter((one) => one !== value) : [...get(name), value]);

  // The start of the names of an element's choices, which keeps one dataset's apart from another's.
  function prefixOf(element) {
    const { id, dataset: { section } } = element.closest("section");
    return section ? id.slice(0, -section.length) : `${id}-`;
  }

  return { get, set, toggle, follow, prefixOf };
})();

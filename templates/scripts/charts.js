// Draws each chart as it comes into view, in the page's colours, with a legend that wraps and toggles.
const SERIES_AT_FIRST = 8;
const DASHES = [[1, 0], [7, 3], [2, 3], [9, 3, 2, 3]];
const SHAPES = {
  circle: "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0",
  square: "M-.9,-.9h1.8v1.8h-1.8z",
  "triangle-up": "M0,-1L1.1,.9H-1.1z",
  diamond: "M0,-1.2L1.2,0L0,1.2L-1.2,0z",
  cross: "M-1,-.4h.6v-.6h.8v.6h.6v.8h-.6v.6h-.8v-.6h-.6z",
};
const THEME = {
  font: getComputedStyle(document.body).fontFamily,
  view: { stroke: null },
  mark: { color: "var(--accent)" },
  text: { color: "var(--ink)" },
  rule: { color: "var(--faint)" },
  title: { color: "var(--ink)", anchor: "start", fontSize: 14, fontWeight: 600, offset: 12 },
  axis: {
    domain: false, ticks: false, gridColor: "var(--line)", labelColor: "var(--muted)", labelFontSize: 11.5,
    labelPadding: 6, tickCount: 5, titleColor: "var(--muted)", titleFontSize: 12, titleFontWeight: 400, titlePadding: 8,
  },
  legend: { labelColor: "var(--ink)", labelFontSize: 12, labelLimit: 320, titleColor: "var(--muted)" },
  header: { labelColor: "var(--ink)", titleColor: "var(--muted)" },
  range: { category: Array.from({ length: 10 }, (_, place) => `var(--class-${place + 1})`) },
};

const probe = document.body.appendChild(make("i", { hidden: true }));
function colourOf(variable) {
  probe.style.color = variable;
  return getComputedStyle(probe).color;
}

// Vega knows no CSS variables, looks labels up in plain objects, and pastes titles into expressions.
const LABEL_KEYS = ["series", "domain"];
function forVega(value, key) {
  if (Array.isArray(value)) return value.map((item) => forVega(item, key));
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, forVega(item, name)]));
  }
  if (typeof value !== "string") return value;
  if (/^var\(--[\w-]+\)$/.test(value) && !LABEL_KEYS.includes(key)) return colourOf(value);
  if (key === "title") return value.replace(/\s+/g, " ").replaceAll("\\", "⧵");
  return value in Object.prototype ? `${value}\u200b` : value;
}

// In a group, each list is a column and any other value is the same in every row.
function rowsOf(group) {
  const fields = Object.entries(forVega(group));
  const length = fields.find(([, column]) => Array.isArray(column))?.[1].length ?? 1;
  return Array.from({ length }, (_, step) => ({
    step,
    ...Object.fromEntries(fields.map(([name, column]) => [name, Array.isArray(column) ? column[step] : column])),
  }));
}

// A channel may take each series' colour or shape from a field. Vega-Lite would order those apart from the
// series, so they are spelled out. On the page the legend is ours, and only a saved file needs Vega's.
function spellOutScales(spec, groups, forFile) {
  const named = groups.filter((group) => "series" in group);
  for (const channel of Object.values(spec.encoding ?? {})) {
    const field = channel.field === "series" && channel.scale?.range?.field;
    if (!field) continue;
    channel.scale = forVega({ domain: named.map((group) => group.series), range: named.map((group) => group[field]) });
    if (!forFile) channel.legend = null;
  }
  for (const layer of spec.layer ?? []) spellOutScales(layer, groups, forFile);
}

function legendKey({ colour, dash, shape }) {
  const svg = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const key = svg("svg", { width: shape ? 12 : 20, height: 12, "aria-hidden": true });
  key.append(shape
    ? svg("path", { d: SHAPES[shape], transform: "translate(6,6) scale(4.5)", style: `fill:${colour}` })
    : svg("path", { d: "M0,6h20", "stroke-width": 3, "stroke-dasharray": DASHES[dash ?? 0], style: `stroke:${colour}` }));
  return key;
}

// Drops what belongs to a hidden model: a group or a row by its `model`, or places in a group whose `model` is a column.
function withoutHidden(rows) {
  const hidden = choices.get("hide");
  return rows.filter((row) => !hidden.includes(row?.model)).flatMap((group) => {
    if (!Array.isArray(group?.model)) return [group];
    const kept = (column) => (Array.isArray(column) ? column.filter((_, place) => !hidden.includes(group.model[place])) : column);
    return kept(group.model).length ? [Object.fromEntries(Object.entries(group).map(([name, column]) => [name, kept(column)]))] : [];
  });
}

// Vega warns of a layer without rows, so a layer goes with the last of its own.
function specWithoutHidden(spec) {
  const datasets = Object.fromEntries(Object.entries(spec.datasets ?? {}).map(([name, rows]) => [name, Array.isArray(rows) ? withoutHidden(rows) : rows]));
  const pruned = (part) => {
    const own = part.data?.values;
    const layer = part.layer?.map(pruned).filter(({ data }) => (data?.values ?? datasets[data?.name])?.length !== 0);
    return { ...part, ...(Array.isArray(own) && { data: { ...part.data, values: withoutHidden(own) } }), ...(layer && { layer }) };
  };
  return { ...pruned(spec), datasets };
}

class Figure {
  constructor(element) {
    Object.assign(this, savedIn(element), { element, plot: element.querySelector(".plot") });
    this.section = element.closest("section");
    this.name = `${this.section?.id}-legend${all("figure.chart", this.section ?? element).indexOf(element) + 1}`;
    this.extra = {};
    this.queue = Promise.resolve();
    this.legend = make("div", { className: "legend" });
    const save = (type) => make("button", { type: "button", ariaLabel: `Save as ${type}`, onclick: () => this.save(type) }, type);
    element.append(this.legend, make("div", { className: "save" }, save("SVG"), save("PNG")));
    this.section?.addEventListener("pick", (event) => this.follows.includes(event.detail) && this.redraw());
    choices.follow([this.name, "hide"], () => {
      this.toggled = new Set(choices.get(this.name));
      this.redraw();
    });
  }

  // A section's own script may replace this.
  groups() {
    if (!this.follows.length) return Object.values(this.data)[0] ?? [];
    const key = this.follows.map((kind) => picked(this.section, kind)).join("\n");
    return Object.hasOwn(this.data, key) ? this.data[key] : [];
  }

  // Lines beyond the first few start switched off; points never do.
  isOn(group, place) {
    if (choices.get("hide").includes(group.model)) return false;
    return this.toggled.has(group.series) !== (place < SERIES_AT_FIRST || !("dash" in group));
  }

  shown(groups) {
    return withoutHidden(groups.filter((group, place) => this.isOn(group, place)));
  }

  // Switching a model off hides it everywhere. Any other entry, or a line that started off, is this chart's affair.
  toggle(group, place) {
    const isModel = all("main .model[data-model]").some((mark) => mark.dataset.model === group.model);
    const everywhere = isModel && (place < SERIES_AT_FIRST || !("dash" in group) || choices.get("hide").includes(group.model));
    const before = this.element.getBoundingClientRect().top;
    choices.toggle(...(everywhere ? ["hide", group.model] : [this.name, group.series]));
    scrollBy(0, this.element.getBoundingClientRect().top - before);
  }

  fullSpec(groups, forFile) {
    const spec = forVega(specWithoutHidden(this.spec));
    const shown = this.shown(groups);
    spellOutScales(spec, shown, forFile);
    const layered = shown.some((group) => "dash" in group) ? shown.toReversed() : shown; // the best line on top
    const single = !["facet", "repeat", "concat", "hconcat", "vconcat"].some((key) => key in spec);
    const size = { width: this.plot.clientWidth || 600, height: Number(this.plot.dataset.height) };
    return {
      ...(single && { ...size, autosize: { type: forFile ? "pad" : "fit", contains: "padding" } }),
      ...(forFile && { title: forVega(this.fileTitle(), "title") }),
      padding: forFile ? 16 : { top: 6, right: 8, bottom: 2, left: 2 },
      background: forFile ? colourOf("var(--surface)") : "transparent",
      ...spec,
      datasets: { rows: layered.flatMap(rowsOf), ...structuredClone(this.extra), ...spec.datasets },
    };
  }

  embed(target, groups, forFile) {
    const options = { config: forVega(THEME), actions: false, ast: true, renderer: "svg", defaultStyle: false };
    return vegaEmbed(target, this.fullSpec(groups, forFile), options);
  }

  draw() {
    this.wanted = true;
    this.queue = this.queue.then(async () => {
      const groups = this.groups();
      this.width = this.plot.clientWidth;
      this.drawn?.finalize();
      const canHide = (group) => "series" in group || "model" in group;
      const isEmpty = groups.some(canHide) && !this.shown(groups).some(canHide);
      this.drawn = isEmpty ? undefined : await this.embed(this.plot, groups, false);
      if (isEmpty) this.plot.textContent = "Everything in this chart is hidden.";
      for (const button of all(".save button", this.element)) button.disabled = isEmpty;
      this.drawLegend(groups);
      this.element.dataset.drawn = "";
    }).catch((error) => {
      this.plot.textContent = `This chart could not be drawn: ${error.message}`;
      console.error(error);
    });
  }

  redraw() {
    if (this.wanted) this.draw();
  }

  // Replace a small named dataset without drawing the rest again.
  show(name, rows) {
    this.extra[name] = rows;
    if (this.wanted) this.queue = this.queue.then(() => this.drawn?.view.data(name, structuredClone(rows)).runAsync());
  }

  drawLegend(groups) {
    const focused = [...this.legend.children].indexOf(document.activeElement);
    const entries = groups.filter((group) => "series" in group).map((group, place) => {
      const on = this.isOn(group, place);
      const onclick = () => this.toggle(group, place);
      const label = make("span", {}, make("bdi", {}, group.series), make("small", {}, group.remark ? ` ${group.remark}` : ""));
      return make("button", { type: "button", ariaPressed: on, title: "Show or hide", onclick }, legendKey(group), label);
    });
    if (!this.unfolded && entries.length > SERIES_AT_FIRST && "dash" in groups[0]) {
      const onclick = () => ((this.unfolded = true), this.drawLegend(groups));
      const rest = entries.splice(SERIES_AT_FIRST);
      entries.push(make("button", { type: "button", className: "more", onclick }, `${rest.length} more, not drawn…`));
    }
    this.legend.replaceChildren(...entries);
    this.legend.children[focused]?.focus({ preventScroll: true });
  }

  // A saved chart has no pickers beside it to say which model or class it shows.
  fileTitle() {
    const chosen = all(".picker:not([hidden]) :is(option:checked, [aria-pressed='true'])", this.section ?? this.element);
    return [this.element.querySelector("figcaption"), ...chosen].map((one) => one.textContent).join(" · ");
  }

  async save(type) {
    const copy = await this.embed(make("div"), this.groups(), true);
    const href = await copy.view.toImageURL(type.toLowerCase(), type === "PNG" ? 2 : 1);
    const name = this.fileTitle().toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
    make("a", { href, download: `${name}.${type.toLowerCase()}` }).click();
    copy.finalize();
  }
}

const figures = new Map(all("figure.chart").map((element) => [element, new Figure(element)]));
const figuresIn = (section) => all("figure.chart", section).map((element) => figures.get(element));

const nearView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting && !figures.get(target).wanted) figures.get(target).draw();
  }
}, { rootMargin: "400px" });
const resized = new ResizeObserver((entries) => {
  for (const figure of entries.map(({ target }) => figures.get(target))) {
    if (figure.plot.clientWidth && figure.width !== figure.plot.clientWidth) figure.redraw();
  }
});
for (const element of figures.keys()) {
  nearView.observe(element);
  resized.observe(element);
}

addEventListener("themechange", () => figures.forEach((figure) => figure.redraw()));
addEventListener("beforeprint", () => {
  const chosen = root.dataset.theme;
  root.dataset.theme = "light";
  figures.forEach((figure) => figure.draw());
  addEventListener("afterprint", () => {
    if (chosen) root.dataset.theme = chosen;
    else delete root.dataset.theme;
    dispatchEvent(new Event("themechange"));
  }, { once: true });
});

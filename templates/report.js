// Adds the values under the pointer, and the controls. Text from a scenario is only ever set as text.

/**
 * @typedef {[x: number, y: number, across: string, up: string]} Reading A point in the SVG, and its values in words.
 * @typedef {{series: number | null, colour: string, points: Reading[]}} Line
 * @typedef {{series: number | null, label: string | null, point: Reading}} Dot
 * @typedef {{box: [left: number, top: number, right: number, bottom: number], lines: Line[], dots: Dot[]}} Plot
 * @typedef {{series: string[], plots: Plot[]}} Chart
 * @typedef {{text: string, colour?: string}} Entry
 * @typedef {{controls: {name: string, values: string[]}[], figures: string[], rows: string[][], start: number}} Sweep
 *   A row has its verdict, the reason, and then the figures. The last control changes fastest.
 */

/** How near the pointer must be to a dot, in the units of the SVG. */
const REACH = 30;
/** The names of the series that are hidden, in every chart. @type {Set<string>} */
const hidden = new Set();
/** @type {(() => void)[]} */
const whenHiddenChanges = [];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag @param {string} className @param {string} text
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function add(parent, tag, className = "", text = "") {
  const element = document.createElement(tag);
  element.className = className;
  element.textContent = text;
  return parent.appendChild(element);
}

/** @param {Element} element @returns {any} */
function dataIn(element) {
  return JSON.parse(element.querySelector("script")?.textContent ?? "");
}

/** @template T @param {T[]} items @param {(item: T) => number} distance @returns {T | undefined} */
function nearest(items, distance) {
  return items.length ? items.reduce((best, item) => (distance(item) < distance(best) ? item : best)) : undefined;
}

/** A dot under the pointer, or else each line at the pointer's place.
 * @param {Chart} chart @param {Plot} plot @param {DOMPoint} at @returns {Entry[]} */
function entriesAt(chart, plot, at) {
  /** @type {(mark: Line | Dot) => string} */
  const nameOf = (mark) => (mark.series === null ? "" : chart.series[mark.series]);
  /** @type {(mark: Line | Dot) => boolean} */
  const isShown = (mark) => mark.series === null || !hidden.has(nameOf(mark));
  /** @type {(dot: Dot) => number} */
  const distance = (dot) => Math.hypot(dot.point[0] - at.x, dot.point[1] - at.y);
  const dot = nearest(plot.dots.filter(isShown), distance);
  if (dot && distance(dot) <= REACH) {
    const names = new Set([nameOf(dot), dot.label ?? "", `${dot.point[2]}: ${dot.point[3]}`]);
    return [...names].filter(Boolean).map((text) => ({ text }));
  }
  return plot.lines.filter(isShown).flatMap((line) => {
    const point = nearest(line.points, ([x]) => Math.abs(x - at.x));
    if (!point || Math.abs(point[0] - at.x) > REACH) return [];
    return [{ text: `${nameOf(line)} at ${point[2]}: ${point[3]}`.trim(), colour: line.colour }];
  });
}

/** @param {HTMLElement} figure @param {SVGSVGElement} svg @param {Chart} chart @returns {void} */
function showValues(figure, svg, chart) {
  const [pointer, values] = [add(figure, "div", "pointer"), add(figure, "div", "values")];
  const clear = () => void (pointer.hidden = values.hidden = true);
  clear();
  figure.addEventListener("pointerleave", clear);
  figure.addEventListener("pointermove", (event) => {
    const toScreen = svg.getScreenCTM() ?? new DOMMatrix();
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(toScreen.inverse());
    const plot = chart.plots.find(({ box }) => box[0] - REACH <= at.x && at.x <= box[2] + REACH && box[1] - REACH <= at.y && at.y <= box[3] + REACH);
    const entries = plot ? entriesAt(chart, plot, at) : [];
    if (!plot || !entries.length) return clear();
    values.replaceChildren();
    for (const { text, colour } of entries) add(values, "div", "", text).style.borderColor = colour ?? "";
    const frame = figure.getBoundingClientRect();
    const [x, top] = [event.clientX - frame.left, plot.box[1] * toScreen.d + toScreen.f - frame.top];
    Object.assign(pointer.style, { left: `${x}px`, top: `${top}px`, height: `${(plot.box[3] - plot.box[1]) * toScreen.d}px` });
    const side = x < frame.width / 2 ? { left: `${x + 12}px`, right: "" } : { left: "", right: `${frame.width - x + 12}px` };
    Object.assign(values.style, side, { top: `${top}px` });
    pointer.hidden = values.hidden = false;
  });
}

/** @param {HTMLElement} figure @param {Chart} chart @returns {void} */
function addSwitches(figure, chart) {
  const controls = add(figure, "div", "controls");
  chart.series.forEach((name, series) => {
    const groups = figure.querySelectorAll(`[data-series="${series}"]`);
    if (!groups.length) return;
    const label = add(controls, "label");
    const box = Object.assign(add(label, "input"), { type: "checkbox", checked: true });
    add(label, "bdi", "", name);
    box.addEventListener("change", () => {
      if (box.checked) hidden.delete(name);
      else hidden.add(name);
      whenHiddenChanges.forEach((update) => update());
    });
    whenHiddenChanges.push(() => {
      box.checked = !hidden.has(name);
      groups.forEach((group) => group.classList.toggle("hidden", hidden.has(name)));
    });
  });
}

/** @param {HTMLElement} section @param {Sweep} sweep @returns {void} */
function addWhatIf(section, sweep) {
  const controls = add(section, "div", "controls");
  let stride = sweep.rows.length;
  const selects = sweep.controls.map(({ name, values }) => {
    const select = add(add(controls, "label", "", name), "select");
    for (const value of values) add(select, "option", "", value);
    stride /= values.length;
    select.selectedIndex = Math.floor(sweep.start / stride) % values.length;
    return select;
  });
  const result = add(section, "div");
  result.ariaLive = "polite";
  const show = () => {
    const place = selects.reduce((sum, select) => sum * select.length + select.selectedIndex, 0);
    const [verdict, reason, ...figures] = sweep.rows[place];
    result.replaceChildren();
    const line = add(result, "p", `verdict ${verdict.toLowerCase()}`);
    add(line, "strong", "", verdict);
    line.append(reason);
    const table = add(add(result, "table", "figures"), "tbody");
    sweep.figures.forEach((name, index) => {
      const row = add(table, "tr");
      add(row, "th", "", name);
      add(row, "td", "", figures[index]);
    });
  };
  controls.addEventListener("change", show);
  show();
  section.hidden = false;
}

for (const figure of document.querySelectorAll("figure")) {
  /** @type {Chart} */
  const chart = dataIn(figure);
  const svg = figure.querySelector("svg");
  if (svg) showValues(figure, svg, chart);
  if (chart.series.length > 1) addSwitches(figure, chart);
}
const whatIf = document.getElementById("what-if");
if (whatIf) addWhatIf(whatIf, dataIn(whatIf));

// A chart over time: its frame, its legend, and a readout that follows the pointer or arrow keys.

import { bucketName, instantOf, WIDTHS, wallOf } from "../model/time.js";
import { fill, h, svg } from "../ui/dom.js";
import { change, figure, margin, reach } from "../ui/format.js";
import { timeTicks, valueTicks } from "./axes.js";
import { barMarks, lineMarks } from "./marks.js";
import { COLOURS, extent, height } from "./shape.js";

const [TOP, RIGHT, BOTTOM] = [10, 12, 26];
const LABEL_WIDTH = 70;
const DIGIT_WIDTH = 8;
/** A bucket with less of its time in the range is marked, lest its dip be taken for news. */
const WHOLE_ENOUGH = 0.9;

/**
 * @param {string} time
 * @param {Plan} plan
 */
function isCut(time, { span, bucket }) {
  if (!span || !bucket) return false;
  const [start, width] = [wallOf(time), WIDTHS[bucket]];
  return Math.min(start + width, span.covered) - Math.max(start, span.start) < width * WHOLE_ENOUGH;
}

/**
 * @param {Shape} shape
 * @param {string[]} times
 * @param {Plan} plan
 * @param {Question} question
 * @param {(hidden: string[]) => void} onHide
 */
export function timeline(shape, times, plan, question, onHide) {
  const listed = shape.series.slice(0, COLOURS);
  const series = listed.filter((it) => !question.hidden.includes(it.id));
  const cut = times.map((time) => isCut(time, plan));
  const readout = h("div", { class: "readout", role: "status" });
  const cursor = svg("g", { class: "cursor" });
  const canvas = svg("svg", { "aria-hidden": "true" });
  const isBlank = listed.every((it) => [...it.cells, ...it.earlier].every((cell) => !height(cell)));
  const plot = h(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "group",
      "data-key": "plot",
      "aria-label": `Chart of ${plan.title}. The arrow keys read its values.`,
    },
    canvas,
    isBlank && h("p", { class: "empty" }, "Every value in this range is zero or missing."),
    readout,
  );
  /** @type {import("./marks.js").Scales} */
  let scales = { xs: [], y: () => 0, step: 0 };
  let place = -1;

  function draw() {
    const [right, bottom] = [plot.clientWidth - RIGHT, plot.clientHeight - BOTTOM];
    const [least, most] = extent(series);
    const isWhole = series.every((it) => it.cells.every((cell) => !(height(cell) % 1)));
    const ticks = valueTicks(least, most, isWhole);
    const left = 10 + DIGIT_WIDTH * Math.max(...ticks.map((tick) => tick.label.length));
    if (right <= left) return;
    const [low, high] = [ticks[0].value, ticks[ticks.length - 1].value];
    /** @param {number} value */
    const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - TOP);

    const instants = times.map(instantOf);
    const gaps = instants.slice(1).map((it, i) => it - instants[i]);
    const gap = Math.min(...gaps.filter(Boolean), Number.MAX_SAFE_INTEGER);
    const scale = (right - left) / (instants[instants.length - 1] - instants[0] + gap);
    const xs = instants.map((it) => left + (it - instants[0] + gap / 2) * scale);
    const step = gap * scale;
    scales = { xs, y, step };

    const shades = xs
      .filter((_, i) => cut[i])
      .map((x) =>
        svg("rect", { class: "cut", x: x - step / 2, y: TOP, width: step, height: bottom - TOP }),
      );
    const rules = ticks.flatMap(({ value, label }) => [
      svg("line", {
        class: value ? "rule" : "zero",
        x1: left,
        x2: right,
        y1: y(value),
        y2: y(value),
      }),
      svg("text", { class: "value", x: left - 8, y: y(value) }, label),
    ]);
    const labels = timeTicks(times, xs, LABEL_WIDTH)
      .filter(({ x, label }) => x + (label.length * DIGIT_WIDTH) / 2.5 < plot.clientWidth)
      .map(({ x, label }) => svg("text", { class: "time", x, y: bottom + 19 }, label));
    const marks = series.map((it, i) =>
      svg(
        "g",
        { class: it.colour, "data-series": it.label },
        ...(question.show === "bars"
          ? barMarks(it, scales, i, series.length)
          : lineMarks(it, scales)),
      ),
    );
    fill(canvas, ...shades, ...rules, ...labels, ...marks.reverse(), cursor);
    point(place < 0 && document.activeElement === plot ? times.length - 1 : place);
  }

  /** @param {number} to A bucket's place, or -1 for none. */
  function point(to) {
    place = to;
    const x = scales.xs[place];
    readout.hidden = x === undefined;
    if (x === undefined) return fill(cursor);
    const dots = series
      .filter((it) => question.show !== "bars" && !Number.isNaN(height(it.cells[place])))
      .map((it) =>
        svg("circle", { class: it.colour, cx: x, cy: scales.y(height(it.cells[place])), r: 4 }),
      );
    fill(cursor, svg("line", { x1: x, x2: x, y1: TOP, y2: plot.clientHeight - BOTTOM }), ...dots);
    const heading = bucketName(times[place], plan.bucket) + (cut[place] ? " (incomplete)" : "");
    fill(readout, h("strong", {}, heading), values(series, place, shape.earlierLabel));
    const beside = x > plot.clientWidth / 2 ? x - readout.offsetWidth - 14 : x + 14;
    readout.style.left = `${Math.max(0, Math.min(beside, plot.clientWidth - readout.offsetWidth))}px`;
  }

  /** @param {PointerEvent} event */
  function follow(event) {
    const x = event.clientX - plot.getBoundingClientRect().left;
    const distances = scales.xs.map((it) => Math.abs(it - x));
    point(distances.indexOf(Math.min(...distances)));
  }

  plot.addEventListener("pointermove", follow);
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || point(-1));
  plot.addEventListener("focus", () => place >= 0 || point(times.length - 1));
  plot.addEventListener("blur", () => point(-1));
  plot.addEventListener("keydown", (event) => {
    const last = times.length - 1;
    /** @type {Record<string, number>} */
    const moves = {
      ArrowLeft: Math.max(0, place - 1),
      ArrowRight: Math.min(last, place + 1),
      Home: 0,
      End: last,
      Escape: -1,
    };
    // With Alt, the arrows are Back and Forward.
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(moves[event.key]);
  });
  const sizes = new ResizeObserver(() => (plot.isConnected ? draw() : sizes.disconnect()));
  sizes.observe(plot);

  const switches = listed.map((it) => {
    const isShown = series.includes(it);
    const others = question.hidden.filter((id) => id !== it.id);
    return h(
      "button",
      {
        type: "button",
        class: it.colour,
        "data-key": it.id,
        "aria-pressed": String(isShown),
        onclick: () => onHide(isShown ? [...others, it.id] : others),
      },
      h("i", { class: "swatch" }),
      h("span", {}, it.label),
    );
  });
  const hasBand = series.some((it) => it.cells.some((cell) => cell && reach(cell) !== 0));
  /** @type {(kind: string, text: string) => HTMLElement} */
  const key = (kind, text) => h("span", { class: "key" }, h("i", { class: kind }), text);
  const legend = h(
    "div",
    { class: "legend" },
    ...(shape.hasKeys || listed.length > 1 ? switches : []),
    shape.earlierLabel && key("dashes", shape.earlierLabel),
    hasBand && key("shade", "95% interval"),
    cut.includes(true) && key("shade faint", `incomplete ${plan.bucket}`),
    shape.series.length > COLOURS &&
      h("span", { class: "key" }, `The largest ${COLOURS} of ${shape.series.length} series`),
  );
  return h("div", { class: "timeline" }, plot, legend);
}

/**
 * @param {Series[]} series
 * @param {number} place
 * @param {string} earlierLabel
 */
function values(series, place, earlierLabel) {
  const rows = series.map(({ colour, label, cells, earlier }) =>
    h(
      "tr",
      { class: colour },
      h("th", { scope: "row" }, h("i", { class: "swatch" }), label),
      h("td", { class: "now" }, figure(cells[place])),
      h("td", { class: "muted" }, margin(cells[place])),
      earlierLabel && h("td", { class: "then muted" }, figure(earlier[place])),
      earlierLabel && h("td", { class: "change" }, change(cells[place], earlier[place])),
    ),
  );
  const head = h("tr", { class: "muted" }, h("td", { colspan: 5 }, earlierLabel));
  return h("table", {}, earlierLabel && h("thead", {}, head), h("tbody", {}, ...rows));
}

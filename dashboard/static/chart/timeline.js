// A chart over time: its frame, its legend, and a readout that follows the pointer or arrow keys.

import { zoomed } from "../model/span.js";
import { bucketName, instantOf, WIDTHS, wallOf } from "../model/time.js";
import { fill, h, svg } from "../ui/dom.js";
import { change, figure, margin, reach } from "../ui/format.js";
import { timeTicks, valueTicks } from "./axes.js";
import { watchGestures } from "./gestures.js";
import { barAt, barMarks, lineMarks } from "./marks.js";
import { COLOURS, extent, height, spotOf } from "./shape.js";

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
 * @param {(changes: Partial<Question>) => void} onChange
 * @param {OnSpot} onSpot
 */
export function timeline(shape, times, plan, question, onChange, onSpot) {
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
      class: onSpot ? "plot live" : "plot",
      tabindex: 0,
      role: "group",
      "data-key": "plot",
      "aria-label": `Chart of ${plan.title}. The arrow keys read its values${onSpot ? ", and Enter lists the actors" : ""}.`,
    },
    canvas,
    isBlank && h("p", { class: "empty" }, "Every value in this range is zero or missing."),
    readout,
  );
  /** @type {import("./marks.js").Scales} */
  let scales = { xs: [], y: () => 0, step: 0 };
  let place = -1;
  /** Which of `series` a click or Enter is for. */
  let chosen = 0;
  const selection = svg("rect", { class: "selection", y: TOP, height: "85%", width: 0 });

  function draw() {
    const [right, bottom] = [plot.clientWidth - RIGHT, plot.clientHeight - BOTTOM];
    const [lowest, highest] = extent(series);
    const isWhole = series.every((it) => it.cells.every((cell) => !(height(cell) % 1)));
    const ticks = valueTicks(lowest, highest, isWhole, plan.unit);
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
    fill(canvas, ...shades, ...rules, ...labels, ...marks.reverse(), selection, cursor);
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
    fill(
      readout,
      h("strong", {}, heading),
      values(series, place, shape.earlierLabel, onSpot && series.length > 1 ? chosen : -1),
    );
    const beside = x > plot.clientWidth / 2 ? x - readout.offsetWidth - 14 : x + 14;
    readout.style.left = `${Math.max(0, Math.min(beside, plot.clientWidth - readout.offsetWidth))}px`;
  }

  /** @param {number[]} distances */
  const least = (distances) => distances.indexOf(Math.min(...distances));
  /** @param {number} x */
  const placeAt = (x) => least(scales.xs.map((it) => Math.abs(it - x)));

  function open() {
    if (place >= 0 && series[chosen]) onSpot?.(spotOf(series[chosen], shape.series, times[place]));
  }

  watchGestures(plot, {
    point(x, y) {
      const [at, before] = [placeAt(x), [place, chosen].join()];
      const gaps = series.map((it) => Math.abs(scales.y(height(it.cells[at]) || 0) - y));
      chosen =
        question.show === "bars" ? barAt(x - scales.xs[at], scales, series.length) : least(gaps);
      point(at);
      return before !== [place, chosen].join();
    },
    click: open,
    drag(from, to) {
      const isOn = plan.bucket && to !== null;
      selection.setAttribute("x", String(Math.min(from, to ?? from)));
      selection.setAttribute("width", String(isOn ? Math.abs(to - from) : 0));
    },
    drop(from, to) {
      const [first, last] = [Math.min(from, to), Math.max(from, to)].map((x) => times[placeAt(x)]);
      // A funnel's trend needs its interval. Any other chart picks a finer one.
      if (plan.bucket)
        onChange({
          ...zoomed(first, last, plan),
          bucket: question.kind || question.rolling ? plan.bucket : "",
        });
    },
  });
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
    const turn = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key === "Enter") return open();
    // With Alt, the arrows are Back and Forward.
    if (!(event.key in moves || turn) || event.altKey || event.metaKey) return;
    event.preventDefault();
    chosen = (chosen + series.length + (turn ?? 0)) % series.length || 0;
    point(moves[event.key] ?? place);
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
        onclick: () => onChange({ hidden: isShown ? [...others, it.id] : others }),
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
 * @param {number} chosen
 */
function values(series, place, earlierLabel, chosen) {
  const rows = series.map(({ colour, label, cells, earlier }, i) =>
    h(
      "tr",
      { class: i === chosen ? `${colour} chosen` : colour },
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

// Cohorts as a heat map, and as curves.

import { bucketName } from "../model/time.js";
import { h, svg } from "../ui/dom.js";
import { capitalised, figure, share } from "../ui/format.js";
import { valueTicks } from "./axes.js";
import { drill, sized } from "./drill.js";
import { COLOURS, cellAt, sum } from "./shape.js";

/** @typedef {{ start: string, name: string, cells: Cell[] }} Cohort Its size, and then each period that is over. */

const MAX_TICKS = 12;

/** @type {(cells: Cell[], period: number) => number} */
const rate = (cells, period) => Number(cells[period].value) / Number(cells[0].value);

/**
 * @param {Result} result A cohort, a number of periods, and a count in each row.
 * @param {Extract<Drawing, { kind: "retention" }>} drawing
 * @param {string} bucket
 * @param {OnSpot} onSpot
 */
export function retentionChart(result, { periodsOver }, bucket, onSpot) {
  /** @type {Map<string, Cohort>} */
  const found = new Map();
  // A sample may miss those few who came back.
  const none = {
    value: 0,
    accuracy: result.stats.sample < 1 || !result.complete ? { kind: "lower_bound" } : null,
  };
  for (const [r, [time, period]] of result.rows.entries()) {
    const start = String(time);
    const cohort = found.get(start) ?? {
      start,
      name: bucketName(start, bucket),
      cells: Array(periodsOver(start) + 1).fill(none),
    };
    if (Number(period) < cohort.cells.length) cohort.cells[Number(period)] = cellAt(result, r, 2);
    found.set(start, cohort);
  }
  const cohorts = [...found.values()];
  const periods = Array.from(
    { length: Math.max(...cohorts.map((it) => it.cells.length)) - 1 },
    (_, i) => i + 1,
  );
  // Each period's average is of the cohorts for which it is over.
  const averages = periods.map((period) => {
    const over = cohorts.filter((it) => period < it.cells.length);
    return [0, period].map((at) => sum(over.map((it) => it.cells[at])));
  });
  const highest = Math.max(
    0.01,
    ...cohorts.flatMap((it) => it.cells.slice(1).map((_, i) => rate(it.cells, i + 1))),
  );

  const rows = cohorts.map(({ start, name, cells }) => {
    /** @param {number} place */
    const cell = (place) => {
      if (place >= cells.length) return h("td", { class: "later" });
      const of = `${name}, ${bucket} ${place}, ${figure(cells[place])}`;
      const content = drill(onSpot, { time: start, place }, of, {}, share(cells[place], cells[0]));
      return sized(h("td", { class: "heat" }, content), {
        heat: (0.55 * rate(cells, place)) / highest,
      });
    };
    const size = h(
      "td",
      { class: "size" },
      drill(onSpot, { time: start, place: 0 }, name, {}, figure(cells[0])),
    );
    return h("tr", {}, h("th", { scope: "row" }, name), size, ...periods.map(cell));
  });
  const heads = ["Cohort", "Actors", ...periods.map((it) => `${capitalised(bucket)} ${it}`)];
  const table = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...heads.map((it) => h("th", { scope: "col" }, it)))),
    h("tbody", {}, ...rows),
    h(
      "tfoot",
      {},
      h(
        "tr",
        {},
        h("th", { scope: "row" }, "All cohorts"),
        h("td", {}, figure(sum(cohorts.map((it) => it.cells[0])))),
        ...averages.map(([size, back]) => h("td", {}, share(back, size))),
      ),
    ),
  );
  const map = h(
    "div",
    {
      class: "cohorts",
      role: "region",
      "aria-label": "Cohorts",
      tabindex: 0,
      "data-key": "cohorts",
    },
    table,
  );
  const average = averages.map((pair) => rate(pair, 1));
  return h(
    "div",
    { class: "retention" },
    periods.length > 1 && curves(cohorts, average, highest, bucket),
    map,
  );
}

/**
 * They start at the first later period, since the 100% of the cohort's own would flatten the rest.
 * @param {Cohort[]} cohorts
 * @param {number[]} average
 * @param {number} highest
 * @param {string} bucket
 */
function curves(cohorts, average, highest, bucket) {
  const ticks = valueTicks(0, 100 * highest, false, "%");
  const top = ticks[ticks.length - 1].value / 100;
  /** @param {number} i */
  const x = (i) => `${(100 * (i + 0.5)) / average.length}%`;
  /** @param {number} share */
  const y = (share) => `${100 * (1 - share / top)}%`;
  /** @type {(shares: number[], kind: string) => SVGElement} */
  const curve = (shares, kind) =>
    svg(
      "g",
      { class: kind },
      ...shares
        .slice(1)
        .map((share, i) => svg("line", { x1: x(i), y1: y(shares[i]), x2: x(i + 1), y2: y(share) })),
      ...shares.map((share, i) => svg("circle", { cx: x(i), cy: y(share), r: 2 })),
    );
  const drawn = cohorts.filter((it) => it.cells.length > 1);
  const isNamed = drawn.length <= COLOURS;
  const every = Math.ceil(average.length / MAX_TICKS);
  const canvas = svg(
    "svg",
    { "aria-hidden": "true" },
    ...ticks.flatMap(({ value, label }) => [
      svg("line", { class: "rule", x1: 0, x2: "100%", y1: y(value / 100), y2: y(value / 100) }),
      svg("text", { class: "value", x: -8, y: y(value / 100) }, label),
    ]),
    ...average.map(
      (_, i) =>
        i % every === 0 &&
        svg("text", { class: "time", x: x(i), y: "100%", dy: 17 }, String(i + 1)),
    ),
    ...drawn.map(({ cells }, i) =>
      curve(
        cells.slice(1).map((_, at) => rate(cells, at + 1)),
        isNamed ? `curve colour-${i}` : "curve faint colour-0",
      ),
    ),
    curve(average, "curve average"),
  );
  /** @type {(colour: string, text: string) => HTMLElement} */
  const key = (colour, text) =>
    h("span", { class: `key ${colour}` }, h("i", { class: "swatch" }), text);
  const legend = h(
    "div",
    { class: "legend" },
    key("average", "All cohorts"),
    ...(isNamed
      ? drawn.map((it, i) => key(`colour-${i}`, it.name))
      : [key("colour-0", "Each cohort")]),
  );
  return h(
    "div",
    {},
    h("div", { class: "curves" }, canvas),
    h("p", { class: "axis-name muted" }, `${capitalised(bucket)}s later`),
    legend,
  );
}

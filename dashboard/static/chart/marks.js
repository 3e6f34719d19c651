// The lines, bands and bars of a chart over time.

import { svg } from "../ui/dom.js";
import { height, interval } from "./shape.js";

/** @typedef {{ xs: number[], y: (value: number) => number, step: number }} Scales */

/** With this much room for each bucket, a line marks its values. */
const STEP_FOR_DOTS = 28;

/** @param {number} length */
const px = (length) => Number(length.toFixed(2));

/**
 * The stretches of places that have a value. A line breaks between them.
 * @param {(Cell | undefined)[]} cells
 */
function runs(cells) {
  /** @type {number[][]} */
  const found = [];
  for (const [i, cell] of cells.entries()) {
    if (Number.isNaN(height(cell))) continue;
    if (Number.isNaN(height(cells[i - 1]))) found.push([]);
    found[found.length - 1].push(i);
  }
  return found;
}

/**
 * @param {Series} series
 * @param {Scales} scales
 */
export function lineMarks({ cells, earlier }, { xs, y, step }) {
  /** @type {(i: number, value: number) => string} */
  const point = (i, value) => `${px(xs[i])},${px(y(value))}`;
  /** @type {(of: Series["cells"], kind: string) => SVGElement[]} */
  const line = (of, kind) =>
    runs(of).map((run) =>
      run.length > 1
        ? svg("polyline", {
            class: kind,
            points: run.map((i) => point(i, height(of[i]))).join(" "),
          })
        : svg("circle", { class: kind, cx: xs[run[0]], cy: y(height(of[run[0]])), r: 3 }),
    );
  const bands = runs(cells)
    .filter((run) => run.some((i) => cells[i]?.accuracy?.kind === "estimate"))
    .map((run) => {
      if (run.length === 1) {
        const [low, high] = interval(cells[run[0]]).map(y);
        const box = { x: xs[run[0]] - 4, y: high, width: 8, height: low - high };
        return svg("rect", { class: "band", ...box });
      }
      const top = run.map((i) => point(i, interval(cells[i])[1]));
      const bottom = run.map((i) => point(i, interval(cells[i])[0])).reverse();
      return svg("polygon", { class: "band", points: [...top, ...bottom].join(" ") });
    });
  const dots = (step < STEP_FOR_DOTS ? [] : runs(cells).flat()).map((i) =>
    svg("circle", { class: "dot", cx: xs[i], cy: y(height(cells[i])), r: 2.5 }),
  );
  return [...bands, ...line(earlier, "earlier"), ...line(cells, "line"), ...dots];
}

/** @type {(step: number, count: number) => number} */
const slotOf = (step, count) => Math.min((step * 0.8) / count, 56);

/**
 * Which of a bucket's bars is nearest.
 * @param {number} offset From the bucket's middle.
 * @param {Scales} scales
 * @param {number} count
 */
export function barAt(offset, { step }, count) {
  return Math.max(0, Math.min(count - 1, Math.floor(offset / slotOf(step, count) + count / 2)));
}

/**
 * Bars stand side by side. A stack would suggest that unique counts add up.
 * @param {Series} series
 * @param {Scales} scales
 * @param {number} position Among the series.
 * @param {number} count
 */
export function barMarks({ cells, earlier }, { xs, y, step }, position, count) {
  const slot = slotOf(step, count);
  const width = px(slot > 4 ? slot - 1 : slot);
  /** @type {(i: number, value: number, across: number) => string} */
  const edge = (i, value, across) =>
    `M${px(xs[i] + (position - count / 2) * slot + (width - across) / 2)},${px(y(value))}h${across}`;
  /** @type {(i: number, ends: number[], across: number) => string} */
  const box = (i, [from, to], across) => `${edge(i, from, across)}V${px(y(to))}h${-across}Z`;
  const places = runs(cells).flat();
  const bars = places.map((i) => box(i, [0, height(cells[i])], width));
  // As wide as its bar, an interval would look like a second series stacked on it.
  const bands = places
    .filter((i) => cells[i]?.accuracy?.kind === "estimate")
    .map((i) => box(i, interval(cells[i]), Math.min(width / 2, 6)));
  const before = runs(earlier)
    .flat()
    .map((i) => edge(i, height(earlier[i]), width));
  return Object.entries({ bar: bars, "band on-bar": bands, "earlier on-bar": before })
    .filter(([, boxes]) => boxes.length > 0)
    .map(([kind, boxes]) => svg("path", { class: kind, d: boxes.join("") }));
}

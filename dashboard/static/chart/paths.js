// Paths as a flow: a column for each step, and ribbons between the events of neighbouring steps.

import { MAX_PATHS } from "../model/paths.js";
import { h, svg } from "../ui/dom.js";
import { figure, name, number, share } from "../ui/format.js";
import { drill, sized } from "./drill.js";
import { cellAt, OTHERS, OTHERS_COLOUR, sum } from "./shape.js";

const MAX_NAMED = 6;
/** The share of the height that the events of a step fill. Their labels need the rest. */
const FILLED = 0.44;
const OTHER = Symbol(OTHERS);

/** @typedef {{ key: Value | typeof OTHER, rows: number[], top: number, size: number }} Stop */

/**
 * @param {Result} result The value at each step and a count in each row, the commonest first.
 * @param {Extract<Drawing, { kind: "paths" }>} drawing
 * @param {OnSpot} onSpot
 */
export function pathsFlow(result, { anchor, isBefore }, onSpot) {
  const depth = result.columns.length - 1;
  /** @param {number[]} rows */
  const count = (rows) => sum(rows.map((row) => cellAt(result, row, depth)));
  const all = [...result.rows.keys()];
  const total = count(all);
  /** @param {number[]} rows */
  const weight = (rows) => Number(count(rows).value) / Number(total.value);

  /** @type {Pick<Stop, "key" | "rows">[][]} */
  const steps = [[{ key: anchor, rows: all }]];
  for (let step = 0; step < depth; step++) {
    const going = steps[step].flatMap((it) => (it.key === null ? [] : it.rows));
    /** @type {Map<Value, number[]>} */
    const byValue = new Map();
    for (const row of going) {
      const value = result.rows[row][step];
      if (!byValue.get(value)?.push(row)) byValue.set(value, [row]);
    }
    const named = [...byValue]
      .filter(([key]) => key !== null)
      .map(([key, rows]) => ({ key, rows, size: weight(rows) }));
    named.sort((a, b) => b.size - a.size);
    const rest = {
      key: /** @type {typeof OTHER} */ (OTHER),
      rows: named.slice(MAX_NAMED).flatMap((it) => it.rows),
    };
    steps.push(
      [...named.slice(0, MAX_NAMED), rest, { key: null, rows: byValue.get(null) ?? [] }].filter(
        (it) => it.rows.length,
      ),
    );
  }
  const mostStops = Math.max(...steps.map((it) => it.length));
  /** @type {Stop[][]} */
  const columns = steps.map((stops) => {
    let top = 0;
    return stops.map((it) => {
      const stop = { ...it, top, size: FILLED * weight(it.rows) };
      top += stop.size + (1 - FILLED) / mostStops;
      return stop;
    });
  });
  const names = [...new Set(columns.flat().map((it) => it.key))].filter(
    (it) => it !== null && it !== OTHER,
  );
  /** @param {Stop} stop */
  const colour = ({ key }) =>
    key === null || key === OTHER ? OTHERS_COLOUR : `colour-${names.indexOf(key) % 8}`;
  /** @param {number} step */
  const left = (step) => (isBefore ? depth - step : step) / (depth + 1);
  // The last column has no ribbons beyond it, but needs the room for its labels.
  const across = (/** @type {number} */ step) => left(step) + (isBefore ? 1 / (depth + 1) : 0);

  const ribbons = columns.slice(1).flatMap((stops, step) => {
    const filled = new Map(stops.map((it) => [it, it.top]));
    const stopOf = new Map(stops.flatMap((stop) => stop.rows.map((row) => [row, stop])));
    return columns[step].flatMap((from) => {
      let y = from.top;
      return stops.flatMap((to) => {
        const rows = from.rows.filter((row) => stopOf.get(row) === to);
        if (rows.length === 0) return [];
        const [size, y0, y1] = [FILLED * weight(rows), y, filled.get(to) ?? 0];
        const [x0, x1] = [across(step), across(step + 1)];
        const middle = (x0 + x1) / 2;
        y += size;
        filled.set(to, y1 + size);
        const d = `M${x0},${y0}C${middle},${y0} ${middle},${y1} ${x1},${y1}v${size}C${middle},${y1 + size} ${middle},${y0 + size} ${x0},${y0 + size}Z`;
        return [svg("path", { class: colour(to), d })];
      });
    });
  });
  const stops = columns.flatMap((column, place) =>
    column.map((stop) => {
      const { key, rows, top, size } = stop;
      const label =
        key === OTHER
          ? OTHERS
          : key === null
            ? `Nothing ${isBefore ? "before" : "more"}`
            : name(key);
      const besides = column.flatMap((it) => (it.key === OTHER || it.key === null ? [] : [it.key]));
      const group = key === OTHER ? { value: OTHERS, besides: [...besides, null] } : { value: key };
      const attributes = { class: `stop ${colour(stop)}`, "data-step": place };
      const words = h(
        "span",
        {},
        h("b", {}, label),
        " ",
        h("small", {}, `${figure(count(rows))} · ${share(count(rows), total)}`),
      );
      const element = drill(
        onSpot,
        { place, group: place ? group : undefined },
        `${label}, step ${place}`,
        attributes,
        words,
      );
      return sized(element, { left: left(place), top, size, width: 1 / (depth + 1) });
    }),
  );
  const flow = h(
    "div",
    { class: isBefore ? "flow backwards" : "flow" },
    svg(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
      ...ribbons,
    ),
    ...stops,
  );
  flow.style.setProperty("--columns", String(depth + 1));
  flow.style.setProperty("--stops", String(mostStops));
  const cut =
    result.rows.length === MAX_PATHS &&
    ` Only the ${number(MAX_PATHS)} commonest paths are counted.`;
  const hint = h(
    "p",
    { class: "hint muted" },
    `Counts are of times, so an actor counts at each ${name(anchor)}.`,
    cut,
  );
  return h("div", { class: "paths" }, h("div", { class: "scroll" }, flow), hint);
}

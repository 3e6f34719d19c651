// Arranges any result as series, going by its columns alone, so that SQL written by hand draws too.

import { instantOf } from "../model/time.js";
import { isNumeric, name } from "../ui/format.js";

export const OTHERS = "All others";
export const OTHERS_COLOUR = "colour-others";
export const COLOURS = 8;
const MAX_TIMES = 5000;

/**
 * Numbers are measures, a leading time is the axis, and other columns are keys. A measure whose
 * name ends in "before" is the earlier period of the one to its left.
 * @param {Result} result
 * @returns {Shape | null} Null if only a table can show it.
 */
export function shapeOf({ columns, rows, accuracy }) {
  const hasTime = ["timestamp", "date"].includes(columns[0].type);
  const all = columns.map((_, i) => i).slice(hasTime ? 1 : 0);
  const keys = all.filter((i) => !isNumeric(columns[i].type));
  if (!hasTime && keys.length === 0 && rows.length > 1) keys.push(0);
  const numbers = all.filter((i) => !keys.includes(i));
  /** @param {number} i */
  const isEarlier = (i) =>
    numbers.includes(i - 1) && /[ _]before$/i.test(columns[i]?.name ?? "") && numbers.includes(i);
  const measures = numbers.filter((i) => !isEarlier(i) || isEarlier(i - 1));
  if (measures.length === 0 || (!hasTime && keys.length > 0 && measures.length > 1)) return null;
  if (hasTime && rows.some((row) => Number.isNaN(instantOf(String(row[0]))))) return null;

  const times = hasTime ? [...new Set(rows.map((row) => String(row[0])))] : null;
  if (times && times.length > MAX_TIMES) return null;
  times?.sort((a, b) => instantOf(a) - instantOf(b));
  const places = new Map(times?.map((time, i) => [time, i]));
  /** @type {Map<string, Series>} */
  const found = new Map();
  for (const [r, row] of rows.entries()) {
    const place = places.get(String(row[0])) ?? 0;
    for (const m of measures) {
      const named = keys.length === 0 || measures.length > 1 ? [columns[m].name] : [];
      const key = [...keys.map((i) => row[i]), ...named];
      let id = JSON.stringify(key);
      // The rest of `top_values` stays apart from a real value that is spelled the same.
      if (found.get(id)?.cells[place] && key.includes(OTHERS)) id += "+";
      const label = key.map(name).join(" · ");
      const series = found.get(id) ?? {
        id,
        label,
        keys: keys.map((i) => row[i]),
        measure: measures.indexOf(m),
        colour: "",
        cells: [],
        earlier: [],
      };
      if (series.cells[place]) return null;
      series.cells[place] = { value: row[m], accuracy: accuracy[r][m] };
      if (isEarlier(m + 1))
        series.earlier[place] = { value: row[m + 1], accuracy: accuracy[r][m + 1] };
      found.set(id, series);
    }
  }
  const series = [...found.values()];
  if (hasTime) series.sort((a, b) => size(b) - size(a));
  series.sort((a, b) => Number(a.label === OTHERS) - Number(b.label === OTHERS));
  paint(series, hasTime);
  const earlier = numbers.find(isEarlier);
  const earlierLabel = earlier === undefined ? "" : columns[earlier].name;
  return { times, series, earlierLabel, hasKeys: keys.length > 0 };
}

/**
 * The part of a chart that a series is, at a time if it has times.
 * @param {Series} series
 * @param {Series[]} all
 * @param {string} [time]
 * @returns {Spot}
 */
export function spotOf({ keys: [value], measure }, all, time) {
  const named = [...new Set(all.map((it) => it.keys[0]))].filter((it) => it !== OTHERS);
  const group =
    value === undefined ? undefined : { value, besides: value === OTHERS ? named : undefined };
  return { time, group, place: measure };
}

/**
 * @param {Result} result
 * @param {number} row
 * @param {number} column
 * @returns {Cell}
 */
export function cellAt({ rows, accuracy }, row, column) {
  return { value: rows[row][column], accuracy: accuracy[row][column] };
}

/**
 * A sum of estimates has no interval here.
 * @param {Cell[]} cells
 * @returns {Cell}
 */
export function sum(cells) {
  if (cells.length === 1) return cells[0];
  const value = cells.reduce((total, it) => total + Number(it.value), 0);
  return { value, accuracy: cells.some((it) => it.accuracy) ? { kind: "unknown" } : null };
}

/** @param {Series} series */
function size({ cells }) {
  return cells.reduce((sum, cell) => sum + (Math.abs(Number(cell?.value)) || 0), 0);
}

/**
 * Colours go by name, not by rank, so that a line keeps its colour when it overtakes another.
 * @param {Series[]} series
 * @param {boolean} differ
 */
function paint(series, differ) {
  const ids = series
    .slice(0, COLOURS)
    .map((it) => it.id)
    .sort();
  const others = series.findLast((it) => it.label === OTHERS);
  const named = ids.filter((id) => id !== others?.id);
  for (const it of series) {
    it.colour = it === others ? OTHERS_COLOUR : `colour-${differ ? named.indexOf(it.id) : 0}`;
  }
}

/**
 * A cell's place on an axis, or NaN if it has none.
 * @param {Cell | undefined} cell
 */
export function height(cell) {
  const value = Number(cell?.value ?? Number.NaN);
  return Number.isFinite(value) ? value : Number.NaN;
}

/**
 * The ends of a cell's interval. Both are its value if it has none.
 * @param {Cell | undefined} cell
 */
export function interval(cell) {
  const ends = cell?.accuracy?.kind === "estimate" ? [cell.accuracy.low, cell.accuracy.high] : [];
  return [0, 1].map((i) => (Number.isFinite(Number(ends[i])) ? Number(ends[i]) : height(cell)));
}

/**
 * The least and greatest that an axis must show. It always shows zero.
 * @param {Series[]} series
 */
export function extent(series) {
  let [least, most] = [0, 0];
  for (const { cells, earlier } of series) {
    for (const value of [...cells.flatMap(interval), ...earlier.map(height)]) {
      if (value < least) least = value;
      if (value > most) most = value;
    }
  }
  return [least, least === most ? 1 : most];
}

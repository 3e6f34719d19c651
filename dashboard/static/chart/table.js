// A result as a table.

import { bucketName, wallOf } from "../model/time.js";
import { grid, h } from "../ui/dom.js";
import { counted, figure, isNumeric, margin, name, number, sign } from "../ui/format.js";

const MAX_ROWS = 1000;

/**
 * @param {Result} result
 * @param {Plan} plan
 */
export function resultTable({ columns, rows, accuracy }, { bucket, span }) {
  /** @type {(cell: Cell, i: number) => Node | string} */
  const content = (cell, i) => {
    const { value } = cell;
    if (value === null)
      return h("span", { class: "muted" }, isNumeric(columns[i].type) ? "–" : name(null));
    if (bucket && i === 0 && !Number.isNaN(wallOf(String(value))))
      return bucketName(String(value), bucket);
    // In SQL written by hand, a number may be an id or a coordinate, so it keeps its own spelling.
    const isQuantity = isNumeric(columns[i].type) && (span || cell.accuracy);
    const text = isQuantity ? figure(cell) : sign(cell.accuracy) + name(value);
    return h("span", {}, cell.accuracy && h("small", { class: "muted" }, `${margin(cell)} `), text);
  };
  const heads = columns.map((it) => it.name);
  const numeric = [...columns.keys()].filter((i) => isNumeric(columns[i].type));
  const body = rows
    .slice(0, MAX_ROWS)
    .map((row, r) => row.map((value, i) => content({ value, accuracy: accuracy[r][i] }, i)));
  const rest = `The first ${number(MAX_ROWS)} of ${number(rows.length)} rows. The CSV file has them all.`;
  return h(
    "div",
    { class: "result-table" },
    grid("Result", heads, body, numeric),
    h("p", { class: "hint muted" }, rows.length > MAX_ROWS ? rest : counted(rows.length, "row")),
  );
}

// One column's histogram and commonest values.

import { bars } from "../chart/totals.js";
import { h } from "../ui/dom.js";
import { bytes, counted, figure, moment, name, number } from "../ui/format.js";

const TOP_VALUES = 12;

/** @param {ColumnStatistics} column */
export function columnDetail(column) {
  const top = column.top_values.map((it) => ({
    id: "",
    label: (column.type === "timestamp" ? moment : name)(it.value) + (it.value_accuracy ? "…" : ""),
    keys: [],
    measure: 0,
    colour: "colour-0",
    cells: [{ value: it.rows, accuracy: it.rows_accuracy }],
    earlier: [],
  }));
  const hasOrder = !["text", "boolean"].includes(column.type) && column.histogram.length > 1;
  const summary = `${column.type} · ${counted(column.rows - column.nulls, "value")} · ${number(column.nulls)} missing · ${bytes(column.size_bytes)}`;
  return [
    h("h2", {}, column.name),
    h("p", { class: "hint muted" }, summary),
    hasOrder && h("h3", {}, "Histogram"),
    hasOrder && histogram(column),
    h("h3", {}, "Commonest values"),
    top.length > 0
      ? bars({ series: top, earlierLabel: "" }, TOP_VALUES)
      : h("p", { class: "muted" }, "No value stands out."),
  ];
}

/**
 * Buckets hold about equal rows, so a bar shows the rows for the bucket's width.
 * @param {ColumnStatistics} column
 */
function histogram({ histogram, type }) {
  const rows = histogram.map(({ last, rows, rows_accuracy, density }) => {
    const bar = h("i", { class: "bar" });
    bar.style.width = `${100 * density}%`;
    const label = type === "timestamp" ? moment(last) : name(last);
    return h(
      "tr",
      { class: "colour-0" },
      h("th", { scope: "row", title: name(last) }, label),
      h("td", { class: "track" }, h("div", {}, bar)),
      h("td", { class: "now" }, figure({ value: rows, accuracy: rows_accuracy })),
    );
  });
  const heads = [type === "timestamp" ? "Up to (UTC)" : "Up to", "Density", "Rows"];
  const head = h("tr", { class: "muted" }, ...heads.map((it) => h("th", { scope: "col" }, it)));
  return h(
    "div",
    {},
    h(
      "table",
      { class: "bars dense", "aria-label": "Histogram" },
      h("thead", {}, head),
      h("tbody", {}, ...rows),
    ),
    h(
      "p",
      { class: "hint muted" },
      "The ranges differ in width. A bar is a range's rows divided by its width.",
    ),
  );
}

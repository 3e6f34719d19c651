// Results without a time axis: a bar for each group, or one large figure for each measure.

import { h } from "../ui/dom.js";
import { change, figure, margin } from "../ui/format.js";
import { extent, height, interval } from "./shape.js";

const MAX_BARS = 50;

/** @param {Shape} shape */
export function figures({ series, earlierLabel }) {
  const items = series.map(({ label, cells: [cell], earlier: [earlier] }) =>
    h(
      "div",
      {},
      series.length > 1 && h("p", { class: "muted" }, label),
      h(
        "p",
        {},
        h("span", { class: "figure" }, figure(cell)),
        " ",
        h("span", { class: "muted" }, margin(cell)),
      ),
      earlierLabel &&
        h(
          "p",
          { class: "muted" },
          h("span", { class: "change" }, change(cell, earlier)),
          earlier?.value === null
            ? ` No data ${earlierLabel}`
            : ` from ${figure(earlier)}, ${earlierLabel}`,
        ),
    ),
  );
  return h("div", { class: "figures" }, ...items);
}

/** @param {Pick<Shape, "series" | "earlierLabel">} shape */
export function bars({ series: all, earlierLabel }) {
  const series = all.slice(0, MAX_BARS);
  const [least, most] = extent(series);
  /** @type {(kind: string, ends: number[]) => HTMLElement | null} */
  const box = (kind, ends) => {
    if (ends.some(Number.isNaN)) return null;
    const element = h("i", { class: kind });
    element.style.left = `${(100 * (Math.min(...ends) - least)) / (most - least)}%`;
    element.style.width = `${(100 * Math.abs(ends[1] - ends[0])) / (most - least)}%`;
    return element;
  };
  const rows = series.map(({ label, colour, cells: [cell], earlier: [earlier] }) =>
    h(
      "tr",
      { class: colour },
      h("th", { scope: "row", title: label }, label),
      h(
        "td",
        { class: "track" },
        h(
          "div",
          {},
          box("bar", [0, height(cell)]),
          cell?.accuracy?.kind === "estimate" && box("band", interval(cell)),
          box("earlier", [0, height(earlier)]),
        ),
      ),
      h("td", { class: "now" }, figure(cell)),
      h("td", { class: "margin muted" }, margin(cell)),
      earlierLabel &&
        h(
          "td",
          { class: "change", title: `${earlierLabel}: ${figure(earlier)}` },
          change(cell, earlier),
        ),
    ),
  );
  const notes = [
    earlierLabel && h("span", { class: "key" }, h("i", { class: "dashes" }), earlierLabel),
    all.length > MAX_BARS &&
      h("span", { class: "key" }, `The first ${MAX_BARS} of ${all.length} groups`),
  ];
  return h(
    "div",
    { class: "ranking" },
    h(
      "div",
      { class: "scroll", tabindex: 0, role: "group", "aria-label": "Bars", "data-key": "bars" },
      h("table", { class: "bars" }, h("tbody", {}, ...rows)),
    ),
    h("div", { class: "legend" }, ...notes),
  );
}

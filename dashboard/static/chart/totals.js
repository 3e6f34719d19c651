// Results without a time axis: a bar for each group, or one large figure for each measure.

import { h } from "../ui/dom.js";
import { change, figure, margin } from "../ui/format.js";
import { drill } from "./drill.js";
import { extent, height, interval, OTHERS, OTHERS_COLOUR, spotOf } from "./shape.js";

/** The most characters that fit beside a bar on a phone. */
const SHORT_LABEL = 12;

/**
 * @param {Shape} shape
 * @param {OnSpot} onSpot
 */
export function figures({ series, earlierLabel }, onSpot) {
  const items = series.map(({ label, cells: [cell], earlier: [earlier] }, i) =>
    h(
      "div",
      {},
      series.length > 1 && h("p", { class: "muted" }, label),
      h(
        "p",
        {},
        drill(onSpot, spotOf(series[i], series), label, { class: "figure" }, figure(cell)),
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

/**
 * @param {Pick<Shape, "series" | "earlierLabel">} shape
 * @param {number} maxBars
 * @param {OnSpot} [onSpot]
 */
export function bars({ series: all, earlierLabel }, maxBars, onSpot) {
  const series = all.slice(0, maxBars);
  // "All others" would often dwarf the rest, so it runs off the scale instead.
  const named = series.filter((it) => it.colour !== OTHERS_COLOUR);
  const [least, most] = extent(named.length > 0 ? named : series);
  /** @param {number} value */
  const isOff = (value) => value < least || value > most;
  /** @param {number} value */
  const place = (value) =>
    (100 * (Math.min(Math.max(value, least), most) - least)) / (most - least);
  /** @type {(kind: string, ends: number[]) => HTMLElement | null} */
  const box = (kind, ends) => {
    if (ends.some(Number.isNaN)) return null;
    const element = h("i", { class: kind });
    element.style.left = `${place(Math.min(...ends))}%`;
    element.style.width = `${Math.abs(place(ends[1]) - place(ends[0]))}%`;
    return element;
  };
  const rows = series.map(({ label, colour, cells: [cell], earlier: [earlier] }, i) =>
    h(
      "tr",
      { class: colour },
      h("th", { scope: "row", title: label }, label),
      h(
        "td",
        { class: onSpot ? "track live" : "track", onclick: () => onSpot?.(spotOf(series[i], all)) },
        h(
          "div",
          {},
          box(isOff(height(cell)) ? "bar off" : "bar", [0, height(cell)]),
          cell?.accuracy?.kind === "estimate" &&
            !isOff(height(cell)) &&
            box("band", interval(cell)),
          !isOff(height(earlier)) && box("earlier", [height(earlier), height(earlier)]),
        ),
      ),
      h("td", { class: "now" }, drill(onSpot, spotOf(series[i], all), label, {}, figure(cell))),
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
    series.some((it) => isOff(height(it.cells[0]))) &&
      h("span", { class: "key" }, `“${OTHERS}” is off the scale`),
    all.length > maxBars && h("span", { class: "key" }, `Only the first ${maxBars} are shown`),
  ];
  const isCrowded = series.some(
    (it) => it.label.length > SHORT_LABEL || (earlierLabel && it.cells[0]?.accuracy),
  );
  return h(
    "div",
    { class: isCrowded ? "ranking crowded" : "ranking" },
    h("div", { class: "scroll" }, h("table", { class: "bars" }, h("tbody", {}, ...rows))),
    h("div", { class: "legend" }, ...notes),
  );
}

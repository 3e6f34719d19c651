// A funnel's steps as bars. Each shows who got there, who still may, and who dropped off.

import { MAX_GROUPS } from "../model/funnel.js";
import { h } from "../ui/dom.js";
import { figure, lapse, name, share, sign } from "../ui/format.js";
import { drill, sized } from "./drill.js";
import { cellAt } from "./shape.js";

/**
 * A row has its group if there is a split, the first step's count, three counts for each later step,
 * and the seconds to convert.
 * @param {Result} result
 * @param {Extract<Drawing, { kind: "funnel" }>} drawing
 * @param {OnSpot} onSpot
 */
export function funnelBars(result, { steps, isSplit }, onSpot) {
  const groups = result.rows.slice(0, MAX_GROUPS).map((row, r) => {
    /** @param {number} column */
    const cell = (column) => cellAt(result, r, Number(isSplit) + column);
    const group = isSplit ? { value: row[0] } : undefined;
    const reached = steps.map((_, step) => cell(Math.max(0, 3 * step - 2)));
    return { group, label: isSplit ? name(row[0]) : "", colour: `colour-${r}`, cell, reached };
  });
  if (!groups.some((it) => it.reached[0].value)) return null;

  /** @type {(it: typeof groups[0], place: number) => HTMLElement} */
  const line = ({ group, label, colour, cell, reached }, place) => {
    const of = `${steps[place]}${label && `, ${label}`}`;
    const [lost, open] = place ? [cell(3 * place - 1), cell(3 * place)] : [];
    /** @type {(count: Cell | undefined, outcome?: Spot["outcome"]) => HTMLElement | false} */
    const part = (count, outcome) =>
      Boolean(count?.value) &&
      sized(
        h("i", { class: outcome ?? "reached", onclick: () => onSpot?.({ group, place, outcome }) }),
        {
          size: Number(count?.value) / Number(reached[0].value),
        },
      );
    /** @type {(count: Cell | undefined, outcome: Spot["outcome"], words: string) => HTMLElement | false} */
    const aside = (count, outcome, words) =>
      Boolean(count?.value) &&
      drill(
        onSpot,
        { group, place, outcome },
        `${words}, ${of}`,
        { class: outcome },
        `${figure(count)} ${words}`,
      );
    return h(
      "div",
      { class: `line ${colour}` },
      isSplit && h("span", { class: "group-name", title: label }, label),
      h("div", { class: "meter" }, part(reached[place]), part(open, "open"), part(lost, "lost")),
      drill(onSpot, { group, place }, of, { class: "count" }, figure(reached[place])),
      h("strong", { class: "rate" }, share(reached[place], reached[0])),
      place > 0 &&
        h(
          "p",
          { class: "details muted" },
          place > 1 &&
            Boolean(reached[place - 1].value) &&
            h("span", {}, `${share(reached[place], reached[place - 1])} of step ${place}`),
          aside(lost, "lost", "dropped off"),
          aside(open, "open", "still have time"),
        ),
    );
  };
  const totals = groups.map(({ label, colour, cell, reached }) => {
    const took = cell(3 * steps.length - 2);
    return h(
      "div",
      { class: colour },
      isSplit && h("p", {}, h("i", { class: "swatch" }), label),
      h(
        "p",
        {},
        h("span", { class: "conversion" }, share(reached[steps.length - 1], reached[0])),
        " converted",
      ),
      took.value !== null &&
        h(
          "p",
          { class: "muted took" },
          `in a median of ${sign(took.accuracy)}${lapse(Number(took.value))}`,
        ),
    );
  });
  const items = steps.map((step, place) =>
    h("li", {}, h("h3", {}, `${place + 1}. ${step}`), ...groups.map((it) => line(it, place))),
  );
  /** @type {(kind: string, text: string) => HTMLElement} */
  const key = (kind, text) =>
    h("span", { class: "key" }, h("i", { class: `sample ${kind}` }), text);
  const legend = h(
    "div",
    { class: "legend colour-others" },
    key("reached", "reached the step"),
    key("open", "still inside their window"),
    key("lost", "dropped off"),
    result.rows.length > MAX_GROUPS &&
      h("span", { class: "key" }, `Only the ${MAX_GROUPS} largest groups are shown`),
  );
  const summary = h("div", { class: "conversions" }, ...totals);
  return h(
    "div",
    { class: isSplit ? "funnel split" : "funnel" },
    summary,
    h("ol", {}, ...items),
    legend,
  );
}

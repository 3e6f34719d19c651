// The choice of a range of time.

import { choice, field } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/** @typedef {Pick<Question, "range" | "from" | "to">} Range */

/**
 * @param {(changes: Partial<Range>) => void} onChange
 * @param {() => Partial<Range>} datesShown What "Between dates" starts from.
 */
export function rangeControls(onChange, datesShown) {
  const range = choice("Time range", (range) =>
    onChange({ range, from: "", to: "", ...(range === "dates" && datesShown()) }),
  );
  const [from, to] = ["from", "to"].map((key) => {
    // While a year is being typed, it is below the least.
    const input = h("input", { type: "date", min: "1000-01-01", max: "9998-12-31" });
    input.addEventListener(
      "change",
      () => input.value && input.validity.valid && onChange({ [key]: input.value }),
    );
    return input;
  });
  const dates = h("div", { class: "dates" }, field("From", from), field("To", to));
  return {
    elements: [range.element, dates],
    /**
     * @param {Options} options
     * @param {Range} chosen After a zoom, its ends may have a time of day.
     */
    set(options, chosen) {
      range.set(options, chosen.range);
      dates.hidden = chosen.range !== "dates";
      if (from.value !== chosen.from.slice(0, 10)) from.value = chosen.from.slice(0, 10);
      if (to.value !== chosen.to.slice(0, 10)) to.value = chosen.to.slice(0, 10);
    },
  };
}

// The controls that build a question.

import { filterName } from "../model/plan.js";
import { BUCKETS, COMPARISONS, MEASURES, MODES, newQuestion, RANGES } from "../model/question.js";
import { automaticBucket, spanOf, usableBuckets, withRange } from "../model/span.js";
import { hasDates } from "../model/tables.js";
import { isoDate } from "../model/time.js";
import { choice, field, toggle } from "../ui/controls.js";
import { button, fill, h } from "../ui/dom.js";
import { isNumeric } from "../ui/format.js";
import { editFilter } from "./filter-dialog.js";

const NAMED = "named:";
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @type {Options} */
const ZONES = [
  ["", "UTC"],
  ...[...new Set([ownZone, ...Intl.supportedValuesOf("timeZone")])]
    .filter((zone) => zone !== "UTC")
    .map((zone) => /** @type {Options[0]} */ ([zone, zone === ownZone ? `${zone} (yours)` : zone])),
];

/**
 * @param {{ name: string }[]} things
 * @returns {Options}
 */
const byName = (things) => things.map(({ name }) => [name, name]);

/**
 * What a measure can be taken of, the likeliest first.
 * @param {string} measure
 * @param {Table} table
 */
function operands(measure, { fields, actor }) {
  if (measure === "count") return [];
  /** @param {Column} it */
  const rank = (it) =>
    measure ? Number(it.name === actor || /id$/i.test(it.name)) : Number(it.name !== actor);
  return fields.filter((it) => !measure || isNumeric(it.type)).sort((a, b) => rank(a) - rank(b));
}

/** @param {(changes: Partial<Question>) => void} onChange */
export function questionForm(onChange) {
  /** @type {Question} */
  let question;
  /** @type {Table} */
  let table;
  /** A pinned title and the legend's switches belong to the question as it was. */
  const change = (/** @type {Partial<Question>} */ changes) => onChange({ title: "", ...changes });
  /** @param {Partial<Question>} changes */
  function changeRange(changes) {
    const span = spanOf({ ...question, ...changes }, table);
    const fits =
      question.bucket === "none" || (span && usableBuckets(span, table).includes(question.bucket));
    change({ ...changes, bucket: fits ? question.bucket : "" });
  }

  const tables = choice("Table", (table) =>
    change(newQuestion({ table, zone: question.zone, mode: question.mode })),
  );
  const measure = choice("Measure", (measure) => {
    if (measure.startsWith(NAMED))
      return change({ measure: "named", of: measure.slice(NAMED.length), hidden: [] });
    const names = operands(measure, table).map((it) => it.name);
    const keeps = measure && question.measure && names.includes(question.of);
    change({ measure, of: keeps ? question.of : measure && (names[0] ?? ""), hidden: [] });
  });
  const of = choice("Of", (of) => change({ of, hidden: [] }));
  const split = choice("Split by", (split) => change({ split, hidden: [] }));
  const range = choice("Time range", (range) => {
    const span = range === "dates" && spanOf(question, table);
    changeRange({
      range,
      from: span ? isoDate(span.start) : "",
      to: span ? isoDate(span.end - 1) : "",
    });
  });
  const [from, to] = ["from", "to"].map((key) => {
    // While a year is being typed, it is below the least.
    const input = h("input", { type: "date", min: "1000-01-01", max: "9998-12-31" });
    input.addEventListener(
      "change",
      () => input.value && input.validity.valid && changeRange({ [key]: input.value }),
    );
    return input;
  });
  const bucket = choice("Bucket", (bucket) => change({ bucket }));
  const compare = choice("Compare with", (compare) => change({ compare }));
  const zone = choice("Time zone", (zone) => change({ zone }));
  const mode = toggle("Mode", MODES, (mode) => onChange({ mode }));
  const modeHint = h("p", { class: "hint muted" });
  const chips = h("ul", { class: "chips" });

  /** @param {number} place A filter's, or the one after the last. */
  async function edit(place) {
    const filter = await editFilter(table, question.filters[place]);
    if (filter) change({ filters: question.filters.toSpliced(place, 1, filter) });
  }
  const add = button("Add filter", () => edit(question.filters.length));
  const dates = h("div", { class: "dates" }, field("From", from), field("To", to));
  const times = h(
    "div",
    { class: "group" },
    range.element,
    dates,
    bucket.element,
    compare.element,
    zone.element,
  );
  const controls = h(
    "fieldset",
    {},
    h("div", { class: "group" }, tables.element, measure.element, of.element, split.element),
    h("div", { class: "filters" }, chips, add),
    times,
    h("div", {}, mode.element, modeHint),
  );
  const bypassed = h(
    "p",
    { class: "hint" },
    "The chart follows your SQL. ",
    button("Back to the controls", () => change({ sql: "", hidden: [] })),
  );
  const element = h(
    "details",
    { class: "question panel" },
    h("summary", {}, "Change the question"),
    bypassed,
    controls,
  );
  // On a phone the chart comes first.
  element.open = matchMedia("(min-width: 861px)").matches;

  return {
    element,
    /**
     * @param {Question} asked
     * @param {Table} described
     * @param {TableSummary[]} all
     */
    set(asked, described, all) {
      [question, table] = [withRange(asked, described), described];
      controls.disabled = Boolean(question.sql);
      if (!question.sql && bypassed.contains(document.activeElement)) tables.select.focus();
      bypassed.hidden = !question.sql;
      tables.set(byName(all), table.name);

      const isNamed = question.measure === "named";
      const usable = MEASURES.filter(([it]) => it === "count" || operands(it, table).length > 0);
      /** @type {Options} */
      const named = table.measures.map((name) => [NAMED + name, name]);
      measure.set([...usable, ...named], isNamed ? NAMED + question.of : question.measure);
      of.element.hidden = isNamed || question.measure === "count";
      of.set(byName(operands(question.measure, table)), question.of || table.actor);
      split.set([["", "Nothing"], ...byName(table.fields)], question.split);

      fill(
        chips,
        ...question.filters.map((filter, i) =>
          h(
            "li",
            {},
            button(filterName(filter), () => edit(i), { "data-key": `filter ${i}` }),
            button(
              "×",
              () => {
                add.focus();
                change({ filters: question.filters.toSpliced(i, 1) });
              },
              { "aria-label": `Remove filter: ${filterName(filter)}` },
            ),
          ),
        ),
      );
      mode.set(question.mode);
      modeHint.textContent = question.mode
        ? "Reads only a sample of the actors, when that keeps the error within 2%."
        : "Reads every actor.";

      const span = spanOf(question, table);
      times.hidden = !span;
      if (!span) return;
      range.set(
        RANGES.filter(([it]) => !(hasDates(table) && it.endsWith("h"))),
        question.range || "all",
      );
      dates.hidden = question.range !== "dates";
      if (from.value !== question.from) from.value = question.from;
      if (to.value !== question.to) to.value = question.to;
      const buckets = [...usableBuckets(span, table), "none"];
      bucket.set(
        [
          ["", `Automatic: ${automaticBucket(span, table)}`],
          ...BUCKETS.filter(([it]) => buckets.includes(it)),
        ],
        question.bucket,
      );
      compare.set(COMPARISONS, question.compare);
      zone.element.hidden = hasDates(table);
      zone.set(ZONES, question.zone);
    },
  };
}

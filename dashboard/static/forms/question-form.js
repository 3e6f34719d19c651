// The controls that build a question: those that every kind has, around those of its own.

import { MODES, newQuestion, RANGES } from "../model/question.js";
import { spanOf, usableBuckets, withRange } from "../model/span.js";
import { hasDates } from "../model/tables.js";
import { isoDate } from "../model/time.js";
import { byName, choice, toggle } from "../ui/controls.js";
import { button, h } from "../ui/dom.js";
import { filterList } from "./filter-list.js";
import { funnelForm, pathsForm, retentionForm } from "./journey-forms.js";
import { measuresForm } from "./measures-form.js";
import { rangeControls } from "./range.js";

/**
 * `what` goes after the table, and `when` after the range.
 * @typedef {(change: (changes: Partial<Question>) => void) =>
 *   { what: HTMLElement[], when: HTMLElement[], set(question: Question, table: Table): void }} OwnControls
 */

/** @type {Record<string, OwnControls>} */
const FORMS = { "": measuresForm, funnel: funnelForm, retention: retentionForm, paths: pathsForm };

/** @type {Record<string, string>} */
const MODE_HINTS = {
  fast: "Reads only a sample of the actors, when that keeps the error within 2%.",
  "": "Reads every actor. Large unique counts and medians are estimates.",
  exact: "Reads every actor and estimates nothing. It may take longer.",
};

const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @type {Options} */
const ZONES = [
  ["", "UTC"],
  ...[...new Set([ownZone, ...Intl.supportedValuesOf("timeZone")])]
    .filter((zone) => zone !== "UTC")
    .map((zone) => /** @type {Options[0]} */ ([zone, zone === ownZone ? `${zone} (yours)` : zone])),
];

/** @param {string} kind */
export function hasForm(kind) {
  return kind in FORMS;
}

/**
 * @param {string} kind
 * @param {(changes: Partial<Question>) => void} onChange
 */
export function questionForm(kind, onChange) {
  /** @type {Question} */
  let question;
  /** @type {Table} */
  let table;
  /** A pinned title belongs to the question as it was. */
  const change = (/** @type {Partial<Question>} */ changes) => onChange({ title: "", ...changes });
  /** @param {Partial<Question>} changes */
  function changeRange(changes) {
    const span = spanOf({ ...question, ...changes }, table);
    const fits =
      question.bucket === "none" || (span && usableBuckets(span, table).includes(question.bucket));
    change({ ...changes, bucket: fits ? question.bucket : "" });
  }

  const tables = choice("Table", (table) =>
    change(newQuestion({ kind, table, zone: question.zone, mode: question.mode })),
  );
  const own = FORMS[kind](change);
  const filters = filterList("filter", (filters) => change({ filters }), { mayPickActors: true });
  const range = rangeControls(changeRange, () => {
    const span = spanOf(question, table);
    return span ? { from: isoDate(span.start), to: isoDate(span.end - 1) } : {};
  });
  const zone = choice("Time zone", (zone) => change({ zone }));
  const mode = toggle("Accuracy", MODES, (mode) => onChange({ mode }));
  const modeHint = h("p", { class: "hint muted" });
  const times = h("div", { class: "group" }, ...range.elements, ...own.when, zone.element);
  const controls = h(
    "fieldset",
    {},
    h("div", { class: "group" }, tables.element, ...own.what),
    filters.element,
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

      own.set(question, table);
      filters.set(question.filters, table);
      mode.set(question.mode);
      modeHint.textContent = MODE_HINTS[question.mode];
      times.hidden = !spanOf(question, table);
      range.set(
        RANGES.filter(([it]) => !(hasDates(table) && it.endsWith("h"))),
        { ...question, range: question.range || "all" },
      );
      zone.element.hidden = hasDates(table);
      zone.set(ZONES, question.zone);
    },
  };
}

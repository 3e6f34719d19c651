// Explore's own controls: the measures, and how they are cut.

import { canRoll, measuresOf } from "../model/measures.js";
import {
  BUCKETS,
  COMBINATIONS,
  COMPARISONS,
  MAX_MEASURES,
  MEASURES,
  ROLLINGS,
} from "../model/question.js";
import { automaticBucket, spanOf, usableBuckets } from "../model/span.js";
import { byName, choice, repeated } from "../ui/controls.js";
import { button, h } from "../ui/dom.js";
import { isNumeric } from "../ui/format.js";
import { filterList } from "./filter-list.js";

const NAMED = "named:";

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

/**
 * @param {number} place
 * @param {(measure: Measure | null) => void} onChange Null removes it.
 */
function measureControls(place, onChange) {
  /** @type {Measure} */
  let shown;
  /** @type {Table} */
  let table;
  const suffix = place ? ` ${place + 1}` : "";
  const measure = choice(`Measure${suffix}`, (measure) => {
    if (measure.startsWith(NAMED))
      return onChange({ measure: "named", of: measure.slice(NAMED.length), only: [] });
    const names = operands(measure, table).map((it) => it.name);
    const keeps = measure && shown.measure && names.includes(shown.of);
    onChange({ ...shown, measure, of: keeps ? shown.of : measure && (names[0] ?? "") });
  });
  const of = choice(`Of${suffix}`, (of) => onChange({ ...shown, of }));
  const only = filterList("condition", (only) => onChange({ ...shown, only }));
  const remove = button("×", () => onChange(null), {
    class: "quiet remove",
    "aria-label": `Remove measure ${place + 1}`,
  });
  return {
    element: h("div", { class: "part" }, measure.element, of.element, only.element, remove),
    /**
     * @param {Measure} chosen
     * @param {Table} described
     * @param {boolean} isAlone
     */
    set(chosen, described, isAlone) {
      [shown, table] = [chosen, described];
      const isNamed = shown.measure === "named";
      const usable = MEASURES.filter(([it]) => it === "count" || operands(it, table).length > 0);
      /** @type {Options} */
      const named = table.measures.map((name) => [NAMED + name, name]);
      measure.set([...usable, ...named], isNamed ? NAMED + shown.of : shown.measure);
      of.element.hidden = isNamed || shown.measure === "count";
      of.set(byName(operands(shown.measure, table)), shown.of || table.actor);
      // A lone measure needs no condition of its own, since the filters do the same.
      only.element.hidden = isNamed || (isAlone && shown.only.length === 0);
      only.set(shown.only, table);
      remove.hidden = isAlone;
    },
  };
}

/** @type {import("./question-form.js").OwnControls} */
export function measuresForm(change) {
  /** @type {Question} */
  let question;
  /** @param {Measure[]} all */
  function changeAll([first, ...also]) {
    const combine = question.combine === "ratio" && also.length !== 1 ? "" : question.combine;
    change({ ...first, also, combine, hidden: [] });
  }
  const list = repeated((place) =>
    measureControls(place, (measure) => {
      if (!measure) add.focus();
      changeAll(measuresOf(question).toSpliced(place, 1, ...(measure ? [measure] : [])));
    }),
  );
  const add = button(
    "Add measure",
    () => changeAll([...measuresOf(question), { measure: "count", of: "", only: [] }]),
    { class: "add" },
  );
  const combine = choice("Show measures", (combine) => change({ combine, hidden: [] }));
  const split = choice("Split by", (split) => change({ split, hidden: [] }));
  const bucket = choice("Interval", (bucket) => change({ bucket }));
  const rolling = choice("Rolling", (rolling) => change({ rolling }));
  const compare = choice("Compare with", (compare) => change({ compare }));
  return {
    what: [list.element, add, combine.element, split.element],
    when: [bucket.element, rolling.element, compare.element],
    set(asked, table) {
      question = asked;
      const measures = measuresOf(question);
      for (const [i, part] of list.resize(measures.length).entries()) {
        part.set(measures[i], table, measures.length === 1 && !question.combine);
      }
      add.disabled = measures.length >= MAX_MEASURES;
      combine.set(
        COMBINATIONS.filter(([it]) => it !== "ratio" || measures.length === 2),
        question.combine,
      );
      split.set([["", "Nothing"], ...byName(table.fields)], question.split);
      const span = spanOf(question, table);
      if (!span) return;
      const [usable, automatic] = [
        [...usableBuckets(span, table), "none"],
        automaticBucket(span, table),
      ];
      bucket.set(
        [["", `Automatic: ${automatic}`], ...BUCKETS.filter(([it]) => usable.includes(it))],
        question.bucket,
      );
      rolling.element.hidden = !canRoll(question.bucket || automatic);
      rolling.set(ROLLINGS, question.rolling);
      compare.set(COMPARISONS, question.compare);
    },
  };
}

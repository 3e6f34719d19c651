// The controls that funnels, retention and paths each have of their own.

import { commonValues } from "../model/defaults.js";
import {
  BUCKETS,
  DEFAULT_DEPTH,
  DEFAULT_WINDOW,
  DEPTHS,
  DIRECTIONS,
  MAX_STEPS,
  WINDOWS,
} from "../model/question.js";
import { automaticPeriod, MAX_COHORTS, PERIODS } from "../model/retention.js";
import { spanOf, usableBuckets } from "../model/span.js";
import { hasDates } from "../model/tables.js";
import { byName, choice, repeated, toggle } from "../ui/controls.js";
import { button, h } from "../ui/dom.js";
import { editFilter } from "./filter-dialog.js";
import { filterList } from "./filter-list.js";

/** @typedef {import("./question-form.js").OwnControls} OwnControls */

/**
 * A kind of event, as the conditions that it meets.
 * @param {string} title
 * @param {(filters: Filter[]) => void} onChange
 * @param {HTMLElement[]} tools
 */
function eventControls(title, onChange, ...tools) {
  const list = filterList("condition", onChange);
  const any = h("span", { class: "muted" }, "Any event");
  const head = h("header", {}, h("h3", {}, title), any, ...tools);
  return {
    element: h("div", { class: "part", role: "group", "aria-label": title }, head, list.element),
    /**
     * @param {Filter[]} filters
     * @param {Table} table
     */
    set(filters, table) {
      any.hidden = filters.length > 0;
      list.set(filters, table);
    },
  };
}

/**
 * @param {Question} question
 * @param {Table} table
 * @param {number} [most]
 */
function usablePeriods(question, table, most) {
  const span = spanOf(question, table);
  const usable = span ? usableBuckets(span, table, most) : [];
  return BUCKETS.filter(([it]) => PERIODS.includes(it) && usable.includes(it));
}

/** @type {OwnControls} */
export function funnelForm(change) {
  /** @type {Filter[][]} */
  let steps = [];
  /** @type {Table} */
  let table;
  const list = repeated((place) => {
    /** @type {(text: string, label: string, action: () => Filter[][]) => HTMLButtonElement} */
    const tool = (text, label, action) =>
      button(text, () => change({ steps: action() }), {
        class: "quiet",
        "aria-label": `${label} step ${place + 1}`,
      });
    const up = tool("↑", "Move up", () =>
      steps.toSpliced(place - 1, 2, steps[place], steps[place - 1]),
    );
    const remove = tool("×", "Remove", () => {
      add.focus();
      return steps.toSpliced(place, 1);
    });
    up.hidden = place === 0;
    return {
      ...eventControls(
        `Step ${place + 1}`,
        (step) => change({ steps: steps.with(place, step) }),
        up,
        remove,
      ),
      remove,
    };
  });
  const add = button(
    "Add step",
    async () => {
      const filter = await editFilter(table, undefined, "Add step", false);
      if (filter) change({ steps: [...steps, [filter]] });
    },
    { class: "add" },
  );
  const window = choice("Within", (window) => change({ window }));
  const split = choice("Split by", (split) => change({ split, hidden: [] }));
  const trend = choice("Trend", (bucket) => change({ bucket }));
  return {
    what: [list.element, add, window.element, split.element],
    when: [trend.element],
    set(question, described) {
      [steps, table] = [question.steps, described];
      for (const [i, part] of list.resize(steps.length).entries()) {
        part.set(steps[i], table);
        part.remove.hidden = steps.length <= 2;
      }
      add.disabled = steps.length >= MAX_STEPS;
      window.set(
        WINDOWS.filter(([it]) => !hasDates(table) || it.includes("day")),
        question.window || DEFAULT_WINDOW,
      );
      split.set([["", "Nothing"], ...byName(table.fields)], question.split);
      /** @type {Options} */
      const periods = usablePeriods(question, table).map(([it]) => [it, `By ${it} of entry`]);
      trend.set([["", "None: the steps"], ...periods], question.bucket);
    },
  };
}

/** @type {OwnControls} */
export function retentionForm(change) {
  /** @type {Filter[][]} */
  let steps = [];
  const parts = ["Started with", "Came back with"].map((title, i) =>
    eventControls(title, (step) => change({ steps: steps.with(i, step) })),
  );
  const period = choice("Period", (bucket) => change({ bucket }));
  return {
    what: parts.map((it) => it.element),
    when: [period.element],
    set(question, table) {
      steps = parts.map((_, i) => question.steps[i] ?? []);
      for (const [i, part] of parts.entries()) part.set(steps[i], table);
      const span = spanOf(question, table);
      if (span)
        period.set(
          [
            ["", `Automatic: ${automaticPeriod(span, table)}`],
            ...usablePeriods(question, table, MAX_COHORTS),
          ],
          question.bucket,
        );
    },
  };
}

/** @type {OwnControls} */
export function pathsForm(change) {
  let column = "";
  const of = choice("Events are named by", (of) => change({ of, value: "" }));
  const value = choice("Event", (value) => change({ value }));
  const direction = toggle("Direction", DIRECTIONS, (direction) => change({ direction }));
  const depth = choice("Steps", (depth) => change({ depth }));
  return {
    what: [of.element, value.element, direction.element, depth.element],
    when: [],
    async set(question, table) {
      of.set(
        byName(table.columns.filter((it) => ![table.actor, table.time].includes(it.name))),
        question.of,
      );
      direction.set(question.direction);
      depth.set(DEPTHS, question.depth || DEFAULT_DEPTH);
      if (column !== question.of) value.set([], question.value);
      column = question.of;
      const values = await commonValues(table, column).catch(() => []);
      if (column === question.of)
        value.set(
          values.map((it) => [it, it]),
          question.value,
        );
    },
  };
}

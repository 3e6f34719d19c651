// Changes one chart of a board, beside the chart.

import { hasForm, questionForm } from "../forms/question-form.js";
import { withDefaults } from "../model/defaults.js";
import { describe, listTables } from "../model/tables.js";
import { field } from "../ui/controls.js";
import { button, fill, h, messageOf, notice } from "../ui/dom.js";

/**
 * @param {Question} first The chart as it is now.
 * @param {(changes: Partial<Question>) => void} onChange
 * @param {() => void} onDone
 */
export function chartEditor(first, onChange, onDone) {
  let chart = first;
  const form = questionForm(hasForm(first.kind) ? first.kind : "", async (changes) => {
    // Here the title has a field of its own.
    const changed = { ...chart, ...changes, title: chart.title };
    onChange(
      await describe(changed.table)
        .then((table) => withDefaults(changed, table))
        .catch(() => changed),
    );
  });
  form.element.open = true;
  form.element.classList.remove("panel");
  const title = h("input", {
    type: "text",
    maxlength: 200,
    placeholder: "Automatic",
    onchange: () => onChange({ title: title.value }),
  });
  const sql = h("textarea", {
    rows: 8,
    spellcheck: "false",
    onchange: () => sql.value.trim() && onChange({ sql: sql.value }),
  });
  const [written, problem] = [field("SQL", sql), h("div", { class: "notices" })];
  const head = h(
    "div",
    { class: "heading" },
    h("h2", {}, "Edit the chart"),
    button("Done", onDone),
  );
  return {
    element: h(
      "section",
      { class: "editor panel stack", "aria-label": "Edit the chart" },
      head,
      field("Title", title),
      written,
      problem,
      form.element,
    ),
    focus: () => title.focus(),
    /** @param {Question} question */
    async set(question) {
      chart = question;
      [title.value, sql.value, written.hidden] = [chart.title, chart.sql, !chart.sql];
      try {
        const [table, tables] = await Promise.all([describe(chart.table), listTables()]);
        if (chart === question) form.set(chart, table, tables);
        fill(problem);
      } catch (error) {
        fill(problem, notice("error", messageOf(error)));
      }
    },
  };
}

// The dialog that makes or changes one filter.

import { query } from "../api.js";
import { eventColumn } from "../model/defaults.js";
import { SCOPES, TESTS } from "../model/question.js";
import { identifier } from "../model/quote.js";
import { statistics } from "../model/tables.js";
import { ask, choice, field } from "../ui/controls.js";
import { fill, h, messageOf } from "../ui/dom.js";
import { figure, name } from "../ui/format.js";

const MAX_SUGGESTIONS = 255;

/**
 * A field's commonest values, with their rows. A column's come from its statistics, with no scan.
 * @param {Table} table
 * @param {string} column
 * @returns {Promise<Map<string, string>>}
 */
async function suggestions(table, column) {
  if (table.columns.some((it) => it.name === column)) {
    const [{ top_values }] = await statistics(table, column);
    // Statistics cut long text, which would then match nothing.
    const whole = top_values.filter((it) => !it.value_accuracy);
    return new Map(
      whole.map((it) => [String(it.value), figure({ value: it.rows, accuracy: it.rows_accuracy })]),
    );
  }
  const named = identifier(column);
  const { rows } = await query(
    `SELECT ${named}, COUNT(*) FROM ${identifier(table.name)} WHERE ${named} IS NOT NULL
     GROUP BY 1 ORDER BY 2 DESC LIMIT ${MAX_SUGGESTIONS}`,
  );
  return new Map(rows.map(([it, value]) => [String(it), figure({ value, accuracy: null })]));
}

/**
 * @param {Table} table
 * @param {Filter | undefined} old
 * @param {string} title
 * @param {boolean} mayPickActors Whether it may be a filter on actors.
 * @returns {Promise<Filter | null>} Null if it was cancelled.
 */
export async function editFilter(table, old, title, mayPickActors) {
  let { column, scope, test } = old ?? {
    column: eventColumn(table) ?? table.fields[0].name,
    scope: "",
    test: "is",
  };
  const ticked = new Set(old?.values);
  /** @type {Map<string, string>} */
  let suggested = new Map();
  const most = () => TESTS.find((it) => it.test === test)?.most ?? 0;

  const columns = choice("Column", (it) => {
    [column, input.value] = [it, ""];
    ticked.clear();
    load();
  });
  const scopes = choice("Keep", (it) => {
    scope = it;
  });
  scopes.set(
    SCOPES.filter(([it]) => table.time || it !== "first"),
    scope,
  );
  const tests = choice("Condition", (it) => {
    test = it;
    update();
  });
  const input = h("input", {
    type: "text",
    autocomplete: "off",
    autocapitalize: "off",
    oninput: update,
  });
  const entry = field("Value", input);
  const list = h("div", { class: "suggestions", role: "group", "aria-label": "Suggested values" });
  const status = h("p", { class: "hint muted", role: "status" });
  if (old && most() === 1) {
    input.value = old.values[0];
    ticked.clear();
  }

  /** With nothing ticked, what is typed is the value. */
  function values() {
    if (most() === 0) return [];
    return most() > 1 && ticked.size > 0 ? [...ticked] : [input.value].filter(Boolean);
  }

  function validate() {
    input.setCustomValidity(most() > 0 && values().length === 0 ? "Choose or type a value." : "");
  }

  function update() {
    const isText = table.fields.find((it) => it.name === column)?.type === "text";
    if (test === "contains" && !isText) test = "is";
    tests.set(
      TESTS.filter((it) => isText || it.test !== "contains").map((it) => [it.test, it.label]),
      test,
    );
    entry.hidden = most() === 0;
    list.hidden = status.hidden = most() <= 1;
    input.placeholder = most() > 1 ? "Search, or type any value" : "";
    const typed = input.value;
    const found = [...suggested.keys()].filter((it) =>
      it.toLowerCase().includes(typed.toLowerCase()),
    );
    const rows = [...new Set([...ticked, ...found, ...(typed ? [typed] : [])])].map((value) => {
      const box = h("input", { type: "checkbox", checked: ticked.has(value) });
      box.addEventListener("change", () => {
        ticked[box.checked ? "add" : "delete"](value);
        validate();
      });
      return h(
        "label",
        { class: "check" },
        box,
        h("span", {}, name(value)),
        h("small", { class: "muted" }, suggested.get(value)),
      );
    });
    fill(list, ...rows);
    validate();
  }

  async function load() {
    const asked = column;
    suggested = new Map();
    status.textContent = "Loading…";
    update();
    const found = await suggestions(table, asked).catch(messageOf);
    if (asked !== column) return;
    if (typeof found === "string") {
      status.textContent = `No suggestions: ${found}`;
      return;
    }
    suggested = found;
    status.textContent =
      found.size > 0
        ? "The commonest values, with their rows in the whole table."
        : "No value is common. Type one.";
    update();
  }

  columns.set(
    table.fields.map((it) => [it.name, it.name]),
    column,
  );
  load();
  const choices = h("div", { class: "pair" }, columns.element, tests.element);
  const isApplied = await ask(
    title,
    "Apply",
    mayPickActors && scopes.element,
    choices,
    entry,
    list,
    status,
  );
  return isApplied ? { column, scope, test, values: values() } : null;
}

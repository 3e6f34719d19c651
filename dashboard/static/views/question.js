// One chart, the controls that ask for it, and its SQL. Explore, funnels and their like are each this.

import { go, settle } from "../address.js";
import { Card } from "../chart/card.js";
import { hasForm, questionForm } from "../forms/question-form.js";
import { toCsv } from "../model/csv.js";
import { withDefaults } from "../model/defaults.js";
import { addressOf, DISPLAYS, newQuestion, readQuestion } from "../model/question.js";
import { describe, listTables } from "../model/tables.js";
import { toggle } from "../ui/controls.js";
import { button, fill, h } from "../ui/dom.js";
import { pin } from "./pin.js";
import { firstTable, welcome } from "./welcome.js";

/** How long the browser gets to start reading a download. */
const DOWNLOAD_MS = 60_000;
const MAX_BARS = 50;

/** A view that has not been opened yet starts on the table of the one before. */
let lastTable = "";

/** @type {Record<Kind, Options>} */
const DISPLAYS_OF = {
  timeline: DISPLAYS,
  bars: [
    ["", "Bars"],
    ["table", "Table"],
  ],
  figures: [
    ["", "Number"],
    ["table", "Table"],
  ],
  table: [["table", "Table"]],
  drawing: [
    ["", "Chart"],
    ["table", "Table"],
  ],
};

/**
 * @param {string} kind
 * @returns {View}
 */
export function questionView(kind) {
  let question = newQuestion({});
  let shownSql = "";
  /** @param {Partial<Question>} changes */
  const change = (changes) => go(...addressOf({ ...question, ...changes }));

  const form = hasForm(kind) ? questionForm(kind, change) : null;
  const display = toggle("Show as", DISPLAYS, (show) => change({ show }));
  const download = button("Download CSV", () => card.answer && saveCsv(card.answer));
  const pinIt = button("Pin to board", () => card.answer && pin(question, card.answer.plan.title));
  const editor = h("textarea", {
    "aria-label": "SQL",
    spellcheck: "false",
    autocapitalize: "off",
  });
  const card = new Card(
    h(
      "div",
      { class: "tools" },
      form ? display.element : button("Back", () => history.back()),
      download,
      form && pinIt,
    ),
    MAX_BARS,
    change,
    () => {
      display.set(question.show, DISPLAYS_OF[card.kind]);
      download.disabled = pinIt.disabled = !card.answer;
      // A refresh must not wipe what is being typed.
      if (shownSql === card.sql) return;
      editor.value = shownSql = card.sql;
      editor.rows = Math.min(16, shownSql.split("\n").length + 1);
    },
  );

  function run() {
    if (editor.value.trim() && editor.value !== shownSql) {
      return change({ sql: editor.value, title: "", hidden: [] });
    }
    card.refresh();
  }
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
  });
  const sql = h(
    "section",
    { class: "sql panel" },
    h(
      "header",
      {},
      h("h2", {}, "SQL"),
      h("span", { class: "muted" }, "Edit it, then Ctrl+Enter"),
      button("Run", run),
    ),
    editor,
  );
  const layout = h(
    "div",
    { class: form ? "explore" : "explore alone" },
    form?.element,
    h("div", { class: "stack" }, card.element, sql),
  );
  const element = h("div");

  return {
    element,
    close: () => card.close(),
    async show(params, signal) {
      const asked = { ...readQuestion(params), kind };
      asked.table ||= lastTable || ((await firstTable()) ?? "");
      const [tables, table] = await Promise.all([
        listTables(),
        asked.table ? describe(asked.table) : null,
      ]);
      const whole = table ? await withDefaults(asked, table) : asked;
      signal.throwIfAborted();
      if (!table) return fill(element, welcome());
      [question, lastTable] = [whole, table.name];
      settle(...addressOf(question));
      if (layout.parentElement !== element) fill(element, layout);
      form?.set(question, table, tables);
      card.show(question);
    },
  };
}

/** @param {{ plan: Plan, result: Result }} answer */
function saveCsv({ plan, result }) {
  const href = URL.createObjectURL(new Blob([toCsv(result)], { type: "text/csv" }));
  const name = plan.title
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .slice(0, 80)
    .toLowerCase();
  h("a", { href, download: `${name}${result.complete ? "" : "-partial"}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

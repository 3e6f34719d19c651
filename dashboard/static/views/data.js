// Data: a table's columns, statistics and named expressions.

import { go, link, settle } from "../address.js";
import { describe, listTables, statistics } from "../model/tables.js";
import { spanName, wallOf } from "../model/time.js";
import { choice } from "../ui/controls.js";
import { facts, fill, grid, h, messageOf, notice } from "../ui/dom.js";
import { bytes, figure, moment, name, number, percent, sign } from "../ui/format.js";
import { columnDetail } from "./column-detail.js";
import { firstTable, welcome } from "./welcome.js";

/** @returns {View} */
export function dataView() {
  const tables = choice("Table", (table) => go("data", { table }));
  const [title, summary, columns, definitions] = [h("h1"), h("div"), h("div"), h("div")];
  const detail = h("section", { class: "panel detail" });
  const explore = h("a", { class: "button" }, "Explore");
  const layout = h(
    "div",
    { class: "stack" },
    h("div", { class: "heading" }, title, h("div", { class: "tools" }, tables.element, explore)),
    summary,
    h(
      "div",
      { class: "data" },
      h(
        "div",
        { class: "stack" },
        h("section", { class: "panel" }, h("h2", {}, "Columns"), columns),
        h("section", { class: "panel" }, h("h2", {}, "Named expressions"), definitions),
      ),
      detail,
    ),
  );
  const element = h("div");

  /**
   * @param {Table} table
   * @param {string} column
   * @param {AbortSignal} signal
   */
  async function showStatistics(table, column, signal) {
    detail.ariaBusy = "true";
    if (!detail.hasChildNodes()) fill(detail, h("p", { class: "empty" }, "Loading…"));
    try {
      const [all, [one]] = await Promise.all([statistics(table), statistics(table, column)]);
      signal.throwIfAborted();
      fill(columns, columnList(table, all, column));
      fill(detail, ...columnDetail(one));
    } catch (error) {
      if (signal.aborted) return;
      fill(detail, notice("error", "No statistics.", messageOf(error)));
    }
    detail.ariaBusy = null;
  }

  return {
    element,
    async show(params, signal) {
      const name = params.get("table") ?? (await firstTable());
      const [all, table] = await Promise.all([listTables(), name ? describe(name) : null]);
      signal.throwIfAborted();
      if (!table) return fill(element, welcome());
      const column = params.get("column") ?? table.time ?? table.actor;
      settle("data", { table: table.name, column });
      if (layout.parentElement !== element) fill(element, layout);
      tables.set(
        all.map((it) => [it.name, it.name]),
        table.name,
      );
      explore.href = link("explore", { table: table.name });
      if (title.textContent === table.name) {
        detail.scrollIntoView({ block: "nearest" });
      } else {
        fill(columns, columnList(table, [], column));
        fill(detail);
      }
      title.textContent = table.name;
      fill(summary, tableFacts(table));
      fill(definitions, definitionList(table));
      showStatistics(table, column, signal);
    },
  };
}

/** @param {Table} table */
function tableFacts(table) {
  const { rows, version, actor, time, first_time, last_time, stored_bytes, expire_after } = table;
  const span = first_time && last_time && spanName(wallOf(first_time), wallOf(last_time), false);
  return facts([
    ["Rows", number(rows), `at version ${version}`],
    ["Actor", actor, "whose event a row is"],
    ["Time", time ?? "None", span],
    ["Stored", bytes(stored_bytes), expire_after && `rows are kept for ${expire_after}`],
  ]);
}

/**
 * @param {Table} table
 * @param {ColumnStatistics[]} all
 * @param {string} chosen
 */
function columnList(table, all, chosen) {
  /** @type {(value: Value, accuracy: Accuracy, type: string) => Node | string} */
  const end = (value, accuracy, type) =>
    value === null
      ? "–"
      : h(
          "span",
          { class: "clip", title: name(value) },
          sign(accuracy) + (type === "timestamp" ? moment : name)(value),
        );
  const rows = table.columns.map((column) => {
    const it = all.find(({ name }) => name === column.name);
    const href = link("data", { table: table.name, column: column.name });
    return [
      h(
        "a",
        { href, "data-key": href, "aria-current": column.name === chosen && "true" },
        column.name,
      ),
      h("span", { class: "muted" }, column.type),
      it && figure({ value: it.distinct, accuracy: it.distinct_accuracy }),
      it && h("span", { title: number(it.nulls) }, it.nulls ? percent(it.nulls / it.rows) : "–"),
      it && end(it.min, it.min_accuracy, it.type),
      it && end(it.max, it.max_accuracy, it.type),
    ];
  });
  const heads = ["Name", "Type", "Distinct", "Missing", "Least", "Greatest"];
  return grid("Columns", heads, rows, [2, 3]);
}

/** @param {Table} table */
function definitionList({ name, definitions }) {
  if (definitions.length === 0) {
    const command = h("code", {}, "quadrat define");
    return h(
      "p",
      { class: "muted" },
      `${name} has none. `,
      command,
      " names a measure or a condition, and Explore then offers it.",
    );
  }
  const rows = definitions.map((it) => [it.name, h("code", {}, it.expression)]);
  return grid("Named expressions", ["Name", "Meaning"], rows);
}

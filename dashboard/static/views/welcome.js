// What a server without tables shows.

import { listTables } from "../model/tables.js";
import { h } from "../ui/dom.js";

/** The table that a view opens on: the largest. */
export async function firstTable() {
  return (await listTables()).toSorted((a, b) => b.rows - a.rows).at(0)?.name;
}

export function welcome() {
  return h(
    "section",
    { class: "welcome panel" },
    h("h1", {}, "No tables yet"),
    h(
      "p",
      {},
      "Load a CSV, JSON, Parquet or Arrow file. The actor is the column that says whose event a row is.",
    ),
    h("pre", {}, "quadrat load events FILE --actor COLUMN --time COLUMN"),
    h("p", {}, "Then reload this page."),
  );
}

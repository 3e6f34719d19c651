// Filters, in words and in SQL.

import { name } from "../ui/format.js";
import { TESTS } from "./question.js";
import { constant, identifier, text } from "./quote.js";

/** @type {Record<string, string>} */
const SCOPE_WORDS = {
  "": "",
  ever: "has an event where ",
  never: "has no event where ",
  first: "first ",
};

/** @param {Filter} filter */
export function filterName({ column, scope, test, values }) {
  const label = TESTS.find((it) => it.test === test)?.label;
  return `${SCOPE_WORDS[scope]}${column} ${label} ${values.map(name).join(" or ")}`.trimEnd();
}

/**
 * A kind of event, such as a funnel's step. `event is view` is just `view`.
 * @param {Filter[]} filters
 */
export function eventName(filters) {
  const words = filters.map((it, i) =>
    i === 0 && it.test === "is" && !it.values.some((value) => /^(true|false|[\d.-]*)$/.test(value))
      ? it.values.join(" or ")
      : filterName(it),
  );
  return words.join(", ") || "Any event";
}

/**
 * @param {Filter} filter
 * @param {Table} table
 * @param {string} field What stands for its column.
 */
function testOf({ column, test, values }, table, field) {
  const type = table.fields.find((it) => it.name === column)?.type;
  const list = values.map((value) => constant(value, type)).join(", ");
  switch (test) {
    case "is":
      return values.length === 1 ? `${field} = ${list}` : `${field} IN (${list})`;
    case "not":
      // To a reader, a row with no country "is not US". To SQL, it is unknown.
      return `(${field} NOT IN (${list}) OR ${field} IS NULL)`;
    case "contains":
      return `${field} ILIKE ${text(`%${values[0].replace(/[\\%_]/g, "\\$&")}%`)}`;
    case "min":
      return `${field} >= ${list}`;
    case "max":
      return `${field} <= ${list}`;
    default:
      return `${field} IS ${test === "set" ? "NOT " : ""}NULL`;
  }
}

/**
 * @param {Filter} filter
 * @param {Table} table
 * @param {string} subject What the actor is called where the condition stands.
 */
export function condition(filter, table, subject = identifier(table.actor)) {
  const [field, actor] = [filter.column, table.actor].map(identifier);
  if (!filter.scope) return testOf(filter, table, field);
  const actors = `SELECT ${actor} FROM ${identifier(table.name)} WHERE ${actor} IS NOT NULL`;
  if (filter.scope === "first") {
    const first = `min_by(${field}, ${identifier(table.time ?? "")})`;
    return `${subject} IN (${actors} GROUP BY 1 HAVING ${testOf(filter, table, first)})`;
  }
  return `${subject} ${filter.scope === "never" ? "NOT " : ""}IN (${actors} AND ${testOf(filter, table, field)})`;
}

/**
 * @param {Filter[]} filters
 * @param {Table} table
 */
export function allOf(filters, table) {
  return filters.map((it) => condition(it, table)).join(" AND ") || "TRUE";
}

/**
 * The rows of one group of a chart, which names its groups as text.
 * @param {string} field
 * @param {NonNullable<Spot["group"]>} group
 */
export function inGroup(field, { value, besides }) {
  const is = (/** @type {Value} */ it) =>
    it === null ? `${field} IS NULL` : `${field}::text = ${text(String(it))}`;
  return besides ? `(${besides.map(is).join(" OR ") || "FALSE"}) IS NOT TRUE` : is(value);
}

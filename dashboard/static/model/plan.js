// Turns a question into SQL, and into the words that head its chart.

import { capitalised, counted, name } from "../ui/format.js";
import { MEASURES, TESTS } from "./question.js";
import { constant, identifier, text } from "./quote.js";
import { automaticBucket, MAX_BUCKETS, spanOf, usableBuckets } from "./span.js";
import { describe, hasDates } from "./tables.js";
import { DAY, spanName, wallOf } from "./time.js";

/** With "All others", as many lines as there are colours to tell apart. */
const TOP_LINES = 7;
const TOP_BARS = 20;

/** @type {Record<string, (column: string) => string>} */
const AGGREGATES = {
  "": (column) => `COUNT(DISTINCT ${column})`,
  count: () => "COUNT(*)",
  sum: (column) => `SUM(${column})`,
  avg: (column) => `AVG(${column})`,
  median: (column) => `quantile(${column}, 0.5)`,
  p95: (column) => `quantile(${column}, 0.95)`,
  min: (column) => `MIN(${column})`,
  max: (column) => `MAX(${column})`,
  named: (measure) => measure,
};

/**
 * @param {Question} question
 * @returns {Promise<Plan>}
 */
export async function planFor(question) {
  if (question.sql) {
    const title = question.title || "Your query";
    const subtitle = "Written in SQL";
    return { sql: question.sql, title, subtitle, bucket: "", span: null, notes: [] };
  }
  const table = await describe(question.table);
  const span = spanOf(question, table);
  const bucket = span ? bucketOf(question, span, table) : "";
  const by = [question.split, bucket].filter(Boolean).map((key) => ` by ${key}`);
  const zone = span && !hasDates(table) && `, ${question.zone || "UTC"}`;
  const scope = [
    table.name,
    ...question.filters.map(filterName),
    span && span.label + (zone || ""),
  ];
  // With a bucket or an earlier period, the server leaves strays out, and warns of them.
  const strays = span && !bucket && !question.compare ? straysBeyond(span, table) : [];
  const bounds = strays.map((it) => it.condition);
  return {
    sql: sqlFor(question, table, span, bucket, bounds),
    title: question.title || capitalised(measureName(question, table)) + by.join(""),
    subtitle: scope.filter(Boolean).join(" · "),
    bucket,
    span,
    notes: [...strays.map((it) => it.note), ...(span ? silence(span, table) : [])],
  };
}

/**
 * For each open end with strays beyond it: the condition that leaves them out, and a note of that.
 * Rows without a time still count, as they do in a table without strays.
 * @param {Span} span
 * @param {Table} table
 */
function straysBeyond({ since, before }, table) {
  const { first_time, last_time, rows_before, rows_after } = table.usual;
  const time = identifier(table.time ?? "");
  /** @type {(rows: number, where: string, test: string, end: string | null) => { condition: string, note: string }} */
  const side = (rows, where, test, end) => ({
    condition: `(${time} ${test} ${text(end ?? "")} OR ${time} IS NULL)`,
    note: `The range leaves out ${counted(rows, "event")} dated ${where}.`,
  });
  return [
    ...(!since && rows_before
      ? [side(rows_before, "years before the rest", ">=", first_time)]
      : []),
    ...(!before && rows_after
      ? [side(rows_after, "over a day ahead of now", "<=", last_time)]
      : []),
  ];
}

/**
 * Says why a range is empty, if it starts after the table's last event in any zone.
 * @param {Span} span
 * @param {Table} table
 */
function silence({ start }, { usual }) {
  const last = wallOf(usual.last_time ?? "");
  return last + DAY <= start ? [`The latest event is from ${spanName(last, last, false)}.`] : [];
}

/**
 * @param {Question} question
 * @param {Span} span
 * @param {Table} table
 */
function bucketOf({ bucket }, span, table) {
  if (span.end <= span.start) throw new Error("The range ends before it starts.");
  if (bucket === "none") return "";
  if (bucket && !usableBuckets(span, table).includes(bucket)) {
    throw new Error(
      `A chart has at most ${MAX_BUCKETS} buckets, none finer than the table's times. Choose a longer bucket, or a shorter range.`,
    );
  }
  return bucket || automaticBucket(span, table);
}

/**
 * @param {Question} question
 * @param {Table} table
 */
function measureName({ measure, of }, table) {
  if (measure === "named") return of;
  const label = MEASURES.find(([it]) => it === measure)?.[1];
  if (measure === "count") return `${label}`;
  return `${label} ${["sum", "p95"].includes(measure) ? "of " : ""}${of || table.actor}`;
}

/** @param {Filter} filter */
export function filterName({ column, test, values }) {
  const label = TESTS.find((it) => it.test === test)?.label;
  return `${column} ${label} ${values.map(name).join(" or ")}`.trimEnd();
}

/**
 * @param {Filter} filter
 * @param {Table} table
 */
function condition({ column, test, values }, table) {
  const field = identifier(column);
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
 * @param {Question} question
 * @param {Table} table
 * @param {Span | null} span
 * @param {string} bucket
 * @param {string[]} bounds More conditions on the time.
 */
function sqlFor(question, table, span, bucket, bounds) {
  const time = identifier(table.time ?? "");
  const measure = AGGREGATES[question.measure](identifier(question.of || table.actor));
  const keys = [];
  if (bucket) {
    const cut = bucket.includes(" ") ? "time_bucket" : "date_trunc";
    keys.push(`${cut}(${text(bucket)}, ${time}) AS ${identifier(bucket)}`);
  }
  if (question.split) {
    // The highest averages belong to the rarest values, so other measures keep the commonest.
    const rank = ["", "sum"].includes(question.measure) ? `, ${measure}` : "";
    const split = identifier(question.split);
    keys.push(`top_values(${split}, ${bucket ? TOP_LINES : TOP_BARS}${rank}) AS ${split}`);
  }
  const columns = [...keys, `${measure} AS ${identifier(measureName(question, table))}`];
  if (span && question.compare) {
    const alias = identifier(`${question.compare} before`);
    columns.push(`time_offset(${measure}, ${text(question.compare)}) AS ${alias}`);
  }
  const conditions = [
    span?.since && `${time} >= ${text(span.since)}`,
    span?.before && `${time} < ${text(span.before)}`,
    ...bounds,
    ...question.filters.map((filter) => condition(filter, table)),
  ].filter(Boolean);
  const settings = [
    bucket && "fill_gaps = true",
    question.zone && `time_zone = ${text(question.zone)}`,
    question.mode && "mode = 'fast'",
    question.partial && "allow_partial = true",
  ].filter(Boolean);
  const positions = keys.map((_, i) => i + 1).join(", ");
  return [
    `SELECT ${columns.join(",\n       ")}`,
    `FROM ${identifier(table.name)}`,
    conditions.length && `WHERE ${conditions.join("\n  AND ")}`,
    keys.length && `GROUP BY ${positions} ORDER BY ${bucket ? positions : "2 DESC NULLS LAST"}`,
    settings.length && `SETTINGS ${settings.join(", ")}`,
  ]
    .filter(Boolean)
    .join("\n");
}

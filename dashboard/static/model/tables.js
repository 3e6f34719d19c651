// What the page knows of tables.

import { ApiError, get, query } from "../api.js";
import { identifier } from "./quote.js";

/** Long enough for a board's charts to share one call. */
const DESCRIPTION_AGE_MS = 1000;
const STATISTICS_AGE_MS = 60_000;
const KINDS_AGE_MS = 600_000;
/** Each takes a query to tell what it is. */
const MAX_OFFERED_DEFINITIONS = 50;

/** @type {Map<string, { until: number, reply: Promise<unknown> }>} */
const replies = new Map();

/**
 * @template T
 * @param {string} key
 * @param {number} ageMs
 * @param {() => Promise<T>} load
 */
function cached(key, ageMs, load) {
  for (const [key, { until }] of replies) if (until < performance.now()) replies.delete(key);
  let entry = replies.get(key);
  if (!entry) {
    const fresh = { until: Number.POSITIVE_INFINITY, reply: load() };
    fresh.reply.then(
      () => Object.assign(fresh, { until: performance.now() + ageMs }),
      () => replies.delete(key),
    );
    replies.set(key, fresh);
    entry = fresh;
  }
  return /** @type {Promise<T>} */ (entry.reply);
}

export async function listTables() {
  const reply = await cached("tables", DESCRIPTION_AGE_MS, () => get("tables"));
  return /** @type {{ tables: TableSummary[] }} */ (reply).tables;
}

/**
 * @param {string} name
 * @returns {Promise<Table>}
 */
export async function describe(name) {
  const path = `tables/${encodeURIComponent(name)}`;
  const table = /** @type {TableSummary & { definitions: Definition[] }} */ (
    await cached(path, DESCRIPTION_AGE_MS, () => get(path))
  );
  // If the cluster can't tell, the chart's own query will say what is wrong with it.
  const { first_time, last_time } = table;
  const whole = { first_time, last_time, rows_before: 0, rows_after: 0 };
  const load = () => /** @type {Promise<UsualTimes>} */ (get(`${path}/range`));
  const usual = first_time
    ? await cached(`${path}/range#${table.version}`, DESCRIPTION_AGE_MS, load).catch(() => whole)
    : whole;
  const named = await cached(JSON.stringify([name, table.definitions]), KINDS_AGE_MS, () =>
    Promise.all(table.definitions.slice(0, MAX_OFFERED_DEFINITIONS).map((it) => kindOf(name, it))),
  ).catch(() => []);
  return {
    ...table,
    usual,
    fields: [
      ...table.columns.filter((column) => column.name !== table.time),
      ...named.filter((it) => !it.isMeasure),
    ],
    measures: named.filter((it) => it.isMeasure).map((it) => it.name),
    windows: named.filter((it) => it.isWindow).map((it) => it.name),
  };
}

/**
 * Over no rows, a measure still gives a row, and a row expression gives none.
 * @param {string} table
 * @param {Definition} definition
 */
async function kindOf(table, { name }) {
  const sql = `SELECT ${identifier(name)} FROM ${identifier(table)} WHERE FALSE LIMIT 1`;
  try {
    const { columns, rows } = await query(sql);
    return { name, type: columns[0].type, isMeasure: rows.length > 0, isWindow: false };
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== "invalid_argument") throw error;
    // A window, such as `rolling`, is refused without a bucket.
    return { name, type: "float", isMeasure: true, isWindow: true };
  }
}

/**
 * Every column's statistics, or one column's with its top values and histogram.
 * @param {TableSummary} table
 * @param {string} [column]
 */
export async function statistics(table, column) {
  const detail = column === undefined ? "" : `?${new URLSearchParams({ column })}`;
  const path = `tables/${encodeURIComponent(table.name)}/stats${detail}`;
  const reply = await cached(`${path}#${table.version}`, STATISTICS_AGE_MS, () => get(path));
  return /** @type {{ columns: ColumnStatistics[] }} */ (reply).columns;
}

/** @param {TableSummary} table */
export function hasDates(table) {
  return table.columns.some(({ name, type }) => name === table.time && type === "date");
}

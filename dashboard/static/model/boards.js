// Boards: their spelling in an address, the ones saved in this browser, and each table's overview.

import { newQuestion, readQuestion, unreadable, writeQuestion } from "./question.js";
import { hasRecentEvents, latest } from "./span.js";
import { describe, statistics } from "./tables.js";
import { DAY, instantOf } from "./time.js";

export const MAX_CHARTS = 48;
const PREFIX = "quadrat.board.";
const DEFAULT_REFRESH = "60";

/** @type {Options} */
export const REFRESHES = [
  ["5", "Every 5 seconds"],
  ["15", "Every 15 seconds"],
  ["60", "Every minute"],
  ["300", "Every 5 minutes"],
  ["off", "Never"],
];

/**
 * @param {URLSearchParams} params
 * @returns {Board}
 */
export function readBoard(params) {
  for (const [key, value] of params) {
    const isGood =
      key === "refresh" ? REFRESHES.some(([it]) => it === value) : ["name", "chart"].includes(key);
    if (!isGood) throw unreadable(key, value);
  }
  const charts = params.getAll("chart");
  if (charts.length > MAX_CHARTS) throw new Error(`A board holds at most ${MAX_CHARTS} charts.`);
  return {
    name: params.get("name") || "Board",
    refresh: params.get("refresh") ?? DEFAULT_REFRESH,
    charts: charts.map((chart) => readQuestion(new URLSearchParams(chart))),
  };
}

/** @param {Board} board */
export function writeBoard({ name, refresh, charts }) {
  const entries = charts.map((chart) => ["chart", String(writeQuestion(chart))]);
  return new URLSearchParams([["name", name], ["refresh", refresh], ...entries]);
}

export function savedNames() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return keys.map((key) => key.slice(PREFIX.length)).sort();
}

/**
 * @param {string} name
 * @returns {Board} An empty one, if none has the name.
 */
export function savedBoard(name) {
  const text = localStorage.getItem(PREFIX + name);
  return readBoard(new URLSearchParams(text ?? { name }));
}

/** @param {Board} board */
export function isSaved(board) {
  return localStorage.getItem(PREFIX + board.name) === String(writeBoard(board));
}

/** @param {Board} board */
export function save(board) {
  localStorage.setItem(PREFIX + board.name, String(writeBoard(board)));
}

/** @param {string} name */
export function forget(name) {
  localStorage.removeItem(PREFIX + name);
}

/**
 * The range of an overview's totals, and that of its trends.
 * @param {Table} table
 */
function overviewRanges(table) {
  const { first_time, last_time } = table.usual;
  const days = (instantOf(last_time ?? "") - instantOf(first_time ?? "")) / DAY;
  if (days > 120) return [latest("30d", table), latest("12m", table)];
  if (days > 20) return ["7d", "14d"].map((it) => ({ ...latest(it, table), compare: "1 week" }));
  // Thirty days hold all of a young table, and go on through an outage.
  const all = hasRecentEvents(table) ? { range: "30d" } : {};
  return [all, all];
}

/**
 * A board that any table has from the start: totals, trends, and splits by its coarsest columns.
 * @param {string} name
 * @returns {Promise<Board>}
 */
export async function overview(name) {
  const table = await describe(name);
  const columns = table.rows > 0 ? await statistics(table) : [];
  const splits = columns
    .filter((it) => ["text", "boolean"].includes(it.type) && it.name !== table.actor)
    .filter((it) => Number(it.distinct) > 1 && Number(it.distinct) < Math.max(10, it.rows / 20))
    .sort((a, b) => Number(a.distinct) - Number(b.distinct))
    .map((it) => it.name);

  const [totals, trend] = overviewRanges(table);
  const named = table.measures.slice(0, 2).map((of) => ({ measure: "named", of }));
  const measures = [{}, { measure: "count" }, ...named];
  const trends = [{}, splits[0] ? { split: splits[0] } : { measure: "count" }];
  const charts = [
    ...measures.map((it) => ({ ...it, ...totals, bucket: "none" })),
    ...(table.time ? trends.map((it) => ({ ...it, ...trend })) : []),
    ...splits
      .slice(table.time ? 1 : 0)
      .slice(0, 2)
      .map((split) => ({ split, ...totals, bucket: "none" })),
  ];
  return {
    name: `Overview of ${name}`,
    refresh: DEFAULT_REFRESH,
    charts: charts.map((chart) => newQuestion({ table: name, ...chart })),
  };
}

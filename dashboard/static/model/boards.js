// Boards: their spelling in an address, those in the store, and each table's overview.

import { ApiError, get, post } from "../api.js";
import { newQuestion, readQuestion, unreadable, writeQuestion } from "./question.js";
import { hasRecentEvents, latest } from "./span.js";
import { describe, statistics } from "./tables.js";
import { DAY, instantOf } from "./time.js";

export const MAX_CHARTS = 48;
/** Of the boards that only a browser holds. */
const PREFIX = "quadrat.board.";
const DEFAULT_REFRESH = "60";
const SCOPE_KEYS = ["range", "from", "to", "filter"];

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
      key === "refresh"
        ? REFRESHES.some(([it]) => it === value)
        : ["name", "chart", ...SCOPE_KEYS].includes(key);
    if (!isGood) throw unreadable(key, value);
  }
  const charts = params.getAll("chart");
  if (charts.length > MAX_CHARTS) throw new Error(`A board holds at most ${MAX_CHARTS} charts.`);
  const { range, from, to, filters } = readQuestion(
    new URLSearchParams([...params].filter(([key]) => SCOPE_KEYS.includes(key))),
  );
  return {
    name: params.get("name") || "Board",
    refresh: params.get("refresh") ?? DEFAULT_REFRESH,
    ...{ range, from, to, filters },
    charts: charts.map((chart) => readQuestion(new URLSearchParams(chart))),
  };
}

/** @param {Board} board */
export function writeBoard({ name, refresh, charts, range, from, to, filters }) {
  const entries = charts.map((chart) => ["chart", String(writeQuestion(chart))]);
  return new URLSearchParams([
    ["name", name],
    ["refresh", refresh],
    ...writeQuestion({ range, from, to, filters }),
    ...entries,
  ]);
}

/** @param {string} name */
export function emptyBoard(name) {
  return readBoard(new URLSearchParams({ name }));
}

/**
 * A chart as its board asks it.
 * @param {Question} chart
 * @param {Board} board
 * @returns {Question}
 */
export function onBoard(chart, { range, from, to, filters }) {
  return { ...chart, ...(range && { range, from, to }), filters: [...chart.filters, ...filters] };
}

export async function storedBoards() {
  const { boards } = /** @type {{ boards: { id: string, name: string }[] }} */ (
    await get("boards")
  );
  return boards.sort((a, b) => a.name.localeCompare(b.name));
}

/** @param {string} id */
export async function fetchBoard(id) {
  const { version, name, contents } =
    /** @type {{ version: number, name: string, contents: string }} */ (
      await get(`boards/${encodeURIComponent(id)}`)
    );
  return { board: { ...readBoard(new URLSearchParams(contents)), name }, origin: { id, version } };
}

/**
 * @param {Board | null} board Null deletes it.
 * @param {Origin | null} origin Null for a new one.
 * @returns {Promise<string | null>} Its id, or null if someone else has changed it since `origin`.
 */
export async function storeBoard(board, origin) {
  const name = board?.name ?? "";
  // The random part keeps the link of a deleted board from showing a later one of the same name.
  const random = [...crypto.getRandomValues(new Uint8Array(4))]
    .map((it) => (it % 36).toString(36))
    .join("");
  const id =
    origin?.id ??
    [
      ...(name
        .toLowerCase()
        .slice(0, 40)
        .match(/[a-z0-9]+/g) ?? []),
      random,
    ].join("-");
  const body = {
    version: origin?.version ?? 0,
    name,
    contents: board && String(writeBoard(board)),
  };
  try {
    await post(`boards/${encodeURIComponent(id)}`, body);
  } catch (error) {
    if (origin && error instanceof ApiError && error.code === "failed_precondition") return null;
    throw error;
  }
  return id;
}

/** @returns {[name: string, params: URLSearchParams][]} */
export function browserBoards() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return keys
    .sort()
    .map((key) => [key.slice(PREFIX.length), new URLSearchParams(localStorage.getItem(key) ?? "")]);
}

/** @param {Board} board The browser's copy goes only if it is the same. */
export function forgetInBrowser(board) {
  if (localStorage.getItem(PREFIX + board.name) === String(writeBoard(board)))
    localStorage.removeItem(PREFIX + board.name);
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
    ...emptyBoard(`Overview of ${name}`),
    charts: charts.map((chart) => newQuestion({ table: name, ...chart })),
  };
}

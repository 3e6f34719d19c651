// A question: its choices, and its spelling in an address. An address comes from anywhere, so
// whatever can't be read is an error. Dropping it would show other numbers than were meant.

import { wallOf } from "./time.js";

/** @type {Options} */
export const MEASURES = [
  ["", "Unique"],
  ["count", "Events"],
  ["sum", "Sum"],
  ["avg", "Average"],
  ["median", "Median"],
  ["p95", "95th percentile"],
  ["min", "Minimum"],
  ["max", "Maximum"],
];

/** @type {Options} */
export const RANGES = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["14d", "Last 14 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
  ["12m", "Last 12 months"],
  ["all", "All time"],
  ["dates", "Between dates"],
];

/** @type {Options} */
export const BUCKETS = [
  ["minute", "Minute"],
  ["15 minutes", "15 minutes"],
  ["hour", "Hour"],
  ["day", "Day"],
  ["week", "Week"],
  ["month", "Month"],
  ["quarter", "Quarter"],
  ["year", "Year"],
  ["none", "None: one total"],
];

/** @type {Options} */
export const COMPARISONS = [
  ["", "Nothing"],
  ["1 day", "1 day before"],
  ["1 week", "1 week before"],
  ["4 weeks", "4 weeks before"],
  ["1 month", "1 month before"],
  ["1 year", "1 year before"],
];

/** @type {Options} */
export const MODES = [
  ["fast", "Fast"],
  ["", "Complete"],
  ["exact", "Exact"],
];

/** @type {Options} */
export const COMBINATIONS = [
  ["", "As they are"],
  ["actor", "Per actor"],
  ["ratio", "First ÷ second"],
];

/** @type {Options} */
export const ROLLINGS = [
  ["", "No"],
  ["7 days", "Over 7 days"],
  ["28 days", "Over 28 days"],
  ["90 days", "Over 90 days"],
];

export const DEFAULT_WINDOW = "1 day";
/** @type {Options} */
export const WINDOWS = [
  "10 minutes",
  "1 hour",
  "1 day",
  "7 days",
  "14 days",
  "30 days",
  "90 days",
].map((it) => [it, it]);

/** @type {Options} */
export const DIRECTIONS = [
  ["", "After"],
  ["before", "Before"],
];

export const DEFAULT_DEPTH = "2";
/** @type {Options} */
export const DEPTHS = ["1", "2", "3", "4", "5"].map((it) => [it, it]);

/** @type {Options} Whose events a filter keeps. */
export const SCOPES = [
  ["", "Events where"],
  ["ever", "Actors with any event where"],
  ["never", "Actors with no event where"],
  ["first", "Actors whose first"],
];

export const MAX_MEASURES = 4;
export const MAX_STEPS = 10;
const KINDS = ["funnel", "retention", "paths", "actors", "actor"];

/** @type {Options} */
export const DISPLAYS = [
  ["", "Lines"],
  ["bars", "Bars"],
  ["table", "Table"],
];

/** A filter's tests, with the least and most values that each takes. */
export const TESTS = [
  { test: "is", label: "is", least: 1, most: Number.POSITIVE_INFINITY },
  { test: "not", label: "is not", least: 1, most: Number.POSITIVE_INFINITY },
  { test: "contains", label: "contains", least: 1, most: 1 },
  { test: "min", label: "is at least", least: 1, most: 1 },
  { test: "max", label: "is at most", least: 1, most: 1 },
  { test: "set", label: "has a value", least: 0, most: 0 },
  { test: "unset", label: "has no value", least: 0, most: 0 },
];

/** @param {Options} options */
const oneOf = (options) => (/** @type {string} */ value) => options.some(([it]) => it === value);
const anyText = () => true;
/** @param {string} value A date, or after a zoom a time on the wall clock. */
const isTime = (value) =>
  /^\d{4}-\d\d-\d\d(T\d\d:\d\d)?$/.test(value) &&
  new Date(wallOf(value)).toJSON()?.startsWith(value);

/** @param {string} timeZone */
function isZone(timeZone) {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

const CHECKS = {
  kind: (/** @type {string} */ value) => KINDS.includes(value),
  table: anyText,
  measure: oneOf([...MEASURES, ["named", ""]]),
  of: anyText,
  combine: oneOf(COMBINATIONS),
  rolling: oneOf(ROLLINGS),
  window: oneOf(WINDOWS),
  value: anyText,
  direction: oneOf(DIRECTIONS),
  depth: oneOf(DEPTHS),
  split: anyText,
  range: oneOf(RANGES),
  from: isTime,
  to: isTime,
  bucket: oneOf(BUCKETS),
  zone: isZone,
  compare: oneOf(COMPARISONS),
  mode: oneOf(MODES),
  partial: oneOf([["yes", ""]]),
  show: oneOf(DISPLAYS),
  title: anyText,
  sql: anyText,
};
const KEYS = /** @type {(keyof typeof CHECKS)[]} */ (Object.keys(CHECKS));

/**
 * @param {string} key
 * @param {string} value
 */
export function unreadable(key, value) {
  return new Error(`This link can't be read: \`${key}=${value.slice(0, 200)}\` is not understood.`);
}

/**
 * @param {unknown} parts A column, a test with its scope before it, and values.
 * @returns {Filter | null}
 */
function filterOf(parts) {
  if (!Array.isArray(parts) || !parts.every((part) => typeof part === "string")) return null;
  const [column, both = "", ...values] = parts;
  const [, scope = "", test] = /^(?:(\w+) )?(.*)$/s.exec(both) ?? [];
  const rule = TESTS.find((it) => it.test === test);
  const fits = rule && values.length >= rule.least && values.length <= rule.most;
  return fits && oneOf(SCOPES)(scope) ? { column, scope, test, values } : null;
}

/** @param {Filter} filter */
function partsOf({ column, scope, test, values }) {
  return [column, `${scope} ${test}`.trim(), ...values];
}

/** @param {unknown} list */
function eventOf(list) {
  const filters = Array.isArray(list) ? list.map(filterOf) : [null];
  return filters.every((it) => it && !it.scope) ? /** @type {Filter[]} */ (filters) : null;
}

/**
 * @param {unknown} parts
 * @returns {Measure | null}
 */
function measureOf(parts) {
  const [measure, of, ...rest] = Array.isArray(parts) ? parts : [];
  const only = eventOf(rest);
  return CHECKS.measure(measure) && typeof of === "string" && only ? { measure, of, only } : null;
}

/**
 * The values of a key that holds JSON.
 * @template T
 * @param {URLSearchParams} params
 * @param {string} key
 * @param {(parsed: unknown) => T | null} read
 */
function readAll(params, key, read, most = Number.POSITIVE_INFINITY) {
  return params.getAll(key).map((text, i) => {
    try {
      const found = i < most ? read(JSON.parse(text)) : null;
      if (found) return found;
    } catch {}
    throw unreadable(key, text);
  });
}

/**
 * @param {URLSearchParams} params
 * @returns {Question}
 */
export function readQuestion(params) {
  for (const [key, value] of params) {
    const known = KEYS.find((it) => it === key);
    const isList = ["filter", "only", "also", "step", "hide"].includes(key);
    if (!(known ? value === "" || CHECKS[known](value) : isList)) throw unreadable(key, value);
  }
  const texts = Object.fromEntries(KEYS.map((key) => [key, params.get(key) ?? ""]));
  return {
    .../** @type {Record<keyof typeof CHECKS, string>} */ (texts),
    filters: readAll(params, "filter", filterOf),
    only: readAll(params, "only", (it) => eventOf([it])).flat(),
    also: readAll(params, "also", measureOf, MAX_MEASURES - 1),
    steps: readAll(params, "step", eventOf, MAX_STEPS),
    hidden: params.getAll("hide"),
  };
}

/** @param {Partial<Question>} question */
export function writeQuestion(question) {
  const params = new URLSearchParams();
  for (const key of KEYS) if (question[key]) params.set(key, question[key]);
  const lists = {
    only: question.only?.map(partsOf),
    also: question.also?.map((it) => [it.measure, it.of, ...it.only.map(partsOf)]),
    step: question.steps?.map((step) => step.map(partsOf)),
    filter: question.filters?.map(partsOf),
  };
  for (const [key, list] of Object.entries(lists)) {
    for (const item of list ?? []) params.append(key, JSON.stringify(item));
  }
  for (const id of question.hidden ?? []) params.append("hide", id);
  return params;
}

/**
 * The view that shows a question, and its parameters there.
 * @param {Partial<Question>} question
 * @returns {[string, URLSearchParams]}
 */
export function addressOf(question) {
  return [question.kind || "explore", writeQuestion({ ...question, kind: "" })];
}

/** @param {Partial<Question>} choices */
export function newQuestion(choices) {
  return readQuestion(writeQuestion(choices));
}

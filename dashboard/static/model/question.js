// A question: its choices, and its spelling in an address. An address comes from anywhere, so
// whatever can't be read is an error. Dropping it would show other numbers than were meant.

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
];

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
/** @param {string} value */
const isDate = (value) =>
  /^\d{4}-\d\d-\d\d$/.test(value) && new Date(value).toJSON()?.startsWith(value);

/** @param {string} timeZone */
function isZone(timeZone) {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

const CHECKS = {
  table: anyText,
  measure: oneOf([...MEASURES, ["named", ""]]),
  of: anyText,
  split: anyText,
  range: oneOf(RANGES),
  from: isDate,
  to: isDate,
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

/** @param {string} text */
function readFilter(text) {
  let parts;
  try {
    parts = JSON.parse(text);
  } catch {
    throw unreadable("filter", text);
  }
  if (Array.isArray(parts) && parts.every((part) => typeof part === "string")) {
    const [column, test, ...values] = parts;
    const rule = TESTS.find((it) => it.test === test);
    if (rule && values.length >= rule.least && values.length <= rule.most) {
      return { column, test, values };
    }
  }
  throw unreadable("filter", text);
}

/**
 * @param {URLSearchParams} params
 * @returns {Question}
 */
export function readQuestion(params) {
  for (const [key, value] of params) {
    const known = KEYS.find((it) => it === key);
    const isGood = known ? value === "" || CHECKS[known](value) : ["filter", "hide"].includes(key);
    if (!isGood) throw unreadable(key, value);
  }
  const texts = Object.fromEntries(KEYS.map((key) => [key, params.get(key) ?? ""]));
  return {
    .../** @type {Record<keyof typeof CHECKS, string>} */ (texts),
    filters: params.getAll("filter").map(readFilter),
    hidden: params.getAll("hide"),
  };
}

/** @param {Partial<Question>} question */
export function writeQuestion(question) {
  const params = new URLSearchParams();
  for (const key of KEYS) if (question[key]) params.set(key, question[key]);
  for (const { column, test, values } of question.filters ?? []) {
    params.append("filter", JSON.stringify([column, test, ...values]));
  }
  for (const id of question.hidden ?? []) params.append("hide", id);
  return params;
}

/** @param {Partial<Question>} choices */
export function newQuestion(choices) {
  return readQuestion(writeQuestion(choices));
}

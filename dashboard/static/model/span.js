// A question's range of time, and the bucket that suits it. Ranges follow the data, not the date.

import { hasDates } from "./tables.js";
import { DAY, HOUR, instantOf, isoDate, MINUTE, spanName, WIDTHS, wallIn } from "./time.js";

/** A larger table opens on its last month, since a first look should not read all of it. */
const MAX_ROWS_FOR_ALL_TIME = 100_000_000;
const MAX_AUTOMATIC_BUCKETS = 100;
export const MAX_BUCKETS = 2500;

/**
 * @param {Question} question
 * @param {TableSummary} table
 */
export function rangeOf(question, table) {
  return question.range || (table.rows > MAX_ROWS_FOR_ALL_TIME ? "30d" : "all");
}

/**
 * @param {Question} question
 * @param {TableSummary} table
 * @returns {Span | null} Null for a table without times.
 */
export function spanOf(question, table) {
  if (!table.first_time || !table.last_time) return null;
  const zone = question.zone || "UTC";
  const isDates = hasDates(table);
  /** @param {number} instant */
  const wall = (instant) => (isDates ? instant : wallIn(instant, zone));
  const [first, last] = [table.first_time, table.last_time].map(instantOf);
  const step = isDates ? DAY : 1;
  const range = rangeOf(question, table);

  if (range === "all" || range === "dates") {
    const { from, to } = range === "dates" ? question : { from: "", to: "" };
    const start = from ? Date.parse(from) : wall(first);
    const end = to ? Date.parse(to) + DAY : wall(last) + step;
    const label = spanName(start, end - 1, false);
    // The part of the range past the data has no events yet, so its bucket is not whole.
    const covered = Math.min(end, Math.max(start, wall(last) + step));
    return { start, end, covered, since: from, before: to && isoDate(end), label };
  }

  // One event from a wrong clock must not drag the range into the future.
  const tomorrow = Date.now() + DAY;
  const isAhead = last > tomorrow && first < Date.now();
  const latest = isAhead ? Date.now() - (isDates ? Date.now() % DAY : 0) : last;
  const end = wall(latest) + step;
  const before = isAhead ? (isDates ? isoDate(end) : new Date(latest).toISOString()) : "";
  const count = Number.parseInt(range, 10);

  if (range.endsWith("h") && !isDates) {
    // An instant, since a wall-clock hour can happen twice.
    const unit = count === 1 ? MINUTE : HOUR;
    const since = latest - modulo(wall(latest), unit) + unit - count * HOUR;
    const [start, label] = [wall(since), spanName(wall(since), wall(latest), true)];
    return { start, end, covered: end, since: new Date(since).toISOString(), before, label };
  }
  const day = new Date(wall(latest) - modulo(wall(latest), DAY));
  if (range.endsWith("m")) day.setUTCMonth(day.getUTCMonth() - count + 1, 1);
  if (range.endsWith("d")) day.setUTCDate(day.getUTCDate() - count + 1);
  // Days before the table began would be drawn as zeros.
  const start = Math.max(day.getTime(), wall(first) - modulo(wall(first), DAY));
  const label = spanName(start, end - 1, false);
  return { start, end, covered: end, since: isoDate(start), before, label };
}

/**
 * @param {number} value
 * @param {number} unit
 */
function modulo(value, unit) {
  return ((value % unit) + unit) % unit;
}

/**
 * The buckets that can be drawn, finest first.
 * @param {Span} span
 * @param {TableSummary} table
 */
export function usableBuckets(span, table, most = MAX_BUCKETS) {
  const finest = Math.max((span.end - span.start) / most, hasDates(table) ? DAY : 0);
  return Object.keys(WIDTHS).filter((bucket) => WIDTHS[bucket] >= finest);
}

/**
 * @param {Span} span
 * @param {TableSummary} table
 */
export function automaticBucket(span, table) {
  const buckets = usableBuckets(span, table, MAX_AUTOMATIC_BUCKETS);
  return (
    buckets.find((bucket) => bucket !== "15 minutes" || span.end - span.start < DAY / 2) ?? "year"
  );
}

// A question's range of time, and the bucket that suits it. A range such as "Last 7 days" ends now,
// so that an outage shows. An open end is the table's first or last event, apart from strays.

import { hasDates } from "./tables.js";
import {
  DAY,
  HOUR,
  instantOf,
  isoDate,
  later,
  MINUTE,
  spanName,
  WIDTHS,
  wallIn,
  wallOf,
  wallText,
} from "./time.js";

/** A larger table opens on its last month, since a first look should not read all of it. */
const MAX_ROWS_FOR_ALL_TIME = 100_000_000;
/** After a longer silence, a table is taken for history, and not for a stream that is down. */
const RECENT_MS = 7 * DAY;
const MAX_AUTOMATIC_BUCKETS = 100;
export const MAX_BUCKETS = 2500;

/** @param {Table} table */
export function hasRecentEvents({ usual }) {
  return Math.abs(Date.now() - instantOf(usual.last_time ?? "")) <= RECENT_MS;
}

/**
 * A range of days or months, such as `7d`. A table without recent events gets as many of its own
 * last dates instead.
 * @param {string} range
 * @param {Table} table
 * @returns {Partial<Question>}
 */
export function latest(range, table) {
  const { first_time, last_time } = table.usual;
  if (!first_time || !last_time || hasRecentEvents(table)) return { range };
  const start = Math.max(firstDayOf(range, instantOf(last_time)), instantOf(first_time));
  return { range: "dates", from: isoDate(start), to: "" };
}

/**
 * Spells out the default range, unless that is all time.
 * @param {Question} question
 * @param {Table} table
 */
export function withRange(question, table) {
  const isLarge = table.rows > MAX_ROWS_FOR_ALL_TIME;
  return isLarge && !question.range ? { ...question, ...latest("30d", table) } : question;
}

/**
 * @param {Question} question
 * @param {Table} table
 * @returns {Span | null} Null for a table without times.
 */
export function spanOf(question, table) {
  const { first_time, last_time } = table.usual;
  if (!first_time || !last_time) return null;
  const isDates = hasDates(table);
  /** @param {number} instant */
  const wall = (instant) => (isDates ? instant : wallIn(instant, question.zone || "UTC"));
  const [first, last] = [first_time, last_time].map(instantOf);
  const step = isDates ? DAY : 1;
  const asked = withRange(question, table);
  const range = asked.range || "all";

  if (range === "all" || range === "dates") {
    const { from, to } = range === "dates" ? asked : { from: "", to: "" };
    // A last date is in the range, and a last time is its end.
    const start = from ? wallOf(from) : wall(first);
    const end = to ? wallOf(to) + (to.includes("T") ? 0 : DAY) : wall(last) + step;
    const label = spanName(start, end - 1, `${from}${to}`.includes("T"));
    // The part of the range past the data has no events yet, so its bucket is not whole.
    const covered = Math.min(end, Math.max(start, wall(last) + step));
    return { start, end, covered, since: from, before: to && wallText(end), label };
  }

  const now = isDates ? today(last) : floor(Date.now(), MINUTE) + MINUTE - 1;
  const end = wall(now) + step;
  const before = isDates ? isoDate(end) : new Date(now + 1).toISOString();
  if (range.endsWith("h") && !isDates) {
    // An instant, since a wall-clock hour can happen twice.
    const count = Number.parseInt(range, 10);
    const unit = count === 1 ? MINUTE : HOUR;
    const since = now - (wall(now) - floor(wall(now), unit)) + unit - count * HOUR;
    const [start, label] = [wall(since), spanName(wall(since), wall(now), true)];
    return { start, end, covered: end, since: new Date(since).toISOString(), before, label };
  }
  // Days before the table began would be drawn as zeros.
  const began = first <= now ? floor(wall(first), DAY) : Number.NEGATIVE_INFINITY;
  const start = Math.max(firstDayOf(range, wall(now)), began);
  const label = spanName(start, end - 1, false);
  return { start, end, covered: end, since: isoDate(start), before, label };
}

/**
 * Just after the table's last event, on the question's wall clock.
 * @param {Question} question
 * @param {Table} table
 */
export function endOfData({ zone }, table) {
  const last = instantOf(table.usual.last_time ?? "");
  return hasDates(table) ? last + DAY : wallIn(last, zone || "UTC") + 1;
}

/**
 * The range from the start of one bucket to the end of another, within the one that is shown.
 * @param {string} first
 * @param {string} last
 * @param {Plan} plan
 * @returns {Partial<Question>}
 */
export function zoomed(first, last, { bucket, span }) {
  const start = Math.max(wallOf(first), span?.since ? span.start : Number.NEGATIVE_INFINITY);
  const end = Math.min(
    later(wallOf(last), bucket, 1),
    span?.before ? span.end : Number.POSITIVE_INFINITY,
  );
  return { range: "dates", from: wallText(start), to: wallText(end % DAY ? end : end - DAY) };
}

/**
 * Dates have no zone. It is UTC's date, unless the table shows that it is tomorrow where it is.
 * @param {number} last The table's last date.
 */
function today(last) {
  const date = floor(Date.now(), DAY);
  return last === date + DAY ? last : date;
}

/**
 * Where a range of days or months starts, if it ends at `wall`.
 * @param {string} range
 * @param {number} wall
 */
function firstDayOf(range, wall) {
  const [day, count] = [new Date(floor(wall, DAY)), Number.parseInt(range, 10)];
  if (range.endsWith("m")) day.setUTCMonth(day.getUTCMonth() - count + 1, 1);
  if (range.endsWith("d")) day.setUTCDate(day.getUTCDate() - count + 1);
  return day.getTime();
}

/**
 * @param {number} value
 * @param {number} unit
 */
function floor(value, unit) {
  return Math.floor(value / unit) * unit;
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

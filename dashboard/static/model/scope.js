// What every kind of question has: a table, a range, filters and settings, in SQL and in words.

import { counted } from "../ui/format.js";
import { condition, filterName } from "./conditions.js";
import { identifier, text } from "./quote.js";
import { MAX_BUCKETS, spanOf, usableBuckets } from "./span.js";
import { hasDates } from "./tables.js";
import { DAY, spanName, wallOf } from "./time.js";

export const MAX_LISTED_ACTORS = 1000;

/** @typedef {string | false | 0 | null | undefined} Part */

/** @param {Part[]} parts */
export function lines(...parts) {
  return parts.filter(Boolean).join("\n");
}

/**
 * @param {Part[]} conditions
 * @param {string} indent
 */
export function where(conditions, indent = "") {
  const given = conditions.filter(Boolean);
  return given.length > 0 && `${indent}WHERE ${given.join(`\n${indent}  AND `)}`;
}

/**
 * @param {string} bucket
 * @param {string} time
 */
export function bucketOf(bucket, time) {
  return `${bucket.includes(" ") ? "time_bucket" : "date_trunc"}(${text(bucket)}, ${time})`;
}

export class Scope {
  /**
   * @param {Question} question
   * @param {Table} table
   */
  constructor(question, table) {
    this.question = question;
    this.table = table;
    this.span = spanOf(question, table);
    if (this.span && this.span.end <= this.span.start)
      throw new Error("The range ends before it starts.");
    this.strays = this.span ? straysBeyond(this.span, table) : [];
    this.from = identifier(table.name);
    this.actor = identifier(table.actor);
    this.time = identifier(table.time ?? "");
    const { split } = question;
    // Nearly every instant would be a group of its own.
    const isInstant = table.fields.some((it) => it.name === split && it.type === "timestamp");
    this.split = identifier(split) + (isInstant ? "::date" : "");
    /** The filters on events, as opposed to those on actors. */
    this.ofEvents = question.filters.filter((it) => !it.scope);
  }

  /** For a question about the order of events. */
  timedSpan() {
    if (!this.span)
      throw new Error(`The table \`${this.table.name}\` has no times to put its events in order.`);
    return this.span;
  }

  /** @param {string} bucket */
  checked(bucket, most = MAX_BUCKETS) {
    if (usableBuckets(this.timedSpan(), this.table, most).includes(bucket)) return bucket;
    throw new Error(
      `This chart has at most ${most} intervals, none finer than the table's times. Choose a longer interval, or a shorter range.`,
    );
  }

  /** @param {string} time */
  inRange(time) {
    const { since, before } = this.span ?? {};
    return [since && `${time} >= ${text(since)}`, before && `${time} < ${text(before)}`];
  }

  /** @param {string} time */
  withoutStrays(time) {
    return this.strays.map((it) => it.condition(time));
  }

  /** @param {string} actor */
  ofActors(actor) {
    return this.question.filters
      .filter((it) => it.scope)
      .map((it) => condition(it, this.table, actor));
  }

  /** @param {Part[]} more */
  settings(...more) {
    const { zone, mode, partial } = this.question;
    const all = [
      ...more,
      zone && `time_zone = ${text(zone)}`,
      mode && (mode === "fast" ? "mode = 'fast'" : "exact = true"),
      partial && "allow_partial = true",
    ].filter(Boolean);
    return all.length > 0 && `SETTINGS ${all.join(", ")}`;
  }

  /**
   * The parts of a plan that are in words.
   * @param {string} title
   */
  words(title, notesStrays = true) {
    const { question, table, span } = this;
    const zone = hasDates(table) ? "" : `, ${question.zone || "UTC"}`;
    const parts = [table.name, ...question.filters.map(filterName), span && span.label + zone];
    const strays = notesStrays ? this.strays.map((it) => it.note) : [];
    return {
      title: question.title || title,
      subtitle: parts.filter(Boolean).join(" · "),
      span,
      notes: [...strays, ...(span ? silence(span, table) : [])],
    };
  }

  /**
   * The question that lists some actors, with the most events first.
   * @param {Part[]} title
   * @param {string} named The `WITH` of a query `chosen`, which has an `actor`, and an `at` if the table has times.
   * @param {string} counted What its rows are.
   * @returns {Partial<Question>}
   */
  listing(title, named, counted) {
    const { table, zone, partial } = this.question;
    const times = this.span ? ', MIN(at) AS "First", MAX(at) AS "Last"' : "";
    const sql = lines(
      named,
      `SELECT actor AS ${this.actor}, COUNT(*) AS ${identifier(counted)}${times},`,
      '       (SELECT COUNT(DISTINCT actor) FROM chosen) AS "All actors"',
      "FROM chosen",
      `GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${MAX_LISTED_ACTORS}`,
      new Scope({ ...this.question, mode: "exact" }, this.table).settings(),
    );
    return { kind: "actors", table, zone, partial, sql, title: title.filter(Boolean).join(" · ") };
  }
}

/**
 * For each open end with strays beyond it: the condition that leaves them out, and a note of that.
 * Rows without a time still count, as they do in a table without strays.
 * @param {Span} span
 * @param {Table} table
 */
function straysBeyond({ since, before }, table) {
  const { first_time, last_time, rows_before, rows_after } = table.usual;
  /** @type {(rows: number, where: string, test: string, end: string | null) => { condition: (time: string) => string, note: string }} */
  const side = (rows, where, test, end) => ({
    condition: (time) => `(${time} ${test} ${text(end ?? "")} OR ${time} IS NULL)`,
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

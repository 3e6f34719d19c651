// Retention: of those who started in each period, how many came back in each later one.

import { allOf, eventName, filterName } from "./conditions.js";
import { titled } from "./measures.js";
import { text } from "./quote.js";
import { bucketOf, lines, where } from "./scope.js";
import { endOfData, usableBuckets } from "./span.js";
import { hasDates } from "./tables.js";
import { bucketName, later, WIDTHS, wallIn, wallOf } from "./time.js";

/** @typedef {import("./scope.js").Scope} Scope */

export const MAX_COHORTS = 200;
export const MAX_PERIODS = 36;
const MAX_AUTOMATIC_COHORTS = 27;
export const PERIODS = ["day", "week", "month", "quarter", "year"];
/** A table's last event is seldom in the very last moment of a period. */
const QUIET_END = 0.01;

/**
 * @param {Span} span
 * @param {Table} table
 */
export function automaticPeriod(span, table) {
  return (
    usableBuckets(span, table, MAX_AUTOMATIC_COHORTS).find((it) => PERIODS.includes(it)) ?? "year"
  );
}

/**
 * @param {Scope} scope
 * @returns {Plan}
 */
export function retentionPlan(scope) {
  const { question, table, actor, time } = scope;
  const span = scope.timedSpan();
  const bucket = PERIODS.includes(question.bucket)
    ? scope.checked(question.bucket, MAX_COHORTS)
    : automaticPeriod(span, table);
  const [start = [], back = []] = question.steps;
  const starts = [...start, ...scope.ofEvents];
  /** @param {Filter[]} filters */
  const any = (filters) => (filters.length ? `bool_or(${allOf(filters, table)})` : "TRUE");
  const { rows_before, rows_after, first_time, last_time } = table.usual;
  const usual = [
    rows_before && `${time} >= ${text(first_time ?? "")}`,
    rows_after && `${time} <= ${text(last_time ?? "")}`,
  ];
  const named = lines(
    "WITH periods AS (",
    `  SELECT ${actor} AS actor, ${bucketOf(bucket, time)} AS at,`,
    `         ${any(starts)} AS starts, ${any(back)} AS returns`,
    `  FROM ${scope.from}`,
    where([`${actor} IS NOT NULL`, ...usual], "  "),
    "  GROUP BY 1, 2",
    "), cohorts AS (",
    "  SELECT actor, at, returns, MIN(CASE WHEN starts THEN at END) OVER (PARTITION BY actor) AS cohort",
    "  FROM periods",
    ")",
  );
  const since = span.since && `${hasDates(table) ? "DATE" : "TIMESTAMP"} ${text(span.since)}`;
  const counted = [
    "(at = cohort OR at > cohort AND returns)",
    since && `cohort >= ${bucketOf(bucket, since)}`,
    scope.inRange("cohort")[1],
    ...scope.ofActors("actor"),
  ];
  const distance = `date_diff(${text(bucket)}, cohort, at)`;
  const now = wallIn(Date.now(), hasDates(table) ? "UTC" : question.zone || "UTC");
  const known = Math.min(now, endOfData(question, table) + QUIET_END * WIDTHS[bucket]);

  /** @param {string} cohort */
  function periodsOver(cohort) {
    let count = 0;
    while (count < MAX_PERIODS && later(wallOf(cohort), bucket, count + 2) <= known) count++;
    return count;
  }

  /** @param {Spot} spot */
  function behind({ time: cohort = "", place }) {
    const chosen = lines(
      `${named}, chosen AS (`,
      `  SELECT ${actor} AS actor, ${time} AS at FROM ${scope.from}`,
      `  WHERE ${actor} IN (SELECT actor FROM cohorts`,
      `${where([...counted, `cohort = ${text(cohort)}`, `${distance} = ${place}`], "    ")})`,
      `    AND date_diff(${text(bucket)}, ${hasDates(table) ? "DATE" : "TIMESTAMP"} ${text(cohort)}, ${time}) = ${place}`,
      ")",
    );
    const who = place ? `Actors who came back in ${bucket} ${place}` : "Actors who started";
    return scope.listing(
      [who, bucketName(cohort, bucket), ...question.filters.map(filterName)],
      chosen,
      "Events",
    );
  }

  const [first, then] = [start, back].map((it) => (it.length ? eventName(it) : "any event"));
  const words = scope.words(
    titled(`retention${start.length + back.length ? `: ${first}, then ${then}` : ""}`, bucket, ""),
  );
  const note = `A cohort is the actors whose first ${start.length ? first : "event"} was in that ${bucket}. A ${bucket} that is not over is empty.`;
  return {
    ...words,
    notes: [note, ...words.notes],
    sql: lines(
      named,
      `SELECT cohort AS "Cohort", ${distance} AS "Periods later", COUNT(*) AS "Actors"`,
      "FROM cohorts",
      where([...counted, `${distance} <= ${MAX_PERIODS}`]),
      "GROUP BY 1, 2 ORDER BY 1, 2",
      scope.settings(),
    ),
    bucket,
    drawing: { kind: "retention", periodsOver },
    behind,
  };
}

// Explore's questions: some measures, over time and by a column.

import { capitalised, groupName } from "../ui/format.js";
import { allOf, condition, eventName, filterName, inGroup } from "./conditions.js";
import { MEASURES } from "./question.js";
import { identifier, text } from "./quote.js";
import { bucketOf, lines, where } from "./scope.js";
import { automaticBucket } from "./span.js";
import { hasDates } from "./tables.js";
import { bucketName, DAY, earlier, WIDTHS, wallOf } from "./time.js";

/** @typedef {import("./scope.js").Scope} Scope */

/** With "All others", as many lines as there are colours to tell apart. */
export const TOP_LINES = 7;
const TOP_BARS = 20;

/** @type {Record<string, string>} */
const EVERY = {
  hour: "Hourly",
  day: "Daily",
  week: "Weekly",
  month: "Monthly",
  quarter: "Quarterly",
  year: "Yearly",
};

/** @type {Record<string, (column: string, quantile: string) => string>} */
const AGGREGATES = {
  "": (column) => `COUNT(DISTINCT ${column})`,
  count: () => "COUNT(*)",
  sum: (column) => `SUM(${column})`,
  avg: (column) => `AVG(${column})`,
  median: (column, quantile) => `${quantile}(${column}, 0.5)`,
  p95: (column, quantile) => `${quantile}(${column}, 0.95)`,
  min: (column) => `MIN(${column})`,
  max: (column) => `MAX(${column})`,
};

/**
 * @param {Question} question
 * @returns {Measure[]}
 */
export function measuresOf({ measure, of, only, also }) {
  return [{ measure, of, only }, ...also];
}

/**
 * `quantile` is an estimate under any settings.
 * @param {Question} question
 */
export function quantileFor({ mode }) {
  return mode === "exact" ? "quantile_disc" : "quantile";
}

/**
 * Such as "Daily unique user_id, by platform".
 * @param {string} subject
 * @param {string} bucket
 * @param {string} split
 */
export function titled(subject, bucket, split) {
  const timed = EVERY[bucket]
    ? `${EVERY[bucket]} ${subject}`
    : subject + (bucket && ` per ${bucket}`);
  return timed + (split && `, by ${split}`);
}

/**
 * A window of days holds whole buckets only if they are days or shorter.
 * @param {string} bucket
 */
export function canRoll(bucket) {
  return WIDTHS[bucket] <= DAY;
}

/**
 * Its name starts in lower case, unless that is a user's.
 * @param {Measure} measure
 * @param {Scope} scope
 */
function termOf({ measure, of, only }, { question, table }) {
  if (measure === "named") return { sql: identifier(of), name: of, only: [] };
  const label = MEASURES.find(([it]) => it === measure)?.[1].toLowerCase();
  const subject =
    measure === "count"
      ? ""
      : ` ${["sum", "p95"].includes(measure) ? "of " : ""}${of || table.actor}`;
  const sql = AGGREGATES[measure](identifier(of || table.actor), quantileFor(question));
  if (only.length === 0) return { sql, name: label + subject, only };
  return {
    sql: `${sql} FILTER (WHERE ${allOf(only, table)})`,
    name: `${label}${subject} (${eventName(only)})`,
    only,
  };
}

/**
 * What the chart draws. The actors behind a ratio are those of its first measure.
 * @param {Scope} scope
 */
function termsOf(scope) {
  const terms = measuresOf(scope.question).map((it) => termOf(it, scope));
  /** @type {(term: typeof terms[0], sql: string, words: string) => typeof terms[0]} */
  const over = (term, sql, words) => ({
    ...term,
    sql: `${term.sql} / ${sql}`,
    name: `${term.name} ${words}`,
  });
  const { combine } = scope.question;
  if (combine === "actor")
    return terms.map((it) =>
      over(it, `COUNT(DISTINCT ${scope.actor})`, `per ${scope.table.actor}`),
    );
  if (combine !== "ratio") return terms;
  if (terms.length !== 2) throw new Error("A ratio takes two measures.");
  return [over(terms[0], terms[1].sql, `÷ ${terms[1].name}`)];
}

/**
 * Whether the table has only a part of the earlier period, which would look like growth.
 * @param {Span} span
 * @param {string} offset
 * @param {Table} table
 */
function startsBeforeData({ start, end, since }, offset, { usual }) {
  if (!offset) return false;
  const [from, to] = [start, end].map((it) => earlier(it, offset));
  // The first event is seldom at midnight.
  const first = wallOf(usual.first_time ?? "");
  return (!since || from < first - DAY) && to > first;
}

/**
 * @param {Scope} scope
 * @returns {Plan}
 */
export function measuresPlan(scope) {
  const { question, table, span, time } = scope;
  const isTotal = !span || question.bucket === "none";
  const bucket = isTotal
    ? ""
    : question.bucket
      ? scope.checked(question.bucket)
      : automaticBucket(span, table);
  const rolling = canRoll(bucket) ? question.rolling : "";
  const isUnfair = span && isTotal && startsBeforeData(span, question.compare, table);
  const compare = span && !isUnfair ? question.compare : "";
  const notes = isUnfair
    ? [
        `There is no comparison, because the earlier period starts before the first event. Start the range later.`,
      ]
    : [];
  const terms = termsOf(scope);
  const keys = bucket ? [`${bucketOf(bucket, time)} AS ${identifier(bucket)}`] : [];
  const { split } = scope;
  if (question.split) {
    // The highest averages belong to the rarest values, so other measures keep the commonest.
    const isOwnRank =
      !question.combine &&
      (["", "count", "sum"].includes(question.measure) ||
        (question.measure === "named" && !table.windows.includes(question.of)));
    const most = bucket ? TOP_LINES : TOP_BARS;
    const rank = isOwnRank ? `, ${terms[0].sql}` : "";
    keys.push(`top_values(${split}, ${most}${rank}) AS ${identifier(question.split)}`);
    if (!isOwnRank) notes.push(`Only the ${most} values with the most events get a name.`);
  }
  const columns = terms.flatMap(({ sql, name }, i) => {
    const own = rolling ? `rolling(${sql}, ${text(rolling)})` : sql;
    const label = measuresOf(question)[i].measure === "named" ? name : capitalised(name);
    const before =
      compare && `time_offset(${own}, ${text(compare)}) AS ${identifier(`${compare} before`)}`;
    return [`${own} AS ${identifier(label)}`, before].filter(Boolean);
  });
  // With a bucket or an earlier period, the server leaves strays out, and warns of them.
  const boundsStrays = !bucket && !compare;
  const filters = question.filters.map((it) => condition(it, table));
  const positions = keys.map((_, i) => i + 1).join(", ");
  const names = terms.map((it) => it.name).join(" and ") + (rolling && `, over ${rolling}`);

  /** @param {Spot} spot */
  function behind({ time: start, group, place }) {
    const { only } = terms[place];
    let period = [...scope.inRange(time), ...(start ? [] : scope.withoutStrays(time))];
    if (start && rolling) {
      const end = `${hasDates(table) ? "DATE" : "TIMESTAMP"} ${text(start)} + INTERVAL ${text(bucket.includes(" ") ? bucket : `1 ${bucket}`)}`;
      const cut = span?.before ? `least(${end}, ${text(span.before)})` : end;
      period = [`${time} >= ${cut} - INTERVAL ${text(rolling)}`, `${time} < ${cut}`];
    } else if (start) {
      period.push(`${bucketOf(bucket, time)} = ${text(start)}`);
    }
    const conditions = [
      `${scope.actor} IS NOT NULL`,
      ...period,
      ...filters,
      group && inGroup(split, group),
      only.length && allOf(only, table),
    ];
    const rows = `  SELECT ${scope.actor} AS actor${span ? `, ${time} AS at` : ""} FROM ${scope.from}`;
    const when = start ? (rolling && `${rolling} up to `) + bucketName(start, bucket) : span?.label;
    const title = [
      `Actors of ${when ?? table.name}`,
      group && groupName(question.split, group),
      ...[...question.filters, ...only].map(filterName),
    ];
    return scope.listing(
      title,
      lines("WITH chosen AS (", rows, where(conditions, "  "), ")"),
      "Events",
    );
  }

  const words = scope.words(capitalised(titled(names, bucket, question.split)), boundsStrays);
  return {
    ...words,
    notes: [...notes, ...words.notes],
    sql: lines(
      `SELECT ${[...keys, ...columns].join(",\n       ")}`,
      `FROM ${scope.from}`,
      where([
        ...scope.inRange(time),
        ...(boundsStrays ? scope.withoutStrays(time) : []),
        ...filters,
      ]),
      keys.length && `GROUP BY ${positions} ORDER BY ${bucket ? positions : "2 DESC NULLS LAST"}`,
      scope.settings(bucket && "fill_gaps = true"),
    ),
    bucket,
    // A named measure may count other actors than those of its rows.
    behind: measuresOf(question).some((it) => it.measure === "named") ? undefined : behind,
  };
}

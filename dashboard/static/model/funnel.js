// A funnel: how far each actor got, or the trend of its conversion by the day of entry.

import { groupName } from "../ui/format.js";
import { allOf, eventName, filterName, inGroup } from "./conditions.js";
import { quantileFor, TOP_LINES, titled } from "./measures.js";
import { DEFAULT_WINDOW } from "./question.js";
import { identifier, text } from "./quote.js";
import { bucketOf, lines, where } from "./scope.js";
import { endOfData } from "./span.js";
import { hasDates } from "./tables.js";
import { bucketName, DAY, earlier } from "./time.js";

/** @typedef {import("./scope.js").Scope} Scope */

export const MAX_GROUPS = 6;

/**
 * The first part of each query: a row for each event, with how far the attempt that it starts gets.
 * @param {Scope} scope
 * @param {boolean} withTimes Whether it also says when the attempt reached its last step.
 */
function attempts(scope, withTimes) {
  const { question, table, actor, time } = scope;
  const steps = question.steps.map((step, i) =>
    allOf(i ? step : [...step, ...scope.ofEvents], table),
  );
  const funnel = `(${[text(question.window || DEFAULT_WINDOW), ...steps].join(",\n           ")}) OVER own`;
  return lines(
    "WITH attempts AS (",
    `  SELECT ${actor} AS actor, ${time} AS at,${question.split && ` ${scope.split} AS segment,`}`,
    withTimes && `         funnel_time${funnel} AS done,`,
    `         funnel${funnel} AS depth`,
    `  FROM ${scope.from}`,
    `  WINDOW own AS (PARTITION BY ${actor} ORDER BY ${time})`,
    ")",
  );
}

/**
 * @param {Scope} scope
 * @returns {Plan}
 */
export function funnelPlan(scope) {
  const span = scope.timedSpan();
  const { question, table } = scope;
  const names = question.steps.map(eventName);
  if (names.length < 2) throw new Error("A funnel needs two steps or more. Add a step.");
  const window = question.window || DEFAULT_WINDOW;
  const entries = [
    "depth >= 1",
    ...scope.inRange("at"),
    ...scope.withoutStrays("at"),
    ...scope.ofActors("actor"),
  ];
  // More events may yet come with the table's last date, but none with its last instant.
  const last = `${hasDates(table) ? "DATE" : "TIMESTAMP"} ${text(table.usual.last_time ?? "")}`;
  const isOpen = `MAX(at) + INTERVAL ${text(window)} ${hasDates(table) ? ">=" : ">"} ${last}`;
  const settled = `at < ${bucketOf("day", `${last} - INTERVAL ${text(window)}`)}`;
  const bucket =
    question.bucket && question.bucket !== "none" ? scope.checked(question.bucket) : "";

  /** @param {Spot} spot */
  function behind({ time, group, place, outcome }) {
    const step = time ? names.length : place + 1;
    const rows = [
      ...entries,
      time && settled,
      time && `${bucketOf(bucket, "at")} = ${text(time)}`,
      group && inGroup("segment", group),
    ];
    const test = outcome
      ? `MAX(depth) = ${step - 1} AND ${outcome === "lost" ? "NOT " : ""}${isOpen}`
      : `MAX(depth) >= ${step}`;
    const named = lines(
      `${attempts(scope, false)}, entries AS (`,
      "  SELECT actor, at, depth FROM attempts",
      where(rows, "  "),
      "), chosen AS (",
      `  SELECT actor, at FROM entries WHERE actor IN (SELECT actor FROM entries GROUP BY 1 HAVING ${test})`,
      ")",
    );
    const verb = { lost: "dropped off before", open: "may still reach", "": "reached" }[
      outcome ?? ""
    ];
    const title = [
      `Actors who ${verb} step ${step}, ${names[step - 1]}`,
      time ? bucketName(time, bucket) : scope.span?.label,
      group && groupName(question.split, group),
      ...question.filters.map(filterName),
    ];
    return scope.listing(title, named, "Attempts");
  }

  const path = `${names.join(" → ")}, within ${window}`;
  if (bucket) {
    const words = scope.words(
      titled(`conversion of ${path}`, bucket, question.split).replace(/^c/, "C"),
    );
    const keys = [`${bucketOf(bucket, "at")} AS ${identifier(bucket)}`];
    if (question.split)
      keys.push(`top_values(segment, ${TOP_LINES}) AS ${identifier(question.split)}`);
    const positions = keys.map((_, i) => i + 1).join(", ");
    const sql = lines(
      attempts(scope, false),
      `SELECT ${keys.join(",\n       ")},`,
      `       100 * COUNT(DISTINCT actor) FILTER (WHERE depth = ${names.length}) / COUNT(DISTINCT actor) AS "Conversion, %"`,
      "FROM attempts",
      where([...entries, settled]),
      `GROUP BY ${positions} ORDER BY ${positions}`,
      scope.settings(),
    );
    const note = `Each point is the actors who entered in that ${bucket}. Those whose ${window} may not be up yet are left out.`;
    const cut = earlier(endOfData(question, table) - 1, window);
    return {
      ...words,
      span: { ...span, covered: Math.min(span.covered, Math.floor(cut / DAY) * DAY) },
      notes: [note, ...words.notes],
      empty: `Nobody entered early enough for their ${window} to be up. Try an earlier range, or a shorter time under Within.`,
      unit: "%",
      sql,
      bucket,
      behind,
    };
  }

  const took = "min_by(done - at, at)";
  const seconds = hasDates(table) ? `${took} * 86400` : `extract(epoch FROM ${took})`;
  const counts = names.flatMap((name, i) => [
    `count_if(reached >= ${i + 1}) AS ${identifier(`${i + 1}. ${name}`)}`,
    ...(i ? ["NOT ", ""] : []).map((not) => {
      const label = `${not ? "Dropped off before" : "May still reach"} ${i + 1}`;
      return `count_if(reached = ${i} AND ${not}is_open) AS "${label}"`;
    }),
  ]);
  const median = `${quantileFor(question)}(seconds, 0.5) AS "Median seconds to convert"`;
  const key = question.split && `segment AS ${identifier(question.split)}`;
  const sql = lines(
    `${attempts(scope, true)}, actors AS (`,
    `  SELECT ${key && "segment, "}MAX(depth) AS reached, ${seconds} AS seconds,`,
    `         ${isOpen} AS is_open`,
    "  FROM attempts",
    where(entries, "  "),
    `  GROUP BY actor${key && ", segment"}`,
    ")",
    `SELECT ${[key, ...counts, median].filter(Boolean).join(",\n       ")}`,
    "FROM actors",
    key && `GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${MAX_GROUPS + 1}`,
    scope.settings(),
  );
  const drawing = { kind: /** @type {const} */ ("funnel"), steps: names, isSplit: Boolean(key) };
  return { ...scope.words(titled(path, "", question.split)), sql, bucket, drawing, behind };
}

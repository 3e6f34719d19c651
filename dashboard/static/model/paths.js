// Paths: the events that follow one kind of event, or that lead up to it.

import { groupName } from "../ui/format.js";
import { allOf, filterName, inGroup } from "./conditions.js";
import { DEFAULT_DEPTH } from "./question.js";
import { constant, identifier } from "./quote.js";
import { lines, where } from "./scope.js";

export const MAX_PATHS = 10_000;

/**
 * @param {import("./scope.js").Scope} scope
 * @returns {Plan}
 */
export function pathsPlan(scope) {
  const { question, table, actor, time } = scope;
  scope.timedSpan();
  if (!question.of) throw new Error("Choose the column that names each event.");
  const [event, isBefore] = [identifier(question.of), question.direction === "before"];
  const steps = Array.from({ length: Number(question.depth || DEFAULT_DEPTH) }, (_, i) => i + 1);
  const type = table.fields.find((it) => it.name === question.of)?.type;
  const anchor = `${event} = ${constant(question.value, type)}`;
  const [since, before] = scope.inRange(time);
  const named = lines(
    "WITH paths AS (",
    `  SELECT ${actor} AS actor, ${time} AS at,`,
    ...steps.map(
      (step) =>
        `         ${isBefore ? "lag" : "lead"}(${event}, ${step}) OVER own AS step_${step},`,
    ),
    `         ${anchor}${scope.ofEvents.length ? ` AND ${allOf(scope.ofEvents, table)}` : ""} AS is_chosen`,
    `  FROM ${scope.from}`,
    // A path may run out of the range on its own side.
    where(
      [...[actor, time, event].map((it) => `${it} IS NOT NULL`), isBefore ? before : since],
      "  ",
    ),
    `  WINDOW own AS (PARTITION BY ${actor} ORDER BY ${time}, ${event})`,
    ")",
  );
  const chosen = [
    "is_chosen",
    ...scope.inRange("at"),
    ...scope.withoutStrays("at"),
    ...scope.ofActors("actor"),
  ];
  const side = isBefore ? "before" : "after";

  /** @param {Spot} spot */
  function behind({ group, place }) {
    const rows = where([...chosen, group && inGroup(`step_${place}`, group)], "  ");
    const step =
      group &&
      `step ${place} ${side}: ${group.value === null && !group.besides ? "nothing" : groupName(question.of, group)}`;
    const title = [
      `Actors with ${question.value}`,
      step,
      scope.span?.label,
      ...question.filters.map(filterName),
    ];
    return scope.listing(
      title,
      lines(`${named}, chosen AS (`, "  SELECT actor, at FROM paths", rows, ")"),
      "Times",
    );
  }

  return {
    ...scope.words(`What actors do ${side} ${question.value}`),
    sql: lines(
      named,
      `SELECT ${steps.map((step) => `step_${step} AS "${step} ${side}"`).join(", ")}, COUNT(*) AS "Times"`,
      "FROM paths",
      where(chosen),
      `GROUP BY ${steps.join(", ")} ORDER BY ${steps.length + 1} DESC LIMIT ${MAX_PATHS}`,
      scope.settings(),
    ),
    bucket: "",
    drawing: { kind: "paths", anchor: question.value, isBefore },
    behind,
  };
}

// The actors behind a number, and one actor's events.

import { link } from "../address.js";
import { MAX_TIMELINE_EVENTS } from "../model/plan.js";
import { addressOf } from "../model/question.js";
import { bucketName, instantOf, parts, wallOf } from "../model/time.js";
import { grid, h } from "../ui/dom.js";
import { counted, figure, isNumeric, lapse, moment, name, number } from "../ui/format.js";
import { cellAt } from "./shape.js";

/** A longer pause is marked, as the end of a visit. */
const PAUSE_MS = 30 * 60_000;

/**
 * @param {Result} result An actor first in each row, and last the number of all that were chosen.
 * @param {Extract<Drawing, { kind: "actors" }>} drawing
 */
export function actorList(result, { table, zone }) {
  const hasTotal = result.columns.at(-1)?.name === "All actors";
  const columns = result.columns.slice(0, hasTotal ? -1 : undefined);
  const rows = result.rows.map(([actor], r) => [
    h(
      "a",
      { href: link(...addressOf({ kind: "actor", table, zone, value: String(actor) })) },
      name(actor),
    ),
    ...columns.slice(1).map(({ type }, i) => {
      const cell = cellAt(result, r, i + 1);
      return isNumeric(type) ? figure(cell) : moment(cell.value);
    }),
  ]);
  const total = hasTotal ? cellAt(result, 0, columns.length) : undefined;
  const some =
    Number(total?.value) > rows.length ? `. These are the ${number(rows.length)} most active.` : "";
  const numeric = [...columns.keys()].filter((i) => i > 0 && isNumeric(columns[i].type));
  return h(
    "div",
    { class: "result-table actors" },
    total &&
      h(
        "p",
        {},
        h("strong", { class: "total" }, figure(total)),
        total.value === 1 ? " actor" : " actors",
        some,
      ),
    grid(
      "Actors",
      columns.map((it) => it.name),
      rows,
      numeric,
    ),
  );
}

/**
 * @param {Result} result Whole rows, the newest first.
 * @param {Extract<Drawing, { kind: "actor" }>} drawing
 */
export function actorEvents({ columns, rows }, { time, actor }) {
  const at = columns.findIndex((it) => it.name === time);
  /** @param {Value[]} row */
  const timeOf = (row) => (typeof row?.[at] === "string" ? row[at] : "");
  /** @param {Value[]} row */
  const dayOf = (row) => (timeOf(row) ? bucketName(timeOf(row), "day") : time ? "No time" : "");
  const items = rows.flatMap((row, r) => {
    const isNewDay = dayOf(row) && (r === 0 || dayOf(row) !== dayOf(rows[r - 1]));
    const pause = instantOf(timeOf(rows[r - 1])) - instantOf(timeOf(row));
    const fields = columns.map(
      ({ name: column }, i) =>
        i !== at &&
        column !== actor &&
        row[i] !== null &&
        h("span", {}, h("small", { class: "muted" }, column), " ", name(row[i])),
    );
    const clock =
      timeOf(row).includes("T") && h("time", {}, parts(wallOf(timeOf(row))).time.padEnd(8, ":00"));
    return [
      isNewDay && h("li", { class: "day" }, h("h3", {}, dayOf(row))),
      !isNewDay &&
        pause > PAUSE_MS &&
        h("li", { class: "pause muted" }, `${lapse(pause / 1000)} between`),
      h("li", { class: "event" }, clock, h("div", {}, ...fields)),
    ];
  });
  const size =
    rows.length === MAX_TIMELINE_EVENTS
      ? `The latest ${number(rows.length)} events`
      : counted(rows.length, "event");
  return h("div", {}, h("p", { class: "muted" }, size), h("ol", { class: "events" }, ...items));
}

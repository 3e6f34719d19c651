// Turns a question into SQL, and into the words that head its chart.

import { name } from "../ui/format.js";
import { funnelPlan } from "./funnel.js";
import { measuresPlan } from "./measures.js";
import { pathsPlan } from "./paths.js";
import { constant } from "./quote.js";
import { retentionPlan } from "./retention.js";
import { lines, Scope } from "./scope.js";
import { describe } from "./tables.js";

export const MAX_TIMELINE_EVENTS = 1000;

/** @type {Record<string, (scope: Scope) => Plan>} */
const PLANS = {
  "": measuresPlan,
  funnel: funnelPlan,
  retention: retentionPlan,
  paths: pathsPlan,
  actor: timelinePlan,
};

/**
 * @param {Question} question
 * @returns {Promise<Plan>}
 */
export async function planFor(question) {
  const { kind, sql, table, zone } = question;
  if (!sql && kind in PLANS) return PLANS[kind](new Scope(question, await describe(table)));
  if (!sql)
    throw new Error("Click a point, a bar, a step or a cell of a chart to list its actors.");
  const written = { sql, title: question.title || "Your query", bucket: "", span: null, notes: [] };
  if (kind !== "actors") return { ...written, subtitle: "Written in SQL" };
  return { ...written, subtitle: `${table} · ${zone || "UTC"}`, drawing: { kind, table, zone } };
}

/**
 * One actor's latest events.
 * @param {Scope} scope
 * @returns {Plan}
 */
function timelinePlan(scope) {
  const { question, table, from, actor, time } = scope;
  const type = table.columns.find((it) => it.name === table.actor)?.type;
  return {
    sql: lines(
      `SELECT * FROM ${from}`,
      `WHERE ${actor} = ${constant(question.value, type)}`,
      `${table.time ? `ORDER BY ${time} DESC NULLS LAST ` : ""}LIMIT ${MAX_TIMELINE_EVENTS}`,
      scope.settings(),
    ),
    title: question.title || `${table.actor} ${name(question.value)}`,
    subtitle: `${table.name} · newest first · ${question.zone || "UTC"}`,
    bucket: "",
    span: null,
    notes: [],
    drawing: { kind: "actor", time: table.time, actor: table.actor },
  };
}

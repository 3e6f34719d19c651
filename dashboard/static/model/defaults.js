// The first funnel and the first paths of a table, so that each view opens on a chart.

import { statistics } from "./tables.js";

const EVENT_NAMES = /^(event|action|activity|type|kind|name|step)|event/i;

/**
 * A column's commonest values, the commonest first.
 * @param {Table} table
 * @param {string} column
 */
export async function commonValues(table, column) {
  if (!table.columns.some((it) => it.name === column) || table.rows === 0) return [];
  const [{ top_values }] = await statistics(table, column);
  // Statistics cut long text, which would then match nothing.
  return top_values.filter((it) => !it.value_accuracy).map((it) => String(it.value));
}

/** @param {Table} table The column that most likely says what happened. */
export function eventColumn({ columns, actor }) {
  const texts = columns.filter((it) => it.type === "text" && it.name !== actor);
  return (texts.find((it) => EVENT_NAMES.test(it.name)) ?? texts.at(0))?.name;
}

/**
 * @param {Question} question
 * @param {Table} table
 * @returns {Promise<Question>}
 */
export async function withDefaults(question, table) {
  const column = (question.kind === "paths" && question.of) || eventColumn(table);
  const lacks =
    question.kind === "funnel"
      ? question.steps.length === 0
      : question.kind === "paths" && !question.value;
  if (!column || !lacks || question.sql) return question;
  const values = await commonValues(table, column);
  if (question.kind === "paths") return { ...question, of: column, value: values.at(0) ?? "" };
  const steps = values
    .slice(0, 2)
    .map((value) => [{ column, scope: "", test: "is", values: [value] }]);
  return { ...question, steps };
}

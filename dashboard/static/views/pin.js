// Pins a chart to a board.

import { go } from "../address.js";
import { MAX_CHARTS, save, savedBoard, savedNames, writeBoard } from "../model/boards.js";
import { ask, field } from "../ui/controls.js";
import { h } from "../ui/dom.js";

let lastBoard = "";

/**
 * @param {Question} question
 * @param {string} suggestedTitle
 */
export async function pin(question, suggestedTitle) {
  const names = savedNames();
  const title = h("input", { type: "text", value: suggestedTitle, maxlength: 200 });
  const name = h("input", {
    type: "text",
    required: true,
    maxlength: 100,
    list: "boards",
    value: lastBoard || names[0] || "My board",
  });
  const validate = () => {
    const isFull = savedBoard(name.value).charts.length >= MAX_CHARTS;
    name.setCustomValidity(isFull ? `A board holds at most ${MAX_CHARTS} charts.` : "");
  };
  name.addEventListener("input", validate);
  validate();
  const isPinned = await ask(
    "Pin to a board",
    "Pin",
    field("Title", title),
    field("Board", name),
    h("datalist", { id: "boards" }, ...names.map((value) => h("option", { value }))),
    h(
      "p",
      { class: "hint muted" },
      "A new name makes a new board. Boards are kept in this browser, and shared by their link.",
    ),
  );
  if (!isPinned) return;
  lastBoard = name.value;
  const board = savedBoard(name.value);
  // An automatic title follows the bucket as the table grows.
  board.charts.push({
    ...question,
    title: title.value === suggestedTitle ? question.title : title.value,
  });
  save(board);
  go("board", writeBoard(board));
}

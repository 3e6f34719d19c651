// Pins a chart to a board.

import { go } from "../address.js";
import {
  emptyBoard,
  fetchBoard,
  MAX_CHARTS,
  storeBoard,
  storedBoards,
  writeBoard,
} from "../model/boards.js";
import { ask, field } from "../ui/controls.js";
import { h, messageOf, notice } from "../ui/dom.js";

/** Others may be pinning to the same board. */
const MAX_TRIES = 5;

let lastBoard = "";

/**
 * @param {Question} question
 * @param {string} suggestedTitle
 */
export async function pin(question, suggestedTitle) {
  const boards = await storedBoards().catch(() => []);
  const title = h("input", { type: "text", value: suggestedTitle, maxlength: 200 });
  const value = lastBoard || boards.at(0)?.name || "My board";
  const name = h("input", { type: "text", required: true, maxlength: 100, list: "boards", value });
  const isPinned = await ask(
    "Pin to a board",
    "Pin",
    field("Title", title),
    field("Board", name),
    h("datalist", { id: "boards" }, ...boards.map((it) => h("option", { value: it.name }))),
    h(
      "p",
      { class: "hint muted" },
      "A new name makes a new board. Everyone who uses this server sees it.",
    ),
  );
  if (!isPinned) return;
  lastBoard = name.value;
  // An automatic title follows the bucket as the table grows.
  const chart = {
    ...question,
    title: title.value === suggestedTitle ? question.title : title.value,
  };
  const id = boards.find((it) => it.name === name.value)?.id;
  try {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const { board, origin } = id
        ? await fetchBoard(id)
        : { board: emptyBoard(name.value), origin: null };
      if (board.charts.length >= MAX_CHARTS)
        throw new Error(`A board holds at most ${MAX_CHARTS} charts.`);
      const stored = await storeBoard({ ...board, charts: [...board.charts, chart] }, origin);
      if (stored) return go("board", { id: stored });
    }
    throw new Error("Others keep changing that board.");
  } catch (error) {
    const instead = h("p", {}, "A board can also live in its link alone, without being saved.");
    if (await ask("Not pinned", "Open as a link", notice("error", messageOf(error)), instead)) {
      go("board", writeBoard({ ...emptyBoard(name.value), charts: [chart] }));
    }
  }
}

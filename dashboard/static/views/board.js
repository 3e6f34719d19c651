// Boards: charts that refresh themselves. The address holds the board, and saving is optional.

import { go, link, settle } from "../address.js";
import { Card } from "../chart/card.js";
import {
  forget,
  isSaved,
  overview,
  REFRESHES,
  readBoard,
  save,
  savedBoard,
  savedNames,
  writeBoard,
} from "../model/boards.js";
import { writeQuestion } from "../model/question.js";
import { listTables } from "../model/tables.js";
import { ask, choice, field } from "../ui/controls.js";
import { button, fill, h } from "../ui/dom.js";
import { repeat } from "../ui/repeat.js";
import { firstTable, welcome } from "./welcome.js";

const MAX_BARS = 10;

/**
 * Shares each row among neighbours of one size: up to four figures, or two charts.
 * @param {Card[]} cards
 */
function tile(cards) {
  /** @param {Card} card */
  const isSmall = (card) => card.kind === "figures" && card.question?.show !== "table";
  /** @type {Card[][]} */
  const rows = [];
  for (const card of cards) {
    const row = rows.at(-1);
    const fits = row && isSmall(row[0]) === isSmall(card) && row.length < (isSmall(card) ? 4 : 2);
    if (fits) row.push(card);
    else rows.push([card]);
  }
  for (const row of rows) {
    for (const card of row) {
      card.element.classList.toggle("small", isSmall(card));
      card.element.style.setProperty("--span", String(12 / row.length));
    }
  }
}

/**
 * The board that an address holds, or else a table's overview, or the first that is saved.
 * @param {URLSearchParams} params
 */
async function boardAt(params) {
  const [table, saved] = [params.get("overview"), savedNames().at(0)];
  if (table) return overview(table);
  if (params.size > 0) return readBoard(params);
  if (saved !== undefined) return savedBoard(saved);
  const first = await firstTable();
  return first ? overview(first) : null;
}

/** @returns {View} */
export function boardView() {
  /** @type {Board} */
  let board;
  /** @type {Card[]} */
  let cards = [];
  let stopRefreshing = () => {};

  /** @param {Partial<Board>} changes */
  function change(changes) {
    const changed = { ...board, ...changes };
    // Somebody else's link never overwrites a saved board of the same name.
    if (isSaved(board)) save(changed);
    go("board", writeBoard(changed));
  }

  async function saveAs() {
    const name = h("input", { type: "text", required: true, maxlength: 100, value: board.name });
    const hint = h(
      "p",
      { class: "hint muted" },
      "It is kept in this browser, in place of any board of that name.",
    );
    if (!(await ask("Save the board", "Save", field("Name", name), hint))) return;
    const named = { ...board, name: name.value };
    save(named);
    go("board", writeBoard(named));
  }

  /** @param {Question} question */
  function cardFor(question) {
    const place = () => cards.indexOf(card);
    /** @type {(label: string, text: string, action: () => void) => HTMLElement} */
    const tool = (label, text, action) =>
      button(text, action, { class: "quiet", "aria-label": label, title: label });
    const tools = h(
      "div",
      { class: "tools" },
      tool("Open in Explore", "↗", () => go("explore", writeQuestion(board.charts[place()]))),
      tool("Move earlier", "←", () => {
        const [i, { charts }] = [place(), board];
        if (i > 0) change({ charts: charts.toSpliced(i - 1, 2, charts[i], charts[i - 1]) });
      }),
      tool("Remove from the board", "×", () =>
        change({ charts: board.charts.toSpliced(place(), 1) }),
      ),
    );
    /** @type {Card} */
    const card = new Card(
      tools,
      MAX_BARS,
      (changes) =>
        change({ charts: board.charts.with(place(), { ...board.charts[place()], ...changes }) }),
      () => tile(cards),
    );
    card.show(question);
    return card;
  }

  /** Keeps the cards that are still wanted, so that an edit doesn't ask for every chart again. */
  function arrange() {
    const spare = [...cards];
    cards = board.charts.map((question) => {
      const place = spare.findIndex((card) => card.asks(question));
      if (place < 0) return cardFor(question);
      spare[place].show(question);
      return spare.splice(place, 1)[0];
    });
    for (const card of spare) card.close();
    tile(cards);
    const empty = h(
      "p",
      { class: "empty" },
      "This board is empty. Make a chart in ",
      h("a", { href: "#explore" }, "Explore"),
      ", and pin it.",
    );
    fill(charts, ...cards.map((card) => card.element), cards.length === 0 && empty);
  }

  const refreshAll = () => {
    for (const card of cards) card.refresh();
  };
  const title = h("h1", { tabindex: -1 });
  const boards = choice("Board", (address) => {
    location.hash = address;
  });
  const refresh = choice("Refresh", (refresh) => change({ refresh }));
  const keep = button("Save", saveAs);
  const discard = button("Delete", () => {
    forget(board.name);
    go("board");
  });
  const charts = h("div", { class: "board" });
  const tools = h(
    "div",
    { class: "tools board-tools" },
    boards.element,
    refresh.element,
    button("Refresh now", refreshAll),
    keep,
    discard,
  );
  const layout = h("div", { class: "stack" }, h("div", { class: "heading" }, title, tools), charts);
  const element = h("div");

  return {
    element,
    close() {
      stopRefreshing();
      for (const card of cards) card.close();
    },
    async show(params, signal) {
      // A board that opens while the server is away must stay, to recover by itself.
      const [found, tables] = await Promise.all([boardAt(params), listTables().catch(() => [])]);
      signal.throwIfAborted();
      if (!found) return fill(element, welcome());
      board = found;
      settle("board", writeBoard(board));
      if (layout.parentElement !== element) fill(element, layout);
      title.textContent = board.name;
      document.title = `${board.name} · Quadrat`;

      /** @type {Options} */
      const saved = savedNames().map((name) => [link("board", writeBoard(savedBoard(name))), name]);
      const others = saved.concat(
        tables.map(({ name }) => [link("board", { overview: name }), `Overview of ${name}`]),
      );
      // The arrow keys step through the list only if it stays on the board that they opened.
      const opened = link("board", isSaved(board) ? writeBoard(board) : params);
      const isListed = others.some(([it]) => it === opened);
      boards.set(isListed ? others : [["", "Open another…"], ...others], isListed ? opened : "");
      refresh.set(REFRESHES, board.refresh);
      const focused = document.activeElement;
      keep.hidden = isSaved(board);
      discard.hidden = !keep.hidden;
      arrange();
      // Removing a chart, saving and deleting each take away the button that was pressed.
      if (focused instanceof HTMLElement && focused !== document.body) {
        (focused.checkVisibility() ? focused : title).focus({ preventScroll: true });
      }
      stopRefreshing();
      if (board.refresh !== "off") stopRefreshing = repeat(Number(board.refresh), refreshAll);
    },
  };
}

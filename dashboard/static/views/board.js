// Boards: charts that refresh themselves. A stored board's address is its id, and so stays current.
// Any change goes into the address first, where Back undoes it, until it is saved.

import { go, link, settle } from "../address.js";
import { Card } from "../chart/card.js";
import { filterList } from "../forms/filter-list.js";
import { rangeControls } from "../forms/range.js";
import {
  browserBoards,
  fetchBoard,
  onBoard,
  overview,
  REFRESHES,
  readBoard,
  storedBoards,
  writeBoard,
} from "../model/boards.js";
import { addressOf, RANGES, unreadable } from "../model/question.js";
import { describe, listTables } from "../model/tables.js";
import { choice } from "../ui/controls.js";
import { button, fill, h, messageOf, notice } from "../ui/dom.js";
import { repeat } from "../ui/repeat.js";
import { askName, deleteBoard, saveBoard } from "./board-saving.js";
import { chartEditor } from "./chart-editor.js";
import { firstTable, welcome } from "./welcome.js";

const MAX_BARS = 10;

/**
 * Shares each row among neighbours of one size: up to four figures, or two charts.
 * @param {Card[]} cards
 * @param {Card | undefined} edited It has a row to itself, beside its controls.
 */
function tile(cards, edited) {
  /** @param {Card} card */
  const isSmall = (card) =>
    card !== edited && card.kind === "figures" && card.question?.show !== "table";
  /** @type {Card[][]} */
  const rows = [];
  for (const card of cards) {
    const row = rows.at(-1);
    const fits =
      row &&
      ![row[0], card].includes(/** @type {Card} */ (edited)) &&
      isSmall(row[0]) === isSmall(card) &&
      row.length < (isSmall(card) ? 4 : 2);
    if (fits) row.push(card);
    else rows.push([card]);
  }
  for (const row of rows) {
    for (const card of row) {
      card.element.classList.toggle("small", isSmall(card));
      card.element.style.setProperty("--span", String(card === edited ? 9 : 12 / row.length));
    }
  }
}

/** @typedef {{ board: Board, origin: Origin | null, isStored: boolean }} Opened */

/**
 * The board that an address names or holds. Without one, it is the first that is saved, or an overview.
 * @param {URLSearchParams} params
 * @returns {Promise<Opened | null>}
 */
async function boardAt(params) {
  const [table, id, version] = ["overview", "id", "version"].map((key) => params.get(key));
  if (table) return { board: await overview(table), origin: null, isStored: false };
  if (id && params.size === 1) return { ...(await fetchBoard(id)), isStored: true };
  if (id && !/^\d{1,15}$/.test(version ?? "")) throw unreadable("version", version ?? "");
  if (params.size > 0) {
    const board = readBoard(
      new URLSearchParams([...params].filter(([key]) => !id || !["id", "version"].includes(key))),
    );
    return { board, origin: id ? { id, version: Number(version) } : null, isStored: false };
  }
  const [[stored], [kept]] = [await storedBoards(), browserBoards()];
  if (stored || kept) return boardAt(stored ? new URLSearchParams({ id: stored.id }) : kept[1]);
  const first = await firstTable();
  return first ? boardAt(new URLSearchParams({ overview: first })) : null;
}

/** @param {Opened} opened */
function paramsOf({ board, origin, isStored }) {
  if (!origin) return writeBoard(board);
  const changes = isStored ? [] : [["version", String(origin.version)], ...writeBoard(board)];
  return new URLSearchParams([["id", origin.id], ...changes]);
}

/** @returns {View} */
export function boardView() {
  /** @type {Opened} */
  let opened;
  /** @type {Card[]} */
  let cards = [];
  /** @type {{ place: number, editor: ReturnType<typeof chartEditor> } | null} */
  let editing = null;
  let stopRefreshing = () => {};
  const retile = () => tile(cards, cards[editing?.place ?? -1]);

  /** @param {Partial<Board>} changes */
  function change(changes) {
    go("board", paramsOf({ ...opened, board: { ...opened.board, ...changes }, isStored: false }));
  }

  /** @type {(place: number, changes: Partial<Question>) => void} */
  const changeChart = (place, changes) => {
    const { charts } = opened.board;
    change({ charts: charts.with(place, { ...charts[place], ...changes }) });
  };

  /** @param {number} place -1 for none. */
  function edit(place) {
    const editor =
      place >= 0 &&
      chartEditor(
        opened.board.charts[place],
        (it) => changeChart(place, it),
        () => edit(-1),
      );
    editing = editor ? { place, editor } : null;
    arrange();
    (editor || title).focus();
  }

  /** @param {() => Promise<void>} work */
  const attempt = (work) => () =>
    work().catch((error) => fill(problem, notice("error", "Not done.", messageOf(error))));

  /** @param {Question} question */
  function cardFor(question) {
    const place = () => cards.indexOf(card);
    /** @type {(label: string, text: string, action: () => void) => HTMLElement} */
    const tool = (label, text, action) =>
      button(text, action, { class: "quiet", "aria-label": label, title: label });
    /** @param {Question[]} charts */
    const rearrange = (charts) => {
      editing = null;
      change({ charts });
    };
    const tools = h(
      "div",
      { class: "tools" },
      tool("Edit", "Edit", () => edit(place())),
      tool("Open with its SQL", "↗", () => go(...addressOf(card.question ?? question))),
      tool("Move earlier", "←", () => {
        const [i, { charts }] = [place(), opened.board];
        if (i > 0) rearrange(charts.toSpliced(i - 1, 2, charts[i], charts[i - 1]));
      }),
      tool("Remove from the board", "×", () =>
        rearrange(opened.board.charts.toSpliced(place(), 1)),
      ),
    );
    /** @param {Partial<Question>} changes A zoom moves the board's range, so that all its charts agree. */
    const onChange = ({ range, from, to, ...rest }) =>
      range ? change({ range, from, to }) : changeChart(place(), rest);
    /** @type {Card} */
    const card = new Card(tools, MAX_BARS, onChange, retile);
    return card;
  }

  /** Keeps the cards that are still wanted, so that an edit doesn't ask for every chart again. */
  function arrange() {
    const [spare, { board }] = [[...cards], opened];
    const questions = board.charts.map((chart) => onBoard(chart, board));
    cards = questions.map((question) => {
      const place = spare.findIndex((card) => card.asks(question));
      return place < 0 ? cardFor(question) : spare.splice(place, 1)[0];
    });
    for (const card of spare) card.close();
    for (const [i, card] of cards.entries()) {
      const isAside = questions[i].sql && (board.range || board.filters.length);
      card.note = isAside
        ? "The board's range and filter don't apply to a chart that is written in SQL."
        : "";
      card.show(questions[i]);
    }
    if (editing && !cards[editing.place]) editing = null;
    editing?.editor.set(board.charts[editing.place]);
    retile();
    const empty = h(
      "p",
      { class: "empty" },
      "This board is empty. Make a chart in ",
      h("a", { href: "#explore" }, "Explore"),
      ", and pin it.",
    );
    const elements = cards.flatMap((card, i) => [
      i === editing?.place && editing.editor.element,
      card.element,
    ]);
    fill(charts, ...elements, cards.length === 0 && empty);
  }

  async function refreshAll() {
    for (const card of cards) card.refresh();
    const before = opened;
    if (!before.isStored || !before.origin) return;
    const latest = await fetchBoard(before.origin.id).catch(() => null);
    if (!latest || opened !== before || latest.origin.version === before.origin.version) return;
    editing = null;
    present({ ...latest, isStored: true });
  }

  /** @param {Opened} found */
  function present(found) {
    const { board, origin, isStored } = found;
    opened = found;
    title.textContent = board.name;
    document.title = `${board.name} · Quadrat`;
    refresh.set(REFRESHES, board.refresh);
    range.set([["", "Each chart's own"], ...RANGES], board);
    // Its columns are offered, and every chart must have the one that is chosen.
    const table = board.charts.find((it) => !it.sql)?.table;
    filter.element.hidden = true;
    if (table) {
      describe(table).then(
        (described) => {
          filter.set(opened.board.filters, described);
          filter.element.hidden = false;
        },
        () => {},
      );
    }
    const focused = document.activeElement;
    keep.hidden = isStored;
    undo.hidden = isStored || !origin;
    rename.hidden = discard.hidden = !isStored;
    fill(problem);
    arrange();
    // Removing a chart, saving and deleting each take away the button that was pressed.
    if (focused instanceof HTMLElement && focused !== document.body) {
      (focused.checkVisibility() ? focused : title).focus({ preventScroll: true });
    }
    stopRefreshing();
    if (board.refresh !== "off") stopRefreshing = repeat(Number(board.refresh), refreshAll);
  }

  const title = h("h1", { tabindex: -1 });
  const boards = choice("Board", (address) => {
    editing = null;
    location.hash = address;
  });
  const refresh = choice("Refresh", (refresh) => change({ refresh }));
  const range = rangeControls(change, () => ({}));
  const filter = filterList("filter", (filters) => change({ filters }), { mayPickActors: true });
  const keep = button(
    "Save",
    attempt(() => saveBoard(opened.board, opened.origin)),
    { class: "primary" },
  );
  const undo = button("Discard changes", () => go("board", { id: opened.origin?.id ?? "" }));
  const rename = button(
    "Rename",
    attempt(async () => {
      const name = await askName("Rename the board", "Rename", opened.board.name, null);
      if (name) await saveBoard({ ...opened.board, name }, opened.origin);
    }),
  );
  const discard = button(
    "Delete",
    attempt(async () => {
      if (opened.origin) await deleteBoard(opened.board, opened.origin);
    }),
  );
  const [charts, problem] = [h("div", { class: "board" }), h("div", { class: "notices" })];
  const tools = h(
    "div",
    { class: "tools board-tools" },
    boards.element,
    rename,
    discard,
    undo,
    keep,
  );
  const scope = h("div", { class: "tools board-tools" }, ...range.elements, filter.element);
  const timing = h(
    "div",
    { class: "tools board-tools" },
    refresh.element,
    button("Refresh now", refreshAll),
  );
  const headings = [
    h("div", { class: "heading" }, title, tools),
    h("div", { class: "heading" }, scope, timing),
  ];
  const layout = h("div", { class: "stack" }, ...headings, problem, charts);
  const element = h("div");

  return {
    element,
    close() {
      stopRefreshing();
      for (const card of cards) card.close();
    },
    async show(params, signal) {
      // A board that opens while the server is away must stay, to recover by itself.
      const [found, tables, stored] = await Promise.all([
        boardAt(params),
        listTables().catch(() => []),
        storedBoards().catch(() => []),
      ]);
      signal.throwIfAborted();
      if (!found) return fill(element, welcome());
      settle("board", paramsOf(found));
      if (layout.parentElement !== element) fill(element, layout);

      /** @type {[URLSearchParams | Record<string, string>, string][]} */
      const all = [];
      for (const { id, name } of stored) all.push([{ id }, name]);
      for (const [name, kept] of browserBoards()) all.push([kept, `${name} (in this browser)`]);
      for (const { name } of tables) all.push([{ overview: name }, `Overview of ${name}`]);
      /** @type {Options} */
      const others = all.map(([address, name]) => [link("board", address), name]);
      // The arrow keys step through the list only if it stays on the board that they opened.
      const here = [params, paramsOf(found)]
        .map((it) => link("board", it))
        .find((it) => others.some(([other]) => other === it));
      boards.set(here ? others : [["", "Open another…"], ...others], here ?? "");
      present(found);
    },
  };
}

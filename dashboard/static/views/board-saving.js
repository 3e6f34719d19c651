// Saves and deletes boards, and says what to do when someone else got there first.

import { go } from "../address.js";
import { forgetInBrowser, storeBoard } from "../model/boards.js";
import { ask, field } from "../ui/controls.js";
import { h, notice } from "../ui/dom.js";

/**
 * @param {string} title
 * @param {string} action
 * @param {string} suggested
 * @param {import("../ui/dom.js").Child} explanation
 * @returns {Promise<string | null>}
 */
export async function askName(title, action, suggested, explanation) {
  const name = h("input", { type: "text", required: true, maxlength: 100, value: suggested });
  return (await ask(title, action, explanation, field("Name", name))) ? name.value : null;
}

/**
 * @param {Board} board
 * @param {Origin | null} origin Null if it has never been stored.
 */
export async function saveBoard(board, origin) {
  let id = origin && (await storeBoard(board, origin));
  if (!id) {
    const overtaken = notice(
      "warning",
      "Someone else has changed or deleted this board since you opened it.",
      "Their work stays. Save yours as a new board, or cancel and choose Discard changes to see theirs.",
    );
    const name = await (origin
      ? askName("Not saved", "Save as a copy", `${board.name} (copy)`, overtaken)
      : askName(
          "Save the board",
          "Save",
          board.name,
          h("p", { class: "muted" }, "Everyone who uses this server will see it."),
        ));
    if (name === null) return;
    id = await storeBoard({ ...board, name }, null);
    forgetInBrowser(board);
  }
  if (id) go("board", { id });
}

/**
 * @param {Board} board
 * @param {Origin} origin
 */
export async function deleteBoard(board, origin) {
  if (
    !(await ask(
      "Delete the board",
      "Delete",
      h("p", {}, `“${board.name}” will be gone for everyone.`),
    ))
  )
    return;
  if (!(await storeBoard(null, origin)))
    throw new Error("Someone else has just changed this board. Refresh it first.");
  go("board");
}

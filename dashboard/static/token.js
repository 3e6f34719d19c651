// The token: asked for when the server wants one, and kept out of the address.

import { ask, field } from "./ui/controls.js";
import { button, h, notice } from "./ui/dom.js";

const KEY = "quadrat.token";

/** @type {Promise<boolean> | null} */
let asking = null;
/** After Cancel, a board's refreshes must not ask again. */
let declined = false;

const control = button("", () => {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  location.reload();
});

export function token() {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/** The header's button, which shows only on a server that wants a token. */
export function tokenControl() {
  control.className = "quiet";
  control.textContent = declined ? "Enter token" : "Forget token";
  control.hidden = !declined && token() === null;
  return control;
}

/**
 * Gets another token in place of the refused one. All waiting requests share one prompt.
 * @param {string | null} refused
 * @param {boolean} toWrite Whether the refused one may still read.
 * @returns {Promise<boolean>} Whether there is one to try.
 */
export async function replaceToken(refused, toWrite) {
  if (token() !== refused) return true;
  if (declined) return false;
  asking ??= prompt(refused !== null && !toWrite, toWrite).finally(() => {
    asking = null;
  });
  return asking;
}

/**
 * @param {boolean} wasRefused
 * @param {boolean} toWrite
 */
async function prompt(wasRefused, toWrite) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "[ -~]+",
    title: "A token has only ASCII characters.",
  });
  const keep = h("input", { type: "checkbox" });
  const isGiven = await ask(
    toWrite ? "Saving needs the write token" : "This server needs a token",
    "Continue",
    wasRefused && notice("error", "The server refused that token."),
    h(
      "p",
      { class: "muted" },
      toWrite
        ? "That is the server's --token. Yours may only read."
        : "The read token is enough, except to save a board.",
    ),
    field("Token", input),
    h("label", { class: "check" }, keep, "Keep it in this browser after the tab closes"),
  );
  declined = !isGiven && !toWrite;
  if (isGiven) {
    sessionStorage.removeItem(KEY);
    localStorage.removeItem(KEY);
    (keep.checked ? localStorage : sessionStorage).setItem(KEY, input.value.trim());
  }
  tokenControl();
  return isGiven;
}

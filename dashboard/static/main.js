// Shows the view that the address names.

import { here } from "./address.js";
import { tokenControl } from "./token.js";
import { button, fill, h, messageOf, notice } from "./ui/dom.js";
import { capitalised } from "./ui/format.js";
import { boardView } from "./views/board.js";
import { clusterView } from "./views/cluster.js";
import { dataView } from "./views/data.js";
import { questionView } from "./views/question.js";

/** @type {Map<string, () => View>} */
const VIEWS = new Map([
  ["explore", () => questionView("")],
  ["funnel", () => questionView("funnel")],
  ["retention", () => questionView("retention")],
  ["paths", () => questionView("paths")],
  ["actors", () => questionView("actors")],
  ["actor", () => questionView("actor")],
  ["board", boardView],
  ["data", dataView],
  ["cluster", clusterView],
]);

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const tabs = new Map(
  [...document.querySelectorAll("nav a")].map((tab) => [tab.getAttribute("href")?.slice(1), tab]),
);

/** @type {{ name: string, view: View } | null} */
let current = null;
let latest = new AbortController();

function leave() {
  current?.view.close?.();
  current = null;
}

async function route() {
  const { view: name, params } = here();
  latest.abort();
  latest = new AbortController();
  const { signal } = latest;
  for (const [it, tab] of tabs) tab.ariaCurrent = it === name ? "page" : null;
  document.title = `${VIEWS.has(name) ? (tabs.get(name)?.textContent ?? capitalised(name)) : "Not found"} · Quadrat`;
  main.ariaBusy = "true";
  try {
    if (current?.name !== name) {
      leave();
      const view = VIEWS.get(name)?.();
      if (!view) throw new Error(`There is no view \`${name}\`.`);
      current = { name, view };
      fill(main, h("p", { class: "empty" }, "Loading…"));
    }
    const { view } = current;
    await view.show(params, signal);
    signal.throwIfAborted();
    if (!view.element.isConnected) fill(main, view.element);
    // Each tab comes back to where it was left.
    tabs.get(name)?.setAttribute("href", location.hash || `#${name}`);
  } catch (error) {
    if (signal.aborted) return;
    leave();
    const afresh = h("a", { href: `#${tabs.has(name) ? name : "explore"}` }, "Start afresh");
    const retry = button("Try again", route);
    fill(main, notice("error", "Nothing to show.", messageOf(error), " ", retry, " ", afresh));
  }
  main.ariaBusy = null;
}

document.querySelector(".top")?.append(tokenControl());
// `hashchange` comes a moment later, when a view that was loading may have overwritten the address.
addEventListener("popstate", route);
route();

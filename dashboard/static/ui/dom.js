// Builds elements. Text only ever becomes a text node, so no value is read as markup.

import { sentence } from "./format.js";

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event that follows `on` in its name.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces an element's children. If that removes the focus, it passes to the new element with
 * the same `data-key`, so that a refresh doesn't lose the keyboard's place.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  const key = focused?.getAttribute("data-key");
  if (key) {
    const heir = element.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {Attributes} attributes
 */
export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * @param {"error" | "warning"} kind
 * @param {string} lead
 * @param {Child[]} rest
 */
export function notice(kind, lead, ...rest) {
  const role = kind === "error" ? "alert" : "status";
  return h("p", { class: `notice ${kind}`, role }, h("strong", {}, lead), " ", ...rest);
}

/** @param {unknown} error */
export function messageOf(error) {
  return sentence(error instanceof Error ? error.message : String(error));
}

/**
 * @param {string} name What a screen reader calls it.
 * @param {string[]} labels
 * @param {Child[][]} rows
 * @param {number[]} numeric The positions of the columns that hold numbers.
 */
export function grid(name, labels, rows, numeric = []) {
  const align = labels.map((_, i) => numeric.includes(i) && "number");
  const head = labels.map((label, i) => h("th", { scope: "col", class: align[i] }, label));
  const body = rows.map((row) =>
    h("tr", {}, ...row.map((cell, i) => h("td", { class: align[i] }, cell))),
  );
  return h(
    "div",
    { class: "grid", role: "region", "aria-label": name, tabindex: 0, "data-key": name },
    h("table", {}, h("thead", {}, h("tr", {}, ...head)), h("tbody", {}, ...body)),
  );
}

/** @param {[label: string, value: Child, detail?: Child][]} entries */
export function facts(entries) {
  const fact = entries.map(([label, value, detail]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value), detail && h("dd", {}, detail)),
  );
  return h("dl", { class: "facts" }, ...fact);
}

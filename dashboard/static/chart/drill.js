// A number that opens the actors behind it.

import { h } from "../ui/dom.js";

/**
 * @param {OnSpot} onSpot
 * @param {Spot} spot
 * @param {string} name What the number is of.
 * @param {import("../ui/dom.js").Attributes} attributes
 * @param {import("../ui/dom.js").Child[]} content
 */
export function drill(onSpot, spot, name, attributes, ...content) {
  if (!onSpot) return h("span", attributes, ...content);
  const own = { type: "button", title: `${name}: list its actors`, onclick: () => onSpot(spot) };
  return h(
    "button",
    { ...attributes, ...own, class: `drill ${attributes.class ?? ""}` },
    ...content,
  );
}

/**
 * The policy allows no `style` attribute, but a script may set properties.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Record<string, number>} shares Each from 0 to 1, under its custom property's name.
 */
export function sized(element, shares) {
  for (const [name, share] of Object.entries(shares)) {
    element.style.setProperty(`--${name}`, `${100 * (Number.isFinite(share) ? share : 0)}%`);
  }
  return element;
}

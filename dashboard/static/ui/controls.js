// Form controls. They are made once and then updated, so they keep their focus.

import { button, fill, h } from "./dom.js";

let lastId = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  control.id = `control-${++lastId}`;
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control);
}

/**
 * @param {{ name: string }[]} things
 * @returns {Options}
 */
export function byName(things) {
  return things.map(({ name }) => [name, name]);
}

/**
 * Keeps as many parts in an element as there are things, and makes a new one only when it must.
 * @template {{ element: HTMLElement }} Part
 * @param {(place: number) => Part} make
 */
export function repeated(make) {
  /** @type {Part[]} */
  const parts = [];
  const element = h("div", { class: "repeated" });
  return {
    element,
    /** @param {number} count */
    resize(count) {
      for (const part of parts.splice(count)) part.element.remove();
      while (parts.length < count) {
        parts.push(make(parts.length));
        element.append(parts[parts.length - 1].element);
      }
      return parts;
    },
  };
}

/**
 * A drop-down list.
 * @param {string} label
 * @param {(value: string) => void} onChange
 */
export function choice(label, onChange) {
  const select = h("select", { onchange: () => onChange(select.value) });
  const element = field(label, select);
  let listed = "";
  return {
    element,
    select,
    /**
     * @param {Options} options
     * @param {string} value Listed even if it is no option, as when a link names a lost column.
     */
    set(options, value) {
      const all = options.some(([it]) => it === value) ? options : [...options, [value, value]];
      if (listed !== JSON.stringify(all)) {
        listed = JSON.stringify(all);
        fill(select, ...all.map(([value, label]) => h("option", { value }, label)));
      }
      select.value = value;
    },
  };
}

/**
 * A row of radio buttons.
 * @param {string} label
 * @param {Options} options
 * @param {(value: string) => void} onChange
 */
export function toggle(label, options, onChange) {
  const name = `control-${++lastId}`;
  const inputs = options.map(([value]) =>
    h("input", { type: "radio", name, value, onchange: () => onChange(value) }),
  );
  const texts = options.map(([, text]) => new Text(text));
  const labels = texts.map((text, i) => h("label", {}, inputs[i], text));
  return {
    element: h("div", { class: "toggle", role: "radiogroup", "aria-label": label }, ...labels),
    /**
     * @param {string} value The first on offer stands in for one that is not.
     * @param {Options} offered Some of the options, perhaps under other names.
     */
    set(value, offered = options) {
      const names = new Map(offered);
      for (const [i, input] of inputs.entries()) {
        input.checked = input.value === (names.has(value) ? value : offered[0][0]);
        labels[i].hidden = !names.has(input.value);
        texts[i].data = names.get(input.value) ?? "";
      }
    },
  };
}

/**
 * Shows a form in a dialog.
 * @param {string} title
 * @param {string} action What the button that submits it says.
 * @param {import("./dom.js").Child[]} content
 * @returns {Promise<boolean>} Whether it was submitted.
 */
export function ask(title, action, ...content) {
  const cancel = button("Cancel", () => dialog.close());
  const submit = h("button", { class: "primary", value: "submit" }, action);
  const form = h(
    "form",
    { method: "dialog" },
    h("h2", {}, title),
    ...content,
    h("div", { class: "actions" }, cancel, submit),
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "submit");
    });
  });
}

// Some filters as chips, and a button that adds one.

import { filterName } from "../model/conditions.js";
import { button, fill, h } from "../ui/dom.js";
import { editFilter } from "./filter-dialog.js";

/**
 * @param {string} noun What one of them is called.
 * @param {(filters: Filter[]) => void} onChange
 * @param {{ mayPickActors?: boolean, most?: number }} options
 */
export function filterList(
  noun,
  onChange,
  { mayPickActors = false, most = Number.POSITIVE_INFINITY } = {},
) {
  /** @type {Filter[]} */
  let filters = [];
  /** @type {Table} */
  let table;
  /** @param {number} place A filter's, or the one after the last. */
  async function edit(place) {
    const filter = await editFilter(
      table,
      filters[place],
      `${filters[place] ? "Change" : "Add"} ${noun}`,
      mayPickActors,
    );
    if (filter) onChange(filters.toSpliced(place, 1, filter));
  }
  const [chips, add] = [
    h("ul", { class: "chips" }),
    button(`Add ${noun}`, () => edit(filters.length), { class: "add" }),
  ];
  return {
    element: h("div", { class: "filters" }, chips, add),
    /**
     * @param {Filter[]} shown
     * @param {Table} described
     */
    set(shown, described) {
      [filters, table] = [shown, described];
      add.hidden = filters.length >= most;
      const chip = (/** @type {Filter} */ filter, /** @type {number} */ i) => {
        const remove = () => {
          add.hidden = false;
          add.focus();
          onChange(filters.toSpliced(i, 1));
        };
        return h(
          "li",
          {},
          button(filterName(filter), () => edit(i), { "data-key": `filter ${i}` }),
          button("×", remove, { "aria-label": `Remove ${noun}: ${filterName(filter)}` }),
        );
      };
      fill(chips, ...filters.map(chip));
    },
  };
}

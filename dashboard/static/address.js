// The address holds the whole view, after its `#`: a view's name, and that view's parameters.

export function here() {
  const [, view, params] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { view: view || "explore", params: new URLSearchParams(params) };
}

/**
 * @param {string} view
 * @param {URLSearchParams | Record<string, string>} params
 */
export function link(view, params = {}) {
  const text = String(new URLSearchParams(params));
  return `#${view}${text && `?${text}`}`;
}

/**
 * Shows another view, as a step that Back undoes.
 * @param {string} view
 * @param {URLSearchParams | Record<string, string>} [params]
 */
export function go(view, params) {
  history.pushState(null, "", link(view, params));
  // At once, so that a second change builds on the first.
  dispatchEvent(new Event("popstate"));
}

/**
 * Spells out the defaults that a view chose, so that the link shows others the same.
 * @param {string} view
 * @param {URLSearchParams | Record<string, string>} params
 */
export function settle(view, params) {
  history.replaceState(null, "", link(view, params));
}

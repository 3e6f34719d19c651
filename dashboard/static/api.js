// Calls to the merge server. Paths are relative, so the page also works under a proxy's prefix.

import { replaceToken, token } from "./token.js";

/** Longer than the server gives any call that is not a query. */
const READ_TIMEOUT_MS = 45_000;

export class ApiError extends Error {
  /**
   * @param {string} code One of the API's, or `unreachable`.
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} init
 * @returns {Promise<unknown>}
 */
async function call(path, init) {
  const sent = token();
  const headers = new Headers(sent === null ? {} : { authorization: `Bearer ${sent}` });
  if (init.body) headers.set("content-type", "application/json");
  const signal = init.signal ?? AbortSignal.timeout(READ_TIMEOUT_MS);
  const response = await fetch(path, { ...init, headers, signal, cache: "no-store" }).catch(() => {
    throw new ApiError("unreachable", "The server can't be reached.");
  });
  const mayNotWrite =
    response.status === 403 &&
    sent !== null &&
    init.method === "POST" &&
    path.startsWith("v1/boards");
  if ((response.status === 401 || mayNotWrite) && (await replaceToken(sent, mayNotWrite)))
    return call(path, init);
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  if (response.ok && body !== null) return body;
  throw new ApiError(
    body?.error?.code ?? "unreachable",
    body?.error?.message ?? `The reply can't be read (HTTP ${response.status}).`,
  );
}

/** @param {string} path */
export function get(path) {
  return call(`v1/${path}`, {});
}

/**
 * @param {string} path
 * @param {unknown} body
 */
export function post(path, body) {
  return call(`v1/${path}`, { method: "POST", body: JSON.stringify(body) });
}

/**
 * @param {string} sql
 * @param {AbortSignal} [signal] Aborting it stops the work on the shards too.
 */
export function query(sql, signal) {
  const body = JSON.stringify({ sql });
  return /** @type {Promise<Result>} */ (call("v1/query", { method: "POST", body, signal }));
}

// Cluster: the shard servers, and recent slow queries.

import { link } from "../address.js";
import { get } from "../api.js";
import { facts, fill, grid, h, messageOf, notice } from "../ui/dom.js";
import { bytes, clock, counted, duration, moment, number, sentence } from "../ui/format.js";
import { repeat } from "../ui/repeat.js";

const REFRESH_SECONDS = 5;

/**
 * A part that is fetched again and again. It keeps its last reply, marked stale, through a failure.
 * @template Reply
 * @param {string} path
 * @param {(reply: Reply) => import("../ui/dom.js").Child[]} draw
 */
function live(path, draw) {
  const [problem, content] = [h("div", { class: "notices" }), h("div", { class: "stack" })];
  const element = h("div", { class: "stack" }, problem, content);
  let [drawn, at, isPending] = ["", "", false];
  /** @param {string} cause */
  function fail(cause) {
    element.classList.add("stale");
    fill(
      problem,
      at
        ? notice("warning", `Stale: this is the state at ${at}.`, cause)
        : notice("error", "No answer.", cause),
    );
  }
  async function refresh() {
    if (isPending) return fail("The next answer is slow to come.");
    isPending = true;
    try {
      const reply = /** @type {Reply} */ (await get(path));
      // Drawing the same again would drop the reader's selection.
      if (drawn !== JSON.stringify(reply)) fill(content, ...draw(reply));
      [drawn, at] = [JSON.stringify(reply), clock()];
      element.classList.remove("stale");
      fill(problem);
    } catch (error) {
      fail(messageOf(error));
    }
    isPending = false;
  }
  return { element, refresh };
}

/** @returns {View} */
export function clusterView() {
  const parts = [live("status", servers), live("slow-queries", slowQueries)];
  const refresh = async () => void (await Promise.all(parts.map((part) => part.refresh())));
  const heading = h(
    "div",
    { class: "heading" },
    h("h1", {}, "Cluster"),
    h("span", { class: "muted" }, `Refreshes every ${REFRESH_SECONDS} seconds`),
  );
  return {
    element: h("div", { class: "stack" }, heading, ...parts.map((part) => part.element)),
    show: refresh,
    close: repeat(REFRESH_SECONDS, refresh),
  };
}

/** @type {(kind: string, text: string) => HTMLElement} */
const state = (kind, text) => h("span", { class: `state ${kind}` }, text);

/** @param {Status} status */
function servers({ ready, problem, shards: inUse, skew, shard_servers: all }) {
  // While a shard is missing, no server is in use. Those that are left still tell the layout.
  const shards = inUse || (all.find((it) => it.ready)?.shards ?? 0);
  const serving = all.filter((it) => it.ready && (inUse ? it.in_use : it.shards === shards));
  /** @type {(shard: number) => ShardServer[]} */
  const replicas = (shard) => serving.filter((it) => it.shard === shard);
  const each = Array.from({ length: shards }, (_, shard) => replicas(shard));
  const rows = each.reduce((sum, servers) => sum + Math.max(0, ...servers.map((it) => it.rows)), 0);
  const counts = each.map((servers) => servers.length);
  const copies = [...new Set([Math.min(...counts), Math.max(...counts)])].join(" to ");
  const most = Math.max(1, ...all.map((it) => it.rows));
  const down = all.filter((it) => !it.ready).length;

  const lines = all.map((it) => {
    const bar = h("i", { class: "bar" });
    bar.style.width = `${(100 * it.rows) / most}%`;
    const idle = it.ready ? state("fair", "Standing by") : state("bad", "Not ready");
    const health = serving.includes(it) ? state("good", "Ready") : idle;
    return [
      it.shards ? `${it.shard} of ${it.shards}` : "–",
      h("span", {}, health, it.problem && h("small", { class: "cause muted" }, it.problem)),
      h(
        "span",
        {},
        it.address,
        it.name && it.name !== it.address && h("small", { class: "cause muted" }, it.name),
      ),
      it.ready || it.rows ? number(it.rows) : "–",
      h("div", { class: "track colour-0" }, h("div", {}, it.rows > 0 && bar)),
      it.ready || it.index_bytes ? bytes(it.index_bytes) : "–",
      it.lag_files ? counted(it.lag_files, "file") : "–",
    ];
  });
  const heads = ["Shard", "Health", "Server", "Rows", "Balance", "Index", "Behind by"];
  const health = ready
    ? state(down ? "fair" : "good", down ? "Degraded" : "Healthy")
    : state("bad", "Not ready");
  return [
    !ready && notice("error", "Queries will fail.", problem && sentence(problem)),
    facts([
      ["Health", health, `${all.length - down} of ${counted(all.length, "server")} ready`],
      [
        "Shards",
        shards ? number(shards) : "–",
        shards > 0 && `${copies} ready ${copies === "1" ? "replica" : "replicas"} each`,
      ],
      ["Rows", (ready ? "" : "≥") + number(rows), "in all tables"],
      ["Skew", skew ? `${skew.toFixed(2)}×` : "–", "largest shard to the mean"],
    ]),
    h(
      "section",
      { class: "panel" },
      h("h2", {}, "Shard servers"),
      grid("Shard servers", heads, lines, [3, 5, 6]),
    ),
  ];
}

/** @param {SlowQueries} reply */
function slowQueries({ threshold_ms, queries }) {
  const lines = queries.map(({ time, sql, elapsed_ms, rows_scanned, error }) => [
    `${moment(time)} UTC`,
    duration(elapsed_ms),
    `${number(rows_scanned)} rows`,
    h(
      "span",
      {},
      h(
        "a",
        { href: link("explore", { sql }), title: "Run it in Explore", "data-key": time },
        h("code", {}, sql),
      ),
      error && h("small", { class: "cause" }, state("bad", error)),
    ),
  ]);
  const heads = ["When", "Took", "Scanned", "Query"];
  const limit = duration(threshold_ms);
  return [
    h(
      "section",
      { class: "panel slow" },
      h("h2", {}, "Slow queries"),
      h(
        "p",
        { class: "muted" },
        `${lines.length ? "The latest that" : "None"} took ${limit} or more on this merge server.`,
      ),
      lines.length > 0 && grid("Slow queries", heads, lines, [1, 2]),
    ),
  ];
}

// How far a result can be trusted, in plain words.

import { duration, percent, reach } from "../ui/format.js";

/** @param {Result} result */
export function verdict({ columns, rows, accuracy, complete, stats }) {
  const kinds = new Set();
  let widest = 0;
  for (const [r, row] of accuracy.entries()) {
    for (const [i, it] of row.entries()) {
      if (!it) continue;
      kinds.add(it.kind);
      widest = Math.max(widest, reach({ value: rows[r][i], accuracy: it }) || 0);
    }
  }
  const took = `Took ${duration(stats.elapsed_ms)}.`;
  if (!complete) return `Not all shards answered. ${took}`;
  const sampled = stats.sample < 1 && `Sampled: read ${percent(stats.sample)} of the actors.`;
  if (!sampled && kinds.size === 0) return `Exact, not sampled. ${took}`;
  const within =
    widest < 1
      ? `Figures with ≈ are within ±${percent(widest)}, 95 times in 100.`
      : "Some figures with ≈ are very rough: see their intervals.";
  // An inexact float may be a quantile, which is rounded rather than sampled.
  const hasCounts = columns.some(
    (it, i) => it.type === "integer" && accuracy.some((row) => row[i]),
  );
  return [
    sampled || (hasCounts ? "Sampled." : "Estimated."),
    widest > 0 && within,
    (kinds.has("lower_bound") || kinds.has("upper_bound")) && "Those with ≥ or ≤ are only bounds.",
    kinds.has("unknown") && "Those with ±? have no known bound.",
    took,
  ]
    .filter(Boolean)
    .join(" ");
}

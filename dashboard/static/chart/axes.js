// Where an axis has its ticks, and what they say.

import { DAY, HOUR, MINUTE, parts, wallOf } from "../model/time.js";

const compact = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 4,
});

/**
 * Round values that cover a range.
 * @param {number} least
 * @param {number} most
 * @param {boolean} whole Whether fractions would make no sense.
 */
export function valueTicks(least, most, whole, unit = "") {
  // Divided first, since the difference of two floats can overflow.
  const rough = Math.max(most / 5 - least / 5, whole ? 1 : 1e-300);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((it) => it * power >= rough) ?? 10);
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step)];
  return Array.from({ length: last - first + 1 }, (_, i) => {
    const value = (first + i) * step;
    const isExtreme = value !== 0 && (step < 1e-4 || step > 1e14);
    return { value, label: (isExtreme ? value.toExponential(1) : compact.format(value)) + unit };
  });
}

/** @param {number} wall */
const months = (wall) => new Date(wall).getUTCFullYear() * 12 + new Date(wall).getUTCMonth();
/** Day 0 was a Thursday, and weeks start on Monday. */
const MONDAY = 4 * DAY;

/** @type {((wall: number) => number)[]} Ever coarser calendars, each giving a time's period. */
const PERIODS = [
  (wall) => wall,
  ...[
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    7 * DAY,
    14 * DAY,
  ].map((width) => (/** @type {number} */ wall) => Math.floor((wall - MONDAY) / width)),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600, 1200, 12000].map(
    (count) => (/** @type {number} */ wall) => Math.floor(months(wall) / count),
  ),
];

/**
 * Ticks on the first bucket of each hour, day, month or year: the finest that leave room.
 * @param {string[]} times
 * @param {number[]} xs
 * @param {number} gap The room that a label needs.
 */
export function timeTicks(times, xs, gap) {
  const walls = times.map(wallOf);
  const starts = PERIODS.map((period) =>
    walls.flatMap((wall, i) => {
      const before = i > 0 ? walls[i - 1] : wall - 1;
      return period(wall) === period(before) ? [] : [i];
    }),
  );
  const roomy = starts.find((it) => it.every((i, n) => n === 0 || xs[i] - xs[it[n - 1]] >= gap));
  const places = roomy?.length ? roomy : [0];
  const isMonthly = walls.every((it) => it % DAY === 0 && new Date(it).getUTCDate() === 1);
  const isYearly =
    isMonthly && walls.length > 1 && places.every((i) => months(walls[i]) % 12 === 0);
  const isLong = walls[walls.length - 1] - walls[0] > 370 * DAY;
  return places.map((i) => {
    const { year, month, day, time } = parts(walls[i]);
    if (isYearly) return { x: xs[i], label: year };
    if (isLong || (isMonthly && walls.length > 1)) return { x: xs[i], label: `${month} ${year}` };
    return { x: xs[i], label: walls[i] % DAY === 0 ? day : time };
  });
}

// Times. The server cuts the buckets, and spells each on the wall clock of the query's zone.
// Here a wall-clock time is held as the instant that a clock in UTC would show it, so that neither
// the browser's own zone nor a clock change can move it.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, number>} About how long each bucket is. */
export const WIDTHS = {
  minute: MINUTE,
  "15 minutes": 15 * MINUTE,
  hour: HOUR,
  day: DAY,
  week: 7 * DAY,
  month: 30.44 * DAY,
  quarter: 91.3 * DAY,
  year: 365.25 * DAY,
};

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const OFFSET = /(Z|[+-]\d\d:\d\d(:\d\d)?)$/;

/**
 * The wall-clock time that a date or an RFC 3339 timestamp shows.
 * @param {string} text
 */
export function wallOf(text) {
  return Date.parse(text.includes("T") ? `${text.replace(OFFSET, "")}Z` : text);
}

/**
 * @param {string} text A date, or an RFC 3339 timestamp.
 * @returns {string} Its offset from UTC, as written.
 */
export function offsetOf(text) {
  return (text.includes("T") && OFFSET.exec(text)?.[0]) || "";
}

/** @param {string} offset Such as `-04:56:02`. */
function offsetMs(offset) {
  const [hours = 0, minutes = 0, seconds = 0] = offset.match(/\d+/g)?.map(Number) ?? [];
  return (/^[-−]/.test(offset) ? -1 : 1) * (hours * HOUR + minutes * MINUTE + seconds * 1000);
}

/**
 * Unlike `Date.parse`, this takes the seconds that old offsets have.
 * @param {string} text
 */
export function instantOf(text) {
  return wallOf(text) - offsetMs(offsetOf(text));
}

/**
 * @param {number} instant
 * @param {string} timeZone
 */
export function wallIn(instant, timeZone) {
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  return instant + offsetMs(format.format(instant).split("GMT")[1] ?? "");
}

/** @param {number} wall */
export function isoDate(wall) {
  return new Date(wall).toISOString().split("T")[0];
}

/** @param {number} wall As a date if it is midnight, and otherwise to the minute. */
export function wallText(wall) {
  return wall % DAY ? new Date(wall).toISOString().slice(0, 16) : isoDate(wall);
}

/**
 * @param {number} wall The start of a bucket.
 * @param {string} bucket
 * @param {number} count
 */
export function later(wall, bucket, count) {
  const [date, months] = [new Date(wall), Math.round(WIDTHS[bucket] / WIDTHS.month)];
  return months
    ? date.setUTCMonth(date.getUTCMonth() + months * count)
    : wall + WIDTHS[bucket] * count;
}

/**
 * @param {number} wall
 * @param {string} span Such as "4 weeks".
 */
export function earlier(wall, span) {
  const [count, unit] = span.split(" ");
  return later(wall, unit.replace(/s$/, ""), -Number(count));
}

/** @param {number} wall */
export function parts(wall) {
  const date = new Date(wall);
  const time = date.toISOString().split("T")[1];
  return {
    year: String(date.getUTCFullYear()),
    month: MONTHS[date.getUTCMonth()],
    day: `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`,
    weekday: WEEKDAYS[date.getUTCDay()],
    time: time.slice(0, date.getUTCSeconds() ? 8 : 5),
  };
}

/**
 * A bucket's name, in full.
 * @param {string} text Its start.
 * @param {string} bucket Empty if it is not known.
 */
export function bucketName(text, bucket) {
  const wall = wallOf(text);
  const { year, month, day, weekday, time } = parts(wall);
  if (bucket === "year") return year;
  if (bucket === "quarter") return `Q${MONTHS.indexOf(month) / 3 + 1} ${year}`;
  if (bucket === "month") return `${month} ${year}`;
  if (bucket === "week") return `Week of ${day} ${year}`;
  const date = `${weekday} ${day} ${year}`;
  if (bucket === "day" || (!bucket && wall % DAY === 0)) return date;
  // The offset tells apart the two hours that a clock change repeats.
  return `${date}, ${time} UTC${offsetMs(offsetOf(text)) ? offsetOf(text) : ""}`;
}

/**
 * @param {number} first
 * @param {number} last
 * @param {boolean} withTimes
 */
export function spanName(first, last, withTimes) {
  const [a, b] = [parts(first), parts(last)];
  const isOneDay = isoDate(first) === isoDate(last);
  if (isOneDay) return `${b.day} ${b.year}${withTimes ? `, ${minutes(a)} – ${minutes(b)}` : ""}`;
  if (withTimes) return `${a.day} ${minutes(a)} – ${b.day} ${b.year} ${minutes(b)}`;
  return `${a.day}${a.year === b.year ? "" : ` ${a.year}`} – ${b.day} ${b.year}`;
}

/** @param {{ time: string }} parts */
function minutes({ time }) {
  return time.slice(0, 5);
}

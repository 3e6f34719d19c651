// Values, in words and figures.

const whole = new Intl.NumberFormat("en-US");
const fraction = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const small = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {string} type */
export function isNumeric(type) {
  return type === "integer" || type === "float";
}

/**
 * A quantity. An integer keeps all its digits.
 * @param {Value} value
 */
export function number(value) {
  if (value === null) return "–";
  if (typeof value !== "number") {
    return /^-?\d+$/.test(String(value)) ? whole.format(BigInt(value)) : String(value);
  }
  const size = Math.abs(value);
  if (size >= 1e21 || (size > 0 && size < 1e-6)) return value.toExponential(2);
  return (size < 1 ? small : fraction).format(value);
}

/**
 * A value that names something, such as a group. It is neither rounded nor given commas.
 * @param {Value} value
 */
export function name(value) {
  if (value === null) return "(no value)";
  return value === "" ? "(empty text)" : String(value);
}

/**
 * @param {string} column
 * @param {NonNullable<Spot["group"]>} group
 */
export function groupName(column, { value, besides }) {
  return besides ? `any other ${column}` : `${column} is ${name(value)}`;
}

/**
 * A timestamp in UTC, to the second.
 * @param {Value} value
 */
export function moment(value) {
  return name(value).replace(/T(\d\d:\d\d:\d\d).*/, " $1");
}

/** @param {string} text */
export function capitalised(text) {
  // A function's name, such as top_values, stays as it is typed.
  if (/^[a-z]+_/.test(text)) return text;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * The server's messages have neither a capital nor a full stop.
 * @param {string} message
 */
export function sentence(message) {
  return capitalised(message) + (/[.?!]$/.test(message) ? "" : ".");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} share */
export function percent(share) {
  const size = Math.abs(share * 100);
  return `${size >= 10 || size === 0 ? whole.format(Math.round(size)) : Number(size.toPrecision(2))}%`;
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${small.format(count / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  return ms < 1000 ? `${small.format(Number(ms.toFixed(1)))} ms` : `${small.format(ms / 1000)} s`;
}

/** @param {number} seconds In its two largest units. */
export function lapse(seconds) {
  const whole = Math.round(seconds);
  const amounts = [whole / 86_400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(
    Math.floor,
  );
  const first = amounts.findIndex(Boolean);
  const words = amounts.map(
    (amount, i) => amount && `${number(amount)} ${["d", "h", "min", "s"][i]}`,
  );
  return first < 0
    ? "0 s"
    : words
        .slice(first, first + 2)
        .filter(Boolean)
        .join(" ");
}

/**
 * One count as a percentage of another, to a tenth.
 * @param {Cell} part
 * @param {Cell} whole
 */
export function share(part, whole) {
  const found = (100 * Number(part.value)) / Number(whole.value);
  if (!Number.isFinite(found)) return "–";
  const digits =
    found > 0 && found < 0.05
      ? "<0.1"
      : found < 100 && found >= 99.95
        ? ">99.9"
        : found.toFixed(found % 100 ? 1 : 0);
  return `${part.accuracy || whole.accuracy ? "≈" : ""}${digits}%`;
}

/**
 * The sign that a value is inexact.
 * @param {Accuracy} accuracy
 */
export function sign(accuracy) {
  if (!accuracy) return "";
  return { estimate: "≈", lower_bound: "≥", upper_bound: "≤", unknown: "≈" }[accuracy.kind];
}

/** @param {Cell | undefined} cell */
export function figure(cell) {
  return cell ? sign(cell.accuracy) + number(cell.value) : "–";
}

/**
 * How far an estimate's interval reaches, as a share of the estimate.
 * @param {Cell} cell
 */
export function reach({ value, accuracy }) {
  if (accuracy?.kind !== "estimate" || accuracy.low === accuracy.high) return 0;
  const [low, middle, high] = [accuracy.low, value, accuracy.high].map(Number);
  return Math.max(high - middle, middle - low) / Math.abs(middle);
}

/** @param {Cell | undefined} cell */
export function margin(cell) {
  const accuracy = cell?.accuracy;
  if (accuracy?.kind === "unknown") return "±?";
  if (!cell || accuracy?.kind !== "estimate") return "";
  const share = reach(cell);
  // As for a quantile of small integers.
  if (share === 0) return "";
  return share < 1 ? `±${percent(share)}` : `${number(accuracy.low)} to ${number(accuracy.high)}`;
}

/**
 * The change from an earlier value. Empty if there is none, or if a bound hides even its sign.
 * @param {Cell | undefined} now
 * @param {Cell | undefined} earlier
 */
export function change(now, earlier) {
  if (!now || !earlier || now.value === null) return "";
  if ([now, earlier].some(({ accuracy }) => accuracy && accuracy.kind !== "estimate")) return "";
  const share = (Number(now.value) - Number(earlier.value)) / Math.abs(Number(earlier.value));
  if (!Number.isFinite(share)) return "";
  const about = now.accuracy || earlier.accuracy ? "≈\u00a0" : "";
  return `${about}${share < 0 ? "−" : "+"}${percent(share)}`;
}

/** The time of day, on this device. */
export function clock() {
  return new Date().toLocaleTimeString("en-GB");
}

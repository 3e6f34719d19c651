// A result as a CSV file.

import { isNumeric } from "../ui/format.js";

/**
 * A leading `'` keeps a spreadsheet from running text as a formula.
 * @param {string} text
 */
function quoted(text) {
  return `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

/**
 * A column with inexact values is followed by three that say how inexact.
 * @param {Result} result
 */
export function toCsv({ columns, rows, accuracy }) {
  const isInexact = columns.map((_, i) => accuracy.some((row) => row[i]));
  const header = columns.flatMap(({ name }, i) =>
    isInexact[i] ? [name, `${name} accuracy`, `${name} low`, `${name} high`] : [name],
  );
  const lines = rows.map((row, r) =>
    row.flatMap((value, i) => {
      const isText = typeof value === "string" && !isNumeric(columns[i].type);
      const field = isText ? quoted(value) : value;
      if (!isInexact[i]) return [field];
      const it = accuracy[r][i];
      return [
        field,
        it?.kind ?? "exact",
        ...(it?.kind === "estimate" ? [it.low, it.high] : ["", ""]),
      ];
    }),
  );
  // Without the byte order mark, Excel would not read it as UTF-8.
  return `\ufeff${[header.map(quoted), ...lines].map((line) => `${line.join(",")}\r\n`).join("")}`;
}

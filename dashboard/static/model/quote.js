// The only ways that a name or a value gets into SQL. Values are written out, not sent as
// parameters, so that the SQL shown is whole, and can be edited or copied.

/** @param {string} name */
export function identifier(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

/** @param {string} value */
export function text(value) {
  return `'${value.replaceAll("'", "''")}'`;
}

/**
 * Digits stay as they were typed, so a large integer is never rounded.
 * @param {string} value
 * @param {string | undefined} type That of what it is compared with.
 */
export function constant(value, type) {
  const isNumber = (type === "integer" || type === "float") && /^-?\d+(\.\d+)?$/.test(value);
  return isNumber ? value : text(value);
}

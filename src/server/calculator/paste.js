// Reads a row of names and a row of values that were pasted from a spreadsheet or a CSV file.

/** @import { Field } from "./api.js" */

/** @typedef {{values: Map<Field, string>, unused: string[]}} Pasted */

/**
 * @param {string} row
 * @param {string} separator
 * @returns {string[]}
 */
function cells(row, separator) {
  const cell = new RegExp(`${separator} *(?:"((?:[^"]|"")*)"|([^${separator}]*))`, "g");
  return [...`${separator}${row}`.matchAll(cell)].map(([, quoted, plain]) =>
    (quoted?.replaceAll('""', '"') ?? plain ?? "").trim(),
  );
}

/**
 * The values that are there, or why the text cannot be read.
 * @param {string} text
 * @param {Field[]} fields
 * @returns {Pasted | string}
 */
export function readPasted(text, fields) {
  const rows = text.split(/\r?\n/).filter((row) => row.trim());
  const separator = ["\t", ";", ","].find((own) => rows[0]?.includes(own)) ?? "\t";
  const [names = [], given = []] = rows.map((row) => cells(row, separator));
  if (rows.length !== 2 || names.length !== given.length)
    return "Paste two rows of the same length, with tabs or commas between the cells.";
  const byName = new Map(fields.map((field) => [(field.label ?? field.name).toLowerCase(), field]));
  fields.forEach((field) => byName.set(field.name.toLowerCase(), field));
  /** @type {Pasted} */
  const pasted = { values: new Map(), unused: [] };
  for (const [column, name] of names.entries()) {
    const [field, value] = [byName.get(name.toLowerCase()), given[column]];
    if (field && pasted.values.has(field)) return `${name} is there twice.`;
    if (!field && name) pasted.unused.push(name);
    if (field && value) pasted.values.set(field, value);
  }
  return pasted.values.size ? pasted : "No field of this model has a value there.";
}

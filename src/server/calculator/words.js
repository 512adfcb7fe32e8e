// Numbers and values as a clinician would say them.

/** @import { Field, Model } from "./api.js" */

/**
 * @param {number} value
 * @returns {string}
 */
export function rounded(value) {
  return String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(3)));
}

/**
 * A ratio at two significant digits.
 * @param {number} ratio
 * @returns {string}
 */
export function times(ratio) {
  return ratio < 9.95 ? ratio.toPrecision(2) : ratio.toFixed(0);
}

/**
 * A risk in percent. It is never rounded to 0% or 100%.
 * @param {number} risk
 * @returns {string}
 */
export function percent(risk) {
  if (risk < 0.001) return "<0.1%";
  if (risk > 0.99) return ">99%";
  return `${(100 * risk).toFixed(risk < 0.0995 ? 1 : 0)}%`;
}

/**
 * @param {number} risk
 * @returns {string}
 */
export function inHundred(risk) {
  if (risk < 0.005) return "fewer than 1 in 100";
  return risk > 0.99 ? "more than 99 in 100" : `about ${Math.round(100 * risk)} in 100`;
}

/**
 * A change of risk in percentage points, with its sign.
 * @param {number} change
 * @returns {string}
 */
export function points(change) {
  const size = Math.abs(100 * change).toFixed(1);
  return size === "0.0" ? size : `${change < 0 ? "−" : "+"}${size}`;
}

/**
 * @param {number} number
 * @returns {string}
 */
export function ordinal(number) {
  const rule = new Intl.PluralRules("en", { type: "ordinal" }).select(number);
  return `${number}${{ one: "st", two: "nd", few: "rd", zero: "th", many: "th", other: "th" }[rule]}`;
}

/**
 * @param {string} text
 * @returns {string}
 */
export function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}

/**
 * @param {Field} field
 * @returns {string}
 */
export function title(field) {
  return field.label ?? field.name;
}

/**
 * @param {Field} field
 * @param {string | undefined} value
 * @returns {string}
 */
export function shown(field, value) {
  if (value === undefined) return "unknown";
  const level = field.levels.find((level) => level.value === value);
  return level ? (level.label ?? level.value) : [value, field.unit].filter(Boolean).join(" ");
}

/**
 * @param {Model} model
 * @param {number} time
 * @returns {string}
 */
export function duration(model, time) {
  if (model.time_unit === "days" && time > 730) return `${(time / 365.25).toFixed(1)} years`;
  return [rounded(time), model.time_unit].filter(Boolean).join(" ");
}

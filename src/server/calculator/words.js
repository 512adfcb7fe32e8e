// Numbers and values as a clinician would say them.

/** @import { Field, Horizon, Model } from "./api.js" */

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
  return level ? (level.label ?? level.value) : [value, field.unit_label].filter(Boolean).join(" ");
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

/**
 * Whether two entries say the same, as "4.1" and "4,10" do.
 * @param {string | undefined} first
 * @param {string | undefined} second
 * @returns {boolean}
 */
export function isSameValue(first, second) {
  return first?.toLowerCase() === second?.toLowerCase() || typedNumber(first ?? "") === typedNumber(second ?? "");
}

/**
 * A number with a decimal point or comma. It is NaN for anything else, and for "1,500", which has two readings.
 * @param {string} text
 * @returns {number}
 */
export function typedNumber(text) {
  return /^-?[1-9]\d{0,2},\d{3}$/.test(text) || !/\d/.test(text) ? NaN : Number(text.replace(",", "."));
}

/**
 * The outcome and the competing one, in the author's words or else as the cohort file wrote them.
 * @param {Model} model
 * @returns {{event: string, competing: string | null}}
 */
export function outcomes({ outcome, competing_outcome: competing, cohort }) {
  const { event_column: column, event_values: events, competing_values: others } = cohort.coding;
  const written = (/** @type {string[]} */ values) => [column, values.join(" or ")].filter(Boolean).join(" = ");
  return {
    event: outcome ?? (written(events) || "the event"),
    competing: cohort.competing_events ? (competing ?? (written(others) || "a competing event")) : null,
  };
}

/**
 * Such as "within 5 years". A model without a unit of time names the column that it was trained on.
 * @param {Model} model
 * @param {Horizon} horizon
 * @param {number | null} from
 * @returns {string}
 */
export function period(model, horizon, from) {
  const end = model.time_unit ? horizon.label : rounded(horizon.time);
  const span =
    from === null ? `${model.time_unit ? "within" : "by"} ${end}` : `between ${duration(model, from)} and ${end}`;
  return model.time_unit ? span : `${span} on the scale of “${model.cohort.coding.time_columns[0] ?? "time"}”`;
}

/**
 * @param {Model} model
 * @param {string} name
 * @returns {Field}
 */
export function fieldOf(model, name) {
  const field = model.fields.find((field) => field.name === name);
  if (!field) throw new Error("the answer is from another model");
  return field;
}

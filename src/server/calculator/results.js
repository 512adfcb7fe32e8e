// The results for one patient, and the comparison with a pinned one.

/** @import { Explanation, Field, Horizon, Model, Prediction, Values } from "./api.js" */
/** @import { Curve } from "./chart.js" */
import { hundredDots, survivalChart } from "./chart.js";
import { button, html } from "./dom.js";
import { inHundred, ordinal, percent, points, sentence, shown, times, title } from "./words.js";

// Longer lists are cut to these lengths, so that the results can be taken in at a glance.
const SHOWN_CONTRIBUTIONS = 7;
const SHOWN_UNKNOWNS = 5;
const LISTED_VALUES = 40;

/**
 * @typedef {{values: Values, prediction: Prediction, explanation: Explanation}} Assessment
 * @typedef {{model: Model, horizon: Horizon, current: Assessment, pinned: Assessment | null, width: number}} View
 * @typedef {{chooseHorizon: (horizon: Horizon) => void, togglePin: () => void, reveal: (name: string) => void}} Actions
 */

/**
 * @param {Model} model
 * @param {Assessment} assessment
 * @param {Horizon} horizon
 * @returns {number}
 */
export function riskAt(model, assessment, horizon) {
  const position = model.cohort_curve.time.length + model.cohort.horizons.indexOf(horizon);
  return 1 - (assessment.prediction.curve.survival[position] ?? NaN);
}

/**
 * @param {string} heading
 * @param {import("./dom.js").Child[]} children
 * @returns {HTMLElement}
 */
export function card(heading, ...children) {
  return html("div", { class: "card" }, html("h3", {}, heading), ...children);
}

/**
 * @param {Model} model
 * @param {string} name
 * @returns {Field}
 */
function fieldOf(model, name) {
  const field = model.fields.find((field) => field.name === name);
  if (!field) throw new Error("the answer is from another model");
  return field;
}

/**
 * @param {View} view
 * @param {Actions} actions
 * @returns {HTMLElement}
 */
function riskCard({ model, horizon, current, pinned }, actions) {
  const choice = (/** @type {Horizon} */ own, /** @type {number} */ at) => {
    const radio = html("input", { type: "radio", name: "horizon", id: `horizon-${at}`, checked: own === horizon });
    radio.addEventListener("change", () => actions.chooseHorizon(own));
    const beside = pinned
      ? `pinned ${percent(riskAt(model, pinned, own))}`
      : `cohort ${percent(1 - (model.cohort_curve.horizon_survival[at] ?? NaN))}`;
    return html(
      "label",
      {},
      radio,
      html("span", {}, own.label),
      html("b", {}, percent(riskAt(model, current, own))),
      html("small", {}, beside),
    );
  };
  const risk = riskAt(model, current, horizon);
  const { relative_risk: ratio, risk_percentile: percentile, warnings } = current.prediction;
  const outOfRange = warnings.filter(({ field }) => field);
  const rank =
    percentile === null
      ? ""
      : percentile === 0
        ? " That is among its lowest 1%."
        : ` That is its ${ordinal(percentile)} percentile.`;
  const tools = [
    button("pin", pinned ? "Unpin" : "Pin to compare", actions.togglePin),
    button("print", "Print", () => window.print()),
  ];
  const caution = (/** @type {import("./api.js").Problem} */ { field, message }) =>
    html("p", { class: "caution" }, field ? `${title(fieldOf(model, field))}: ${message}.` : sentence(message));
  return html(
    "div",
    { class: "card wide" },
    html(
      "div",
      { class: "heading" },
      html("h3", {}, "Risk of the outcome"),
      html("div", { class: "actions screen" }, ...tools),
    ),
    html(
      "fieldset",
      { class: "horizons" },
      html("legend", { class: "unseen" }, "Time to explain"),
      ...model.cohort.horizons.map(choice),
    ),
    html(
      "div",
      { class: "in-words" },
      hundredDots(risk),
      html(
        "div",
        {},
        html(
          "p",
          { id: "in-words" },
          "Of patients like this one, ",
          html("b", {}, inHundred(risk)),
          ` would have the outcome within ${horizon.label}.`,
        ),
        html(
          "p",
          {},
          html("b", { id: "relative-risk" }, `Relative risk ${times(ratio)}`),
          `: the hazard ratio against the model's cohort as a whole.${rank}`,
        ),
      ),
    ),
    ...warnings.filter(({ field }) => !field).map(caution),
    ...outOfRange.slice(0, SHOWN_UNKNOWNS).map(caution),
    outOfRange.length > SHOWN_UNKNOWNS &&
      html(
        "p",
        { class: "caution" },
        `${outOfRange.length - SHOWN_UNKNOWNS} more values are outside the training range.`,
      ),
    html("p", { class: "hint" }, "An exploratory result, not a record of care."),
  );
}

/**
 * @param {View} view
 * @param {Assessment} pinned
 * @returns {HTMLElement}
 */
function whatIf({ model, horizon, current }, pinned) {
  const changed = model.fields.filter(({ name }) => current.values.get(name) !== pinned.values.get(name));
  const change = (/** @type {Field} */ field) =>
    `${title(field)} from ${shown(field, pinned.values.get(field.name))} to ${shown(field, current.values.get(field.name))}`;
  const difference = points(riskAt(model, current, horizon) - riskAt(model, pinned, horizon));
  const more = changed.length > SHOWN_CONTRIBUTIONS ? `, and ${changed.length - SHOWN_CONTRIBUTIONS} more` : "";
  const listed = changed.slice(0, SHOWN_CONTRIBUTIONS).map(change).join("; ");
  return html(
    "p",
    { id: "what-if", class: "what-if" },
    changed.length
      ? `${listed}${more}: ${difference} points of risk at ${horizon.label}. `
      : "Pinned. Change a value to see both curves. ",
    html("b", {}, "This compares different patients. It is association, not the effect of a treatment."),
  );
}

/**
 * @param {View} view
 * @returns {HTMLElement}
 */
function curveCard(view) {
  const { model, horizon, current, pinned } = view;
  const own = (/** @type {Assessment} */ { prediction }) =>
    prediction.curve.survival.slice(0, model.cohort_curve.time.length);
  /** @type {Curve[]} */
  const curves = [{ label: "The model's cohort", kind: "cohort", survival: model.cohort_curve.survival }];
  if (pinned) curves.push({ label: "Pinned patient", kind: "pinned", survival: own(pinned) });
  curves.push({ label: "This patient", kind: "patient", survival: own(current) });
  const figures = model.cohort.horizons.map((at) => `${percent(1 - riskAt(model, current, at))} at ${at.label}`);
  const chart = survivalChart(
    model,
    curves,
    horizon.time,
    view.width,
    `This patient's survival: ${figures.join(", ")}.`,
  );
  const element = card("Survival without the outcome", pinned && whatIf(view, pinned), chart);
  element.classList.add("wide");
  return element;
}

/**
 * @param {View} view
 * @returns {HTMLElement}
 */
function contributionCard({ model, horizon, current }) {
  const { contributions, being_measured: signs, baseline_risk: baseline, risk } = current.explanation;
  const unknown = new Set(current.prediction.imputed);
  const given = contributions.filter(({ field }) => !unknown.has(field));
  const rows = given.slice(0, SHOWN_CONTRIBUTIONS).map(({ field: name, contribution }) => {
    const field = fieldOf(model, name);
    return { label: title(field), value: shown(field, current.values.get(name)), contribution };
  });
  const rests = {
    "Other fields": given.slice(SHOWN_CONTRIBUTIONS),
    "Unknown fields": contributions.filter(({ field }) => unknown.has(field)),
  };
  for (const [label, rest] of Object.entries(rests).filter(([, rest]) => rest.length)) {
    rows.push({
      label,
      value: `(${rest.length})`,
      contribution: rest.reduce((sum, part) => sum + part.contribution, 0),
    });
  }
  const largest = Math.max(1e-9, ...rows.map((row) => Math.abs(row.contribution)));
  const line = (/** @type {(typeof rows)[number]} */ { label, value, contribution }) => {
    const bar = html("i", { class: contribution > 0 ? "raises" : "lowers" });
    bar.style.width = `${(50 * Math.abs(contribution)) / largest}%`;
    const name = html("th", { scope: "row" }, label, html("small", {}, ` ${value}`));
    return html("tr", {}, name, html("td", { class: "bar" }, bar), html("td", {}, points(contribution)));
  };
  const sign = (/** @type {(typeof signs)[number]} */ { field, measured, contribution }) =>
    `${title(fieldOf(model, field))} was ${measured ? "measured" : "not measured"} (${points(contribution)})`;
  return card(
    `What makes the risk at ${horizon.label}`,
    html(
      "p",
      { class: "hint" },
      `Percentage points, from ${percent(baseline)} with nothing known to this patient's ${percent(risk)}.`,
    ),
    html("table", { id: "contributions" }, html("tbody", {}, ...rows.map(line))),
    signs.length > 0 &&
      html(
        "p",
        { id: "being-measured", class: "hint" },
        `In the model's cohort, being measured at all went with risk. These points are among those above: ${signs.map(sign).join("; ")}.`,
      ),
  );
}

/**
 * @param {View} view
 * @param {Actions} actions
 * @returns {HTMLElement}
 */
function unknownCard({ model, horizon, current }, actions) {
  const { imputed, completeness } = current.prediction;
  if (!imputed.length)
    return card("What is unknown", html("p", { class: "hint" }, "Nothing: every field is filled in."));
  const leading = current.explanation.missing.slice(0, SHOWN_UNKNOWNS);
  const line = (
    /** @type {(typeof leading)[number]} */ { field, risk_low: low, risk_high: high },
    /** @type {number} */ at,
  ) => {
    const name = button(`unknown-${at}`, title(fieldOf(model, field)), () => actions.reveal(field));
    return html("tr", {}, html("th", { scope: "row" }, name), html("td", {}, `${percent(low)} to ${percent(high)}`));
  };
  const rest = imputed.filter((name) => !leading.some(({ field }) => field === name));
  const others =
    rest.length > LISTED_VALUES
      ? `${rest.length} more fields`
      : rest.map((name) => title(fieldOf(model, name))).join(", ");
  return card(
    "What is unknown",
    html("p", { class: "hint" }, `These were imputed. Were one known, the risk at ${horizon.label} could be:`),
    html("table", { id: "unknowns" }, html("tbody", {}, ...leading.map(line))),
    others && html("p", { class: "hint" }, `Also imputed: ${others}.`),
    html("p", { class: "hint" }, `The values given cover ${Math.floor(100 * completeness)}% of what the model uses.`),
  );
}

/**
 * The values, for the printed page, which has no form.
 * @param {View} view
 * @returns {HTMLElement}
 */
function printedValues({ model, current }) {
  const given = model.fields.filter(({ name }) => current.values.has(name));
  const listed = given
    .slice(0, LISTED_VALUES)
    .map((field) => `${title(field)}: ${shown(field, current.values.get(field.name))}`);
  if (given.length > LISTED_VALUES) listed.push(`and ${given.length - LISTED_VALUES} less important values`);
  const element = card("Values entered", html("p", {}, listed.join("  ·  ")));
  element.classList.add("wide", "paper");
  return element;
}

/**
 * @param {View} view
 * @param {Actions} actions
 * @returns {HTMLElement[]}
 */
export function results(view, actions) {
  return [
    printedValues(view),
    riskCard(view, actions),
    curveCard(view),
    contributionCard(view),
    unknownCard(view, actions),
  ];
}

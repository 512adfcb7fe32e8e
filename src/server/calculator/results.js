// The results for one patient, and the comparison with a pinned one.

/** @import { Explanation, Field, Horizon, Model, Patient, Prediction, Problem } from "./api.js" */
/** @import { Line, Points } from "./chart.js" */
import { curveChart, hundredDots } from "./chart.js";
import { button, card, html } from "./dom.js";
import { contributionCard, unknownCard } from "./explanation.js";
import { figuresAt, horizonsAfter } from "./timeline.js";
import * as words from "./words.js";

const { fieldOf, inHundred, percent, shown, times, title } = words;

// Longer lists are cut to these lengths, so that the results can be taken in at a glance.
const SHOWN_CHANGES = 7;
const SHOWN_CAUTIONS = 5;
const PRINTED_VALUES = 40;

const RANGE_MEANING =
  "A range is a 95% interval: how far the figure could move had the model learnt from another cohort of the same size. " +
  "It does not allow for the model's own bias, or for what the model does not know.";

/**
 * @typedef {Patient & {prediction: Prediction, explanation: Explanation}} Assessment
 * @typedef {{model: Model, horizon: Horizon, current: Assessment, pinned: Assessment | null, width: number}} View
 * @typedef {{chooseHorizon: (horizon: Horizon) => void, togglePin: () => void, reveal: (name: string) => void}} Actions
 */

/**
 * @param {View} view
 * @param {Actions} actions
 * @returns {HTMLElement}
 */
function horizonChoice({ model, horizon, current, pinned }, actions) {
  const choice = (/** @type {Horizon} */ own, /** @type {number} */ at) => {
    const checked = own.time === horizon.time;
    const radio = html("input", { type: "radio", name: "horizon", id: `horizon-${at}`, checked });
    radio.addEventListener("change", () => actions.chooseHorizon(own));
    const { risk, low, high } = figuresAt(current.prediction, own);
    const beside = pinned
      ? `pinned ${percent(figuresAt(pinned.prediction, own).risk)}`
      : current.from === null && `cohort ${percent(model.cohort_curve.horizon_risk[at] ?? NaN)}`;
    return html(
      "label",
      {},
      radio,
      html("span", {}, own.label),
      html("b", {}, percent(risk)),
      low !== undefined &&
        high !== undefined &&
        html("span", { class: "range" }, `${percent(low)} to ${percent(high)}`),
      html("small", {}, beside),
    );
  };
  const legend = html("legend", { class: "unseen" }, "Time to explain");
  return html("fieldset", { class: "horizons" }, legend, ...horizonsAfter(model, current.from).map(choice));
}

/**
 * @param {View} view
 * @returns {HTMLElement}
 */
function inWords({ model, horizon, current: { prediction, from } }) {
  const figures = figuresAt(prediction, horizon);
  const { relative_risk: ratio, relative_risk_interval: interval, risk_percentile: percentile } = prediction;
  const rank = percentile ? ` That is its ${words.ordinal(percentile)} percentile.` : " That is among its lowest 1%.";
  const risk = html(
    "p",
    { id: "in-words" },
    from === null ? "Of patients like this one, " : "Of patients like this one who are still free of any event, ",
    html("b", {}, inHundred(figures.risk)),
    ` would have the outcome ${words.period(model, horizon, from)}.`,
    figures.competing !== undefined &&
      ` ${words.sentence(inHundred(figures.competing)).slice(0, -1)} would first have the competing event, and ${inHundred(figures.neither)} neither.`,
  );
  const relative = html(
    "p",
    {},
    html("b", { id: "relative-risk" }, `Relative risk ${times(ratio)}`),
    interval && ` (${interval.map(times).join(" to ")})`,
    ": the hazard ratio against the model's cohort as a whole.",
    percentile !== null && rank,
  );
  return html("div", { class: "in-words" }, hundredDots(figures), html("div", {}, risk, relative));
}

/**
 * @param {View} view
 * @param {Actions} actions
 * @returns {HTMLElement}
 */
function riskCard(view, actions) {
  const { warnings, relative_risk_interval: interval } = view.current.prediction;
  const outOfRange = warnings.filter(({ field }) => field);
  const tools = html(
    "div",
    { class: "actions screen" },
    button("pin", view.pinned ? "Unpin" : "Pin to compare", actions.togglePin),
    button("print", "Print", () => window.print()),
  );
  const caution = (/** @type {Problem} */ { field, message }) =>
    html(
      "p",
      { class: "caution" },
      field ? `${title(fieldOf(view.model, field))}: ${message}.` : words.sentence(message),
    );
  return html(
    "div",
    { class: "card wide" },
    html("div", { class: "heading" }, html("h3", {}, "Risk of the outcome"), tools),
    horizonChoice(view, actions),
    inWords(view),
    ...warnings.filter(({ field }) => !field).map(caution),
    ...outOfRange.slice(0, SHOWN_CAUTIONS).map(caution),
    outOfRange.length > SHOWN_CAUTIONS &&
      html("p", { class: "caution" }, `In all, ${outOfRange.length} values are outside the training range.`),
    html(
      "p",
      { class: "hint" },
      interval ? RANGE_MEANING : "This model gives no intervals.",
      " This is an exploratory result, not a record of care.",
    ),
  );
}

/**
 * @param {View} view
 * @param {Assessment} pinned
 * @returns {HTMLElement}
 */
function whatIf({ model, horizon, current }, pinned) {
  const changed = model.fields.filter(
    ({ name }) => !words.isSameValue(current.values.get(name), pinned.values.get(name)),
  );
  const change = (/** @type {Field} */ field) =>
    `${title(field)} from ${shown(field, pinned.values.get(field.name))} to ${shown(field, current.values.get(field.name))}`;
  const difference = figuresAt(current.prediction, horizon).risk - figuresAt(pinned.prediction, horizon).risk;
  const more = changed.length > SHOWN_CHANGES ? `, and ${changed.length - SHOWN_CHANGES} more` : "";
  const listed = changed.slice(0, SHOWN_CHANGES).map(change).join("; ");
  return html(
    "p",
    { id: "what-if", class: "what-if" },
    changed.length
      ? `${listed}${more}: ${words.points(difference)} points of risk at ${horizon.label}. `
      : "Pinned. Change a value to see both curves. ",
    html("b", {}, "This compares different patients. It is association, not the effect of a treatment."),
  );
}

/**
 * With a competing event the curves are of risk, and rise. Otherwise they are of survival.
 * @param {View} view
 * @returns {HTMLElement}
 */
function curveCard(view) {
  const { model, horizon, current, pinned } = view;
  const { time, risk, survival, competing_risk: competing, risk_low: low, risk_high: high } = current.prediction.curve;
  /** @type {(times: number[], risks: number[]) => Points} */
  const plotted = (times, risks) => risks.map((risk, at) => [times[at] ?? NaN, competing ? risk : 1 - risk]);
  /** @type {Line[]} */
  const lines = [];
  if (low && high)
    lines.push({
      label: "95% interval",
      kind: "band",
      points: [...plotted(time, low), ...plotted(time, high).reverse()],
    });
  if (current.from === null)
    lines.push({
      label: "The model's cohort",
      kind: "cohort",
      points: plotted(model.cohort_curve.time, model.cohort_curve.risk),
    });
  if (pinned)
    lines.push({ label: "Pinned patient", kind: "pinned", points: plotted(time, pinned.prediction.curve.risk) });
  if (competing) {
    lines.push({ label: "Neither", kind: "neither", points: plotted(time, survival) });
    lines.push({ label: "Competing event", kind: "competing", points: plotted(time, competing) });
  }
  lines.push({
    label: competing ? "The outcome, for this patient" : "This patient",
    kind: "patient",
    points: plotted(time, risk),
  });
  const figures = horizonsAfter(model, current.from).map(
    (at) => `${percent(figuresAt(current.prediction, at).risk)} at ${at.label}`,
  );
  const chart = curveChart(model, lines, horizon.time, view.width, `This patient's risk: ${figures.join(", ")}.`);
  const heading = competing ? "What comes first, over time" : "Survival without the outcome";
  const element = card(heading, pinned && whatIf(view, pinned), chart);
  element.classList.add("wide");
  return element;
}

/**
 * The values, for the printed page, which has no form.
 * @param {View} view
 * @returns {HTMLElement}
 */
function printedValues({ model, current }) {
  const given = model.fields.filter(({ name }) => current.values.has(name));
  const listed = given
    .slice(0, PRINTED_VALUES)
    .map((field) => `${title(field)}: ${shown(field, current.values.get(field.name))}`);
  if (given.length > PRINTED_VALUES) listed.push(`and ${given.length - PRINTED_VALUES} less important values`);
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
  const { explanation } = view.current;
  // After a change of horizon, the risks stay on the page while the new explanation is fetched.
  const explained =
    explanation.time === view.horizon.time
      ? [contributionCard(view, explanation), unknownCard(view, explanation, actions)]
      : [];
  return [printedValues(view), riskCard(view, actions), curveCard(view), ...explained];
}

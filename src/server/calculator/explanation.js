// The cards that say what makes a patient's risk, and what the unknown values could do to it.

/** @import { Explanation } from "./api.js" */
/** @import { Actions, View } from "./results.js" */
import { button, card, html } from "./dom.js";
import { fieldOf, percent, points, shown, title } from "./words.js";

// Longer lists are cut to these lengths, so that the cards can be taken in at a glance.
const SHOWN_CONTRIBUTIONS = 7;
const SHOWN_UNKNOWNS = 5;
const NAMED_UNKNOWNS = 40;

/**
 * @param {View} view
 * @param {Explanation} explanation
 * @returns {HTMLElement}
 */
export function contributionCard({ model, horizon, current }, explanation) {
  const { contributions, being_measured: signs, baseline_risk: baseline, risk } = explanation;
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
 * @param {Explanation} explanation
 * @param {Actions} actions
 * @returns {HTMLElement}
 */
export function unknownCard({ model, horizon, current }, explanation, actions) {
  const { imputed, completeness } = current.prediction;
  if (!imputed.length)
    return card("What is unknown", html("p", { class: "hint" }, "Nothing: every field is filled in."));
  const leading = explanation.missing.slice(0, SHOWN_UNKNOWNS);
  const line = (
    /** @type {(typeof leading)[number]} */ { field, risk_low: low, risk_high: high },
    /** @type {number} */ at,
  ) => {
    const name = button(`unknown-${at}`, title(fieldOf(model, field)), () => actions.reveal(field));
    return html("tr", {}, html("th", { scope: "row" }, name), html("td", {}, `${percent(low)} to ${percent(high)}`));
  };
  const rest = imputed.filter((name) => !leading.some(({ field }) => field === name));
  const others =
    rest.length > NAMED_UNKNOWNS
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

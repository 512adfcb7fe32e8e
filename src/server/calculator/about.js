// Builds the "About this model" section.

/** @import { Model, Validation } from "./api.js" */
import { html } from "./dom.js";
import { duration, outcomes, sentence } from "./words.js";

/**
 * @param {Validation | null} figures
 * @returns {string}
 */
function validation(figures) {
  if (!figures) return "None was made.";
  const {
    concordance,
    concordance_interval: interval,
    calibration_slope: slope,
    crps,
    crps_no_covariates: reference,
  } = figures;
  const found = [
    concordance !== null &&
      `concordance ${concordance.toFixed(2)} (95% interval ${interval?.map((end) => end.toFixed(2)).join(" to ")})`,
    slope !== null && `calibration slope ${slope.toFixed(2)}`,
    crps !== null && `mean Brier score ${crps.toFixed(3)}, against ${reference?.toFixed(3)} without covariates`,
  ].filter(Boolean);
  const summary = `Internal only (${figures.sample.replaceAll("_", " ")}, ${figures.rows} patients)${found.length ? ": " : ""}${found.join("; ")}`;
  return [summary, ...figures.notes].map(sentence).join(" ");
}

/**
 * @param {Model} model
 * @returns {HTMLElement[]}
 */
export function about(model) {
  const { cohort } = model;
  const { event, competing } = outcomes(model);
  const site = model.recalibrations.at(-1);
  const median = cohort.median_follow_up === null ? "" : `median ${duration(model, cohort.median_follow_up)}, `;
  const last = cohort.entry ? "the last ends at" : "longest";
  const facts = {
    "Risk of what": event,
    ...(competing && { "Competing event": `${competing}. After it, the outcome cannot happen.` }),
    "From when": model.time_origin,
    "In whom": model.population,
    Cohort: `${cohort.rows} patients, of whom ${cohort.events} had the outcome`,
    ...(site && { Recalibrated: `To a site's ${site.rows} patients, of whom ${site.events} had the outcome` }),
    "Follow-up": sentence(`${median}${last} ${duration(model, cohort.follow_up_end)}`),
    Validation: `${validation(model.validation)}${model.calibration ? "" : " The model is not calibrated."}`,
    Model: [model.name, model.version && `version ${model.version}`, model.digest].filter(Boolean).join(", "),
  };
  const entries = Object.entries(facts).flatMap(([term, fact]) => [
    html("dt", {}, term),
    html("dd", {}, fact ?? "Not stated by the model's author"),
  ]);
  return [
    html("h2", { id: "about-heading" }, "About this model"),
    html("dl", {}, ...entries),
    html(
      "p",
      {},
      html("b", {}, "This is not an approved medical device. "),
      "It describes patients like those of its cohort, and does not replace clinical judgement.",
    ),
  ];
}

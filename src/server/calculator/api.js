// The calls to the server. Values travel only in request bodies, and the key lives only in this module.

/**
 * @typedef {{value: string, label: string | null}} Level
 * @typedef {{min: number, usual_low: number, usual_high: number, max: number}} Range
 * @typedef {{name: string, label: string | null, unit: string | null, required: boolean, levels: Level[],
 *   next_on_scale: number[], range: Range | null, example: string | null, share: number}} Field
 * @typedef {{time: number, label: string, at_risk: number}} Horizon
 * @typedef {{sample: string, rows: number, concordance: number | null, concordance_interval: number[] | null,
 *   calibration_slope: number | null, crps: number | null, crps_no_covariates: number | null, notes: string[]}} Validation
 * @typedef {{rows: number, events: number, median_follow_up: number | null, follow_up_end: number,
 *   horizons: Horizon[], at_risk: Horizon[]}} Cohort
 * @typedef {{name: string, digest: string, title: string | null, version: string | null, outcome: string | null,
 *   time_origin: string | null, population: string | null, time_unit: string | null, fields: Field[],
 *   completeness_floor: number, cohort: Cohort, validation: Validation | null, calibration: object | null,
 *   cohort_curve: {time: number[], survival: number[], horizon_survival: number[]}}} Model
 * @typedef {{code: string, field?: string, message: string}} Problem
 * @typedef {{relative_risk: number, risk_percentile: number | null, completeness: number,
 *   curve: {survival: number[]}, imputed: string[], warnings: Problem[]}} Prediction
 * @typedef {{baseline_risk: number, risk: number, contributions: {field: string, contribution: number}[],
 *   being_measured: {field: string, measured: boolean | null, contribution: number}[],
 *   missing: {field: string, risk_low: number, risk_high: number}[]}} Explanation
 * @typedef {Map<string, string>} Values
 */

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{detail?: string, errors?: Problem[]}} problem
   */
  constructor(status, problem) {
    super(problem.detail ?? `the server answered ${status}`);
    this.status = status;
    this.problems = problem.errors ?? [];
  }
}

let key = "";

/** @param {string} entered */
export function useKey(entered) {
  key = entered.trim();
}

/**
 * @template T
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
async function call(path, body, signal) {
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (key) headers.set("Authorization", `Bearer ${encodeURI(key)}`);
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response.json();
}

/** @returns {Promise<{models: {name: string}[]}>} */
export function listModels() {
  return call("v1/models");
}

/**
 * @param {string} name
 * @returns {Promise<Model>}
 */
export function describeModel(name) {
  return call(`v1/models/${encodeURIComponent(name)}`);
}

/**
 * The prediction at the cohort curve's times and then at the horizons, and the explanation at `time`.
 * @param {Model} model
 * @param {Values} values
 * @param {number} time
 * @param {AbortSignal} signal
 * @returns {Promise<[Prediction, Explanation]>}
 */
export async function assess(model, values, time, signal) {
  const path = `v1/models/${encodeURIComponent(model.name)}`;
  // Values are sent exactly as typed, because the server reads decimal commas and refuses what is ambiguous.
  const request = { patient: Object.fromEntries(values), model_digest: model.digest, exploratory: true };
  const times = [...model.cohort_curve.time, ...model.cohort.horizons.map((horizon) => horizon.time)];
  /** @type {Prediction} */
  const prediction = await call(`${path}/predict`, { ...request, times }, signal);
  return [prediction, await call(`${path}/explain`, { ...request, time }, signal)];
}

// The calls to the server. Values travel only in request bodies, and the key lives only in this module.

/**
 * @typedef {{value: string, label: string | null}} Level
 * @typedef {{min: number, usual_low: number, usual_high: number, max: number}} Range
 * @typedef {{name: string, label: string | null, unit: string | null, unit_label: string | null,
 *   required: boolean, levels: Level[],
 *   next_on_scale: number[], range: Range | null, example: string | null, share: number}} Field
 * @typedef {{time: number, label: string, at_risk: number}} Horizon
 * @typedef {{sample: string, rows: number, concordance: number | null, concordance_interval: number[] | null,
 *   calibration_slope: number | null, crps: number | null, crps_no_covariates: number | null, notes: string[]}} Validation
 * @typedef {{time_columns: string[], event_column: string, event_values: string[], competing_values: string[]}} Coding
 * @typedef {{rows: number, events: number, competing_events: number, entry: object | null, coding: Coding,
 *   median_follow_up: number | null, follow_up_end: number, reliable_end: number, horizons: Horizon[],
 *   at_risk: Horizon[]}} Cohort
 * @typedef {{name: string, digest: string, title: string | null, version: string | null, outcome: string | null,
 *   competing_outcome: string | null, recalibrations: {rows: number, events: number}[], has_intervals: boolean,
 *   time_origin: string | null, population: string | null, time_unit: string | null, fields: Field[],
 *   completeness_floor: number, cohort: Cohort, validation: Validation | null, calibration: object | null,
 *   cohort_curve: {time: number[], risk: number[], horizon_risk: number[]}}} Model
 * @typedef {{code: string, field?: string, message: string}} Problem
 * @typedef {{time: number[], risk: number[], survival: number[], competing_risk?: number[], risk_low?: number[],
 *   risk_high?: number[]}} Curve
 * @typedef {{relative_risk: number, relative_risk_interval?: number[], risk_percentile: number | null,
 *   completeness: number, curve: Curve, imputed: string[], warnings: Problem[]}} Prediction
 * @typedef {{time: number, baseline_risk: number, risk: number, contributions: {field: string, contribution: number}[],
 *   being_measured: {field: string, measured: boolean | null, contribution: number}[],
 *   missing: {field: string, risk_low: number, risk_high: number}[]}} Explanation
 * @typedef {Map<string, string>} Values
 * @typedef {{values: Values, gaps: Map<string, object>, from: number | null}} Patient
 */

/** A server that has not answered by then is taken to be out of reach. */
const TIMEOUT_MS = 10000;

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
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
  });
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response.json();
}

/** @returns {Promise<{models: {name: string, digest: string}[]}>} */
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
 * The values behind a card of the EHR. A gap is an object that says whether the field was measured.
 * @param {string} id
 * @returns {Promise<{model: string, patient: Record<string, string | number | object>, from: number | null}>}
 */
export function cardValues(id) {
  return call(`v1/cards/${encodeURIComponent(id)}`);
}

/**
 * @template T
 * @param {Model} model
 * @param {"predict" | "explain"} route
 * @param {Patient} patient
 * @param {object} members
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
function ask(model, route, { values, gaps, from }, members, signal) {
  // Values are sent exactly as typed, because the server reads decimal commas and refuses what is ambiguous.
  const request = {
    patient: Object.fromEntries([...gaps, ...values]),
    from,
    model_digest: model.digest,
    exploratory: true,
  };
  return call(`v1/models/${encodeURIComponent(model.name)}/${route}`, { ...request, ...members }, signal);
}

/**
 * @param {Model} model
 * @param {Patient} patient
 * @param {number[]} times
 * @param {AbortSignal} signal
 * @returns {Promise<Prediction>}
 */
export function predict(model, patient, times, signal) {
  return ask(model, "predict", patient, { times, interval: model.has_intervals }, signal);
}

/**
 * @param {Model} model
 * @param {Patient} patient
 * @param {number} time
 * @param {AbortSignal} signal
 * @returns {Promise<Explanation>}
 */
export function explain(model, patient, time, signal) {
  return ask(model, "explain", patient, { time }, signal);
}

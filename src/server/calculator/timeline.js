// The times that the page asks the server about, and shows.

/** @import { Horizon, Model, Prediction } from "./api.js" */
import { duration } from "./words.js";

/** @typedef {{risk: number, neither: number, competing?: number, low?: number, high?: number}} Figures */

/**
 * The model's horizons, or those that lie after `from`. There is always one.
 * @param {Model} model
 * @param {number | null} from
 * @returns {Horizon[]}
 */
export function horizonsAfter(model, from) {
  const { horizons, reliable_end: reliable, follow_up_end: end } = model.cohort;
  const later = horizons.filter(({ time }) => from === null || time > from);
  const time = (from ?? 0) < reliable ? reliable : end;
  return later.length ? later : [{ time, label: duration(model, time), at_risk: 0 }];
}

/**
 * The rising times of the curve, the horizons among them.
 * @param {Model} model
 * @param {number | null} from
 * @returns {number[]}
 */
export function curveTimes(model, from) {
  const later = model.cohort_curve.time.filter((time) => from === null || time > from);
  const all = [...(from === null ? [] : [from]), ...later, ...horizonsAfter(model, from).map(({ time }) => time)];
  return [...new Set(all)].sort((a, b) => a - b);
}

/**
 * @param {Prediction} prediction
 * @param {Horizon} horizon
 * @returns {Figures}
 */
export function figuresAt({ curve }, { time }) {
  const at = curve.time.indexOf(time);
  return {
    risk: curve.risk[at] ?? NaN,
    neither: curve.survival[at] ?? NaN,
    competing: curve.competing_risk?.[at],
    low: curve.risk_low?.[at],
    high: curve.risk_high?.[at],
  };
}

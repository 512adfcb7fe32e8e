// Draws the survival curves, and a grid of a hundred dots that shows a risk as so many patients in 100.

/** @import { Model } from "./api.js" */
import { html, svg } from "./dom.js";

/** @typedef {{label: string, kind: "cohort" | "pinned" | "patient", survival: number[]}} Curve */

/**
 * @param {Model} model
 * @param {Curve[]} curves
 * @param {number} horizon
 * @param {number} width In pixels, so that the text keeps its size on a phone.
 * @param {string} description
 * @returns {HTMLElement}
 */
export function survivalChart(model, curves, horizon, width, description) {
  const times = model.cohort_curve.time;
  const [left, right, top, bottom] = [52, width - 14, 8, width < 450 ? 180 : 215];
  const lowest = Math.min(...curves.flatMap((curve) => curve.survival));
  // The axis has five steps down from 100%. The smallest round step that reaches the lowest point is used.
  const step = [0.01, 0.02, 0.05, 0.1].find((step) => 1 - 5 * step <= lowest) ?? 0.2;
  const x = (/** @type {number} */ time) => left + (time / (times.at(-1) || 1)) * (right - left);
  const y = (/** @type {number} */ survival) => top + ((1 - survival) / (5 * step)) * (bottom - top);
  const levels = [0, 1, 2, 3, 4, 5].map((count) => 1 - count * step);
  const path = (/** @type {Curve} */ { survival }) =>
    times.map((time, at) => `${at ? "L" : "M"}${x(time).toFixed(1)} ${y(survival[at] ?? 1).toFixed(1)}`).join("");
  // A label is "5 years", or "time 5" for a model without a unit. This puts the number first in both.
  const words = (/** @type {string} */ label) => (model.time_unit ? label.split(" ") : label.split(" ").reverse());
  const ticks = model.cohort.at_risk;
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${bottom + 42}`, role: "img", "aria-label": description },
    ...levels.flatMap((level) => [
      svg("path", { class: "gridline", d: `M${left} ${y(level)}H${right}` }),
      svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, `${Math.round(Math.abs(100 * level))}%`),
    ]),
    svg("path", { class: "horizon", d: `M${x(horizon)} ${top}V${bottom}` }),
    ...curves.map((curve) => svg("path", { class: `curve ${curve.kind}`, d: path(curve) })),
    svg("text", { x: 0, y: bottom + 20, class: "axis" }, words(ticks[0]?.label ?? "")[1]),
    svg("text", { x: 0, y: bottom + 37, class: "axis" }, "at risk"),
    ...ticks.flatMap((tick, at) => {
      const place = { x: x(tick.time) - (at ? 0 : 4), "text-anchor": at ? "middle" : "start" };
      return [
        svg("text", { ...place, y: bottom + 20 }, words(tick.label)[0]),
        svg("text", { ...place, y: bottom + 37 }, String(tick.at_risk)),
      ];
    }),
  );
  const legend = curves.toReversed().map((curve) => html("li", { class: curve.kind }, curve.label));
  return html("div", { class: "chart" }, html("ul", { class: "legend" }, ...legend), drawing);
}

/**
 * @param {number} risk
 * @returns {SVGElement}
 */
export function hundredDots(risk) {
  const affected = Math.min(99, Math.round(100 * risk));
  const dot = (/** @type {number} */ at) =>
    svg("circle", {
      cx: 6 + 12 * (at % 20),
      cy: 6 + 12 * Math.floor(at / 20),
      r: 4.4,
      class: at < affected ? "affected" : "spared",
    });
  return svg(
    "svg",
    { class: "dots", viewBox: "0 0 240 60", "aria-hidden": "true" },
    ...Array.from({ length: 100 }, (_, at) => dot(at)),
  );
}

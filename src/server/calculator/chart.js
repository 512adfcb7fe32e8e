// Draws the curves, and a grid of a hundred dots that shows a risk as so many patients in 100.

/** @import { Model } from "./api.js" */
/** @import { Figures } from "./timeline.js" */
import { html, svg } from "./dom.js";

/**
 * @typedef {[time: number, probability: number][]} Points
 * @typedef {{label: string, kind: "cohort" | "pinned" | "patient" | "competing" | "neither" | "band", points: Points}} Line
 */

/** The pixels that one digit under the axis takes, a little space included. */
const DIGIT_WIDTH = 8;

/**
 * @param {Model} model
 * @param {Line[]} lines
 * @param {number} horizon
 * @param {number} width In pixels, so that the text keeps its size on a phone.
 * @param {string} description
 * @returns {HTMLElement}
 */
export function curveChart(model, lines, horizon, width, description) {
  const points = lines.flatMap((line) => line.points);
  const [times, lowest] = [points.map(([time]) => time), Math.min(...points.map(([, probability]) => probability))];
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const [left, right, top, bottom] = [60, width - 14, 8, width < 450 ? 180 : 215];
  // The axis has five steps down from 100%. The smallest round step that reaches the lowest point is used.
  const step = [0.01, 0.02, 0.05, 0.1].find((step) => 1 - 5 * step <= lowest) ?? 0.2;
  const x = (/** @type {number} */ time) => left + ((time - first) / (last - first || 1)) * (right - left);
  const y = (/** @type {number} */ probability) => top + ((1 - probability) / (5 * step)) * (bottom - top);
  const levels = [0, 1, 2, 3, 4, 5].map((count) => 1 - count * step);
  const path = (/** @type {Line} */ line) =>
    line.points
      .map(([time, probability], at) => `${at ? "L" : "M"}${x(time).toFixed(1)} ${y(probability).toFixed(1)}`)
      .join("");
  // A label is "5 years", or "time 5" for a model without a unit. This puts the number first in both.
  const words = (/** @type {string} */ label) => (model.time_unit ? label.split(" ") : label.split(" ").reverse());
  const inView = model.cohort.at_risk.filter(({ time }) => first <= time && time <= last);
  const digits = Math.max(
    ...inView.flatMap((tick) => [words(tick.label)[0]?.length ?? 0, String(tick.at_risk).length]),
  );
  const stride = Math.ceil((DIGIT_WIDTH * (digits + 1) * (inView.length - 1)) / (right - left)) || 1;
  const ticks = inView.filter((_, at) => at % stride === 0);
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${bottom + 42}`, role: "img", "aria-label": description },
    ...levels.flatMap((level) => [
      svg("path", { class: "gridline", d: `M${left} ${y(level)}H${right}` }),
      svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, `${Math.round(Math.abs(100 * level))}%`),
    ]),
    svg("path", { class: "horizon", d: `M${x(horizon)} ${top}V${bottom}` }),
    ...lines.map((line) => svg("path", { class: line.kind === "band" ? "band" : `curve ${line.kind}`, d: path(line) })),
    svg("text", { x: 0, y: bottom + 20, class: "axis" }, words(ticks[0]?.label ?? "")[1]),
    svg("text", { x: 0, y: bottom + 37, class: "axis" }, "at risk"),
    ...ticks.flatMap((tick) => {
      const place = { x: x(tick.time), "text-anchor": "middle", class: "tick" };
      return [
        svg("text", { ...place, y: bottom + 20 }, words(tick.label)[0]),
        svg("text", { ...place, y: bottom + 37 }, String(tick.at_risk)),
      ];
    }),
  );
  const legend = lines.toReversed().map((line) => html("li", { class: line.kind }, line.label));
  return html("div", { class: "chart" }, html("ul", { class: "legend" }, ...legend), drawing);
}

/**
 * @param {Figures} figures
 * @returns {SVGElement}
 */
export function hundredDots({ risk, competing = 0 }) {
  const affected = Math.min(99, Math.round(100 * risk));
  const ended = affected + Math.round(100 * competing);
  const dot = (/** @type {number} */ at) =>
    svg("circle", {
      cx: 6 + 12 * (at % 20),
      cy: 6 + 12 * Math.floor(at / 20),
      r: 4.4,
      class: at < affected ? "affected" : at < ended ? "otherwise" : "spared",
    });
  return svg(
    "svg",
    { class: "dots", viewBox: "0 0 240 60", "aria-hidden": "true" },
    ...Array.from({ length: 100 }, (_, at) => dot(at)),
  );
}

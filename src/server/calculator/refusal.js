// What the page says when the server will not answer for the values given.

/** @import { Field, Model, Problem, Values } from "./api.js" */
/** @import { PatientForm } from "./form.js" */
import { button, html } from "./dom.js";
import { sentence, title } from "./words.js";

/**
 * How far the values given are from being enough.
 * @param {Model} model
 * @param {Values} values
 * @returns {HTMLElement}
 */
function progress({ fields, completeness_floor: floor }, values) {
  const given = fields.reduce((sum, field) => sum + (values.has(field.name) ? field.share : 0), 0);
  let [reached, more] = [given, 0];
  for (const { share } of fields.filter(({ name }) => !values.has(name))) {
    if (reached < floor) [reached, more] = [reached + share, more + 1];
  }
  const words = `${Math.min(99, Math.floor((100 * given) / floor))}% of the way. It takes at least ${Math.max(1, more)} more ${more > 1 ? "values" : "value"}.`;
  return html(
    "p",
    { id: "progress" },
    html("progress", { value: given, max: floor, "aria-label": "Values given" }),
    words,
  );
}

/**
 * Marks the wrong values in the form, and returns a heading with what goes under it.
 * @param {Model} model
 * @param {PatientForm} form
 * @param {Problem[]} problems
 * @returns {[string, ...HTMLElement[]]}
 */
export function refusal(model, form, problems) {
  const wanted = problems.filter(({ code }) => code === "would_help" || code === "required_field");
  const wrong = problems.filter((problem) => problem.field && !wanted.includes(problem));
  form.annotate(wrong, "error");
  const isNamed = (/** @type {Field} */ { name }) =>
    (wrong.length ? wrong : wanted).some(({ field }) => field === name);
  const named = model.fields.filter(isNamed);
  const links = html(
    "div",
    { class: "actions" },
    ...named.map((field, at) => button(`go-${at}`, title(field), () => form.reveal(field.name))),
  );
  if (!named.length)
    return ["No result", ...problems.slice(0, 1).map(({ message }) => html("p", {}, sentence(message)))];
  if (wrong.length) return [wrong.length > 1 ? "Check these values" : "Check this value", links];
  const heading = "More is needed for a result";
  if (wanted.some(({ code }) => code === "required_field"))
    return [heading, html("p", {}, "The model cannot answer without:"), links];
  return [heading, progress(model, form.patient().values), html("p", {}, "These would help most:"), links];
}

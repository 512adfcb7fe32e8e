// The patient form, generated from a model's fields.

/** @import { Field, Problem, Values } from "./api.js" */
import { byId, fill, html } from "./dom.js";
import { rounded, sentence, title } from "./words.js";

/** A model with more fields than this gets a search box, and shows this many at first. */
const FIRST_FIELDS = 20;

/** @typedef {{field: Field, row: HTMLElement, control: HTMLInputElement | HTMLSelectElement, note: HTMLElement}} Entry */

/**
 * A field's levels, with the steps just beyond them if it is a scale.
 * @param {Field} field
 * @returns {import("./api.js").Level[]}
 */
function choices({ levels, next_on_scale: steps }) {
  const all = [...levels, ...steps.map((step) => ({ value: String(step), label: null }))];
  return steps.length ? all.sort((a, b) => Number(a.value) - Number(b.value)) : all;
}

/**
 * @param {Field} field
 * @param {number} position
 * @returns {Entry}
 */
function entry(field, position) {
  const id = `field-${position}`;
  const shared = { id, "aria-describedby": `${id}-hint ${id}-note`, "aria-required": field.required && "true" };
  const { range, levels } = field;
  const options = choices(field).map((level) => html("option", { value: level.value }, level.label ?? level.value));
  // A phone's decimal keypad has no minus sign.
  const inputmode = range && range.min < 0 ? "text" : "decimal";
  const control = levels.length
    ? html("select", shared, html("option", { value: "" }, "Unknown"), ...options)
    : html("input", { ...shared, type: "text", inputmode, placeholder: "Unknown", autocomplete: "off" });
  const usual = range && !levels.length && `Usually ${rounded(range.usual_low)} to ${rounded(range.usual_high)}`;
  const note = html("p", { id: `${id}-note` });
  const label = html(
    "label",
    { for: id },
    title(field),
    field.unit && html("span", { class: "unit" }, ` ${field.unit}`),
  );
  const hint = html(
    "p",
    { id: `${id}-hint`, class: "hint" },
    [field.required && "Required", usual].filter(Boolean).join(". "),
  );
  return { field, control, note, row: html("div", { class: "field" }, html("div", {}, label, hint), control, note) };
}

export class PatientForm {
  /** @param {Field[]} fields */
  constructor(fields) {
    const requiredFirst = fields.toSorted((a, b) => Number(b.required) - Number(a.required));
    this.entries = requiredFirst.map(entry);
    this.expanded = fields.length <= FIRST_FIELDS;
    fill(byId("fields", HTMLElement), ...this.entries.map((entry) => entry.row));
    byId("finder", HTMLElement).hidden = this.expanded;
    byId("search", HTMLInputElement).value = "";
    byId("example", HTMLElement).hidden = fields.every((field) => field.example === null);
    this.filter();
  }

  /** @returns {Values} */
  values() {
    const filled = this.entries.filter(({ control }) => control.value.trim() !== "");
    return new Map(filled.map(({ field, control }) => [field.name, control.value.trim()]));
  }

  /**
   * Replaces every value, and returns the names of the fields whose value is not among their choices.
   * @param {(field: Field) => string | null | undefined} valueOf
   * @returns {string[]}
   */
  set(valueOf) {
    const refused = [];
    for (const { field, control } of this.entries) {
      const value = (valueOf(field) ?? "").trim();
      const spellings = (/** @type {(string | null)[]} */ ...all) => all.map((one) => one?.toLowerCase());
      const level = choices(field).find((level) => spellings(level.value, level.label).includes(value.toLowerCase()));
      if (field.levels.length && value && !level) refused.push(field.name);
      control.value = field.levels.length ? (level?.value ?? "") : value;
    }
    this.filter();
    return refused;
  }

  /**
   * Fills the form from a row of names and a row of values, and returns a message about the outcome.
   * @param {string} text
   * @returns {string}
   */
  paste(text) {
    const rows = text.split(/\r?\n/).filter((row) => row.trim());
    const [names = [], cells = []] = rows.map((row) => row.split("\t").map((cell) => cell.trim()));
    if (rows.length !== 2 || names.length !== cells.length)
      return "Paste two rows of the same length, with tabs between the cells.";
    const pasted = new Map(names.map((name, column) => [name.toLowerCase(), cells[column]]));
    if (pasted.size < names.length) return "A name is there twice. Nothing was filled in.";
    const refused = this.set((field) => pasted.get(field.name.toLowerCase()));
    const unused = names.filter(
      (name) => !this.entries.some(({ field }) => field.name.toLowerCase() === name.toLowerCase()),
    );
    return [
      `${this.values().size} fields were filled in.`,
      refused.length && `Left unknown, since the value is not one of the choices: ${refused.join(", ")}.`,
      unused.length && `Not fields of this model: ${unused.join(", ")}.`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  /** Shows the fields that match the search or, without one, the first ones and any that has a message. */
  filter() {
    const sought = byId("search", HTMLInputElement).value.trim().toLowerCase();
    this.entries.forEach(({ field, row, control, note }, position) => {
      const matches = sought
        ? `${field.name} ${title(field)}`.toLowerCase().includes(sought)
        : this.expanded || position < FIRST_FIELDS;
      row.hidden = !(matches || note.textContent || control === document.activeElement);
    });
    const folded = this.entries.filter(({ row }) => row.hidden);
    const filled = folded.filter(({ control }) => control.value).length;
    const more = byId("more", HTMLElement);
    more.hidden = folded.length === 0;
    more.textContent = `Show the other ${folded.length} fields${filled ? ` (${filled} filled in)` : ""}`;
  }

  /**
   * Shows every field and moves to one: the named one, or else the first that was folded away.
   * @param {string} [name]
   */
  reveal(name) {
    const target = this.entries.find(({ field, row }) => (name === undefined ? row.hidden : field.name === name));
    if (target?.row.hidden) {
      this.expanded = true;
      byId("search", HTMLInputElement).value = "";
      this.filter();
    }
    target?.control.focus();
  }

  /**
   * Puts each problem beside its field, and clears the rest.
   * @param {Problem[]} problems
   * @param {"error" | "caution"} kind
   */
  annotate(problems, kind) {
    for (const { field, control, note } of this.entries) {
      const problem = problems.find((problem) => problem.field === field.name);
      note.textContent = problem ? sentence(problem.message) : "";
      note.className = kind;
      control.setAttribute("aria-invalid", String(Boolean(problem) && kind === "error"));
    }
    this.filter();
  }
}

// The patient form, generated from a model's fields.

/** @import { Field, Model, Patient, Problem } from "./api.js" */
import { byId, fill, html } from "./dom.js";
import { readPasted } from "./paste.js";
import { isSameValue, rounded, sentence, title, typedNumber } from "./words.js";

/** A model with more fields than this gets a search box, and shows this many at first. */
const FIRST_FIELDS = 20;
/** A level with a longer name than this does not fit beside its label. */
const SHORT_LEVEL = 11;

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
    field.unit && html("span", { class: "unit" }, ` ${field.unit_label}`),
  );
  const hint = html(
    "p",
    { id: `${id}-hint`, class: "hint" },
    [field.required && "Required", usual].filter(Boolean).join(". "),
  );
  // A message is about the value that was there, so it goes as soon as that changes.
  control.addEventListener("input", () => annotate({ control, note }, undefined, "error"));
  const kind = options.some((option) => option.text.length > SHORT_LEVEL) ? "field stacked" : "field";
  return { field, control, note, row: html("div", { class: kind }, html("div", {}, label, hint), control, note) };
}

/**
 * @param {Pick<Entry, "control" | "note">} entry
 * @param {Problem | undefined} problem
 * @param {"error" | "caution"} kind
 */
function annotate({ control, note }, problem, kind) {
  note.textContent = problem ? sentence(problem.message) : "";
  note.className = kind;
  control.setAttribute("aria-invalid", String(Boolean(problem) && kind === "error"));
}

/**
 * A value that is not among a field's choices becomes one, so that the server judges it as it would for any caller.
 * @param {Entry} entry
 * @param {string} value
 */
function enter({ field, control }, value) {
  control.querySelector(".pasted")?.remove();
  const level = choices(field).find(
    (level) => isSameValue(level.value, value) || level.label?.toLowerCase() === value.toLowerCase(),
  );
  if (field.levels.length && value && !level) control.append(html("option", { value, class: "pasted" }, value));
  control.value = choices(field).some((level) => level.value === value) ? value : (level?.value ?? value);
}

export class PatientForm {
  /** @param {Model} model */
  constructor({ fields, cohort, time_unit: timeUnit }) {
    /** @type {Map<string, object>} What a chart said of the fields that it gave no value for. */
    this.gaps = new Map();
    this.from = { control: byId("from", HTMLInputElement), note: byId("from-note", HTMLElement) };
    byId("from-unit", HTMLElement).textContent = timeUnit;
    byId("from-hint", HTMLElement).textContent = cohort.entry
      ? "Required. On the model's own time scale"
      : "For a follow-up visit. Counted from the start";
    const requiredFirst = fields.toSorted((a, b) => Number(b.required) - Number(a.required));
    this.entries = requiredFirst.map(entry);
    this.expanded = fields.length <= FIRST_FIELDS;
    fill(byId("fields", HTMLElement), ...this.entries.map((entry) => entry.row));
    byId("finder", HTMLElement).hidden = this.expanded;
    byId("search", HTMLInputElement).value = "";
    byId("example", HTMLElement).hidden = fields.every((field) => field.example === null);
    this.set(() => "");
  }

  /** @returns {Patient} Its `from` is NaN if that is no number. */
  patient() {
    const filled = this.entries.filter(({ control }) => control.value.trim() !== "");
    const from = this.from.control.value.trim();
    return {
      values: new Map(filled.map(({ field, control }) => [field.name, control.value.trim()])),
      gaps: this.gaps,
      from: from ? typedNumber(from) : null,
    };
  }

  /**
   * Starts on another patient.
   * @param {(field: Field) => string | null} valueOf
   */
  set(valueOf) {
    this.gaps = new Map();
    this.entries.forEach((entry) => enter(entry, valueOf(entry.field) ?? ""));
    this.from.control.value = byId("pasted", HTMLTextAreaElement).value = "";
    byId("paste-note", HTMLElement).textContent = "";
    this.annotate([], "error");
  }

  /** Adds the pasted values to those that are there, and says what it did. */
  paste() {
    const [note, before] = [byId("paste-note", HTMLElement), this.patient().values];
    const pasted = readPasted(
      byId("pasted", HTMLTextAreaElement).value,
      this.entries.map(({ field }) => field),
    );
    if (typeof pasted === "string") return void (note.textContent = `${pasted} Nothing was changed.`);
    const entries = this.entries.filter(({ field }) => pasted.values.has(field));
    entries.forEach((entry) => enter(entry, pasted.values.get(entry.field) ?? ""));
    const replaced = entries.filter(
      ({ field, control }) => before.has(field.name) && !isSameValue(before.get(field.name), control.value),
    );
    note.textContent = [
      `Values pasted: ${entries.length}.`,
      before.size > 0 && `Earlier values that stay: ${before.size - replaced.length}.`,
      replaced.length > 0 && `Replaced: ${replaced.map(({ field }) => title(field)).join(", ")}.`,
      pasted.unused.length > 0 && `Not fields of this model: ${pasted.unused.join(", ")}.`,
    ]
      .filter(Boolean)
      .join(" ");
    this.annotate([], "error");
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
    more.textContent = `Show the other fields: ${folded.length}${filled ? ` (${filled} filled in)` : ""}`;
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
    const isOfTimes = (/** @type {Problem} */ { code }) => ["from_required", "time_out_of_range"].includes(code);
    for (const entry of this.entries) {
      annotate(
        entry,
        problems.find((problem) => problem.field === entry.field.name && !isOfTimes(problem)),
        kind,
      );
    }
    annotate(this.from, problems.find(isOfTimes), kind);
    this.filter();
  }
}

// Updates the results as the user types. A change removes the old ones at once, so none appears beside new values.

/** @import { Horizon, Model } from "./api.js" */
/** @import { Actions, Assessment } from "./results.js" */
import { about } from "./about.js";
import { Refusal, assess, describeModel, listModels, useKey } from "./api.js";
import { button, byId, fill, html } from "./dom.js";
import { PatientForm } from "./form.js";
import { card, results, riskAt } from "./results.js";
import { percent, sentence, times, title } from "./words.js";

/** The pause in typing after which the results are fetched. */
const DEBOUNCE_MS = 250;
/** The pixels of a card's width that its chart cannot use. */
const CARD_PADDING = 36;
/** In pixels. A narrower chart has no room for its labels. */
const MIN_CHART_WIDTH = 260;

/** @typedef {{model: Model, form: PatientForm, horizon: Horizon, current: Assessment | null, pinned: Assessment | null}} State */

/** @type {State | null} */
let state = null;
let pending = new AbortController();
/** The result control that had the focus when the results were removed. */
let refocus = "";
const panel = byId("results", HTMLElement);

/** @type {Actions} */
const actions = {
  chooseHorizon(horizon) {
    if (state) state.horizon = horizon;
    refresh(0);
  },
  togglePin() {
    if (state) state.pinned = state.pinned ? null : state.current;
    showResults();
  },
  reveal: (name) => state?.form.reveal(name),
};

/**
 * @param {string} status What a screen reader, and the bar on a phone, say.
 * @param {HTMLElement[]} cards
 */
function show(status, ...cards) {
  if (panel.contains(document.activeElement)) refocus = document.activeElement?.id ?? "";
  // While there is nothing to show, the page keeps its length, or it would jump at each keystroke.
  panel.style.minHeight = cards.length ? "" : `${panel.offsetHeight}px`;
  panel.setAttribute("aria-busy", String(!cards.length));
  fill(panel, ...cards);
  byId("status", HTMLElement).textContent = status;
  if (cards.length && refocus) {
    if (document.activeElement === document.body) document.getElementById(refocus)?.focus({ preventScroll: true });
    refocus = "";
  }
}

/**
 * @param {string} heading
 * @param {import("./dom.js").Child[]} children
 */
function showMessage(heading, ...children) {
  const message = card(heading, ...children);
  message.classList.add("wide", "message");
  show(heading, message);
}

function showResults() {
  if (!state?.current) return;
  const { model, horizon, current } = state;
  const status = `Risk at ${horizon.label}: ${percent(riskAt(model, current, horizon))}. Relative risk ${times(current.prediction.relative_risk)}.`;
  const width = Math.max(MIN_CHART_WIDTH, panel.clientWidth - CARD_PADDING);
  show(status, ...results({ ...state, current, width }, actions));
}

/**
 * @param {State} state
 * @param {Refusal} refusal
 */
function showRefusal({ model, form }, { problems }) {
  const wanted = problems.filter(({ code }) => code === "would_help" || code === "required_field");
  const wrong = problems.filter((problem) => problem.field && !wanted.includes(problem));
  form.annotate(wrong, "error");
  const named = model.fields.filter((field) =>
    (wrong.length ? wrong : wanted).some((problem) => problem.field === field.name),
  );
  const links = html(
    "div",
    { class: "actions" },
    ...named.map((field, at) => button(`go-${at}`, title(field), () => form.reveal(field.name))),
  );
  if (wrong.length) return showMessage(wrong.length > 1 ? "Check these values" : "Check this value", links);
  const required = wanted.some(({ code }) => code === "required_field");
  showMessage(
    "More is needed for a result",
    html("p", {}, required ? "The model cannot answer without:" : "These would help most:"),
    links,
  );
}

/** @param {number} delay In milliseconds. */
async function refresh(delay) {
  pending.abort();
  const { signal } = (pending = new AbortController());
  const own = state;
  if (!own) return;
  const values = own.form.values();
  own.current = null;
  if (!values.size) {
    own.form.annotate([], "error");
    return showMessage(
      "Enter what you know about the patient",
      html("p", {}, "The risk appears here as you type. Unknown values are allowed."),
    );
  }
  show("");
  await new Promise((resume) => setTimeout(resume, delay));
  try {
    const [prediction, explanation] = await assess(own.model, values, own.horizon.time, signal);
    if (signal.aborted) return;
    own.current = { values, prediction, explanation };
    own.form.annotate(prediction.warnings, "caution");
    showResults();
  } catch (fault) {
    if (signal.aborted) return;
    if (fault instanceof Refusal && fault.status === 422) return showRefusal(own, fault);
    if (fault instanceof Refusal && fault.status === 401) askForKey();
    if (fault instanceof Refusal && fault.status === 409) {
      const note = html("p", {}, "Its fields or units may have changed, so the values have to be entered again.");
      return showMessage(
        "The model has been replaced",
        note,
        button("reopen", "Load the new model", () => attempt(open)),
      );
    }
    showMessage(
      "No result",
      html("p", {}, describe(fault)),
      button("retry", "Try again", () => refresh(0)),
    );
  }
}

/**
 * @param {unknown} fault
 * @returns {string}
 */
function describe(fault) {
  return fault instanceof Refusal ? sentence(fault.message) : "The server cannot be reached.";
}

function askForKey() {
  const key = byId("key", HTMLInputElement);
  byId("unlock", HTMLElement).hidden = false;
  byId("key-error", HTMLElement).textContent = key.value ? "That key was not accepted." : "";
  key.focus();
}

/** Shows the chosen model, with an empty form. */
async function open() {
  pending.abort();
  state = null;
  const choice = byId("model", HTMLSelectElement);
  byId("calculator", HTMLElement).hidden = true;
  const name = choice.value;
  const model = await describeModel(name);
  const horizon = model.cohort.horizons[Math.floor(model.cohort.horizons.length / 2)];
  if (choice.value !== name || !horizon) return;
  document.title = byId("title", HTMLElement).textContent = model.title ?? model.name;
  byId("subtitle", HTMLElement).textContent = `Outcome: ${model.outcome ?? "not stated by the model's author"}`;
  fill(byId("about", HTMLElement), ...about(model));
  state = { model, horizon, form: new PatientForm(model.fields), current: null, pinned: null };
  byId("calculator", HTMLElement).hidden = false;
  await refresh(0);
}

async function start() {
  const { models } = await listModels();
  byId("unlock", HTMLElement).hidden = true;
  byId("key", HTMLInputElement).value = "";
  if (state) return refresh(0);
  fill(byId("model", HTMLElement), ...models.map(({ name }) => html("option", { value: name }, name)));
  byId("model-choice", HTMLElement).hidden = models.length < 2;
  await open();
}

/** @param {() => Promise<void>} step */
async function attempt(step) {
  const failure = byId("failure", HTMLElement);
  failure.hidden = true;
  try {
    await step();
  } catch (fault) {
    if (fault instanceof Refusal && fault.status === 401) return askForKey();
    failure.textContent = `${describe(fault)} Reload the page to try again.`;
    failure.hidden = false;
  }
}

/** @param {(form: PatientForm) => void} change */
function edit(change) {
  if (state) change(state.form);
  refresh(0);
}

/** @type {[id: string, event: string, listener: () => void][]} */
const listeners = [
  ["fields", "input", () => refresh(DEBOUNCE_MS)],
  ["search", "input", () => state?.form.filter()],
  ["more", "click", () => state?.form.reveal()],
  ["example", "click", () => edit((form) => form.set((field) => field.example))],
  ["model", "change", () => attempt(open)],
  ["jump", "click", () => byId("outcome", HTMLElement).focus()],
  [
    "clear",
    "click",
    () => {
      if (state) state.pinned = null;
      byId("pasted", HTMLTextAreaElement).value = "";
      edit((form) => form.set(() => ""));
    },
  ],
  [
    "paste",
    "click",
    () =>
      edit(
        (form) => (byId("paste-note", HTMLElement).textContent = form.paste(byId("pasted", HTMLTextAreaElement).value)),
      ),
  ],
  [
    "unlock",
    "submit",
    () => {
      useKey(byId("key", HTMLInputElement).value);
      attempt(start);
    },
  ],
];
for (const [id, event, listener] of listeners) byId(id, HTMLElement).addEventListener(event, listener);
document.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("resize", showResults);
attempt(start);

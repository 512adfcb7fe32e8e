// Updates the results as the user types. A change removes the old ones at once, so none appears beside new values.

/** @import { Horizon, Model } from "./api.js" */
/** @import { Actions, Assessment } from "./results.js" */
import { about } from "./about.js";
import { Refusal, cardValues, describeModel, explain, listModels, predict, useKey } from "./api.js";
import { button, byId, card, fill, html } from "./dom.js";
import { PatientForm } from "./form.js";
import { refusal } from "./refusal.js";
import { results } from "./results.js";
import { curveTimes, figuresAt, horizonsAfter } from "./timeline.js";
import { outcomes, percent, sentence, times } from "./words.js";

/** How often the page asks whether its model is still the one being served. */
const MODEL_CHECK_MS = 5000;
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
const section = byId("outcome", HTMLElement);
const choice = byId("model", HTMLSelectElement);

/** @type {Actions} */
const actions = {
  chooseHorizon(horizon) {
    if (!state?.current) return;
    const [{ model }, current] = [state, state.current];
    state.horizon = horizon;
    showResults();
    request(async (signal) => {
      current.explanation = await explain(model, current, horizon.time, signal);
      showResults();
    });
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
  if (panel.contains(document.activeElement)) {
    refocus = document.activeElement?.id ?? "";
    section.focus({ preventScroll: true });
  }
  // While there is nothing to show, the page keeps its length, or it would jump at each keystroke.
  panel.style.minHeight = cards.length ? "" : `${panel.offsetHeight}px`;
  panel.setAttribute("aria-busy", String(!cards.length));
  fill(panel, ...cards);
  byId("status", HTMLElement).textContent = status;
  if (cards.length && refocus) {
    if (document.activeElement === section) document.getElementById(refocus)?.focus({ preventScroll: true });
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
  const { horizon, current } = state;
  const status = `Risk at ${horizon.label}: ${percent(figuresAt(current.prediction, horizon).risk)}. Relative risk ${times(current.prediction.relative_risk)}.`;
  const width = Math.max(MIN_CHART_WIDTH, panel.clientWidth - CARD_PADDING);
  show(status, ...results({ ...state, current, width }, actions));
}

function showReplaced() {
  pending.abort();
  if (state) state.current = null;
  const note = html("p", {}, "Its fields or units may have changed, so the values have to be entered again.");
  showMessage(
    "The model has been replaced",
    note,
    button("reopen", "Load the new model", () => attempt(open)),
  );
}

/**
 * Runs some calls in place of any that are under way, and shows why if they fail.
 * @param {(signal: AbortSignal) => Promise<void>} calls
 */
async function request(calls) {
  pending.abort();
  const { signal } = (pending = new AbortController());
  try {
    await calls(signal);
  } catch (fault) {
    if (signal.aborted || !state) return;
    state.current = null;
    if (fault instanceof Refusal && fault.status === 422)
      return showMessage(...refusal(state.model, state.form, fault.problems));
    if (fault instanceof Refusal && fault.status === 409) return showReplaced();
    if (fault instanceof Refusal && fault.status === 401) {
      askForKey();
      const note = html("p", {}, "Your key is no longer accepted. The patient's values are kept.");
      return showMessage(
        "Your access has ended",
        note,
        button("to-key", "Enter a new key", () => byId("key", HTMLElement).focus()),
      );
    }
    showMessage(
      "No result",
      html("p", {}, describe(fault)),
      button("retry", "Try again", () => refresh(0)),
    );
  }
}

/** @param {number} delay In milliseconds. */
function refresh(delay) {
  const own = state;
  if (!own) return;
  const [{ model, form }, patient] = [own, own.form.patient()];
  own.current = null;
  request(async (signal) => {
    if (!patient.values.size) {
      form.annotate([], "error");
      return showMessage(
        "Enter what you know about the patient",
        html("p", {}, "The risk appears here as you type. Unknown values are allowed."),
      );
    }
    show("");
    await new Promise((resume) => setTimeout(resume, delay));
    if (Number.isNaN(patient.from)) {
      throw new Refusal(422, {
        errors: [{ code: "time_out_of_range", field: "from", message: "the time so far has to be a plain number" }],
      });
    }
    const horizons = horizonsAfter(model, patient.from);
    const horizon = horizons.find(({ time }) => time === own.horizon.time) ?? horizons[0] ?? own.horizon;
    const prediction = await predict(model, patient, curveTimes(model, patient.from), signal);
    const explanation = await explain(model, patient, horizon.time, signal);
    signal.throwIfAborted();
    // Risks from two different times cannot be compared.
    if (own.pinned?.from !== patient.from) own.pinned = null;
    Object.assign(own, { horizon, current: { ...patient, prediction, explanation } });
    form.annotate(prediction.warnings, "caution");
    showResults();
  });
}

/**
 * @param {unknown} fault
 * @returns {string}
 */
function describe(fault) {
  return fault instanceof Refusal ? sentence(fault.message) : "The server does not answer.";
}

function askForKey() {
  const key = byId("key", HTMLInputElement);
  byId("unlock", HTMLElement).hidden = false;
  byId("key-error", HTMLElement).textContent = key.value ? "That key was not accepted." : "";
  // With a patient on the page, someone may be typing.
  if (!state) key.focus();
}

/** Shows the chosen model, with an empty form. */
async function open() {
  pending.abort();
  state = null;
  byId("calculator", HTMLElement).hidden = byId("switch", HTMLElement).hidden = true;
  const name = choice.value;
  const model = await describeModel(name);
  const horizon = model.cohort.horizons[Math.floor(model.cohort.horizons.length / 2)];
  if (choice.value !== name || !horizon) return;
  const { event, competing } = outcomes(model);
  document.title = byId("title", HTMLElement).textContent = model.title ?? model.name;
  byId("subtitle", HTMLElement).textContent = `Outcome: ${event}${competing ? `. Competing event: ${competing}` : ""}`;
  fill(byId("about", HTMLElement), ...about(model));
  state = { model, horizon, form: new PatientForm(model), current: null, pinned: null };
  byId("calculator", HTMLElement).hidden = false;
  refresh(0);
}

/** Another model has other fields, so a patient on the page is given up only when the user says so. */
function chooseModel() {
  if (!state?.form.patient().values.size) return void attempt(open);
  byId("switch", HTMLElement).hidden = choice.value === state.model.name;
  byId("switch-note", HTMLElement).textContent =
    `This page still shows ${state.model.name}. Opening ${choice.value} clears the patient.`;
}

async function start() {
  const { models } = await listModels();
  byId("unlock", HTMLElement).hidden = true;
  byId("key", HTMLInputElement).value = "";
  if (state) return refresh(0);
  fill(choice, ...models.map(({ name }) => html("option", { value: name, selected: name === choice.value }, name)));
  byId("model-choice", HTMLElement).hidden = models.length < 2;
  const cardId = new URLSearchParams(location.hash.slice(1)).get("card");
  const linked = cardId ? await cardValues(cardId) : null;
  if (linked) choice.value = linked.model;
  await open();
  if (!linked) return;
  // The next patient on this page is not the card's, so a reload must not bring it back.
  history.replaceState(null, "", location.pathname);
  edit((form) => {
    const entries = Object.entries(linked.patient);
    form.set(({ name }) => (typeof linked.patient[name] === "object" ? "" : String(linked.patient[name] ?? "")));
    form.gaps = new Map(entries.flatMap(([name, value]) => (typeof value === "object" ? [[name, value]] : [])));
    form.from.control.value = String(linked.from ?? "");
  });
}

/** A result must not stay on the page when its model is no longer served. */
async function checkModel() {
  const model = state?.current && !document.hidden && state.model;
  // Any fault here shows itself at the next edit.
  const served = model && (await listModels().catch(() => null));
  if (
    served &&
    model === state?.model &&
    !served.models.some(({ name, digest }) => name === model.name && digest === model.digest)
  )
    showReplaced();
}

/** @param {() => Promise<void>} step */
async function attempt(step) {
  const failure = byId("failure", HTMLElement);
  failure.hidden = true;
  try {
    await step();
  } catch (fault) {
    if (fault instanceof Refusal && fault.status === 401) return askForKey();
    const isGone = fault instanceof Refusal && fault.status === 404;
    failure.textContent = `${describe(fault)}${isGone ? "" : " Reload the page to try again."}`;
    failure.hidden = false;
  }
}

/**
 * @param {(form: PatientForm) => void} change
 * @param {number} delay
 */
function edit(change, delay = 0) {
  if (state) change(state.form);
  refresh(delay);
}

/** @type {[id: string, event: string, listener: () => void][]} */
const listeners = [
  ["fields", "input", () => refresh(DEBOUNCE_MS)],
  ["from", "input", () => edit((form) => form.annotate([], "error"), DEBOUNCE_MS)],
  ["search", "input", () => state?.form.filter()],
  ["more", "click", () => state?.form.reveal()],
  ["example", "click", () => edit((form) => form.set((field) => field.example))],
  ["paste", "click", () => edit((form) => form.paste())],
  ["model", "change", chooseModel],
  ["switch-open", "click", () => attempt(open)],
  [
    "switch-stay",
    "click",
    () => {
      choice.value = state?.model.name ?? choice.value;
      choice.focus();
      chooseModel();
    },
  ],
  [
    "jump",
    "click",
    () => {
      section.focus({ preventScroll: true });
      section.scrollIntoView();
    },
  ],
  [
    "clear",
    "click",
    () => {
      if (state) state.pinned = null;
      edit((form) => form.set(() => ""));
    },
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
window.addEventListener("hashchange", () => location.reload());
setInterval(checkModel, MODEL_CHECK_MS);
attempt(start);

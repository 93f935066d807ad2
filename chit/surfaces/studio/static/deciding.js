// The next steps as buttons and forms. The server says what each asks for, and what it would write.

import { ONCE, load, post, redraw, reload } from "./api.js";
import { h } from "./dom.js";
import { commands, loaded, notice, section, text, worded } from "./parts.js";
import { diffOf } from "./patch.js";
import { link } from "./route.js";

/** The offer whose dialog is open, as it was then; the last refusal; and whether one is on its way. */
const now = { open: null, refused: null, isBusy: false };

export function forgetDecisions() {
  now.open = now.refused = null;
}

/** The second half of a double click may land on a button that the first has brought up. */
export function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

const nameOf = ({ of, command }) => `${of} ${command}`;

/** `place` is unique in the page, so that a refusal is shown once, by the offers that led to it. */
export function offers(given, place) {
  const refusal = now.refused?.place === place && notice({ ...now.refused, role: "alert" });
  if (!given.length && !refusal) return null;
  const groups = Object.groupBy(given, (offer) =>
    offer.asks ? "questions" : offer.label ? "buttons" : "typed",
  );
  const { questions = [], buttons = [], typed = [] } = groups;
  buttons.sort((a, b) => a.isMinor - b.isMinor);
  const leads = (offer) => offer === given[0] && !offer.isMinor;
  return h(
    "div.next",
    null,
    questions.map((offer) => answerForm(offer, place)),
    buttons.length > 0 &&
      h(
        "div.buttons",
        null,
        buttons.map((offer) => button(offer, place, leads(offer))),
      ),
    buttons.filter(leads).map(({ label, why }) => h("p.why", null, `${label}: ${why}`)),
    typed.length > 0 && commands(typed.map(({ command, why }) => [command, why])),
    refusal,
  );
}

function button(offer, place, leads) {
  function onclick() {
    if (!offer.confirms && !offer.fields.length) return decide(offer, place, {});
    Object.assign(now, { open: { offer, once: crypto.randomUUID() }, refused: null });
    redraw();
  }
  const state = { class: leads && "primary", "aria-disabled": now.isBusy && "true" };
  return h(
    "button.button",
    { key: nameOf(offer), title: offer.why, onclick, ...state },
    offer.label,
  );
}

/** Its key has the version, so what was typed for one question is never sent for the next. */
function answerForm(offer, place) {
  const [blank, ...others] = offer.fields;
  const onsubmit = (event) => decide(offer, place, valuesOf(event, offer));
  const word = (value, kind) =>
    submit(`${offer.label}${offer.label === "Answer" ? "" : ":"} ${value}`, kind, {
      key: value,
      name: blank.name,
      value,
    });
  return h(
    "form.answer",
    { key: `${nameOf(offer)} ${offer.seen}`, onsubmit },
    blank.kind === "gate"
      ? h("div.buttons", null, word("yes", "primary"), word("no"))
      : [[blank, ...others].map(field), submit(offer.label, "primary")],
  );
}

export function decisionDialog() {
  const close = () => {
    if (!now.open) return;
    forgetDecisions();
    redraw();
  };
  const onclose = ({ target }) => target.open || close(); // It comes late, perhaps once another is open.
  const props = { "aria-label": now.open?.offer.label, "data-wanted": now.open && "" };
  return h(
    "dialog.decision",
    { ...props, oncancel: close, onclose },
    now.open && form(now.open, close),
  );
}

function form({ offer, once }, close) {
  const { of, command, seen, label, confirms, fields } = offer;
  const preview = confirms && load(`preview/${of}`, { command, seen }, ONCE, once);
  const shown = preview?.data?.shown;
  const onsubmit = (event) => {
    const values = valuesOf(event, offer);
    if (shown || !confirms) decide(offer, "dialog", values, { once, shown });
  };
  const cancel = { type: "button", onclick: close, autofocus: !fields.length && "" };
  return h(
    "form",
    { key: once, onsubmit },
    h("header.name", null, h("h2", null, label)),
    h("div.body", { tabindex: 0 }, fields.map(field), confirms && loaded(preview, written)),
    h(
      "footer",
      null,
      now.refused && notice({ ...now.refused, role: "alert" }),
      h(
        "div.buttons",
        null,
        h("button.button", cancel, "Cancel"),
        submit(confirms ? "Confirm" : label, "primary", null, confirms && !shown),
      ),
    ),
  );
}

const written = ({ says, warnings = [], writes = [], texts = {} }) => [
  h("p.says", null, worded(says)),
  warnings.map((message) => notice({ tone: "warn", message })),
  Object.entries(texts).map(([title, body]) => section(title, null, text({ text: body }))),
  writes.map(({ message, change }, index) =>
    h(
      "section.write",
      { key: index },
      message && h("pre.text.message", { "aria-label": "Commit message" }, message.trim()),
      diffOf(change, "preview", { isFolded: writes.length > 3 }),
    ),
  ),
];

function submit(label, kind, props, isOff) {
  const state = { class: kind, "aria-disabled": (isOff || now.isBusy) && "true" };
  return h("button.button", { type: "submit", ...state, ...props }, label);
}

function field({ name, label, kind, value, options }, index) {
  const own = { name, value, required: "", autofocus: now.open && !index && "" };
  const onkeydown = ({ key, ctrlKey, metaKey, target }) =>
    key === "Enter" && (ctrlKey || metaKey) && target.form.requestSubmit();
  const area = () => h("textarea", { ...own, rows: 2, onkeydown });
  const option = (each) => h("option", { key: each }, each);
  const controls = {
    text: area,
    answer: area,
    line: () => h("input", own),
    number: () => h("input", { ...own, type: "number", step: "any" }),
    choice: () => h("select", own, options.map(option)),
  };
  return h("label.field", { key: name }, h("span", null, label), controls[kind]());
}

function valuesOf(event, offer) {
  event.preventDefault();
  const typed = new FormData(event.target, event.submitter);
  return Object.fromEntries(offer.fields.map(({ name }) => [name, typed.get(name)]));
}

async function decide({ of, command, seen, label }, place, values, named) {
  if (now.isBusy) return;
  Object.assign(now, { isBusy: true, refused: null });
  redraw();
  const decision = { command, seen, values, once: crypto.randomUUID(), ...named };
  const { data, error } = await post(`decide/${of}`, decision);
  if (data) now.open = null;
  else now.refused = { place, ...(error ?? unanswered(label)) };
  if (data?.runId) location.hash = link("runs", data.runId);
  await reload();
  now.isBusy = false;
  redraw();
}

const unanswered = (label) => ({
  message: `“${label}” failed: Studio could not be reached.`,
  help: "Once it is back, see how things stand before you try again.",
});

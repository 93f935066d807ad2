// The pieces that several views use.

import { h } from "./dom.js";
import { here, route } from "./route.js";

const TONES = {
  live: ["running"],
  good: [
    "ok",
    "done",
    "won",
    "passed",
    "completed",
    "converged",
    "applied",
    "review_ready",
    "ready_for_review",
  ],
  bad: [
    "failed",
    "did-not-converge",
    "interrupted",
    "damaged",
    "timeout",
    "cannot-start",
    "broken",
  ],
  warn: [
    "blocked",
    "needs-decision",
    "paused",
    "waiting",
    "conflicted",
    "unmet",
    "continue",
    "needs_human",
    "needs_attention",
    "needs_driving",
    "ready_for_apply",
    "at_gate",
    "refused",
  ],
  off: ["cancelled", "stopped", "skipped", "undone", "lost", "cleaned_up"],
};

const WORDS = { continue: "not met", unmet: "not met", at_gate: "waits for your review" };

// Each tone has a shape of its own, so colour is never the only sign.
const SHAPES = {
  live: "M8 1.5A6.5 6.5 0 0 1 14.5 8",
  good: "m5.2 8.2 2 2 3.6-4.2",
  bad: "m5.7 5.7 4.6 4.6m0-4.6-4.6 4.6",
  warn: "M8 4.7v3.8m0 2.6v.1",
  off: "M5.3 8h5.4",
  idle: "",
};

export const tone = (status) =>
  Object.keys(TONES).find((name) => TONES[name].includes(status)) ?? "idle";

export const spoken = (status) => WORDS[status] ?? status.replace(/[-_]/g, " ");

export function icon(status, place) {
  const named = { role: "img", "aria-label": spoken(status) };
  return h(
    "svg.icon",
    { class: tone(status), viewBox: "0 0 16 16", width: 16, height: 16, ...named, ...place },
    h("circle", { cx: 8, cy: 8, r: 6.5 }),
    h("path", { d: SHAPES[tone(status)] }),
  );
}

export const badge = (status) =>
  h("span.badge", { class: tone(status) }, icon(status, { "aria-hidden": "true" }), spoken(status));

export const tag = (text, kind) => h("span.tag", { class: kind }, text);

/** A message, with what is in backticks set as code. They stay, since a model may have meant them. */
export const worded = (message) =>
  message.split(/(`[^`\n]+`)/).map((part, index) => (index % 2 ? h("code", null, part) : part));

export const notice = ({ tone = "bad", message, help, role }) =>
  h(
    "div.notice",
    { class: tone, role },
    h("p.message", null, worded(message)),
    help && h("p.help", null, worded(help)),
  );

/** Draws loaded data, or else says why there is none. */
export function loaded({ data, error }, draw) {
  if (error) return notice(error);
  return data ? draw(data) : h("p.loading", null, "Loading…");
}

export const empty = (title, ...more) => h("div.empty", null, h("h2", null, title), more);

export const section = (title, aside, ...body) =>
  h(
    "section",
    { key: title },
    h("header.heading", null, h("h2", null, title), aside && h("span.aside", null, aside)),
    body,
  );

/** Pairs of a name and a value. Those without a value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    null,
    pairs
      .filter(([, value]) => value)
      .map(([name, value]) => h("div", { key: name }, h("dt", null, name), h("dd", null, value))),
  );

export const text = ({ text, cut }) => [h("pre.text", null, text), cut && h("p.cut", null, cut)];

/** A command's output, in a frame that opens at its end and stays there as more comes. */
export const output = (printed) =>
  h("div.output", { tabindex: 0, role: "group", "aria-label": "Output" }, h("pre", null, printed));

export const code = (value, title) => value && h("code", { title }, value);

export const PERIODS = [
  ["", "All time"],
  ["1", "Today"],
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
];

/** A list that sets one key of the address. Each option is `[value, words]`. */
export function choice(label, key, options) {
  const value = route().query[key] ?? "";
  const onchange = ({ target }) => (location.hash = here({ [key]: target.value, older: null }));
  const option = ([each, words]) => h("option", { key: each, value: each }, words);
  const isKnown = options.some(([each]) => each === value);
  return h(
    "select",
    { key, "aria-label": label, class: value && "set", value: isKnown ? value : "", onchange },
    options.map(option),
  );
}

export const line = (...parts) =>
  h(
    "p.line",
    null,
    parts.filter(Boolean).map((part) => h("span", null, part)),
  );

/** The props of a link to an address, or of one that calls a function in place of that. */
export function going(to) {
  if (typeof to !== "function") return { href: to };
  return { href: location.hash, onclick: (event) => (event.preventDefault(), to(event)) };
}

/** Links to the pages on either side. Each is `[label, where it is going or null]`. */
export function pager(label, before, after, between) {
  const side = ([name, to], key) =>
    h("a.button", { key, ...going(to), "aria-disabled": !to && "true" }, name);
  if (!before[1] && !after[1]) return null;
  const middle = h("span", null, between);
  return h(
    "nav.pager",
    { "aria-label": label },
    side(before, "before"),
    middle,
    side(after, "after"),
  );
}

export const commands = (advice) =>
  h(
    "ul.commands",
    null,
    advice.map(([command, why]) =>
      h(
        "li",
        { key: command },
        h(
          "button",
          { type: "button", title: "Copy", onclick: (event) => copy(command, event.currentTarget) },
          command,
        ),
        h("span", null, why),
      ),
    ),
  );

async function copy(command, button) {
  await navigator.clipboard.writeText(command);
  button.dataset.copied = "";
  setTimeout(() => delete button.dataset.copied, 1200);
}

/** The `tabindex` of each link in a list that Tab enters once and the arrow keys move through. */
export function tabStops(keys, current) {
  const stop = keys.includes(current) ? current : keys[0];
  return (key) => ({
    tabindex: key === stop ? 0 : -1,
    "aria-current": key === current && "true",
    "data-item": "",
  });
}

// The keyboard: arrows within lists, Escape out of a step, `/` to search, and focus that is never lost.

import { here, route } from "./route.js";

const MOVES = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, Home: -1e9, End: 1e9 };

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const list = event.target.closest("[data-list]");
  const items = [...(list?.querySelectorAll("[data-item]") ?? [])];
  if (items.length && event.key in MOVES) {
    const index = items.indexOf(event.target) + MOVES[event.key];
    const item = items[Math.max(0, Math.min(index, items.length - 1))];
    for (const each of items) each.setAttribute("tabindex", each === item ? 0 : -1);
    item.focus();
    event.preventDefault();
  } else if (event.key === "Escape" && route().query.step && !event.target.closest("dialog")) {
    location.hash = here({ step: null });
  } else if (event.key === "/" && !event.target.closest("input, textarea, dialog")) {
    document.querySelector("[type=search]")?.focus();
    event.preventDefault();
  }
}

let opener = null;

/** Make a change to the page. If that hides what had the focus, the focus goes to what is new. */
export function keepingFocus(change) {
  const before = document.activeElement;
  const hadStep = document.querySelector(".step");
  change();
  const step = document.querySelector(".step");
  if (step && !hadStep) {
    opener = before;
    step.focus();
  } else if (before !== document.body && !shown(before) && !shown(document.activeElement)) {
    const panes = ["main", ".sidebar"].map((pane) => document.querySelector(pane));
    [hadStep && !step && opener, step, ...panes].find(shown)?.focus();
  }
}

const shown = (element) =>
  element && element !== document.body && element.getClientRects().length > 0;

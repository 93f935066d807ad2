// The list of runs, with its search box and filters.

import { IDLE, load, redraw } from "./api.js";
import { h } from "./dom.js";
import { runEntry } from "./entries.js";
import { count, number } from "./format.js";
import { PERIODS, choice, commands, empty, loaded, spoken } from "./parts.js";
import { here, link, route } from "./route.js";
import { sidebar } from "./sidebar.js";
import { waiting, waitingEntries } from "./waiting.js";

const MOST_WAITING = 4;
const WAITING = "Waiting for you";

export function runList() {
  const { q, status, routine, days, older } = route().query;
  const isFiltered = Boolean(q?.trim() || status || routine || days);
  const slot = load("runs", { q, status, routine, days, from: older }, IDLE / 2);
  const first = slot.data && (slot.data.live[0] ?? slot.data.past[0]);
  const due = waiting();
  const groups = (data) =>
    isFiltered ? found(data) : due.data || due.error ? all(data, !older && due.data) : null;
  return {
    first: first?.runId,
    nothing: slot.data?.total === 0 && !slot.data.routines.length && !isFiltered && welcome(),
    list: [filters(slot.data ?? {}), loaded(slot, groups)],
  };
}

function found({ past, total, ...pages }) {
  if (!total) return h("p.quiet.none", { role: "status" }, "No run fits.");
  return sidebar({ [`${count(total, "run")} found`]: past.map(runEntry) }, pages);
}

function all({ live, past, ...pages }, due) {
  const shown = due ? waitingEntries(due).slice(0, MOST_WAITING) : [];
  const others = (runs) => runs.map(runEntry).filter(({ id }) => !shown.some((e) => e.id === id));
  const rest =
    due?.total > shown.length &&
    h("a.link.all", { href: link("waiting") }, `See all ${number(due.total)} that wait`);
  const groups = { [WAITING]: shown, Live: others(live), Past: others(past) };
  return sidebar(groups, pages, { [WAITING]: rest });
}

function filters({ routines = [], statuses = [] }) {
  const { q = "", routine } = route().query;
  function oninput({ target }) {
    history.replaceState(null, "", here({ q: target.value, older: null }));
    redraw();
  }
  const search = {
    "aria-label": "Search runs",
    placeholder: "Search runs",
    "aria-keyshortcuts": "/",
  };
  const named = (values, say) => values.map((value) => [value, say(value)]);
  const known = [...new Set([...routines, routine ?? ""])].filter(Boolean);
  return h(
    "search.filters",
    null,
    h("input", { type: "search", value: q, oninput, ...search }),
    choice("Status", "status", [["", "Status"], ...named(statuses, spoken)]),
    choice("Routine", "routine", [["", "Routine"], ...named(known, String)]),
    choice("Started", "days", PERIODS),
  );
}

const welcome = () =>
  empty(
    "No runs yet",
    h("p", null, "Start one in a terminal. It shows up here as it goes."),
    commands([
      ["chit init", "write a first routine"],
      ["chit routines", "list what can be run"],
      ["chit run ROUTINE", "run one"],
    ]),
  );

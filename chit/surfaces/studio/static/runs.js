// The list of runs.

import { IDLE, load } from "./api.js";
import { h } from "./dom.js";
import { cost, duration, number, when } from "./format.js";
import { commands, empty, icon, line, loaded, pager, spoken, tabStops } from "./parts.js";
import { here, link, route } from "./route.js";

export function runList() {
  const slot = load("runs", { from: route().query.older }, IDLE / 2);
  const first = slot.data && (slot.data.live[0] ?? slot.data.past[0]);
  const none = slot.data && !first && slot.data.before == null;
  return {
    project: slot.data?.project,
    first: first?.runId,
    nothing: none && welcome(),
    list: loaded(slot, ({ live, past, ...pages }) =>
      sidebar({ Live: live.map(entry), Past: past.map(entry) }, pages),
    ),
  };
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

const entry = (run) => ({
  id: run.runId,
  status: run.status,
  title: run.routineId ?? run.runId,
  at: run.startedAt,
  about: run.about,
  facts: [
    run.elapsedMs != null && duration(run.elapsedMs),
    run.rehearsal ? "rehearsal" : cost(run.usage).replace("unknown", "cost unknown"),
  ],
});

/** Groups of entries under their headings. They share a parent, so one can move and keep focus. */
export function sidebar(groups, { before, after }) {
  const { kind, id, query } = route();
  const stops = tabStops(Object.values(groups).flatMap((group) => group.map((e) => e.id)), id);
  const row = (each) =>
    h(
      "a.entry",
      { key: each.id, href: link(kind, each.id, { older: query.older }), ...stops(each.id) },
      icon(each.status, { "aria-hidden": "true" }),
      h("strong", null, each.title),
      h("time", null, each.at && when(each.at)),
      each.about && h("p.about", null, each.about),
      line(spoken(each.status), ...each.facts),
    );
  const rows = Object.entries(groups).map(
    ([title, group]) => group.length > 0 && [h("h2", { key: title }, title), group.map(row)],
  );
  const page = (start) => start != null && here({ older: start });
  const place = query.older && `from ${number(Number(query.older) + 1)}`;
  return [
    h("div.entries", { key: query.older, "data-list": "" }, rows),
    pager("Pages of the list", ["Newer", page(before)], ["Older", page(after)], place),
  ];
}

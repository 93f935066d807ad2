// The list of runs.

import { IDLE, load } from "./api.js";
import { h } from "./dom.js";
import { commands, empty, loaded } from "./parts.js";
import { route } from "./route.js";
import { sidebar } from "./sidebar.js";

export function runList() {
  const slot = load("runs", { from: route().query.older }, IDLE / 2);
  const first = slot.data && (slot.data.live[0] ?? slot.data.past[0]);
  const none = slot.data && !first && slot.data.before == null;
  return {
    project: slot.data?.project,
    first: first?.runId,
    nothing: none && welcome(),
    list: loaded(slot, ({ live, past, ...pages }) => {
      const { true: paused = [], false: over = [] } = Object.groupBy(past.map(entry), isPaused);
      return sidebar({ Live: live.map(entry), "Waiting for you": paused, Past: over }, pages);
    }),
  };
}

const isPaused = (run) => run.status === "paused";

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
  facts: [run.time, run.rehearsal ? "rehearsal" : run.price?.replace("unknown", "cost unknown")],
});

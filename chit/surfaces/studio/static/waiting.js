// The list of all that waits for a person. Its count is on every page.

import { IDLE, load } from "./api.js";
import { h } from "./dom.js";
import { jobEntry, runEntry } from "./entries.js";
import { empty, loaded } from "./parts.js";
import { route } from "./route.js";
import { sidebar } from "./sidebar.js";

export function waiting() {
  const { kind, query } = route();
  return load("waiting", { from: kind === "waiting" && query.older }, IDLE / 2);
}

export const waitingEntries = ({ jobs, runs }) => [...jobs.map(jobEntry), ...runs.map(runEntry)];

export function waitingList() {
  const slot = waiting();
  const none = h("p.quiet.none", null, "Nothing waits for you.");
  const about = "Questions, gates, stopped work and patches to apply show up here.";
  return {
    first: slot.data && waitingEntries(slot.data)[0]?.id,
    nothing: slot.data?.total === 0 && empty("Nothing waits for you", h("p", null, about)),
    list: loaded(slot, (data) =>
      data.total ? sidebar({ "Waiting for you": waitingEntries(data) }, data) : none,
    ),
  };
}

// The routines and recipes of the config, each with its graph and worst case before it has run.

import { agents } from "./agents.js";
import { IDLE, load } from "./api.js";
import { UNREADABLE, diagnostics } from "./config.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { programGraph } from "./graph.js";
import { code, commands, empty, facts, line, loaded, notice, section, tag } from "./parts.js";
import { sidebar } from "./sidebar.js";

export function routineList() {
  const slot = load("routines");
  const { routines = [], isWhole } = slot.data ?? {};
  const entry = ({ id, kind, layer, description }) => ({
    id,
    status: kind ?? "broken",
    title: id,
    about: description,
    facts: [layer],
  });
  const none = empty("No routines yet", commands([["chit init", "write a first one"]]));
  return {
    first: routines[0]?.id,
    nothing: slot.data && !routines.length && (isWhole ? none : notice(UNREADABLE)),
    list: loaded(slot, () => sidebar({ Routines: routines.map(entry) }, {})),
  };
}

export function routineView(id) {
  return loaded(load(`routines/${id}`, {}, IDLE), (routine) => [
    h(
      "header.title",
      null,
      h("div.name", null, h("h1", null, id), routine.layer && tag(routine.layer, routine.layer)),
      routine.description && h("p.about", null, routine.description),
      routine.kind && line(routine.kind, count(routine.steps, "step"), code(routine.file)),
    ),
    routine.kind && summary(routine),
    diagnostics(routine.diagnostics),
    routine.kind && section("Topology", null, h("div.card", null, programGraph(routine))),
    agents(routine.agents),
  ]);
}

function summary({ id, digest, inputs, longest, worstCase: { calls, callsWithRepeats } }) {
  const repeats = callsWithRepeats > calls ? ` (${number(callsWithRepeats)} with repeats)` : "";
  const input = ({ name, type, required, default: usual }) =>
    `${name} (${type}${required ? "" : usual == null ? ", optional" : `, by default ${usual}`})`;
  return [
    facts([
      ["Worst case", `${count(calls, "call")}${repeats}, ${longest ?? "no time limit"}`],
      ["Digest", code(digest)],
      ["Inputs", inputs.map(input).join("\n")],
    ]),
    digest && h("div.next", null, commands([[`chit run ${id}`, "start it, in a terminal"]])),
  ];
}

// One run: how it stands, what to type next, and its tabs.

import { IDLE, LIVE, ONCE, load, post } from "./api.js";
import { h } from "./dom.js";
import { count, moment, number, short } from "./format.js";
import { graph, legend } from "./graph.js";
import { badge, commands, facts, line, loaded, notice, section, tag, text } from "./parts.js";
import { patchView } from "./patch.js";
import { here, link, route } from "./route.js";
import { timeline } from "./timeline.js";

/** The run whose stop button was pressed once, and the last refusal to stop. */
const stop = { armed: null, refused: null };

export function runView(id, redraw) {
  const slot = load(`runs/${id}`);
  slot.every = slot.data?.status === "running" ? LIVE : IDLE;
  return loaded(slot, (run) => {
    const views = { steps, output, patch: patchView, details };
    const tab = Object.keys(views).find((name) => name === route().query.tab) ?? "steps";
    const { advice, applied } = load(`runs/${id}/next`, { status: run.status }, IDLE * 5).data ?? {};
    return [
      heading(run, applied, redraw),
      stop.refused?.id === run.runId && notice(stop.refused),
      run.notices.map(notice),
      advice?.length !== 0 && h("div.next", null, commands(advice ?? [])),
      tabs(run, tab),
      h("div.tab", { key: tab }, views[tab](run)),
    ];
  });
}

function heading(run, applied, redraw) {
  return h(
    "header.title",
    null,
    h(
      "div.name",
      null,
      h("h1", null, run.routineId),
      h("span.standing", { role: "status" }, badge(run.status)),
      applied && tag("applied", "good"),
      run.rehearsal && tag("rehearsal"),
      run.status === "running" && stopButton(run, redraw),
    ),
    run.about && h("p.about", null, run.about),
    line(
      h("code", null, run.runId),
      moment(run.startedAt),
      run.time,
      run.iterations && count(run.iterations, "iteration"),
      run.rehearsal ? "no model was called" : run.cost,
      run.partOf && ["part of ", h("a.link", { href: link("plans", run.partOf) }, run.partOf)],
    ),
  );
}

function stopButton({ runId: id, stopping }, redraw) {
  const armed = stop.armed === id;
  async function onclick({ currentTarget }) {
    if (stopping) return;
    currentTarget.focus();
    stop.armed = armed ? null : id;
    if (armed) {
      const refusal = await post(`runs/${id}/stop`);
      stop.refused = refusal && { ...refusal, id };
    }
    redraw();
  }
  function onblur() {
    stop.armed = null;
    setTimeout(redraw); // The button may be losing its focus to a drawing that is under way.
  }
  const label = stopping ? "Stopping…" : armed ? "Press again to stop" : "Stop run";
  const state = { class: armed && "armed", "aria-disabled": stopping && "true" };
  return h("button.button.stop", { onclick, onblur, ...state }, label);
}

function tabs(run, current) {
  const tab = (name, title, size) => {
    const href = here({ tab: name !== "steps" && name, step: null, at: null, from: null });
    const props = { key: name, href, "aria-current": name === current && "page" };
    return h("a", props, title, size && h("span.size", null, number(size)));
  };
  return h(
    "nav.tabs",
    { "aria-label": "Views of the run" },
    tab("steps", "Steps"),
    run.hasOutput && tab("output", "Output"),
    run.files > 0 && tab("patch", "Patch", run.files),
    tab("details", "Details"),
  );
}

const program = (run) => load(`runs/${run.runId}/program`, {}, ONCE);

function steps(run) {
  const { step, from } = route().query;
  const every = run.status === "running" ? LIVE : IDLE;
  const slot = load(`runs/${run.runId}/steps`, { step, from, status: run.status }, every);
  const { states = {}, iteration } = slot.data ?? {};
  const looping = run.iterations != null;
  const drawing = (given) =>
    given.graph
      ? [graph(given.graph, states, (key) => here({ step: key })), legend(given.graph)]
      : notice({ tone: "note", message: `${count(given.steps, "step")} are too many to draw.` });
  return [
    section(
      "Topology",
      looping && iteration && `iteration ${iteration}`,
      h("div.card", null, origin(run), loaded(program(run), drawing)),
    ),
    section(
      "Timeline",
      null,
      loaded(slot, (data) => timeline(data, looping)),
    ),
  ];
}

function origin({ recipe, sources, digest }) {
  const code = (value, title) => value && h("code", { title }, value);
  return facts([
    ["Recipe", code(recipe?.id)],
    ["Manifest", code(recipe?.manifestPath)],
    ["Config read", !recipe && code(sources.join(", "))],
    ["Digest", code(short(digest), digest)],
  ]);
}

const output = (run) => loaded(load(`runs/${run.runId}/output`, {}, ONCE), text);

function details(run) {
  const about = ({ facts: known, inputs }) => [
    Object.entries(inputs).map(
      ([name, value]) => value && section(name, "input", text({ text: value })),
    ),
    section(
      "This run",
      null,
      facts(Object.entries(known).map(([k, v]) => [k, h("code", null, v)])),
    ),
  ];
  const agent = (each) =>
    h(
      "div.agent",
      { key: each.name },
      line(
        h("strong", null, each.name),
        h("code", null, each.binding),
        each.effort && `effort ${each.effort}`,
        each.permission === "none" ? "no file access" : each.permission,
        each.shell && "shell",
        each.env.length && `env ${each.env.join(", ")}`,
      ),
      text({ text: each.instructions }),
    );
  return [
    loaded(load(`runs/${run.runId}/details`), about),
    loaded(
      program(run),
      ({ agents }) => agents.length > 0 && section("Agents", null, agents.map(agent)),
    ),
  ];
}

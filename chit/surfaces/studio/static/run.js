// One run: how it stands, what can be done about it, and its tabs.

import { agents } from "./agents.js";
import { IDLE, LIVE, ONCE, load } from "./api.js";
import { offers } from "./deciding.js";
import { h } from "./dom.js";
import { forkView } from "./fork.js";
import { count, moment, number, short } from "./format.js";
import { programGraph } from "./graph.js";
import { badge, code, facts, line, loaded, notice, section, tag, text } from "./parts.js";
import { patchView } from "./patch.js";
import { here, link, route } from "./route.js";
import { timeline } from "./timeline.js";

export function runView(id) {
  const slot = load(`runs/${id}`);
  slot.every = slot.data?.isLive ? LIVE : IDLE;
  return loaded(slot, (run) => {
    const views = { steps, output, patch: patchView, fork: forkView, details };
    const tab = Object.keys(views).find((name) => name === route().query.tab) ?? "steps";
    const { data, error } = load(`runs/${id}/next`, { version: run.version, off: run.stopping });
    // Offers are for the run as it is shown, so those of any other version are held back.
    const next = data?.version === run.version ? data : { offers: [] };
    const { id: task, refusal } = next.task ?? {};
    return [
      heading(run, next),
      refusal && notice({ tone: "warn", message: `${run.partOf} refused \`${task}\`: ${refusal}` }),
      run.notices.map(notice),
      error && notice(error),
      h("div.decide", null, offers(next.offers, "run")),
      tabs(run, tab),
      h("div.tab", { key: tab }, views[tab](run)),
    ];
  });
}

function heading(run, { applied, task }) {
  const to = (section, id) => h("a.link", { href: link(section, id) }, id);
  return h(
    "header.title",
    null,
    h(
      "div.name",
      null,
      h("h1", null, run.routineId),
      h("span.standing", { role: "status" }, badge(task?.refusal ? "refused" : run.status)),
      run.stopping && tag("stopping"),
      applied && tag("applied", "good"),
      run.rehearsal && tag("rehearsal"),
    ),
    run.about && h("p.about", null, run.about),
    line(
      code(run.runId),
      moment(run.startedAt),
      run.time,
      run.iterations && count(run.iterations, "iteration"),
      run.rehearsal ? "no model was called" : run.cost,
      run.partOf && [task ? `${task.id}, of ` : "part of ", to("plans", run.partOf)],
      run.revises && ["follows up ", to("runs", run.revises.at(-1))],
    ),
  );
}

function tabs(run, current) {
  const tab = (name, title, size, fork) => {
    const cleared = { step: null, at: null, from: null, only: null };
    const href = here({ tab: name !== "steps" && name, fork, ...cleared });
    const isCurrent =
      name === current && (!fork || fork === (route().query.fork ?? run.forks[0].key));
    const props = { key: fork ?? name, href, "aria-current": isCurrent && "page" };
    return h("a", props, title, size > 0 && h("span.size", null, number(size)));
  };
  const forkTab = ({ key, path, kind, size }) => {
    const title = kind === "attempts" ? "Attempts" : "Items";
    return tab("fork", run.forks.length > 1 ? `${title} of ${path}` : title, size, key);
  };
  return h(
    "nav.tabs",
    { "aria-label": "Views of the run" },
    tab("steps", "Steps"),
    run.forks.map(forkTab),
    run.hasOutput && tab("output", "Output"),
    (run.change || current === "patch") && tab("patch", "Patch", run.files),
    tab("details", "Details"),
  );
}

const program = (run) => load(`runs/${run.runId}/program`, {}, ONCE);

function steps(run) {
  const { step, from } = route().query;
  const query = { step, from, version: run.version };
  const slot = load(`runs/${run.runId}/steps`, query, run.isLive ? LIVE : IDLE);
  const { states = {}, iteration } = slot.data ?? {};
  const looping = run.iterations != null;
  const drawing = (given) => programGraph(given, states, (key) => here({ step: key }));
  return [
    section(
      "Timeline",
      null,
      loaded(slot, (data) => timeline(data, looping)),
    ),
    section(
      "Topology",
      looping && iteration && `iteration ${iteration}`,
      h("div.card", null, origin(run), loaded(program(run), drawing)),
    ),
  ];
}

const origin = ({ recipe, sources, digest }) =>
  facts([
    ["Recipe", code(recipe?.id)],
    ["Manifest", code(recipe?.manifestPath)],
    ["Config read", !recipe && code(sources.join(", "))],
    ["Digest", code(short(digest), digest)],
  ]);

const output = (run) =>
  loaded(load(`runs/${run.runId}/output`, { version: run.version }, ONCE), text);

function details(run) {
  const about = ({ facts: known, inputs }) => [
    Object.entries(inputs).map(
      ([name, value]) => value && section(name, "input", text({ text: value })),
    ),
    section("This run", null, facts(Object.entries(known).map(([k, v]) => [k, code(v)]))),
  ];
  return [
    loaded(load(`runs/${run.runId}/details`), about),
    loaded(program(run), (given) => agents(given.agents)),
  ];
}

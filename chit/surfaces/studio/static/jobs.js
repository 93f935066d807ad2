// Plans and batches: their lists, and one with its tasks. Each task leads to its run.

import { IDLE, load } from "./api.js";
import { h } from "./dom.js";
import { count, moment, number, short } from "./format.js";
import { graph } from "./graph.js";
import { badge, commands, empty, facts, icon, line, loaded, notice, pager } from "./parts.js";
import { section, spoken, text, tone } from "./parts.js";
import { here, link, route } from "./route.js";
import { sidebar } from "./sidebar.js";

const KINDS = {
  plans: {
    name: "plan",
    noun: "step",
    title: "Steps",
    about: "A plan runs its steps one at a time on a branch, and you approve each commit.",
  },
  batches: {
    name: "batch",
    noun: "task",
    title: "Tasks",
    about: "A batch's tasks run at the same time, and it leaves a branch for each.",
  },
};

export function jobList(kind) {
  const { name, noun, about } = KINDS[kind];
  const slot = load(kind, { from: route().query.older });
  const { jobs = [], damage = [], project, before } = slot.data ?? {};
  const entry = (job) => ({
    id: job.id,
    status: job.status,
    title: job.title ?? job.id,
    at: job.createdAt,
    about: Object.entries(job[`${noun}s`])
      .map(([status, n]) => `${n} ${spoken(status)}`)
      .join(", "),
    facts: [job.title && job.id],
  });
  const groups = { Live: [], "Waiting for you": [], Past: [] };
  for (const job of jobs) groups[job.group].push(entry(job));
  const start = commands([[`chit ${name} start FILE`, "see what it would run"]]);
  const none = slot.data && !jobs.length && !damage.length && before == null;
  return {
    project,
    first: jobs[0]?.id,
    nothing: none && empty(`No ${kind} yet`, h("p", null, about), start),
    list: loaded(slot, (pages) => [damage.map(notice), sidebar(groups, pages)]),
  };
}

export function jobView(kind, id) {
  const from = Number(route().query.from ?? 0);
  return loaded(load(`jobs/${id}`, { from }, IDLE / 2), (job) => {
    const { name, noun, title } = KINDS[kind];
    // A run knows the id of what started it, but not whether that is a plan or a batch.
    if (job.kind !== name) location.replace(link(kind === "plans" ? "batches" : "plans", id));
    const page = (start) => start != null && here({ from: start });
    const place = `${number(from + 1)}–${number(from + job.tasks.length)} of ${number(job.total)}`;
    return [
      h(
        "header.title",
        null,
        h(
          "div.name",
          null,
          h("h1", null, job.title ?? job.id),
          h("span.standing", { role: "status" }, badge(job.status)),
        ),
        line(
          job.title && h("code", null, job.id),
          moment(job.createdAt),
          count(job.total, noun),
          job.maxParallel && `${job.maxParallel} at once`,
          job.cost,
        ),
      ),
      job.drift && notice({ tone: "warn", message: DRIFT, help: job.drift.join("\n") }),
      job.next.length && h("div.next", null, commands(job.next)),
      section("Topology", null, h("div.card", null, approval(job), job.graph && drawing(job))),
      section(
        title,
        null,
        pager("Pages of tasks", ["Earlier", page(job.before)], ["Later", page(job.after)], place),
        h("div.card", null, job.tasks.map(task)),
      ),
    ];
  });
}

const DRIFT = "What would run is no longer what was approved.";

const code = (value) => value && h("code", null, value);
const hash = (value) => value && h("code", { title: value }, short(value));
const branch = (name, { merged, branchGone }) =>
  name && [code(name), merged && ", merged", branchGone && ", deleted"];
const runLink = (id) => h("a.link", { href: link("runs", id) }, h("code", null, id));

const approval = (job) =>
  facts([
    ["Base", hash(job.baseSha)],
    ["Branch", branch(job.integrationBranch, job)],
    ["Cluster", code(job.cluster)],
    ["Approval", hash(job.approvalHash)],
  ]);

const drawing = (job) => graph(job.graph, job.states, (run) => link("runs", run));

function task(each) {
  const { activity, changedFiles: files, earlierRuns } = each;
  const handoffs = each.acceptedHandoffs ?? each.pendingHandoffs;
  const doing = activity && `iteration ${activity.iteration}: ${activity.phase}`;
  return h(
    "div.task",
    { key: each.id },
    h(
      "details.setting",
      null,
      h(
        "summary",
        null,
        icon(each.status, { "aria-hidden": "true" }),
        h("strong", null, each.id),
        h("span.quiet", null, each.title),
        h("span.remark", { class: tone(each.status) }, doing ?? spoken(each.status)),
        h("span.figure", null, each.time),
        h("span.figure", null, each.price),
      ),
      facts([
        ["Run", each.run_id && runLink(each.run_id)],
        ["Earlier runs", earlierRuns?.map((id) => [runLink(id), " "])],
        ["Recipe", code(each.recipe)],
        ["Manifest", code(each.manifest)],
        ["Digest", hash(each.digest)],
        ["Claims", code(each.claimedPaths?.join("\n"))],
        ["Changed", code(files?.slice(0, 50).join("\n"))],
        ["And", files?.length > 50 && count(files.length - 50, "more file")],
        [
          "Handoffs",
          handoffs?.map(({ id, path, status }) => `${id}: ${path}, ${status}`).join("\n"),
        ],
        ["Branch", branch(each.branch, each)],
        ["Commit", hash(each.commit)],
        ["Brief", text({ text: each.body })],
      ]),
    ),
    each.error &&
      notice({ tone: tone(each.status) === "bad" ? "bad" : "warn", message: each.error }),
    ...(each.warnings ?? []).map((message) => notice({ tone: "warn", message })),
  );
}

// Plans and batches: their lists, and one with its tasks. What needs a person comes first.

import { IDLE, load } from "./api.js";
import { offers } from "./deciding.js";
import { h } from "./dom.js";
import { SECTION_OF, jobEntry } from "./entries.js";
import { count, moment, number, short } from "./format.js";
import { graph } from "./graph.js";
import { badge, code, commands, empty, facts, icon, line, loaded, notice } from "./parts.js";
import { output, pager, section, spoken, text, tone } from "./parts.js";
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
const DRIFT = "What would run is no longer what was approved.";
const MERGED = { merged: "done", unchanged: "skipped", left_out: "failed", skipped: "skipped" };

export function jobList() {
  const { kind, query } = route();
  const { name, about } = KINDS[kind];
  const slot = load(kind, { from: query.older });
  const { jobs = [], damage = [], before } = slot.data ?? {};
  const groups = { "Waiting for you": [], Live: [], Past: [] };
  for (const job of jobs) groups[job.group].push(jobEntry(job));
  const start = commands([[`chit ${name} start FILE`, "see what it would run"]]);
  const none = slot.data && !jobs.length && !damage.length && before == null;
  return {
    first: jobs[0]?.id,
    nothing: none && empty(`No ${kind} yet`, h("p", null, about), start),
    list: loaded(slot, (pages) => [damage.map(notice), sidebar(groups, pages)]),
  };
}

export function jobView(id) {
  const from = Number(route().query.from ?? 0);
  return loaded(load(`jobs/${id}`, { from }, IDLE / 2), (job) => {
    const own = SECTION_OF[job.kind];
    // A run knows the id of what started it, but not whether that is a plan or a batch.
    if (![own, "waiting"].includes(route().kind)) location.replace(link(own, id));
    const page = (start) => start != null && here({ from: start });
    const place = `${number(from + 1)}–${number(from + job.tasks.length)} of ${number(job.total)}`;
    return [
      heading(job, KINDS[own].noun),
      job.drift && notice({ tone: "warn", message: DRIFT, help: job.drift.join("\n") }),
      job.obstacle && notice({ tone: "warn", ...job.obstacle }),
      offers(job.offers, "job"),
      job.merge && merge(job.merge),
      section(
        KINDS[own].title,
        null,
        pager("Pages of tasks", ["Earlier", page(job.before)], ["Later", page(job.after)], place),
        h("div.card", null, job.tasks.map(task)),
      ),
      section("Topology", null, h("div.card", null, approval(job), job.graph && drawing(job))),
    ];
  });
}

const heading = (job, noun) =>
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
      job.title && code(job.id),
      moment(job.createdAt),
      count(job.total, noun),
      job.maxParallel && `${job.maxParallel} at once`,
      job.cost,
    ),
  );

const hash = (value) => value && code(short(value), value);
const branch = (name, { merged, branchGone }) =>
  name && [code(name), merged && ", merged", branchGone && ", deleted"];
const runLink = (id) => h("a.link", { href: link("runs", id) }, code(id));

const approval = (job) =>
  facts([
    ["Base", hash(job.baseSha)],
    ["Branch", branch(job.integrationBranch, job)],
    ["Cluster", code(job.cluster)],
    ["Approval", hash(job.approvalHash)],
  ]);

const drawing = (job) => graph(job.graph, job.states, (run) => link("runs", run));

function merge({ isRunning, error, branch, tasks, checks, edited }) {
  if (isRunning)
    return section("Merge", null, h("p.signal", null, icon("running"), "Merging and testing…"));
  const failure = error && notice({ message: `The last merge changed no branch: ${error}` });
  if (!tasks.length) return section("Merge", null, failure);
  const merged = tasks.filter((each) => each.status === "merged");
  const row = ({ id, status, reason, output: printed }) =>
    h(
      "div.command",
      { key: id },
      h("p", null, icon(MERGED[status]), h("strong", null, id), `${spoken(status)}: ${reason}`),
      printed && output(printed),
    );
  return section(
    "Merge",
    `${number(merged.length)} of ${number(tasks.length)} merged`,
    failure,
    facts([
      ["Branch", code(branch)],
      ["Passed on its tip", checks.length ? code(checks.join("\n")) : "nothing, so it is untested"],
      ["Checks changed", code(edited.join("\n"))],
    ]),
    tasks.filter((each) => each.status !== "merged").map(row),
  );
}

function task(each) {
  const { activity, changedFiles: files, earlierRuns, run_id: run } = each;
  const handoffs = each.acceptedHandoffs ?? each.pendingHandoffs;
  const doing = activity && `iteration ${activity.iteration}: ${activity.phase}`;
  const patch = { href: link("runs", run, { tab: "patch" }) };
  return h(
    "div.task",
    { key: each.id, class: each.needsYou && "due" },
    h(
      "details.setting",
      null,
      h(
        "summary",
        null,
        icon(each.status, { "aria-hidden": "true" }),
        h("strong", null, each.id),
        h("span.quiet", null, each.title),
        h("span.remark", { class: tone(each.status) }, doing ?? each.reason ?? spoken(each.status)),
        h("span.figure", null, each.time),
        h("span.figure", null, each.price),
      ),
      facts([
        ["Title", each.title],
        ["Run", run && runLink(run)],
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
      !each.taken &&
      notice({ tone: tone(each.status) === "bad" ? "bad" : "warn", message: each.error }),
    (each.warnings ?? []).map((message) => notice({ tone: "warn", message })),
    each.needsYou &&
      run &&
      line(
        files?.length > 0 && h("a.link", patch, `Its patch, of ${count(files.length, "file")}`),
        h("a.link", { href: link("runs", run) }, "Its run"),
      ),
    offers(each.offers, `task ${each.id}`),
  );
}

// A run or a job as an entry of a list.

import { h } from "./dom.js";
import { spoken } from "./parts.js";

export const SECTION_OF = { plan: "plans", batch: "batches" };

export const runEntry = (run) => ({
  id: run.runId,
  section: "runs",
  status: run.status,
  title: run.routineId ?? run.runId,
  at: run.startedAt,
  about: run.match ? match(run.match) : run.about,
  need: run.need,
  facts: [run.time, run.rehearsal ? "rehearsal" : run.price?.replace("unknown", "cost unknown")],
});

export const jobEntry = (job) => ({
  id: job.id,
  section: SECTION_OF[job.kind],
  status: job.status,
  title: job.title ?? job.id,
  at: job.createdAt,
  about: Object.entries(job.steps ?? job.tasks)
    .map(([status, n]) => `${n} ${spoken(status)}`)
    .join(", "),
  need: job.need,
  facts: [job.title ? job.id : job.kind],
});

/** Every second part is a word that was looked for. */
const match = ({ input, isCut, parts }) => [
  h("span.quiet", null, `${input}: ${isCut ? "…" : ""}`),
  parts.map((part, index) => (index % 2 ? h("mark", null, part) : part)),
];

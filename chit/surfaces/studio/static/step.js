// One step in full, beside its run.

import { IDLE, LIVE, load } from "./api.js";
import { h } from "./dom.js";
import { moment, number, short } from "./format.js";
import { badge, facts, icon, loaded, notice, output, section, spoken, text } from "./parts.js";
import { diffOf } from "./patch.js";
import { here } from "./route.js";
import { signal } from "./timeline.js";

const RESULTS = { call: "Reply", writer: "Reply", ask: "Answer" };
const GIVEN = { ask: "Question", run: "Command" };

export function stepPanel(id, key) {
  const slot = load(`runs/${id}/step`, { step: key });
  slot.every = slot.data?.status === "running" ? LIVE : IDLE;
  const step = slot.data;
  return h(
    "aside.step",
    { "aria-label": "Step", class: isWide(step) && "wide", tabindex: -1 },
    h(
      "header.name",
      null,
      h("h2", null, step?.path ?? "Step"),
      step && badge(step.status),
      h("a.button", { href: here({ step: null }), "aria-keyshortcuts": "Escape" }, "Close"),
    ),
    h("div.body", { key: step?.key, tabindex: 0 }, loaded(slot, body)),
  );
}

/** Commands print, and diffs have, longer lines than prose does. */
const isWide = (step) => ["check", "run"].includes(step?.kind) || step?.change;

function body(step) {
  const { agent, tree, isPatchTree } = step;
  const which =
    isPatchTree == null ? "" : isPatchTree ? " the patch's tree" : " not the patch's tree";
  const binding = agent && [agent.adapter, agent.model].filter(Boolean).join(":");
  const tone = step.status === "failed" ? "bad" : "warn";
  return [
    step.error && notice({ message: step.error }),
    step.remarks?.map((message) => notice({ tone, message })),
    facts([
      ["Branch", step.label && `${step.label}${step.isPassedOver ? " (not kept)" : ""}`],
      ["Branches", step.branches && step.who],
      ["Agent", agent && `${agent.participant} (${binding})${step.writes ? ", writes" : ""}`],
      ["Effort", agent?.effort],
      ["Iteration", `${step.iteration}${step.again ? ", run again on the final tree" : ""}`],
      ["Time", `${step.time}, from ${moment(step.startedAt)}`],
      ["Cost", step.cost],
      ["Tree", tree && [h("code", { title: tree }, short(tree)), h("span.quiet", null, which)]],
      ["Verdict", step.signals.length && step.signals.map(signal)],
      ["Now", step.activity],
    ]),
    step.why && section("Why it won", null, text({ text: step.why })),
    step.branches && branches(step),
    step.report && section("Report", step.report.cut, output(step.report.text)),
    step.printing && section("Output so far", null, output(step.printing)),
    step.checks.toSorted(failedFirst).map(check),
    step.change && section("Its change", null, diffOf(step.change, "step")),
    step.output && section(RESULTS[step.kind] ?? "Output", null, text(readable(step))),
    step.activities?.length > 0 && section("Activity", null, output(step.activities.join("\n"))),
    step.otherReplies.length > 0 && section("Replies not used", null, step.otherReplies.map(text)),
    step.prompt && section(GIVEN[step.kind] ?? "Prompt", null, text(step.prompt)),
  ];
}

/** A fork's attempts, or those of its items that did not simply succeed. */
function branches({ key, kind, branches: shown, moreBranches: more }) {
  const branch = ({ key, id, who, status, time, price }) =>
    h(
      "p.branch",
      { key },
      icon(status),
      h("a.link", { href: here({ step: key }) }, id),
      h("span.label", { title: who }, who),
      h("span.quiet", null, [spoken(status), time, price].filter(Boolean).join(", ")),
    );
  const title = kind === "attempts" ? "Attempts" : "Items to look at";
  const href = here({ tab: "fork", fork: key, step: null, from: null, only: null });
  const all = h("a.link", { href }, kind === "attempts" ? "Side by side" : "All the items");
  return section(title, more && `and ${number(more)} more`, shown.map(branch), all);
}

/** JSON over several lines. It goes by tokens, since parsing would round large numbers. */
function readable({ output: given, isJson }) {
  if (!isJson || given.cut) return given;
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  const spaced = (token) => {
    if (token === "{" || token === "[") return (depth++, token + newline());
    if (token === "}" || token === "]") return (depth--, newline() + token);
    return { ",": `,${newline()}`, ":": ": " }[token] ?? token.trim();
  };
  return { text: given.text.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g, spaced) };
}

const failedFirst = (a, b) => (a.outcome === "passed") - (b.outcome === "passed");

function check({ command, outcome, exit_code: code, time, output: printed }) {
  const ending = outcome === "failed" && code != null ? `exit ${code}` : spoken(outcome);
  return h(
    "div.command",
    null,
    h(
      "p",
      null,
      icon(outcome),
      h("code", null, command),
      h("span.quiet", null, `${ending}, ${time}`),
    ),
    printed && output(printed),
  );
}

// A fork's own tab: its attempts side by side, or its items as a grid.

import { IDLE, LIVE, load } from "./api.js";
import { offers } from "./deciding.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { badge, icon, line, loaded, notice, pager, section, spoken, tabStops } from "./parts.js";
import { text, tone } from "./parts.js";
import { diffOf } from "./patch.js";
import { here, route } from "./route.js";

export function forkView(run) {
  const { fork = run.forks[0]?.key, only, from } = route().query;
  const query = { fork, only, from, version: run.version };
  const slot = load(`runs/${run.runId}/fork`, query, run.isLive ? LIVE : IDLE, `fork ${fork}`);
  return loaded(slot, (data) => (data.kind === "attempts" ? attempts(data) : items(data)));
}

const attempts = ({ summary, why, branches }) => [
  why ? section("Why it won", summary, text({ text: why })) : h("p.quiet", null, summary),
  h("div.compared", null, branches.map(attempt)),
];

function attempt({ key, number: n, label, status, time, price, remarks, change, offer }) {
  const remark = (message) => notice({ tone: tone(status) === "bad" ? "bad" : "warn", message });
  return h(
    "article.attempt",
    { key, class: status, "aria-label": `Attempt ${n}` },
    h(
      "header.name",
      null,
      h("h3", null, h("a.link", { href: here({ step: key }) }, `Attempt ${n}`)),
      badge(status),
    ),
    line(label, time, price?.replace("unknown", "cost unknown")),
    offers(offer ? [offer] : [], key),
    remarks.map(remark),
    change ? diffOf(change, key) : h("p.quiet.none", null, "It has changed no file."),
  );
}

function items({ summary, size, counts, branches, total, before, after }) {
  const { only = "", step, from = 0 } = route().query;
  const stops = tabStops(
    branches.map((each) => each.key),
    step,
  );
  const filter = (standing, words) =>
    h(
      "a.button",
      {
        key: standing,
        href: here({ only: standing, from: null }),
        "aria-current": standing === only && "true",
      },
      standing && icon(standing, { "aria-hidden": "true" }),
      words,
    );
  const cell = ({ key, number: n, label, status, time, price }) =>
    h(
      "a.cell",
      { key, class: tone(status), href: here({ step: key }), title: label, ...stops(key) },
      icon(status),
      h("strong", null, label),
      line(`#${n}`, status === "done" ? time : spoken(status), price),
    );
  const page = (start) => start != null && here({ from: start });
  const place = `${number(+from + 1)}–${number(+from + branches.length)} of ${number(total)}`;
  return [
    h(
      "nav.buttons",
      { "aria-label": summary },
      filter("", `All ${number(size)}`),
      Object.entries(counts).map(([name, n]) => filter(name, `${number(n)} ${spoken(name)}`)),
    ),
    pager("Pages of items", ["Earlier", page(before)], ["Later", page(after)], place),
    h("div.grid", { "data-list": "" }, branches.map(cell)),
  ];
}

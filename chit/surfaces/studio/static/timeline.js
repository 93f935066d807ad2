// A run's steps by iteration. All iterations share one scale, and bars that overlap ran together.

import { h } from "./dom.js";
import { number } from "./format.js";
import { icon, pager, spoken, tabStops, tone, worded } from "./parts.js";
import { here, route } from "./route.js";

export function timeline({ rows, times, scale, total, before, after }, looping) {
  if (!total) return h("p.quiet", null, "No step has started.");
  const { step, from = 0 } = route().query;
  const stops = tabStops(
    rows.filter((row) => row.id).map((row) => row.key),
    step,
  );
  const drawn = rows.map((row, index) => [
    looping &&
      row.iteration !== rows[index - 1]?.iteration &&
      h(
        "h3.iteration",
        { key: row.iteration },
        `Iteration ${row.iteration}`,
        h("span", null, times[row.iteration]),
      ),
    row.id ? stepRow(row, scale, stops) : judgementRow(row),
  ]);
  const page = (start) => start != null && here({ from: start });
  const place = `${number(+from + 1)}–${number(+from + rows.length)} of ${number(total)}`;
  return [
    pager("Pages of the timeline", ["Earlier", page(before)], ["Later", page(after)], place),
    h("div.card.timeline", { "data-list": "" }, drawn),
  ];
}

function stepRow(row, scale, stops) {
  const { status } = row;
  const [begin, end] = row.bar.map((ms) => (100 * ms) / scale);
  const remark = row.activity ?? (!["ok", "done"].includes(status) && spoken(status));
  return h(
    "a.row",
    {
      key: row.key,
      href: here({ step: row.key }),
      style: `--depth:${row.depth}`,
      ...stops(row.key),
    },
    h(
      "span.id",
      null,
      icon(status),
      h("strong", null, row.id),
      (row.again || row.rerun) && h("em", null, "again"),
    ),
    h(
      "span.who",
      { title: row.who },
      row.who,
      remark && h("span.remark", { class: tone(status) }, remark),
    ),
    h(
      "span.track",
      null,
      h("span.span", {
        class: `${row.kind} ${tone(status)}`,
        style: `left:${begin}%;width:${end - begin}%`,
      }),
    ),
    h("span.figure", null, row.time),
    h("span.figure.price", null, row.price),
  );
}

const judgementRow = ({ key, depth, round, decision, signals, stale }) =>
  h(
    "div.judgement",
    { key, style: `--depth:${depth}` },
    h("strong", { class: tone(decision) }, depth && `iteration ${round}: `, spoken(decision)),
    stale ? h("span.signal", null, stale) : signals.map(signal),
  );

export const signal = ({ condition, seen, decision }) =>
  h("span.signal", { title: `until ${condition}` }, icon(decision), h("span", null, worded(seen)));

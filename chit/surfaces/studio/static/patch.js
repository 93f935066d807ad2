// A run's patch as a coloured diff, a page at a time.

import { ONCE, load } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { loaded, pager, tabStops, tag } from "./parts.js";
import { here, route } from "./route.js";

const drawn = new WeakMap();

export function patchView(run) {
  const query = { at: route().query.at, version: run.elapsedMs };
  return loaded(load(`runs/${run.runId}/patch`, query, ONCE), (page) => {
    if (!drawn.has(page)) drawn.set(page, page.sections.map(file));
    const [begin, end, size] = page.range;
    const percent = (offset) => `${((100 * offset) / size).toFixed(1)}%`;
    const place = `${percent(begin)} to ${percent(end)} of ${number(Math.ceil(size / 1000))} kB`;
    const pages = (label) =>
      pager(label, ["Start", begin > 0 && here({ at: null })], ["Next", to(page.after)], place);
    return [
      run.files > 1 && fileList(page),
      pages("Pages of the patch"),
      h("div.files", { key: begin }, drawn.get(page)),
      page.after && h("a.button.more", { href: to(page.after), onclick: toTop }, "Next page"),
      h("p.cut", null, page.file),
    ];
  });
}

const to = (at) => at && here({ at });

const toTop = () => document.querySelector(".tabs").scrollIntoView();

function fileList({ files, filesBefore, filesAfter, sections }) {
  const stops = tabStops(
    files.map((each) => each.at),
    route().query.at && sections[0]?.at,
  );
  const row = (each) =>
    h("a", { key: each.at, href: to(each.at), ...stops(each.at) }, summary(each));
  return [
    h("div.card.changes", { "data-list": "" }, files.map(row)),
    pager("Pages of files", ["Earlier files", to(filesBefore)], ["Later files", to(filesAfter)]),
  ];
}

const summary = ({ path, status, insertions, deletions, flagged }) => [
  h("code", null, path),
  status !== "modified" && tag(status),
  flagged && tag("config or check", "warn"),
  h(
    "span.counts",
    null,
    insertions == null
      ? "binary"
      : [
          h("span.good", null, `+${number(insertions)}`),
          h("span.bad", null, `−${number(deletions)}`),
        ],
  ),
];

const file = (section) =>
  h(
    "section.card.diff",
    { key: section.at },
    h("h3", null, summary(section), section.continued && tag("continued")),
    section.lines.map(({ kind, text, old, new: now }) =>
      h(
        "div",
        { class: kind, "data-old": old, "data-new": now },
        h({ added: "ins", removed: "del" }[kind] ?? "span", null, text),
      ),
    ),
  );

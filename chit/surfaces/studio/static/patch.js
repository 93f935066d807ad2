// A change as a coloured diff, a page at a time.

import { ONCE, load, redraw } from "./api.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { going, loaded, notice, pager, tabStops, tag } from "./parts.js";
import { here, route } from "./route.js";

const drawn = new WeakMap();
/** For diffs whose place is not in the address: where each is, and whether it has been unfolded. */
const places = new Map();

export function patchView(run) {
  if (!run.change) return h("p.quiet", null, `No file has changed${run.isLive ? " yet" : ""}.`);
  const query = { at: route().query.at, tree: run.change.new, version: run.version };
  const soFar = { tone: "note", message: "This is its work so far. The run has yet to end." };
  return [
    run.isLive && notice(soFar),
    loaded(load(`runs/${run.runId}/patch`, query, ONCE), (page) => [
      diff(page, (at) => here({ at })),
      page.file && h("p.cut", null, page.file),
    ]),
  ];
}

/** The difference between two trees, as one of several things on a page. */
export function diffOf(change, owner, { isFolded } = {}) {
  const name = `${owner} ${change.old} ${change.new}`;
  const to = (at) => () => (places.set(name, at), redraw());
  const slot = load("diff", { ...change, at: places.get(name) }, ONCE, name);
  return loaded(slot, (page) => {
    if (!isFolded || places.has(name)) return diff(page, to);
    return [fileList(page, to, []), page.total > page.files.length && count(page.total, "file")];
  });
}

/** `to` gives where a link is `going` to show the page that starts at a cursor. */
function diff(page, to) {
  if (!drawn.has(page)) drawn.set(page, page.sections.map(file));
  const [begin, end, size] = page.range;
  const percent = (offset) => `${((100 * offset) / size).toFixed(1)}%`;
  const place = `${percent(begin)} to ${percent(end)} of ${number(Math.ceil(size / 1000))} kB`;
  const next = page.after && to(page.after);
  const toTop = ({ target }) => target.closest(".patch").scrollIntoView();
  return h(
    "div.patch",
    null,
    page.total > 1 && fileList(page, to, page.sections),
    pager("Pages of the patch", ["Start", begin > 0 && to(null)], ["Next", next], place),
    h("div.files", { key: begin }, drawn.get(page)),
    next && h("p.more", { onclick: toTop }, h("a.button", going(next), "Next page")),
  );
}

/** A file that starts on this page is scrolled to. Any other is the start of a new page. */
function fileList({ files, filesBefore, filesAfter }, to, sections) {
  const stops = tabStops(files.map((each) => each.at));
  const shown = new Set(sections.filter((each) => !each.continued).map((each) => each.at));
  const scrollTo = (at) => (event) => {
    const found = event.target.closest(".patch").querySelector(`.diff[data-at="${at}"]`);
    found.focus({ preventScroll: true });
    found.scrollIntoView();
  };
  const row = (each) => {
    const where = going(shown.has(each.at) ? scrollTo(each.at) : to(each.at));
    return h("a", { key: each.at, ...where, ...stops(each.at) }, summary(each));
  };
  const side = (name, at) => [name, at && to(at)];
  return [
    h("div.card.changes", { "data-list": "" }, files.map(row)),
    pager("Pages of files", side("Earlier files", filesBefore), side("Later files", filesAfter)),
  ];
}

const summary = ({ path, oldPath, status, insertions, deletions, flagged }) => [
  h("code", null, oldPath ? `${oldPath} → ${path}` : path),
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
    { key: section.at, "data-at": section.at, tabindex: -1 },
    h("h3", null, summary(section), section.continued && tag("continued")),
    section.lines.map(({ kind, text, old, new: now }) =>
      h(
        "div",
        { class: kind, "data-old": old, "data-new": now },
        h({ added: "ins", removed: "del" }[kind] ?? "span", null, text),
      ),
    ),
  );

// The list at the side.

import { h } from "./dom.js";
import { number, when } from "./format.js";
import { icon, line, pager, spoken, tabStops } from "./parts.js";
import { here, inList, link, route } from "./route.js";

/**
 * Groups of entries under their headings. They share a parent, so one can move and keep focus.
 * `more` has, by heading, what follows a group.
 */
export function sidebar(groups, { before, after }, more = {}) {
  const { kind, id, query } = route();
  const stops = tabStops(
    Object.values(groups).flatMap((group) => group.map((e) => e.id)),
    id,
  );
  const href = ({ section = kind, id }) =>
    [section, "waiting"].includes(kind) ? inList(id) : link(section, id);
  const row = (each) =>
    h(
      "a.entry",
      { key: each.id, href: href(each), ...stops(each.id) },
      icon(each.status, { "aria-hidden": "true" }),
      h("strong", null, each.title),
      h("time", null, each.at && when(each.at)),
      each.about && h("p.about", null, each.about),
      each.need && h("p.need", null, each.need),
      line(spoken(each.status), ...each.facts),
    );
  const rows = Object.entries(groups).map(
    ([title, group]) =>
      group.length > 0 && [h("h2", { key: title }, title), group.map(row), more[title]],
  );
  const page = (start) => start != null && here({ older: start });
  const place = query.older && `from ${number(Number(query.older) + 1)}`;
  return [
    h("div.entries", { key: query.older, "data-list": "" }, rows),
    pager("Pages of the list", ["Newer", page(before)], ["Older", page(after)], place),
  ];
}

// The config drawer: every entry in force, where it comes from, and what is wrong.

import { agents } from "./agents.js";
import { IDLE, load, redraw } from "./api.js";
import { h } from "./dom.js";
import { count, number, short } from "./format.js";
import { facts, loaded, notice, section, tag } from "./parts.js";
import { here, link, route } from "./route.js";

const SECTIONS = ["Routines", "Recipes", "Roles", "Agents", "Profiles"];
const MOST = 300;

export const UNREADABLE = {
  message: "A config file cannot be read, so no entry is known to be in force.",
  help: "Nothing runs until that is mended. Config says where.",
};

/** The routines and recipes that are unfolded, and so have their agents looked up. */
const unfolded = new Set();

const config = () => load("config", {}, IDLE);

export function configButton() {
  const errors = config().data?.diagnostics.filter((each) => each.severity === "error").length;
  const href = here({ config: "open" });
  return h("a.button", { href }, "Config", errors && tag(count(errors, "error"), "bad"));
}

export function configDrawer() {
  const isOpen = Boolean(route().query.config);
  const close = () => route().query.config && (location.hash = here({ config: null }));
  const onclick = (event) => event.target === event.currentTarget && close();
  if (!isOpen) unfolded.clear();
  return h(
    "dialog.drawer",
    { "aria-label": "Config", "data-wanted": isOpen && "", onclose: close, onclick },
    h(
      "header.name",
      null,
      h("h2", null, "Config"),
      h("button.button", { onclick: close, "aria-keyshortcuts": "Escape" }, "Close"),
    ),
    h("div.body", null, isOpen && loaded(config(), body)),
  );
}

export const diagnostics = (found) =>
  found.length > 0 &&
  section("Diagnostics", number(found.length), some(found, diagnostic, "check"));

function body({ layers, entries, diagnostics: found, isWhole }) {
  const files = layers.filter((layer) => layer.path);
  const layer = ({ name, path }) => h("p.layer", null, tag(name, name), h("code", null, path));
  return [
    section(
      "Layers",
      files.length > 1 && "a later one replaces entries of an earlier one",
      files.length ? files.map(layer) : notice(NO_FILE),
    ),
    !isWhole && notice({ message: UNREADABLE.message }),
    diagnostics(found),
    SECTIONS.map((title) => {
      const its = entries.filter((each) => each.section === title.toLowerCase());
      const card = h("div.card", null, some(its, entry, "doctor"));
      return its.length > 0 && section(title, number(its.length), card);
    }),
  ];
}

const NO_FILE = { tone: "note", message: "There is no config file. `chit init` writes one." };

function some(items, draw, command) {
  const message = `\`chit ${command}\` shows the other ${number(items.length - MOST)}.`;
  return [items.slice(0, MOST).map(draw), items.length > MOST && notice({ tone: "note", message })];
}

const diagnostic = ({ severity, rule, message, help, file, line, column }) =>
  notice({
    tone: severity === "error" ? "bad" : "warn",
    message,
    help: `${help ? `${help}\n` : ""}\`${file}:${line}:${column}\` ${severity}[${rule}]`,
  });

const place = ({ layer, file, line }) => (file ? `${file}:${line}` : layer);

const entry = (each) =>
  h(
    "details.setting",
    { key: each.id, ontoggle: each.settings.digest && ((event) => fold(each.id, event)) },
    h(
      "summary",
      null,
      h("strong", null, each.id),
      h("span.quiet", null, each.summary),
      each.errors && tag(count(each.errors, "error"), "bad"),
      each.warnings && tag(count(each.warnings, "warning"), "warn"),
      each.replaces.length && tag(`replaces ${each.replaces[0].layer}`),
      tag(each.layer, each.layer),
    ),
    facts([
      ["Defined at", h("code", null, place(each))],
      ["Replaces", each.replaces.length && h("code", null, each.replaces.map(place).join("\n"))],
      ...Object.entries(each.settings).map(([name, value]) => [label(name), setting(name, value)]),
    ]),
    each.settings.digest && unfolded.has(each.id) && inspected(each.id),
  );

function fold(id, { target }) {
  if (target.open) unfolded.add(id);
  else unfolded.delete(id);
  redraw();
}

const inspected = (id) =>
  h(
    "div.inspected",
    null,
    h("a.link", { href: link("routines", id) }, "Its graph and worst case"),
    loaded(load(`routines/${id}`), (routine) => agents(routine.agents)),
  );

const label = (name) =>
  name[0].toUpperCase() + name.slice(1).replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

function setting(name, value) {
  if (name === "digest") return h("code", { title: value }, short(value));
  if (name === "participants") return null; // The agents below say more.
  return Array.isArray(value) ? value.join(", ") : String(value);
}

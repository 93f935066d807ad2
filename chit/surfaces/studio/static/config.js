// The config drawer: every entry in force, where it comes from, and what is wrong.

import { IDLE, ONCE, load } from "./api.js";
import { h } from "./dom.js";
import { count, number, short } from "./format.js";
import { facts, loaded, notice, section, tag } from "./parts.js";
import { here, route } from "./route.js";

const SECTIONS = ["Routines", "Recipes", "Roles", "Agents", "Profiles"];
const MOST = 300;

const config = () => load("config", {}, route().query.config ? IDLE * 2 : ONCE);

export function configButton() {
  const errors = config().data?.diagnostics.filter((each) => each.severity === "error").length;
  const href = here({ config: "open" });
  return h("a.button", { href }, "Config", errors && tag(count(errors, "error"), "bad"));
}

export function configDrawer() {
  const close = () => route().query.config && (location.hash = here({ config: null }));
  const onclick = (event) => event.target === event.currentTarget && close();
  return h(
    "dialog.drawer",
    { "aria-label": "Config", onclose: close, onclick },
    h(
      "header.name",
      null,
      h("h2", null, "Config"),
      h("button.button", { onclick: close, "aria-keyshortcuts": "Escape" }, "Close"),
    ),
    h("div.body", null, route().query.config && loaded(config(), body)),
  );
}

function body({ layers, entries, diagnostics }) {
  const files = layers.filter((layer) => layer.path);
  const layer = ({ name, path }) => h("p.layer", null, tag(name, name), h("code", null, path));
  return [
    section(
      "Layers",
      files.length > 1 && "a later one replaces entries of an earlier one",
      files.length ? files.map(layer) : notice(NO_FILE),
    ),
    diagnostics.length > 0 &&
      section("Diagnostics", number(diagnostics.length), some(diagnostics, diagnostic, "check")),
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
    { key: each.id },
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
  );

const label = (name) =>
  name[0].toUpperCase() + name.slice(1).replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

function setting(name, value) {
  if (name === "digest") return h("code", { title: value }, short(value));
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value !== "object") return String(value);
  return Object.entries(value)
    .map(([name, says]) => `${name} (${says})`)
    .join("\n");
}

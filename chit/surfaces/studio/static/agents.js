// A program's agents: what each runs on, what it may do, and where that was set.

import { h } from "./dom.js";
import { code, line, section, tag, text } from "./parts.js";

export const agents = (given = []) => given.length > 0 && section("Agents", null, given.map(agent));

const agent = (each, index) =>
  h(
    "div.agent",
    { key: index },
    line(
      h("strong", null, each.name),
      code(each.binding),
      [`profile ${each.profile}`, layer(each.profileLayer)],
      each.roleLayer && ["role", layer(each.roleLayer)],
      each.effort && `effort ${each.effort}`,
      each.permission === "none" ? "no file access" : each.permission,
      each.shell && "shell",
      each.session && "session",
      each.env.length && `env ${each.env.join(", ")}`,
    ),
    text({ text: each.instructions }),
  );

const layer = (name) => name && [" ", tag(name, name)];

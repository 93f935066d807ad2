"""chit's answer when an ACP agent asks to use a tool. Many never ask: the jail is what holds."""

import os
from pathlib import Path

from chit.runtime.adapters.acp.shapes import objects
from chit.runtime.adapters.adapter import has_shell
from chit.runtime.adapters.context.in_tree import in_tree
from chit.runtime.adapters.event_lines import CliEvent
from chit.runtime.adapters.request import Request


def places(tool_call: CliEvent) -> list[str]:
    return [str(each["path"]) for each in objects(tool_call.get("locations")) if "path" in each]


def allows(request: Request, tool_call: CliEvent) -> bool:
    agent = request.agent
    paths = [request.cwd / place.replace("\0", "") for place in places(tool_call)]
    match tool_call.get("kind"):
        case "think":
            return True
        case "read" | "search":
            open_to_it = [folder.resolve() for folder in (request.root, *request.readable)]
            real = (Path(os.path.realpath(path)) for path in paths)
            inside = all(any(map(path.is_relative_to, open_to_it)) for path in real)
            return agent.permission != "none" and inside
        case "edit" | "delete" | "move":
            return agent.writes and all(in_tree(path, request.root) for path in paths)
        case "execute":
            return has_shell(agent)
    return False


def outcome(options: object, allowed: bool) -> CliEvent:
    """Never a choice for always, which the agent would keep in the user's settings."""
    wanted = "allow_once" if allowed else "reject_once"
    for option in objects(options):
        if option.get("kind") == wanted:
            return {"outcome": "selected", "optionId": option.get("optionId")}
    return {"outcome": "cancelled"}

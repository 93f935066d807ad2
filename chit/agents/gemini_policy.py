"""The policy that gemini is given: the call's tools, under the user's own rules for them."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from chit.agents.gemini_files import state_folder
from chit.agents.user_files import Table, part, read_table

SHELL = "run_shell_command"
WRITING = ("write_file", "replace")

_FLOOR = 500
"""Above the priority of all that gemini's settings can allow."""
_ANY_SYNTAX = {"allowRedirection": True, "allowCommandSubstitution": True}
# Left alone, the file tools also write to gemini's own folder and the user's GEMINI.md.
_IN_TREE = {"type": "in-process", "name": "allowed-path", "required_context": ["environment"]}
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_NARROWED = re.compile(r"(?:run_shell_command|ShellTool)\((.*)\)")


def policies(tools: Sequence[str], env: Mapping[str, str]) -> list[Table]:
    """Each is for a file of its own, since one faulty rule makes gemini drop its whole file."""
    # No approval mode is safe alone: in each, the model can switch itself to approving everything.
    ours = [{"toolName": "*", "decision": "deny", "priority": _FLOOR}]
    if not tools:
        return [{"rule": ours}]
    ours += [{"toolName": [*tools], "decision": "allow", "priority": _FLOOR + 1} | _ANY_SYNTAX]
    checker = {"toolName": [*WRITING], "priority": 999, "checker": _IN_TREE}
    rules, checkers = _users(env)
    ranks = sorted({rule["priority"] for rule in rules})
    files: list[Table] = [{"rule": ours, "safety_checker": [checker]}]
    for rule in rules:
        if rule.get("decision") == "allow":  # It stays only as an exception to their denials.
            named = rule.get("toolName")
            named = named if isinstance(named, list) else [named]
            rule |= {"toolName": [t for t in tools if t in named or "*" in named]} | _ANY_SYNTAX
        if rule.get("toolName") != []:
            files += [{"rule": [rule | {"priority": _FLOOR + 2 + ranks.index(rule["priority"])}]}]
    return files + [{"safety_checker": [theirs]} for theirs in checkers]


def _users(env: Mapping[str, str]) -> tuple[list[Table], list[Table]]:
    """Their rules and safety checkers, which gemini does not load beside a `--policy`."""
    folder = state_folder(env)
    path = folder / "settings.json"
    settings = read_table(path, lambda text: json.loads(_COMMENT.sub(r"\1", text)))
    rules, checkers = list(_from_settings(part(settings, "tools", dict, path), path)), []
    places = part(settings, "policyPaths", list, path) or [folder / "policies"]
    for place in (Path(str(place)).expanduser() for place in places):
        for file in sorted(place.glob("*.toml")) if place.is_dir() else [place]:
            policy = read_table(file, tomllib.loads)
            checkers += part(policy, "safety_checker", list, file)
            for entry in part(policy, "rule", list, file):
                rule = part({"rule": entry}, "rule", dict, file)
                rules.append(rule | {"priority": part(rule, "priority", int, file)})
    return rules, checkers


def _from_settings(tools: Table, path: Path) -> Iterator[Table]:
    """The rules that gemini makes of its `tools` settings, with the priorities that it gives."""
    for key, decision, priority in (
        ("core", "allow", 250),
        ("confirmationRequired", "deny", 350),
        ("exclude", "deny", 400),
    ):
        for name in map(str, part(tools, key, list, path)):
            command = _NARROWED.fullmatch(name)
            target = {"toolName": SHELL, "commandPrefix": command[1]} if command else {}
            yield {"toolName": name, "decision": decision, "priority": priority} | target
    # gemini offers no tool that `core` omits, so only its limits on commands need a denial.
    if any(map(_NARROWED.fullmatch, map(str, tools.get("core") or ()))):
        yield {"toolName": SHELL, "decision": "deny", "priority": 240}

"""Adds a starter routine to a repo config, which it creates if need be."""

import json
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chit.base.diagnostics import CompileError, has_errors
from chit.base.errors import ChitError, UsageError
from chit.base.file_names import CONFIG_NAME, CONFIG_NAMES, YAML_SUFFIXES
from chit.base.json_values import Json
from chit.compiler.compile import Compiler
from chit.compiler.config.layers import nearest_folder
from chit.compiler.models.published import schema_text
from chit.compiler.syntax.document import Document
from chit.ir.capabilities import AGENT_CLIS
from chit.services.starter import routines
from chit.services.starter.detect import always_passes, find_test_command
from chit.system.files import rewrite

SCHEMA_NAME = "chit.schema.json"


@dataclass(frozen=True)
class Starter:
    """The routine that `add_starter` wrote, and what went into it."""

    path: Path
    name: str
    template: routines.StarterKind
    agents: dict[str, str]
    """Each agent's profile."""
    checks: list[str]
    missing_cli: bool
    wrote_schema: bool


def add_starter(
    cwd: Path,
    name: str,
    template: routines.StarterKind,
    checks: Sequence[str],
    ask_for_check: Callable[[], str],
    as_yaml: bool = False,
) -> Starter:
    compiler = Compiler(cwd)
    folder = _project_folder(cwd, compiler.root)
    path = _config_path(compiler, folder, as_yaml)
    _refuse_clashes(compiler, name, path)
    commands = [] if template == "text" else _checks(folder, checks, ask_for_check)
    installed = [cli for cli in AGENT_CLIS if shutil.which(cli)]
    first, second = [*installed, *installed, "claude", "claude"][:2]
    if template == "check" and not commands:
        raise UsageError("this project's test command is not evident", "give it: --check COMMAND")
    routine = {
        "text": routines.text(first),
        "loop": routines.loop(first, second, commands),
        "check": routines.check(commands),
        "best-of": routines.best_of(attempt := f"{name}-attempt", installed or [first]),
    }[template]
    agents = {agent: fields["profile"] for agent, fields in routine.get("agents", {}).items()}
    added, clis = {name: routine}, list(agents.values())
    if template == "best-of":
        _refuse_clashes(compiler, attempt, path)
        added[attempt] = routines.loop(first, second, commands)
        builders = [each["builder"] for each in routine["steps"][0]["attempts"]]
        agents["builders"], clis = ", ".join(builders), builders
    profiles = {cli: cli for cli in clis if not compiler.config.find(cli, "profiles")}
    had_schema = path.with_name(SCHEMA_NAME).exists()
    _write(compiler, path, profiles, added)
    wrote_schema = not had_schema and path.with_name(SCHEMA_NAME).exists()
    missing_cli = bool(agents) and not installed
    return Starter(path, name, template, agents, commands, missing_cli, wrote_schema)


def _project_folder(cwd: Path, root: Path) -> Path:
    """The nearest folder that has a config or tests of its own."""
    marks = (*CONFIG_NAMES, "pyproject.toml", "package.json", "Cargo.toml", "go.mod")
    return nearest_folder(cwd, root, lambda each: any((each / mark).exists() for mark in marks))


def _config_path(compiler: Compiler, folder: Path, as_yaml: bool) -> Path:
    """The config that the folder has, whatever its syntax, or else a new one."""
    new = (folder / CONFIG_NAME).with_suffix(".yaml" if as_yaml else ".json")
    path = next(iter(compiler.config.files.configs_in(folder)), new)
    if as_yaml and path.suffix not in YAML_SUFFIXES:
        raise ChitError(
            f"{compiler.config.files.name(path)} is here already, and a folder has one config",
            f"leave out --yaml to add to it, or first rename it to {new.name}: JSON is YAML too",
        )
    return path


def _refuse_clashes(compiler: Compiler, name: str, path: Path) -> None:
    if not re.fullmatch("[a-z][a-z0-9-]*", name):
        raise UsageError(f"`{name}` cannot be a routine's id", "use a-z, 0-9 and -, a letter first")
    if path.exists() and has_errors(faults := tuple(compiler.check([str(path)]))):
        raise CompileError(path.name, faults)
    if (entry := compiler.config.target(name)) and entry.layer.name == "repo":
        raise ChitError(f"{entry.layer.path} has `{name}` already", "choose another name")


def _checks(folder: Path, given: Sequence[str], ask: Callable[[], str]) -> list[str]:
    commands = list(given or filter(None, [find_test_command(folder) or ask().strip()]))
    for command in filter(always_passes, commands):
        raise UsageError(
            f"the check `{command}` would always pass", "give one that runs your tests"
        )
    return commands


def _write(
    compiler: Compiler, path: Path, profiles: dict[str, str], routine: dict[str, Any]
) -> None:
    """Add to the config, keeping the user's key order, indent, line ends and file mode."""
    document = compiler.config.files.load(path) if path.exists() else None
    sections = {"profiles": profiles, "routines": routine} if profiles else {"routines": routine}
    write = _as_yaml if path.suffix in YAML_SUFFIXES else _as_json
    data = write(path, document, sections).encode()
    if document:
        rewrite(path, data)
    else:
        path.write_bytes(data)


def _as_json(path: Path, document: Document | None, sections: Json) -> str:
    config: Any = document.value if document else {}
    before = document.source.content if document else ""
    if "$schema" not in config:
        config = {"$schema": f"./{SCHEMA_NAME}", **config}
        _write_schema(path)
    for section, entries in sections.items():
        config[section] = config.get(section, {}) | entries
    indent = re.search(r'^([ \t]+)"', before, re.MULTILINE)
    text = json.dumps(config, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n" if "\r\n" in before else "\n")


def _as_yaml(path: Path, document: Document | None, sections: Json) -> str:
    from chit.services.starter.yaml_config import new_config, with_entries

    if document and isinstance(document.value, dict):
        return with_entries(document.source, document.value, sections)
    _write_schema(path)
    return new_config(SCHEMA_NAME, sections)


def _write_schema(config: Path) -> None:
    if not (schema := config.with_name(SCHEMA_NAME)).exists():
        schema.write_text(schema_text("config"), encoding="utf-8")

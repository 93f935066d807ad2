"""The `chit` command: which commands there are, and what happens when one fails."""

import os
import sys
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from chit.base.diagnostics import diagnostics_of
from chit.base.errors import ChitError, UsageError, explained
from chit.surfaces.cli.sections import in_sections
from chit.surfaces.cli.terminal import complain, show

# By job, each command and the module that defines it, as a function or a typer.Typer of that name.
SECTIONS = {
    "Set up": {"init": "init", "doctor": "doctor", "schema": "schema", "version": "version"},
    "Look before you run": {"routines": "routines", "check": "check", "inspect": "inspect"},
    "Run": {"run": "run", "converge": "run", "resume": "run", "revise": "run"},
    "Follow what is running": {"ps": "live", "status": "live", "wait": "live", "stop": "live"},
    "Review and take the work": {
        "runs": "history",
        "trace": "history",
        "result": "history",
        "apply": "apply",
        "stats": "stats",
        "cleanup": "cleanup",
    },
    "Run many tasks": {"orchestrate": "orchestrate", "plan": "jobs", "batch": "jobs"},
    "Use chit from elsewhere": {
        "lsp": "serve",
        "mcp": "serve",
        "install": "install",
        "uninstall": "install",
        "studio": "serve",
    },
}
COMMANDS = {name: module for section in SECTIONS.values() for name, module in section.items()}


def build(names: list[str]) -> typer.Typer:
    app = typer.Typer(
        name="chit",
        cls=in_sections(SECTIONS),
        help="Check and run multi-model agent workflows.",
        epilog="Start with `chit init`. `chit help COMMAND` explains a command.",
        context_settings={"help_option_names": ["-h", "--help"]},
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=len(names) > 1,  # Its options stand in place of a command.
    )
    app.callback()(_global_options)
    for name in names:
        command = getattr(import_module(f"chit.surfaces.cli.commands.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _global_options(
    project: Annotated[
        Path | None,
        typer.Option(
            envvar="CHIT_PROJECT",
            exists=True,
            file_okay=False,
            help="Work as if started in this folder. May stand anywhere on the line.",
        ),
    ] = None,
) -> None:
    if project:
        os.chdir(project)
        os.environ.pop("CHIT_PROJECT", None)  # A chit started by a step must stay in its sandbox.


def _arrange(args: list[str]) -> tuple[list[str], list[str]]:
    """Split the global options from the command, and spell `help` and `--version` as typer does."""
    options: list[str] = []
    rest: list[str] = []
    words = iter(args)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word == "--project":
            options += [word, next(words, "")]
        else:
            (options if word.startswith("--project=") else rest).append(word)
    match rest:
        case [] | ["help", *_]:
            rest = [*rest[1:], "--help"]
        case ["plan" | "batch", "status" | "wait" | "stop" | "resume" | "trace" | "cleanup", *_]:
            rest = rest[1:]  # Those take any id, but people look for them here.
        case ["--version" | "-v", *more]:
            rest = ["version", *more]
    return options, rest


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # An agent's text may not fit the user's locale.
            stream.reconfigure(errors="backslashreplace")
    options, command = _arrange(sys.argv[1:])
    # Loading only the command that was asked for keeps the light ones quick.
    app = build([command[0]] if command[0] in COMMANDS else list(COMMANDS))
    try:
        app(options + command, prog_name="chit")
    except (ChitError, OSError) as raised:
        complain(error := explained(raised))
        if "--json" in command:  # A script that asked for JSON must not be left with nothing.
            from chit.surfaces.formats.diagnostics import diagnostics_json

            found = diagnostics_json(diagnostics_of(error))
            show({"error": error.message, "help": error.help, "diagnostics": found})
        sys.exit(2 if isinstance(error, UsageError) else 1)

"""Gets the place ready and, before any call is paid for, finds what would break the checks."""

import os
import re
import shlex
import shutil
from itertools import dropwhile
from pathlib import Path

from chit.errors import ChitError
from chit.interpreter.checks import run_command
from chit.interpreter.frame import Frame
from chit.ir.program import Check, Command, Program
from chit.runs.events import Activity
from chit.system.process import Children
from chit.system.stop import Stop
from chit.workspace.place import Place
from chit.workspace.probe import probe_imports
from chit.workspace.sandbox import Sandbox

_BARE_NAME = re.compile(r"[\w.+-]+")
_NAME_OR_PATH = re.compile(r"[\w./+-]+")
_ASSIGNMENT = re.compile(r"(?!PATH=)\w+=")


def prepare(frame: Frame) -> None:
    context, receipt = frame.context, frame.context.recorder.receipt
    in_sandbox = receipt.ready.place == "sandbox"
    family = frame.program.family
    require_folders(frame.program, context.place)
    if in_sandbox:
        setup = {
            (member.folder, command): None for member in family for command in member.sandbox.setup
        }
        for folder, command in setup:
            _set_up(frame, folder, command)
        if setup:
            _settle_tree(frame)
    try:
        require_checks(frame.program, context.place, context.children, frame.stop)
    finally:
        frame.raise_if_stopped()  # A probe that was cut short has found nothing.


def require_folders(program: Program, place: Place) -> None:
    for member in program.family:
        if not (place.path / member.folder).is_dir():
            message = f"`{member.id}` runs in {member.folder}, where git sees no file"
            raise ChitError(message, "run it from a folder that git does not ignore")


def require_checks(program: Program, place: Place, children: Children, stop: Stop) -> None:
    """Refuse checks that cannot start or, in a sandbox, would import the checkout's code."""
    checks = checks_by_folder(program)
    for folder, commands in checks.items():
        for command in commands:
            _require_program(command, place.path / folder, place, children, stop)
    if checks and isinstance(place, Sandbox):
        programs = (
            str(place.path / folder / place.localise(name)) if "/" in name else name
            for folder, commands in checks.items()
            for name in filter(None, map(first_program, commands))
        )
        probe_imports(place, programs, children, stop)


def checks_by_folder(program: Program) -> dict[str, dict[Command, None]]:
    checks: dict[str, dict[Command, None]] = {}
    for member in program.family:
        for step in member.steps:
            if isinstance(step, Check):
                checks.setdefault(member.folder, {}).update(dict.fromkeys(step.commands))
    return checks


def paths_to_copy(program: Program) -> list[str]:
    return [
        os.path.normpath(f"{member.folder}/{path}")
        for member in program.family
        for path in member.sandbox.copy
    ]


def _set_up(frame: Frame, folder: str, command: Command) -> None:
    context = frame.context
    context.recorder.record(Activity(address=(), line=f"setting up: {command}"))
    result = run_command(
        command, context.place.path / folder, context.place, context.children, frame.stop
    )
    frame.raise_if_stopped()
    if result.outcome != "passed":
        raise ChitError(
            f"the sandbox's set-up failed: {command}\n{result.output}".strip(),
            "put that right, then resume; a change to `sandbox.setup` needs a new run",
        )


def _settle_tree(frame: Frame) -> None:
    """Checks will see what the set-up changed, so the first time it belongs to the patch."""
    context, recorder = frame.context, frame.context.recorder
    before = context.watch.tree
    if before and recorder.receipt.steps:
        context.place.restore(before)
        return
    context.watch.keep(())
    if context.watch.tree != before:
        recorder.note(
            "`sandbox.setup` changed files that git does not ignore, so they are in the patch."
        )


def _require_program(
    command: Command, cwd: Path, place: Place, children: Children, stop: Stop
) -> None:
    name = first_program(command)
    # A path may be a writer's to create.
    if not name or "/" in name or shutil.which(name, path=place.env.get("PATH")):
        return
    if command.shell_line:
        builtin = Command(("sh", "-c", f"command -v {name}"))
        if run_command(builtin, cwd, place, children, stop).outcome == "passed":
            return
    raise ChitError(
        f"the check `{command}` cannot start: `{name}` is not on the PATH",
        "install it, yourself or in `sandbox.setup`",
    )


def first_program(command: Command) -> str | None:
    """The name, or the path from its folder, that a command is sure to start with."""
    words, pattern = list(command.argv), _NAME_OR_PATH
    if line := command.shell_line:
        if "||" in line or "()" in line:  # It may be ready for the program to be missing.
            return None
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:
            return None
        while words[:1] == ["cd"] and words[2:3] == ["&&"]:
            del words[:3]
            pattern = _BARE_NAME
        words = list(dropwhile(_ASSIGNMENT.match, words))
        if words[1:2] in ([">"], [">&"], [">>"]) and words[0].isdigit():
            return None
    return words[0] if words and pattern.fullmatch(words[0]) else None

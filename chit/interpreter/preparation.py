"""Gets the place ready and, before any call is paid for, finds what would break the checks."""

import re
import shlex
import shutil
from itertools import dropwhile

from chit.errors import ChitError
from chit.interpreter.checks import run_command
from chit.interpreter.frame import Frame
from chit.ir.program import Check, Command
from chit.runs.events import Activity
from chit.workspace.probe import probe_imports

_BARE_NAME = re.compile(r"[\w.+-]+")
_ASSIGNMENT = re.compile(r"(?!PATH=)\w+=")


def prepare(frame: Frame) -> None:
    context, receipt = frame.context, frame.context.recorder.receipt
    in_sandbox = receipt.ready.place == "sandbox"
    family = frame.program.family
    for program in family:
        if not (context.place.path / program.folder).is_dir():
            message = f"`{program.id}` runs in {program.folder}, where git sees no file"
            raise ChitError(message, "run it from a folder that git does not ignore")
    if in_sandbox:
        setup = {
            (member.folder, command): None for member in family for command in member.sandbox.setup
        }
        for folder, command in setup:
            _set_up(frame, folder, command)
        if setup:
            _settle_tree(frame)
    checks: dict[str, dict[Command, None]] = {}
    for member in family:
        for step in member.steps:
            if isinstance(step, Check):
                checks.setdefault(member.folder, {}).update(dict.fromkeys(step.commands))
    for folder, commands in checks.items():
        for command in commands:
            _require_program(frame, command)
        if in_sandbox:
            probe_imports(
                context.place,
                context.run.root,
                list(commands),
                folder,
                context.children,
                frame.stop,
            )
    frame.raise_if_stopped()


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


def _require_program(frame: Frame, command: Command) -> None:
    context = frame.context
    name = _first_program(command)
    if not name or shutil.which(name, path=context.place.env.get("PATH")):
        return
    if command.shell_line:
        builtin = Command(("sh", "-c", f"command -v {name}"))
        found = run_command(builtin, frame.cwd, context.place, context.children, frame.stop)
        frame.raise_if_stopped()
        if found.outcome == "passed":
            return
    raise ChitError(
        f"the check `{command}` cannot start: `{name}` is not on the PATH",
        "install it and resume, or install it in `sandbox.setup`",
    )


def _first_program(command: Command) -> str | None:
    """The bare name that a command is sure to start with. A path may be a writer's to create."""
    words = list(command.argv)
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
        words = list(dropwhile(_ASSIGNMENT.match, words))
        if words[1:2] in ([">"], [">&"], [">>"]) and words[0].isdigit():
            return None
    return words[0] if words and _BARE_NAME.fullmatch(words[0]) else None

"""Matches given values to a Program's inputs, for a run and for a routine step alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from chit.base.actions import Help, Option
from chit.base.diagnostics import suggest
from chit.base.errors import UsageError
from chit.ir.program import Program
from chit.runtime.record.events import Inputs


def bind_inputs(program: Program, given: Mapping[str, str | Sequence[str]], cwd: Path) -> Inputs:
    """Defaults filled in, and each `file[]` as absolute paths that exist.

    The required come first and the defaults last, since a run is known by its first text.
    """
    for name in given:
        if name not in program.inputs:
            help = suggest(name, program.inputs, "inputs")
            raise UsageError(f"`{program.id}` has no input `{name}`", help)
    inputs: Inputs = {}
    for name, declared in program.inputs.items():
        value = given.get(name, declared.default)
        values = [] if value is None else [value] if isinstance(value, str) else list(value)
        if declared.required and not any(values if declared.type == "file[]" else values[-1:]):
            state = "is empty" if name in given else "is missing"
            raise UsageError(
                f"the input `{name}` of `{program.id}` {state}",
                Help("give it as `", Option("input", f"{name}=..."), "`"),
            )
        if not values:
            continue
        if declared.type == "file[]":
            lines = (line for text in values for line in text.splitlines() if line)
            inputs[name] = [_existing(cwd / line, name) for line in lines]
        else:
            inputs[name] = _text(values[-1], name)

    def rank(name: str) -> tuple[bool, bool]:
        return not program.inputs[name].required, inputs[name] == program.inputs[name].default

    return {name: inputs[name] for name in sorted(inputs, key=rank)}


def main_input(program: Program) -> str:
    """The input that a value without a name is for: the one that is required, or the only one."""
    if len(names := program.main_inputs) == 1:
        return names[0]
    if not names:
        raise UsageError(f"`{program.id}` takes no input", "run it without a value")
    spelled = Help.joined(" ", *(Help(Option("input", f"{name}=...")) for name in names))
    raise UsageError(f"`{program.id}` has {len(names)} inputs, so name each", Help("use ", spelled))


def _existing(path: Path, name: str) -> str:
    if not path.exists():
        raise UsageError(
            f"the input `{name}` names {path}, which does not exist",
            Help(
                "correct the path, and repeat `", Option("input", f"{name}=PATH"), "` for each file"
            ),
        )
    return str(path.parent.resolve() / path.name)


def _text(value: str, name: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError as error:
        message = f"the input `{name}` is not UTF-8 text (character {error.start + 1:,})"
        raise UsageError(message, "convert it to UTF-8") from None
    return value

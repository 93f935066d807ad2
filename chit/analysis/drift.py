"""The fields in which two Programs differ, and which of them widen what may happen."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import zip_longest
from typing import Any

from chit.analysis.widening import ABSENT, Change, widening
from chit.ir.loop import Loop
from chit.ir.participants import Participant
from chit.ir.places import Place
from chit.ir.program import ChangePolicy, Command, Input, Program, Routine, Step
from chit.ir.template import spell, spell_path

_WIDTH = 60
# The IR's names, where the files have others.
_WORDS = {
    "participants": "agents",
    "permission": "filesystem",
    "participant": "call",
    "commands": "check",
    "text": "format",
    "question": "ask",
    "loop": "repeat",
    "allowed": "allowedChangedPaths",
    "denied": "deniedChangedPaths",
}
_NAMED = {"inputs", "participants", "steps"}


@dataclass(frozen=True, slots=True)
class Difference:
    program: Program
    """The new Program, or the one nested in it, that holds the place."""
    place: Place
    via: tuple[str, ...]
    """The routine steps that lead down to `program`."""
    old: str | None
    new: str | None
    """In words. None where the thing is absent."""
    reason: str | None = None
    """How it widens what may happen, if it does."""

    @property
    def widens(self) -> bool:
        return self.reason is not None

    @property
    def local(self) -> "Difference":
        """As the nested Program itself would be told of it."""
        return replace(self, via=())

    @property
    def field(self) -> str:
        return "".join(f"steps.{id} > " for id in self.via) + _name(self.place)

    def __str__(self) -> str:
        if self.old is None:
            return f"{self.field}: added ({self.new})"
        if self.new is None:
            return f"{self.field}: removed ({self.old})"
        return f"{self.field}: {self.old} -> {self.new}"


def drift(old: Program, new: Program) -> list[Difference]:
    """Empty just when the digests are equal. A nested Program's changes are listed once."""
    found = []
    queue: deque[tuple[Program, Program, tuple[str, ...]]] = deque([(old, new, ())])
    seen = {(old, new)}
    while queue:
        before, after, via = queue.popleft()
        for change in _changes(before, after):
            reason = widening(before, after, change)
            found.append(Difference(after, change.place, via, *_words(change), reason))
        for step in after.steps:
            was = before.step(step.id) if step.id in before.position else None
            if isinstance(step, Routine) and isinstance(was, Routine):
                if (pair := (was.program, step.program)) not in seen:
                    queue.append((*pair, (*via, step.id)))
                seen.add(pair)
    return found


def _changes(old: Program, new: Program) -> Iterator[Change]:
    for field in fields(Program):
        name = field.name
        if name == "steps":
            before, after = ({step.id: step for step in each.steps} for each in (old, new))
            yield from _compare(("steps",), before, after)
            order = [id for id in before if id in after], [id for id in after if id in before]
            if order[0] != order[1]:
                yield Change(("steps",), tuple(order[0]), tuple(order[1]))
        elif name == "change_policy":
            policies = old.change_policy or ChangePolicy(), new.change_policy or ChangePolicy()
            yield from _compare((name,), *policies)
        elif not field.metadata.get("label"):
            yield from _compare((name,), getattr(old, name), getattr(new, name))


def _compare(place: Place, old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, Program):
        return
    if is_dataclass(old) and type(old) is type(new):
        for field in fields(old):
            if not field.metadata.get("label"):
                name = field.name
                yield from _compare((*place, name), getattr(old, name), getattr(new, name))
    elif isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            if key in old and key in new:
                yield from _compare((*place, key), old[key], new[key])
            else:
                yield Change((*place, key), old.get(key, ABSENT), new.get(key, ABSENT))
    elif not _same(old, new):
        yield Change(place, old, new)


def _same(old: Any, new: Any) -> bool:
    """Python's `==`, but for its taking `True` to be `1`."""
    if isinstance(old, tuple | list) and isinstance(new, tuple | list):
        return len(old) == len(new) and all(map(_same, old, new))
    if type(old) is type(new) and (is_dataclass(old) or isinstance(old, Mapping)):
        return not any(_compare((), old, new))
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def _name(place: Place) -> str:
    words: list[str | int] = []
    is_name = in_schema = False
    for key in place:
        if is_name or in_schema or isinstance(key, int):
            words.append(key)
            is_name = False
            continue
        is_name, in_schema = key in _NAMED, key == "schema"
        if key != "binding":
            first, *rest = _WORDS.get(key, key).split("_")
            words.append(first + "".join(word.title() for word in rest))
    return "order of steps" if place == ("steps",) else spell_path(tuple(words))[1:]


def _words(change: Change) -> tuple[str | None, str | None]:
    old, new = (
        None if value is ABSENT else _spell(change.place, value)
        for value in (change.old, change.new)
    )
    # Long values are cut to the part where they begin to differ.
    pairs = zip_longest(old, new) if old and new else ()
    common = next((index for index, (a, b) in enumerate(pairs) if a != b), 0)
    start = max(0, common - 20) if max(len(old or ""), len(new or "")) > _WIDTH else 0
    return old and _cut(old, start), new and _cut(new, start)


def _cut(text: str, start: int) -> str:
    end = start + _WIDTH
    return ("..." if start else "") + text[start:end] + ("..." if len(text) > end else "")


def _spell(place: Place, value: Any) -> str:
    match place:
        case ("steps", _, "schema", *_):
            return json.dumps(value, ensure_ascii=False)
        case ("steps", _, "prompt" | "text" | "question") | ("steps", _, "inputs", _):
            return json.dumps(spell(value), ensure_ascii=False)
        case ("participants", _, "instructions" | "frame"):
            return json.dumps(value, ensure_ascii=False)
        case ("loop", "until"):
            return " and ".join(map(str, value))
        case (*_, str(name)) if name.endswith("_timeout") and isinstance(value, int | float):
            return _time(value)
    match value:
        case None | ():
            return "none"
        case tuple():
            return ", ".join(_spell((), item) for item in value)
        case Command():
            name = f" named {value.name}" if value.name else ""
            return f"`{value}`{name}" + (f" ({_time(value.timeout)})" if value.timeout else "")
        case Participant():
            return f"{value.binding}, {value.permission}" + (", shell" if value.shell else "")
        case Input():
            return f"{'required' if value.required else 'optional'} {value.type}"
        case Loop():
            return f"until {value}, at most {value.max_iterations}x"
        case str():
            return value if value.isprintable() and value.strip() else json.dumps(value)
    return _spell_step(value) if isinstance(value, Step) else json.dumps(value)


def _time(seconds: float) -> str:
    return f"{seconds / 60:g} min" if seconds % 60 == 0 else f"{seconds:g} s"


def _spell_step(step: Step) -> str:
    match step.kind:
        case "call":
            return f"call to {step.participant}"
        case "check":
            return "check " + ", ".join(f"`{command}`" for command in step.commands)
        case "routine":
            return f"routine {step.program.id}"
        case "ask" if step.gate:
            return "gate"
    return step.kind

"""What a user can do next, as values. It is decided once, and each surface spells it its own way.

As text, each of these reads as the command line has it.
"""

import shlex
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Option:
    """An option of a command, such as `Option("max-tokens", 5000)`. A switch has no value."""

    name: str
    value: str | int | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"--{self.name}"
        return f"--{self.name} {shlex.quote(str(self.value))}"


@dataclass(frozen=True)
class Action:
    """One of chit's commands, such as `resume`, with what it acts on and what it is for."""

    verb: str
    subject: str = ""
    options: tuple[Option, ...] = ()
    why: str = ""

    @property
    def given(self) -> dict[str, str | int | None]:
        """Its options' values, by name."""
        return {option.name: option.value for option in self.options}

    def __str__(self) -> str:
        return " ".join(filter(None, ["chit", self.verb, self.subject, *map(str, self.options)]))


@dataclass(frozen=True)
class GitAction:
    """A git command that the user runs themselves, on any surface."""

    words: tuple[str, ...]
    why: str = ""

    def __str__(self) -> str:
        return shlex.join(["git", *self.words])


NextAction = Action | GitAction


class Help(str):
    """A sentence of advice that keeps the actions and options in it, so that none is parsed out.

    `Help("give it up with ", Action("stop", id))` is the text "give it up with `chit stop ID`".
    """

    parts: tuple[str | Action | Option, ...]

    def __new__(cls, *parts: str | Action | Option) -> Self:
        spelled = (f"`{part}`" if isinstance(part, Action) else str(part) for part in parts)
        help = super().__new__(cls, "".join(spelled))
        help.parts = parts
        return help

    @classmethod
    def joined(cls, separator: str, *sentences: str | None) -> Self:
        """Those that there are, with the separator between them."""
        parts = [part for each in sentences if each for part in (separator, each)]
        return cls(*parts[1:])

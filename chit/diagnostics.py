"""The one value in which every fault in a source file is reported."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

Severity = Literal["error", "warning"]
KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Source:
    """A file as it was read. `name` is how users are shown it."""

    name: str
    text: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Location:
    """A place by key path. Lines and columns are found only when it is shown."""

    source: Source
    path: KeyPath = ()
    on_key: bool = False
    """Point at the last key of `path` rather than at its value."""
    within: tuple[int, int] | None = None
    """A range of characters inside the string at `path`, as decoded."""
    offset: int | None = None
    """A character of the file itself, where it is too broken to have key paths."""


@dataclass(frozen=True, slots=True)
class Related:
    location: Location
    message: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    rule: str
    severity: Severity
    message: str
    location: Location
    help: str | None = None
    related: tuple[Related, ...] = ()


@dataclass(frozen=True, slots=True)
class Rule:
    """A kind of fault. Its two cases are projects, as file name to JSON value or text."""

    slug: str
    severity: Severity
    explanation: str
    failing: Mapping[str, object]
    passing: Mapping[str, object]

    def at(
        self,
        location: Location,
        message: str,
        help: str | None = None,
        related: Iterable[Related] = (),
    ) -> Diagnostic:
        return Diagnostic(self.slug, self.severity, message, location, help, tuple(related))


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def suggest(name: str, known: Iterable[str], noun: str = "choices") -> str:
    """Help for a name that is not known: the nearest spelling, or else what there is."""
    names = sorted(known)
    by_folded = {known_name.casefold(): known_name for known_name in names}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean `{by_folded[nearest[0]]}`?"
    if not names:
        return f"there are no {noun}"
    shown = ", ".join(f"`{known_name}`" for known_name in names[:12])
    return f"the {noun} are {shown}{', ...' if len(names) > 12 else ''}"

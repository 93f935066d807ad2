"""What a rule is given, and what it gives back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from chit.diagnostics import Location, Related, suggest
from chit.ir.loop import FieldEquals, Proceeds, TextEquals
from chit.ir.places import Origin, Place
from chit.ir.program import Broken, Program, Step, templates
from chit.ir.template import Reference, references

Kind = TypeVar("Kind")

# Each suggestion reads every name, so a file with thousands of faults gets only the first ones.
_SUGGESTION_BUDGET = 50_000


@dataclass(frozen=True, slots=True)
class Finding:
    """One fault. The rule that yields it gives it a slug and a severity."""

    place: Place
    message: str
    help: str
    related: tuple[Related, ...] = ()
    on_key: bool = False


@dataclass(frozen=True, slots=True)
class Use:
    """A reference in a step's template."""

    step: Step
    place: Place
    reference: Reference


@dataclass
class Subject:
    """One Program under analysis, among the others that are checked with it."""

    program: Program
    origins: Mapping[Program, Origin]
    surface: str | None = None
    _names_compared: int = field(default=0, init=False)

    @property
    def origin(self) -> Origin:
        return self.origins[self.program]

    @cached_property
    def whole(self) -> bool:
        """Whether all that the author wrote is here, so that what is absent is really absent."""
        return self.origin.whole and not any(self.steps(Broken))

    def steps(self, kind: type[Kind]) -> Iterator[Kind]:
        return (step for step in self.program.steps if isinstance(step, kind))

    @cached_property
    def uses(self) -> list[Use]:
        return [
            Use(step, ("steps", step.id, *holder, index), reference)
            for step in self.program.steps
            for holder, template in templates(step)
            for index, reference in references(template)
        ]

    def references(self, kind: type[Kind]) -> Iterator[tuple[Use, Kind]]:
        return ((use, use.reference) for use in self.uses if isinstance(use.reference, kind))

    def conditions(self, kind: type[Kind]) -> Iterator[tuple[Place, Kind]]:
        until = self.program.loop.until if self.program.loop else ()
        for index, condition in enumerate(until):
            if isinstance(condition, kind):
                yield ("loop", "until", index), condition

    def step_conditions(self) -> Iterator[tuple[Place, TextEquals | FieldEquals | Proceeds]]:
        for place, condition in self.conditions(object):
            if isinstance(condition, TextEquals | FieldEquals | Proceeds):
                yield place, condition

    def locate(self, place: Place, on_key: bool = False) -> Location:
        location = self.origin.locate(place)
        named = location.path and isinstance(location.path[-1], str) and not location.within
        return replace(location, on_key=True) if on_key and named else location

    def note(self, place: Place, message: str) -> Related:
        return Related(self.locate(place), message)

    def suggest(self, name: str, known: Iterable[str], noun: str) -> str:
        if self._names_compared > _SUGGESTION_BUDGET:
            return f"use one of the {noun} that are declared"
        names = list(known)
        self._names_compared += len(names)
        return suggest(name, names, noun)

"""The things that a name in a file can stand for, each with its description and its definition."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from chit.analysis.facts.taint import Taint
from chit.analysis.facts.values import TextOutput, Value, describe, values
from chit.analysis.subject import Subject
from chit.base.diagnostics import Location
from chit.base.json_schema.document import literal
from chit.base.json_schema.types import JsonType
from chit.base.wording import listing
from chit.compiler.config.layers import Config, Entry
from chit.compiler.config.registry import UNKNOWN, Registry
from chit.compiler.survey import Origins
from chit.ir.agents import Profile
from chit.ir.program import Program

Kind = Literal["key", "choice", "literal", "name", "field", "file"]


@dataclass(frozen=True)
class Symbol:
    name: str
    kind: Kind
    detail: str = ""
    """What it is, in a line: a type, or a model."""
    about: str = ""
    location: Location | None = None
    offered: bool = True
    """False if to write it here would be a fault."""


def entries(config: Config, *sections: str) -> Iterator[Symbol]:
    """The profiles, roles or routines in force. Of two with one name, the earlier section's."""
    registry = Registry(config)
    for id in dict.fromkeys(id for section in sections for id in config.sections[section]):
        if entry := config.find(id, *sections):
            about = entry.value.get("description") if isinstance(entry.value, dict) else None
            location = entry.location if entry.layer.path else None
            yield Symbol(id, "name", _entry(registry, entry), str(about or ""), location)


def _entry(registry: Registry, entry: Entry) -> str:
    layer = f"{entry.section.removesuffix('s')} of the {entry.layer.name} config"
    if entry.section in ("profiles", "agents"):
        return f"{_model(registry.profile(entry).profile)} ({layer})"
    return layer


def _model(profile: Profile) -> str:
    if profile.adapter == UNKNOWN:
        return "a profile with a fault"
    model = str(profile) if profile.model else f"{profile}, its default model"
    return f"{model}, effort {profile.effort}" if profile.effort else model


@dataclass(frozen=True)
class Declared:
    """What one Program declares."""

    program: Program
    origins: Origins

    def agents(self) -> Iterator[Symbol]:
        for name, agent in self.program.agents.items():
            rights = f"{agent.permission}, shell" if agent.shell else agent.permission
            detail = f"{', then '.join(map(_model, agent.profiles))}; {rights}"
            yield Symbol(name, "name", detail, agent.instructions, self._place("agents", name))

    def inputs(self) -> Iterator[Symbol]:
        for name, each in self.program.inputs.items():
            detail = f"{each.type}, {'required' if each.required else 'optional'}"
            if each.untrusted:
                detail += ", untrusted"
            yield Symbol(name, "name", detail, each.description or "", self._place("inputs", name))

    def steps(self) -> Iterator[Symbol]:
        for id, value in values(self.program).items():
            place = self._place("steps", id)
            has_id = place.path[-1:] in (("id",), (id,)) and " (no. " not in id
            yield Symbol(id, "name", type_words(value), location=place, offered=has_id)

    def fields(self, value: Value, step: str) -> Iterator[Symbol]:
        """The fields of a value that is, or is part of, a step's output."""
        if not isinstance(value, JsonType):
            return
        schema = Subject(self.program, self.origins, None, Taint()).schema_note(step).location
        places = {id(part): path for path, part in value.document.parts.values()}
        parts = [part for case in value.cases for part in case.parts if id(part) in places]
        for name in value.fields:
            inner = value.at(name)
            holders = (places[id(part)] for part in parts if name in part.get("properties", ()))
            path = next(((*holder, "properties", name) for holder in holders), ())
            about = next(
                (str(each) for case in inner.cases for each in case.each("description")), ""
            )
            location = replace(schema, path=(*schema.path, *path))
            yield Symbol(name, "field", type_words(inner), about, location, bool(inner.cases))

    def _place(self, *place: str) -> Location:
        return self.origins[self.program].locate(place)


def type_words(value: Value) -> str:
    if value is None:
        return "not known, because of a fault"
    if isinstance(value, TextOutput):
        return f"text: {value.source}"
    if value.choices:
        return f"one of {listing([literal(each) for each in value.choices], 8)}"
    if value.kinds == {"array"} and value.items.cases:
        return f"{describe(value.kinds)}, each item {_with_fields(value.items)}"
    return _with_fields(value)


def _with_fields(value: JsonType) -> str:
    kinds = describe(value.kinds) if any(case.parts for case in value.cases) else "any value"
    return f"{kinds} with {listing(value.fields, 8)}" if value.fields else kinds

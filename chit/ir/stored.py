"""A Program as the JSON that is stored with a run, and read back to resume it.

A key is its field's name, or the `alias` of a field that had another name when it was released.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from chit.base.json_values import Json
from chit.ir.program import Program

if TYPE_CHECKING:
    from pydantic import TypeAdapter


def dump_program(program: Program) -> list[Json]:
    """The whole family, children first. Nested Programs stand as their indexes."""
    index = {member: number for number, member in enumerate(program.family)}

    def node(value: Any) -> Json:
        return {
            f.metadata.get("alias", f.name): part(getattr(value, f.name)) for f in fields(value)
        }

    def part(value: Any) -> Any:
        if isinstance(value, Program):
            return index[value]
        if isinstance(value, tuple | list):
            return [part(item) for item in value]
        if isinstance(value, Mapping):
            return {key: part(item) for key, item in value.items()}
        return node(value) if is_dataclass(value) else value

    return [node(member) for member in program.family]


@cache
def program_adapter() -> "TypeAdapter[Program]":
    from pydantic import TypeAdapter

    return TypeAdapter(Program)


def load_program(dumped: list[Json]) -> Program:
    family: list[Program] = []

    def linked(step: Json) -> Json:
        """The step, with Programs in place of their indexes."""
        match step["kind"]:
            case "routine":
                return step | {"program": family[step["program"]]}
            case "attempts":
                return step | {"programs": [family[index] for index in step["programs"]]}
            case "each":
                return step | {"body": linked(step["body"])}
        return step

    for member in dumped:
        steps = [*map(linked, member["steps"])]
        family.append(program_adapter().validate_python(member | {"steps": steps}))
    return family[-1]

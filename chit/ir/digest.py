"""A Program as JSON: whole, to be stored, and canonical, to be hashed."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import rfc8785

from chit.ir.program import Program
from chit.ir.summary import summary

LARGEST_EXACT = 2**53 - 1
"""Past this integer, JSON readers stop being exact."""


@summary
def digest(program: Program) -> str:
    """Names everything that decides how the Program behaves, and nothing else."""
    return f"sha256:{hash_json(canonical(program))}"


def canonical(program: Program) -> dict[str, Any]:
    """What the digest covers. Nested Programs stand as their digests."""
    return _encode(program, digest, labels=False)


def hash_json(value: Any) -> str:
    """SHA-256, in hex, of a JSON value in canonical form."""
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def dump_program(program: Program) -> list[dict[str, Any]]:
    """The whole family, children first. Nested Programs stand as their indexes."""
    index = {member: number for number, member in enumerate(program.family)}
    return [_encode(member, index.__getitem__, labels=True) for member in program.family]


def load_program(dumped: list[dict[str, Any]]) -> Program:
    from pydantic import TypeAdapter

    adapter = TypeAdapter(Program)
    family: list[Program] = []
    for member in dumped:
        steps = [
            step | {"program": family[step["program"]]} if step["kind"] == "routine" else step
            for step in member["steps"]
        ]
        family.append(adapter.validate_python(member | {"steps": steps}))
    return family[-1]


def _encode(program: Program, nested: Callable[[Program], object], labels: bool) -> dict[str, Any]:
    def node(value: Any) -> dict[str, Any]:
        kept = (field for field in fields(value) if labels or not field.metadata.get("label"))
        return {field.name: part(getattr(value, field.name)) for field in kept}

    def part(value: Any) -> Any:
        if value is None or isinstance(value, str | float):
            return value
        if isinstance(value, int):
            # Canonical JSON has only doubles, yet a schema may well name a 64-bit bound.
            return value if labels or abs(value) <= LARGEST_EXACT else {"integer": str(value)}
        if isinstance(value, tuple | list):
            return [part(item) for item in value]
        if isinstance(value, Mapping):
            return {key: part(item) for key, item in value.items()}
        return nested(value) if isinstance(value, Program) else node(value)

    return node(program)

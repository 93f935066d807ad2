"""The loop rule: what an iteration must show for the run to converge."""

import json
from dataclasses import dataclass
from typing import Literal

from chit.ir.template import FieldPath, spell_path


@dataclass(frozen=True, slots=True)
class ChecksPass:
    kind: Literal["checks-pass"] = "checks-pass"

    def __str__(self) -> str:
        return "checks pass"


@dataclass(frozen=True, slots=True)
class TextEquals:
    """The step's trimmed output is exactly this text."""

    step: str
    equals: str
    kind: Literal["step-equals"] = "step-equals"

    def __str__(self) -> str:
        return f"{self.step} = {json.dumps(self.equals, ensure_ascii=False)}"


@dataclass(frozen=True, slots=True)
class FieldEquals:
    """A field of the step's JSON reply has this value and type."""

    step: str
    path: FieldPath
    equals: bool | int | float | str
    kind: Literal["step-json"] = "step-json"

    def __str__(self) -> str:
        return f"{self.step}{spell_path(self.path)} = {json.dumps(self.equals, ensure_ascii=False)}"


@dataclass(frozen=True, slots=True)
class Proceeds:
    """The step's reply ends in a verdict block that says `proceed`."""

    step: str
    kind: Literal["verdict"] = "verdict"

    def __str__(self) -> str:
        return f"{self.step} says proceed"


Condition = ChecksPass | TextEquals | FieldEquals | Proceeds


@dataclass(frozen=True, slots=True)
class Loop:
    until: tuple[Condition, ...]
    max_iterations: int
    stall_limit: int | None = None
    feedback: str | None = None
    """The input that is given the last iteration's review and failed checks."""
    declared: bool = True
    """False for the single pass that a routine with a check or a writer gets unasked."""

    def __str__(self) -> str:
        return " and ".join(map(str, self.until))


ONE_PASS = Loop((ChecksPass(),), 1, declared=False)
"""The loop of a sandboxed routine without `repeat`."""

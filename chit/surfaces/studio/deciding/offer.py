"""A next step as a button: what it asks for, what it would write, and what it does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from chit.base.actions import NextAction
from chit.base.json_values import Json, present
from chit.ir.budget import NewLimits
from chit.runtime.record.events import Pause


class Values(BaseModel, extra="forbid", allow_inf_nan=False):
    """What a person has typed into an offer's fields."""

    answer: str | None = None
    text: str = ""
    to: str | None = None
    branch: str = ""
    max_iterations: Annotated[int, Field(ge=1, le=10**9)] | None = None
    max_tokens: Annotated[int, Field(ge=1, le=10**15)] | None = None
    max_cost_usd: Annotated[float, Field(gt=0, le=10**9)] | None = None

    @property
    def limits(self) -> NewLimits:
        return NewLimits(self.max_iterations, self.max_tokens, self.max_cost_usd)


class Blank(NamedTuple):
    """One of the `Values`, as a field to fill in."""

    name: str
    label: str
    kind: Literal["text", "line", "number", "choice", "answer", "gate"]
    """An `answer` and a `gate`, which takes yes or no, stand under their question."""
    value: str | int | None = None
    options: list[str] | None = None


def answer_blank(question: Pause) -> Blank:
    return Blank("answer", "Your answer", "gate" if question.gate else "answer")


@dataclass(frozen=True, kw_only=True)
class Offer:
    """With nothing to `do`, it is only a command to copy."""

    action: NextAction
    of: str = ""
    """The id of the run or job whose page offers it."""
    seen: int | str = ""
    """That one's version."""
    label: str = ""
    do: Callable[[Values], str | None] | None = None
    """It gives the id of any new run."""
    blanks: tuple[Blank, ...] = ()
    is_minor: bool = False
    """It does not take the work forward, so it is not to stand out even if it comes first."""
    preview: Callable[[], Json] | None = None
    """All that it will write or remove, which must be confirmed."""

    def json(self) -> Json:
        shown = {"command": str(self.action), "why": self.action.why}
        if not self.do:
            return shown
        return shown | {
            "of": self.of,
            "seen": str(self.seen),
            "label": self.label,
            "fields": [present(**blank._asdict()) for blank in self.blanks],
            "isMinor": self.is_minor,
            "asks": any(blank.kind in ("answer", "gate") for blank in self.blanks),
            "confirms": bool(self.preview),
        }

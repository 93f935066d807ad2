"""The map from places in a Program back to its source, which the IR itself does not hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from chit.base.diagnostics import Location
from chit.ir.agents import Permission, Profile

ProgramPath = tuple[str | int, ...]
"""A path through a Program by IR field name, with steps by id.

`("steps", "review", "prompt", 1)` is the second part of that step's prompt, and
`("loop", "until", 0, "equals")` the value in the first stop condition.
"""


def profile_place(agent: str, index: int) -> ProgramPath:
    """The place of one of an agent's `profiles`."""
    return ("agents", agent, "fallbacks", index - 1) if index else ("agents", agent, "profile")


@dataclass(frozen=True)
class Origin:
    """What lowering knows about one Program that does not change how it runs."""

    locations: Mapping[ProgramPath, Location]
    """Holds `()` at the least."""
    layers: Mapping[ProgramPath, str] = field(default_factory=dict)
    """The config layer of `()`, of each `profile_place`, and of `("agents", NAME, "role")`."""
    role_permissions: Mapping[str, Permission] = field(default_factory=dict)
    """For each agent that has a role, the permission that the role gives."""
    whole: bool = True
    """False if a fault made lowering drop something, so that what seems unused may not be."""
    call_timeout: Callable[[Profile], float | None] = lambda profile: profile.call_timeout
    """The time that the source would give each call of an agent with this profile."""
    as_declared: bool = True
    """Whether its agents have the profiles that it names, and not an attempt's or a caller's."""
    varied: bool = False
    """Whether an attempt made it from another, and so answers for the faults that it brings."""

    def locate(self, place: ProgramPath) -> Location:
        """The source of a place, or of the nearest one around it."""
        while place not in self.locations:
            place = place[:-1]
        return self.locations[place]

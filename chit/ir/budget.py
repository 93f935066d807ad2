"""The limits that are given to a run in place of its Program's, and so the limits in force."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache

from chit.base.json_values import Json, present
from chit.ir.program import Program, with_nested

LoopPath = tuple[str, ...]
"""The ids of the routine steps that lead to a loop. The run's own is `()`."""

MORE_ITERATIONS = 2
"""How many more a loop that has run out of them is offered."""


@dataclass(frozen=True, slots=True)
class NewLimits:
    """The limits that a caller asks for. None leaves one as it is."""

    max_iterations: int | None = None
    max_tokens: int | None = None
    max_cost_usd: float | None = None

    @property
    def given(self) -> Json:
        return present(**asdict(self))

    def __or__(self, later: "NewLimits") -> "NewLimits":
        return replace(self, **later.given)


@dataclass(frozen=True)
class Budget:
    """All the limits given to one run so far. Each is a total for the whole run."""

    iterations: Mapping[LoopPath, int] = field(default_factory=dict)
    max_tokens: int | None = None
    max_cost_usd: float | None = None

    def given(self, new: NewLimits, loop: LoopPath = ()) -> "Budget":
        """The budget once these are given too. `loop` is the one that their iterations are for."""
        return Budget(
            {**self.iterations, loop: new.max_iterations}
            if new.max_iterations
            else self.iterations,
            new.max_tokens or self.max_tokens,
            new.max_cost_usd or self.max_cost_usd,
        )

    def in_force(self, member: Program, path: LoopPath = ()) -> NewLimits:
        """The limits of the Program at a path. A higher total for the run lifts a nested one."""
        tokens, cost = member.limits.max_tokens, member.limits.max_cost_usd
        if path:
            tokens = tokens and max(tokens, self.max_tokens or 0)
            cost = cost and max(cost, self.max_cost_usd or 0)
        else:
            tokens, cost = self.max_tokens or tokens, self.max_cost_usd or cost
        return NewLimits(self.iterations.get(path, member.max_iterations), tokens, cost)

    def written_into(self, program: Program) -> Program:
        """The Program as if it declared these limits, to be hashed, shown or counted."""
        if totals := present(max_tokens=self.max_tokens, max_cost_usd=self.max_cost_usd):
            program = replace(program, limits=replace(program.limits, **totals))
        for path, limit in self.iterations.items():
            program = _with_iterations(program, path, limit)
        return program


@lru_cache(maxsize=64)  # So that tasks which shared a Program still do.
def _with_iterations(program: Program, path: LoopPath, limit: int) -> Program:
    if not path:
        loop = program.effective_loop
        return replace(program, loop=replace(loop, max_iterations=limit)) if loop else program
    steps = (
        with_nested(step, lambda child: _with_iterations(child, path[1:], limit))
        if step.id == path[0]
        else step
        for step in program.steps
    )
    return replace(program, steps=tuple(steps))

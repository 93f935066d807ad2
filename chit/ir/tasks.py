"""A plan or a batch, normalised: a graph of tasks, each of which is one run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from chit.ir.overrides import Overrides
from chit.ir.program import Command, Program

Kind = Literal["plan", "batch"]


@dataclass(frozen=True, slots=True)
class Choice:
    """Which Program to run, and with what limits. With no target it is the built-in loop."""

    recipe: str | None = None
    """A recipe's id, or a routine's."""
    manifest_path: str | None = None
    max_iterations: int | None = None
    call_timeout_ms: int | None = None
    required_checks: tuple[Command, ...] | None = None
    default_max_iterations: int | None = None
    default_call_timeout_ms: int | None = None
    """The defaults give way to what the recipe sets."""

    @property
    def target(self) -> str | None:
        return self.recipe or self.manifest_path

    def overrides(self, program: Program, recipe: Mapping[str, object]) -> Overrides:
        iterations, timeout = self.max_iterations, self.call_timeout_ms
        if "maxIterations" not in recipe and program.loop and program.loop.declared:
            iterations = iterations or self.default_max_iterations
        if "callTimeoutMs" not in recipe:
            timeout = timeout or self.default_call_timeout_ms
        return Overrides(iterations, timeout / 1000 if timeout else None, self.required_checks)


@dataclass(frozen=True, slots=True)
class Handoff:
    """A JSON file that a step must leave for later ones."""

    name: str
    path: str
    max_bytes: int


@dataclass(frozen=True, slots=True)
class Consumed:
    step: str
    handoff: str
    alias: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    id: str
    title: str
    body: str
    dependencies: tuple[str, ...]
    choice: Choice
    commit_message: str
    handoffs: tuple[Handoff, ...] = ()
    consumes: tuple[Consumed, ...] = ()
    max_consumed_bytes: int = 0
    claimed_paths: tuple[str, ...] = ()
    """Patterns from the repository's root. With none, it may change anything."""
    runs_alone: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskGraph:
    kind: Kind
    id: str | None = None
    title: str | None = None
    max_parallel: int = 1
    tasks: tuple[Task, ...]

    @property
    def noun(self) -> str:
        """What its tasks are called."""
        return "step" if self.kind == "plan" else "task"

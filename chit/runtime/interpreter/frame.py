"""The state of a run in progress, and of each routine that it has entered."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from chit.analysis.facts.verdict_plan import Planned, VerdictPlan
from chit.ir.budget import NewLimits
from chit.ir.program import Program, Rights
from chit.runtime.adapters.request import Reply, Request
from chit.runtime.interpreter.lane import Lane
from chit.runtime.interpreter.outcome import Halt, Halting, Outcome, failure, pause
from chit.runtime.record.events import Address, Done, Inputs, Pause
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.run import Run
from chit.system.stop import Stop

if TYPE_CHECKING:
    from chit.runtime.interpreter.reuse import Reuse

EnvValues = Mapping[str, Mapping[str, str]]
"""For each profile that names env variables, their values."""

Answerer = Callable[["Frame", Address, Request], Reply]
"""Makes one attempt at a call: a real agent, or a rehearsal."""


@dataclass(frozen=True)
class Context:
    """What every step of a run shares."""

    recorder: Recorder
    program: Program
    """The run's own."""
    run_step: Callable[["Frame", Planned, Address], Outcome]
    """Given to the loop, and not imported by it, because a step can enter the loop again."""
    open_branch: Callable[["Frame", Address], AbstractContextManager[Lane]]
    """Gives a branch a lane that is ready for its steps."""
    answer: Answerer
    reuse: "Reuse"
    env_values: EnvValues
    slots: threading.Semaphore
    """Bounds the calls and checks in flight across all nested routines."""
    diffs: dict[tuple[str, str], str] = field(default_factory=dict)
    """The latest few, by the trees that they are between."""
    diffing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def run(self) -> Run:
        return self.recorder.run


@dataclass(frozen=True)
class Branching:
    """What sets one branch apart from the frame of its fork."""

    address: Address
    outer: Lane
    """The lane that holds the fork."""
    item: Callable[["Frame"], object] | None
    """For an `each`. A file has another path in each sandbox."""
    halting: Halting


@dataclass
class Frame:
    """One entry into a Program: the run's own, or a routine step's.

    Each branch of a fork has a copy of the fork's frame, and runs the fork's body in that.
    """

    context: Context
    lane: Lane
    program: Program
    plan: VerdictPlan
    address: Address
    inputs: Inputs
    stop: Stop
    entry_tree: str | None
    diff_from: str | None
    """The tree that `{{ diff }}` is taken against."""
    parent: "Frame | None" = None
    iteration: int = 0
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    previous: dict[str, Outcome] = field(default_factory=dict)
    """The outcomes of the iteration before."""
    branches: tuple["Branching", ...] = ()
    """Those that it is inside, the innermost last."""

    @property
    def halting(self) -> Halting:
        """That of the branch which it is in, so that a branch fails alone."""
        return self.branches[-1].halting if self.branches else self.lane.halting

    @property
    def item(self) -> Callable[["Frame"], object] | None:
        """That of the innermost `each` that it is inside."""
        return next(filter(None, (branch.item for branch in reversed(self.branches))), None)

    @property
    def cwd(self) -> Path:
        return self.lane.place.path / self.program.folder

    @property
    def limits(self) -> NewLimits:
        """Those in force for this routine."""
        path = tuple(part.step for part in self.address)
        return self.context.recorder.receipt.budget.in_force(self.program, path)

    @property
    def untrusted(self) -> bool:
        """Whether untrusted text may have reached this routine."""
        return any(holder.program.untrusted for holder in self.holders())

    @property
    def rights(self) -> Rights:
        """Those of its checks."""
        own = self.program.sandbox.rights
        return own.inside(self.parent.rights) if self.parent else own

    @property
    def is_last_iteration(self) -> bool:
        return self.iteration >= (self.limits.max_iterations or 1)

    def holders(self) -> Iterator["Frame"]:
        """This frame, and then each that it is inside."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Wait until `maxParallel` lets one more call or check start."""
        with self.context.slots:
            self.raise_if_halted()
            yield

    def raise_if_stopped(self) -> None:
        if self.stop.reason == "cancelled":
            raise Halt(Done(status="cancelled"))
        if self.stop.reason == "timeout":
            raise failure(
                "the run reached its time limit",
                "resuming starts the clock again; `limits.runTimeoutMinutes` sets it",
            )

    def raise_if_halted(self) -> None:
        """Called before anything new starts."""
        self.raise_if_stopped()
        around = (each for one in self.branches for each in (one.halting, one.outer.halting))
        for halting in (self.lane.halting, *around):
            if halting.halt:
                raise Halt(halting.halt)
        run = self.context.run
        if not (run.root.is_dir() and run.folder.is_dir()):  # With its settings for agents' logins.
            raise failure(f"{run.root} is gone")
        if self.context.recorder.disk_filled:
            raise failure("the disk is full", "free some space, then resume")

    def raise_if_spent(self) -> None:
        """Pause if this routine, or one that holds it, has used its budget up."""
        receipt = self.context.recorder.receipt
        for holder in self.holders():
            spend, limits = receipt.spend[holder.address], holder.limits
            tokens, cost = limits.max_tokens, limits.max_cost_usd
            whose = f", which `{holder.program.id}` sets" if holder.parent else ""
            if tokens is not None and spend.tokens >= tokens:
                message = f"{spend.tokens:,} tokens used of maxTokens {tokens:,.0f}{whose}"
                raise pause(Pause("budget", message, limit="maxTokens"))
            if cost is not None and spend.cost_usd >= cost:
                message = f"${spend.cost_usd:.4g} spent of maxCostUsd ${cost:g}{whose}"
                raise pause(Pause("budget", message, limit="maxCostUsd"))

"""A run as every surface shows it, and the lists of runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from chit.base.actions import Action, NextAction
from chit.base.errors import ChitError
from chit.runtime.record.events import Address, CommandResult, branches_around
from chit.runtime.record.receipt import Receipt, readable
from chit.runtime.record.run import Run
from chit.runtime.record.store import Store
from chit.runtime.runs import taken
from chit.runtime.runs.ending import recovered
from chit.runtime.workspace.repository.base import Change
from chit.views.advice import Notice, next_actions, notices, other_actions
from chit.views.change import TreePair
from chit.views.fork import ForkBranchView, ForkView, outer_forks
from chit.views.step import JudgementView, StepView

if TYPE_CHECKING:
    from chit.ir.program import Step

Entry = StepView | ForkBranchView | JudgementView
_MOST_OPEN_ITEMS = 5

Changes = Sequence[Change]


class RunView:
    """The facts of a run, as of its receipt.

    The attributes cost next to nothing, since a list makes a view of thousands of runs. What walks
    the steps, reads a file or asks git is a property, worked out when a surface first asks for it.
    """

    def __init__(self, receipt: Receipt) -> None:
        ready, done, applied = receipt.ready, receipt.done, receipt.applied
        self.receipt = receipt
        self.run = receipt.run
        self.id = receipt.id
        self.launch = ready
        """What it was started with: its routine, inputs, place and base."""
        self.is_rehearsal = ready.replies is not None
        self.status = receipt.status
        self.is_running = self.status == "running"
        self.succeeded = receipt.succeeded
        self.awaits_step = receipt.awaits_step
        self.stop_status = done.status if done and done.status != "paused" else None
        """How it ended, unless it lives, has paused or died with no ending."""
        self.pause = None if self.awaits_step else receipt.pause
        self.error = receipt.error
        self.help = done.help if done else None
        self.elapsed_ms = receipt.elapsed_ms
        self.spend = receipt.spend[()]
        self.output = done.output if done else None
        self.patch = patch = receipt.patch
        self.changes = patch.changes if patch else ()
        self.flagged = patch.flagged if patch else ()
        self.is_applied = receipt.is_applied
        self.applied_to_branch = applied.branch if applied else None

    @classmethod
    def of(cls, run: Run) -> Self:
        """If the run's process died, its work is saved first, so that the view shows it."""
        return cls(recovered(run))

    @property
    def inputs(self) -> dict[str, str]:
        """Each input as one text, with a line for each of its files."""
        given = self.launch.inputs.items()
        return {name: v if isinstance(v, str) else "\n".join(v) for name, v in given}

    @property
    def standing(self) -> str:
        """Its status, but `waiting` for a live run whose question is at a terminal."""
        return "waiting" if self.is_running and self.receipt.question else self.status

    @property
    def change(self) -> TreePair | None:
        """What its patch holds or, until it has one, what it has done so far."""
        tree = self.patch.tree if self.patch else None if self.receipt.done else self.receipt.work
        return TreePair(self.launch.base.tree, tree) if self.launch.base and tree else None

    @property
    def patch_file(self) -> Path:
        return self.run.shown(self.run.patch)

    @property
    def in_background(self) -> bool:
        """Whether a job started it, or it was ever left to a worker of its own."""
        return bool(self.launch.part_of) or self.run.worker_log.exists()

    @property
    def is_stopping(self) -> bool:
        return self.is_running and self.run.stop_request.exists()

    @cached_property
    def steps(self) -> list[StepView]:
        """In the order that they started."""
        return [StepView(self.receipt, address) for address in self.receipt.steps]

    @property
    def running_steps(self) -> list[StepView]:
        return [StepView(self.receipt, each.started.address) for each in self.receipt.running]

    @property
    def ready_steps(self) -> "list[Step]":
        """Those of its Program's own steps that could start now."""
        from chit.runtime.interpreter.stop_point import progress

        program = self.run.program()
        return [program.step(id) for id in progress(program, self.receipt)[1]]

    @cached_property
    def judgements(self) -> list[JudgementView]:
        """Of every loop, nested ones too."""
        return list(map(JudgementView, self.receipt.judgements.values()))

    @cached_property
    def iterations(self) -> list[JudgementView]:
        """The last judgement of each iteration of the run's own loop."""
        return list(map(JudgementView, self.receipt.iterations))

    @property
    def iterations_begun(self) -> int:
        """How many iterations have a step. Only a loop that its author declared counts."""
        steps = self.receipt.steps if self.launch.loops else ()
        return max((address[0].iteration for address in steps), default=0)

    @cached_property
    def last_steps(self) -> list[StepView]:
        """The finished steps of the last iteration that was judged, nested ones too, if kept."""
        last = self.iterations[-1].iteration if self.iterations else None
        steps = (step for step in self.steps if step.is_finished and step.run_iteration == last)
        return [step for step in steps if step.is_kept]

    @property
    def last_checks(self) -> list[CommandResult]:
        """Those of the `last_steps`, from the last time that each check step ran."""
        latest = {step.path: step for step in self.last_steps if step.kind == "check"}
        return [check for step in latest.values() for check in step.checks]

    @property
    def failed_checks(self) -> list[CommandResult]:
        """The run's own, from the last time that each step ran. A branch answers for its own."""
        steps = (step for step in self.steps if step.kind == "check")
        latest = {step.path: step for step in steps if not branches_around(step.address)}
        checks = (check for step in latest.values() for check in step.checks)
        return [check for check in checks if check.outcome != "passed"]

    @cached_property
    def forks(self) -> list[ForkView]:
        """Those that are in no other. Of one in a loop, the last time that it ran."""
        return outer_forks(self.receipt)

    def fork(self, address: Address) -> ForkView:
        return ForkView(self.receipt, address)

    def timeline(self, whole: bool = False, opened: Address = ()) -> list[Entry]:
        """By iteration, each with its judgement, and what a step holds right after that step.

        A fork holds its branches, and then the pick or the checks of the merged tree. Among many
        items, one that is done has no steps under it, unless `whole` or it holds what is `opened`.
        """
        held: defaultdict[Address, list[StepView | JudgementView]] = defaultdict(list)
        for step in self.steps:
            if not step.is_branch:
                held[step.within].append(step)
        for judgement in self.judgements:
            held[judgement.within].append(judgement)
        open_branches = branches_around(opened)

        def branches(fork: ForkView) -> Iterator[Entry]:
            is_whole = whole or fork.is_attempts or fork.size <= _MOST_OPEN_ITEMS
            for branch in fork.runs:
                yield branch
                if is_whole or branch.standing != "done" or branch.address in open_branches:
                    yield from within(branch.address)

        def within(address: Address) -> Iterator[Entry]:
            for entry in sorted(held.get(address, ()), key=lambda e: (e.iteration, e.again)):
                yield entry
                if isinstance(entry, StepView):
                    yield from branches(self.fork(entry.address)) if entry.is_fork else ()
                    yield from within(entry.address)

        return list(within(()))

    @cached_property
    def notices(self) -> list[Notice]:
        return list(notices(self.receipt))

    @cached_property
    def patch_state(self) -> taken.PatchState:
        return taken.patch_state(self.receipt)

    @cached_property
    def _taken(self) -> taken.Taken:
        return taken.as_git_has_it(self.receipt, self.patch_state)

    @property
    def next_actions(self) -> list[NextAction]:
        """What can be done about it, given what git says has become of its work."""
        return next_actions(self.receipt, self._taken)

    @property
    def other_actions(self) -> list[Action]:
        return other_actions(self.receipt, self._taken)

    @property
    def first_action(self) -> NextAction | None:
        """The first of them by the journal alone, for a caller that polls and so spares git."""
        return next(iter(next_actions(self.receipt, taken.as_recorded(self.receipt))), None)


def newest_runs(store: Store, on_damage: Callable[[ChitError], None]) -> Iterator[RunView]:
    return map(RunView, readable(store.runs(), on_damage))


def live_runs(store: Store, on_damage: Callable[[ChitError], None]) -> list[RunView]:
    return [view for view in map(RunView, readable(store.live(), on_damage)) if view.is_running]

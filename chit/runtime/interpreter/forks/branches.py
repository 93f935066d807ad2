"""Runs the branches of a fork: each in its own lane if it may change files, and failing alone.

A branch is an ordinary step, run in a copy of its fork's frame. One that the journal says has ended
is not opened again, so a resume costs nothing for the items that are done.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace

from chit.analysis.facts.forks import changes_files
from chit.base.errors import ChitError, explained
from chit.base.wording import first
from chit.ir.program import Call, Fork, RoutineStep
from chit.runtime.interpreter.frame import Branching, Frame
from chit.runtime.interpreter.lane import Lane
from chit.runtime.interpreter.outcome import Halt, Halting, Outcome, failure, pause
from chit.runtime.interpreter.steps.routine import begin
from chit.runtime.record.events import (
    Address,
    BranchEnded,
    BranchStarted,
    Done,
    Joined,
    Pause,
    branches_around,
)
from chit.runtime.record.fold import BranchRecord
from chit.runtime.record.naming import step_name


@dataclass(frozen=True, eq=False)
class Branch:
    """What a fork asks of one branch."""

    address: Address
    body: Call | RoutineStep
    label: str
    item: Callable[[Frame], object] | None = None
    flags: Callable[[Frame], tuple[str, ...]] = lambda frame: ()
    """Finds the reasons to doubt its success, in the lane that it still has."""


@dataclass(frozen=True)
class Result:
    """What came of one."""

    ended: BranchEnded
    outcome: Outcome
    start: str | None
    tree: str | None
    """The one that it left, which is its `start` if it only reads."""

    @property
    def address(self) -> Address:
        return self.ended.address

    @property
    def ok(self) -> bool:
        return self.ended.status == "ok"


class Branches:
    """Those of one execution of a fork, which this starts."""

    def __init__(
        self, frame: Frame, step: Fork, address: Address, count: int, *, share_limits: bool
    ) -> None:
        """If they `share_limits`, a vendor's limit that one meets keeps the rest from starting."""
        self.changes_files = changes_files(frame.program, step)
        self.start = begin(frame, address, step.kind, writes=self.changes_files)
        self._frame, self._address, self._count = frame, address, count
        self._recorder, self._share_limits = frame.context.recorder, share_limits
        self._limit: Pause | None = None

    def address(self, number: int, rerun: int = 0) -> Address:
        *within, part = self._address
        return (*within, part._replace(branch=number, rerun=rerun))

    def side_by_side(self, branches: Iterable[Branch]) -> Iterator[Result]:
        """The results in order, each once it is there. If the run stops, those in flight finish."""
        programs = self._frame.program, self._frame.context.program
        pool = ThreadPoolExecutor(min(each.limits.max_parallel for each in programs))
        try:
            yield from pool.map(self.run, branches)
        finally:
            pool.shutdown(cancel_futures=True)

    def run(self, branch: Branch) -> Result:
        """Raises Halt only for what stops the fork as a whole."""
        receipt, address = self._recorder.receipt, branch.address
        record = receipt.branches.get(address)
        if not (record and self._stands(record)):
            self._frame.raise_if_halted()
            if not record:  # Opening a lane only to pause in it would be slow for many items.
                self._raise_if_no_call_can_be_made()
            self._recorder.record(
                BranchStarted(
                    address=address,
                    tree=record.started.tree if record else self._frame.lane.tree,
                    label=branch.label,
                    of=self._count,
                    has_lane=self.changes_files,
                )
            )
            self._recorder.record(ended := self._execute(branch))
            if self._share_limits and ended.pause and ended.pause.reason == "usage-limit":
                self._limit = ended.pause
        return self.result(address)

    def is_in_progress(self, branch: Branch) -> bool:
        """Whether it has begun, and has neither failed nor met a limit."""
        if not (record := self._recorder.receipt.branches.get(branch.address)):
            return False
        ended = record.ended
        return (
            not ended
            or ended.status == "ok"
            or bool(ended.pause and ended.pause.reason == "question")
        )

    def result(self, address: Address) -> Result:
        receipt, run = self._recorder.receipt, self._recorder.run
        record, step = receipt.branches[address], receipt.steps.get(address)
        assert record.ended
        if record.ended.status == "ok" and step and step.result:
            outcome = Outcome.recorded(run, step.result)
        else:
            outcome = Outcome(run.text(record.ended.output), ok=False)
        start = record.started.tree
        tree = receipt.lanes[address].tree if self.changes_files else start
        return Result(record.ended, outcome, start, tree)

    def join(
        self,
        tree: str | None,
        taken: Iterable[Result],
        conflicts: Iterable[tuple[Address, tuple[str, ...]]] = (),
        why: str | None = None,
    ) -> None:
        """Have the fork's lane go on from a tree that has these branches' work."""
        joined = Joined(
            address=self._address,
            tree=self._frame.lane.adopt(tree) if tree and self.changes_files else None,
            taken=tuple(each.address for each in taken),
            conflicts=tuple(conflicts),
            text=why,
        )
        self._recorder.record(joined)

    def fail(self, error: str, report: str, can_go_on: bool, ending: Done | None = None) -> Outcome:
        """Inside a `repeat` that `can_go_on`, only the iteration fails. Otherwise the run does."""
        loop = self._frame.program.loop
        if can_go_on and loop and loop.declared:
            return Outcome(report, ok=False, error=error, tree=self._frame.lane.tree)
        message = f"in {step_name(self._address)}, {error}"
        done = replace(ending or Done(status="failed"), error=message)
        raise Halt(done, Outcome(report, ending=done) if can_go_on else None)

    def _raise_if_no_call_can_be_made(self) -> None:
        self._frame.raise_if_spent()
        if self._limit:
            raise pause(self._limit)

    def _stands(self, record: BranchRecord) -> bool:
        """Whether how it ended still holds. A pause does only while its question is unanswered."""
        if not (ended := record.ended) or record.is_reopened:
            return False
        if ended.status != "paused":
            return True
        pause, answers = ended.pause, self._recorder.receipt.answers
        is_asking = bool(pause and pause.reason == "question")
        return is_asking and not any(ended.address in branches_around(at) for at in answers)

    def _execute(self, branch: Branch) -> BranchEnded:
        outer, address, flags = self._frame, branch.address, tuple[str, ...]()
        branching = Branching(address, outer.lane, branch.item, Halting())
        opening = outer.context.open_branch if self.changes_files else _same_lane
        try:
            with opening(outer, address) as lane:
                frame = replace(outer, lane=lane, branches=(*outer.branches, branching))
                outcome = outer.context.run_step(frame, branch.body, address)
                if outcome.ok and self.changes_files:
                    flags = branch.flags(frame)
        except Halt as halt:
            outcome = Outcome(ok=False, halt=halt.done)
        except (ChitError, OSError) as error:
            outcome = Outcome(ok=False, halt=failure(str(error), explained(error).help).done)
        if outcome.ok:
            return BranchEnded(address=address, status="ok", flags=flags)
        outer.raise_if_halted()  # Then the branch is not to blame, and goes on at a resume.
        return self._ended_badly(address, outcome)

    def _ended_badly(self, address: Address, outcome: Outcome) -> BranchEnded:
        halt, ending = outcome.halt, outcome.ending
        if halt and halt.status == "paused":
            return BranchEnded(address=address, status="paused", pause=halt.pause)
        if halt and not ending:
            return BranchEnded(address=address, status="failed", error=halt.error, help=halt.help)
        return BranchEnded(
            address=address,
            status="did-not-converge",
            error=ending.error if ending else outcome.error,
            output=self._recorder.store(outcome.output),
            out_of_iterations=ending.out_of_iterations if ending else None,
        )


def reports(noun: str, results: Iterable[Result]) -> str:
    """What a later iteration is told of the branches that failed."""
    parts = (f"{noun} {_reason(each)}\n{each.outcome.output}".strip() for each in results)
    return "\n\n".join(parts)


def reasons(results: Iterable[Result]) -> str:
    """The same in a line, for people."""
    return "; ".join(first([_reason(each) for each in results], 3))


def pause_among(results: Iterable[Result]) -> Pause | None:
    """What to pause for. A question comes first, since a person can answer it now."""
    pauses = [each.ended.pause for each in results if each.ended.pause]
    return min(pauses, key=lambda each: each.reason != "question", default=None)


def help_among(results: Iterable[Result]) -> str | None:
    """The next step that the first of them to name one gives."""
    return next(filter(None, (each.ended.help for each in results)), None)


def _reason(result: Result) -> str:
    return f"{result.address[-1].branch}: {result.ended.error}"


def _same_lane(frame: Frame, _: Address) -> nullcontext[Lane]:
    return nullcontext(frame.lane)

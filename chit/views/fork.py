"""A fork that a run has come to, and its attempts or items."""

from collections import Counter
from functools import cached_property
from typing import Literal, NamedTuple

from chit.runtime.record.events import Address, branches_around, fork_of
from chit.runtime.record.fold import BranchRecord
from chit.runtime.record.naming import step_path
from chit.runtime.record.receipt import Receipt
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.base import Change
from chit.views.change import TreePair
from chit.views.step import StepView, depth_of

Standing = Literal["won", "lost", "done", "running", "failed", "waiting", "conflicted", "stopped"]
"""A branch in a word. `lost` is an attempt that succeeded, where another won."""
_GRAVEST_FIRST = ("failed", "waiting", "conflicted", "stopped", "done")


def standing(receipt: Receipt, branch: BranchRecord) -> Standing:
    match status := receipt.branch_status(branch):
        case "ok":
            fork = fork_of(branch.started.address)
            if receipt.steps[fork].started.step_kind == "attempts" and receipt.joins.get(fork):
                return "won" if branch.is_taken else "lost"
            return "conflicted" if branch.conflicts else "done"
        case "failed" | "did-not-converge":
            return "failed"
        case "paused":
            return "waiting"
        case "running" | "stopped":
            return status


class ForkBranchView:
    """One attempt, or one run of an item. Its label is a user's or a model's text."""

    def __init__(self, receipt: Receipt, address: Address) -> None:
        record = receipt.branches[address]
        ended = record.ended
        self._receipt = receipt
        self.address = address
        self.number = address[-1].branch
        self.rerun = address[-1].rerun
        self.run_iteration = address[0].iteration
        self.label = record.started.label
        self.standing = standing(receipt, record)
        self.started_at = record.started.at
        self.elapsed_ms = receipt.branch_elapsed_ms(record)
        self.spend = receipt.spend[address]
        self.tree = receipt.lanes[address].furthest_tree if address in receipt.lanes else None
        """The furthest that it reached, if it has a lane."""
        self.flags = ended.flags if ended else ()
        self.conflicts = record.conflicts
        """The files in which it did not merge."""
        self.error = ended.error if ended else None
        self.pause = ended.pause if ended else None
        self.report = ended.output if ended else ""
        """If it did not converge, what its checks and its reviews last said."""

    @property
    def path(self) -> str:
        return step_path(self.address)

    @property
    def depth(self) -> int:
        return depth_of(self.address)

    @property
    def step(self) -> StepView | None:
        """The call or the routine step that it is, once that has started."""
        has_started = self.address in self._receipt.steps
        return StepView(self._receipt, self.address) if has_started else None

    @property
    def change(self) -> TreePair | None:
        start = self._receipt.branches[self.address].started.tree
        return TreePair(start, self.tree) if start and self.tree and self.tree != start else None

    @property
    def earlier_conflicts(self) -> tuple[str, ...]:
        """The files for which the item had to run again."""
        *within, part = self.address
        runs = ((*within, part._replace(rerun=n)) for n in range(self.rerun))
        return tuple({path: None for at in runs for path in self._receipt.branches[at].conflicts})


class ForkView:
    """One execution of an `attempts` or an `each` step."""

    def __init__(self, receipt: Receipt, address: Address) -> None:
        self._receipt = receipt
        self._last_runs = receipt.forks[address]
        self.address = address
        self.step = StepView(receipt, address)
        self.is_attempts = self.step.kind == "attempts"
        self.size = next((each.started.of for each in self._last_runs.values()), 0)
        """How many branches it has, started or not. That is known once one has started."""
        chosen = next(iter(receipt.joins.get(address, ())), None) if self.is_attempts else None
        self.winner = ForkBranchView(receipt, chosen.taken[0]) if chosen else None
        self.why = chosen.text if chosen else None
        """The reason that the pick gave, if it was asked."""

    @cached_property
    def standings(self) -> dict[int, Standing]:
        """Of each branch that has started, by its number."""
        return {n: standing(self._receipt, each) for n, each in self._last_runs.items()}

    @property
    def counts(self) -> Counter[Standing]:
        return Counter(self.standings.values())

    @property
    def runs(self) -> list[ForkBranchView]:
        """Its branches in order, with every run of an item that ran again."""
        records = self._receipt.runs_of_branches(self.address)
        return [ForkBranchView(self._receipt, each.started.address) for each in records]

    def branch(self, number: int) -> ForkBranchView:
        return ForkBranchView(self._receipt, self._last_runs[number].started.address)

    def notable(self, most: int) -> tuple[list[ForkBranchView], int]:
        """The branches that a short account names, and how many more there are like them.

        Those are the attempts, or else the items that did not simply succeed, the gravest first.
        """
        standings = self.standings
        numbers = sorted(standings)
        if self.is_attempts:
            ranked = sorted(numbers, key=lambda n: standings[n] != "won")
            return list(map(self.branch, sorted(ranked[:most]))), len(ranked[most:])
        ran_again = {n for n in numbers if self._last_runs[n].started.address[-1].rerun}
        ranked = [
            n
            for word in _GRAVEST_FIRST
            for n in numbers
            if standings[n] == word
            if word != "done" or (n in ran_again and self.branch(n).earlier_conflicts)
        ]
        return list(map(self.branch, ranked[:most])), len(ranked[most:])


def outer_forks(receipt: Receipt) -> list[ForkView]:
    """Those that are in no branch of another. Of one in a loop, the last time that it ran."""
    started = (at for at, branches in receipt.forks.items() if branches)
    last = {step_path(at): at for at in started if not branches_around(at)}
    return [ForkView(receipt, address) for address in last.values()]


class AttemptChange(NamedTuple):
    """What a branch gets from one attempt."""

    attempt: ForkBranchView
    changes: list[Change]
    stranded: list[str]
    refused: list[str]


def attempt_change(receipt: Receipt, given: str, branch: str | None) -> AttemptChange:
    """It raises the refusals that `apply` would."""
    from chit.runtime.runs.applying import attempts_change, require_branch

    require_branch(branch)
    base, tree, name = attempts_change(receipt, given)
    address = receipt.named_attempts[name]
    lane, changes = receipt.lanes[address], trees.changes(receipt.run.root, base.tree, tree)
    return AttemptChange(ForkBranchView(receipt, address), changes, lane.stranded, lane.refused)

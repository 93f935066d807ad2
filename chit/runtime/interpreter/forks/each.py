"""An `each` step: a call or a routine once for every item, and one tree with all their changes.

Items are merged in order while later ones still run. Those that conflict then run again, one at a
time, each from the tree that has all before it. Last come the items' checks, on the merged tree.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import count, takewhile

from chit.base.actions import Option
from chit.base.errors import ChitError
from chit.base.wording import cut
from chit.ir.budget import MORE_ITERATIONS
from chit.ir.program import Each
from chit.runtime.interpreter.forks.branches import (
    Branch,
    Branches,
    Result,
    help_among,
    pause_among,
    reasons,
    reports,
)
from chit.runtime.interpreter.forks.items import Item, list_items
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Halt, Outcome, pause
from chit.runtime.interpreter.steps.routine import frame_inside, recheck
from chit.runtime.interpreter.templates import as_json_text
from chit.runtime.record.events import Address, Done, Kept
from chit.runtime.record.fold import BranchRecord
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.entries import differences
from chit.runtime.workspace.repository.merge import Merge, merge

_LABEL_CHARACTERS = 80
_RESUMING = "a resume tries them again, and keeps the others"


def run_each(frame: Frame, step: Each, address: Address) -> Outcome:
    items = list_items(frame, step, address)
    fork = _Items(frame, step, address, items)
    results = fork.run()
    if failed := [each for each in results if not each.ok]:
        error = f"{len(failed):,} of {len(items):,} items failed ({reasons(failed)})"
        ending = Done(status="failed", help=help_among(failed) or _RESUMING)
        if limits := [
            each.ended.out_of_iterations for each in failed if each.ended.out_of_iterations
        ]:
            more = Option("max-iterations", max(limits) + MORE_ITERATIONS)
            help = f"{ending.help}; with `{more}`, they go on from their own work"
            ending = replace(ending, help=help, loop=address)
        can_go_on = all(each.ended.status == "did-not-converge" for each in failed)
        return fork.branches.fail(error, reports("Item", failed), can_go_on, ending)
    seen = {each.outcome.tree for each in results}
    # Readers that saw two trees are stale for one of them, and so for the first.
    tree = seen.pop() if len(seen) == 1 else fork.branches.start
    if fork.branches.changes_files:
        tree = frame.lane.tree
    if checks := frame.plan.after_merge.get(step.id):
        checked = recheck(frame_inside(frame, checks.program, checks.plan, address, tree))
        if not checked.ok:
            why = "the items pass alone but not together" if items else "there are no items"
            error = f"{why}: {checked.error}"
            help = f"a new run with `--reuse {frame.context.run.id}` checks them again, for free"
            ending = Done(status="failed", help=help, is_final=True)
            return fork.branches.fail(error, checked.output, True, ending)
        tree = checked.tree
    outputs = [
        each.outcome.value if each.outcome.is_json else each.outcome.output for each in results
    ]
    return Outcome(as_json_text(outputs), is_json=True, tree=tree)


class _Items:
    def __init__(self, frame: Frame, step: Each, address: Address, items: list[Item]) -> None:
        self.branches = Branches(frame, step, address, len(items), share_limits=True)
        self._frame, self._step, self._address, self._items = frame, step, address, items
        self._receipt = frame.context.recorder.receipt

    def run(self) -> list[Result]:
        """The last result of each item. The lane then has the work of all that succeeded."""
        numbers = range(1, len(self._items) + 1)
        self._merge([n for n in numbers if not self._is_taken(n) and not self._conflicted(n)])
        # A second time round is for an item that went on from an older tree after a resume.
        while again := [n for n in numbers if self._conflicted(n) and self._is_due(n)]:
            for number in again:
                self._merge([number])
        return [self.branches.result(self._runs(number)[-1].started.address) for number in numbers]

    def _merge(self, numbers: list[int]) -> None:
        """Run these items side by side, and join them unless one has yet to end."""
        tree = self._frame.lane.tree
        results: list[Result] = []
        conflicts: dict[Address, tuple[str, ...]] = {}
        try:
            for result in self.branches.side_by_side(list(map(self._next_run, numbers))):
                results.append(result)
                if result.ok and tree and result.start and result.tree:
                    merged = self._merged(tree, result)
                    if merged.conflicts:
                        conflicts[result.address] = tuple(merged.conflicts)
                    else:
                        tree = merged.tree
            if waiting := pause_among(results):
                raise pause(waiting)
        except Halt:
            self._set_aside(tree, numbers[len(results) :])
            raise
        taken = [each for each in results if each.ok and each.address not in conflicts]
        if taken or conflicts:
            self.branches.join(tree, taken, conflicts.items())

    def _merged(self, tree: str, result: Result) -> Merge:
        """A file that only the item's checks wrote is no conflict, since they run again."""
        assert result.start and result.tree
        root = self._receipt.run.root
        merged = merge(root, result.start, tree, result.tree)
        is_checked = self._step.id in self._frame.plan.after_merge
        if merged.conflicts and is_checked and self._only_by_checks(result, set(merged.conflicts)):
            changed = differences(root, result.start, result.tree)
            undone = ((each.path, each.old) for each in changed if each.path in merged.conflicts)
            return merge(root, result.start, tree, trees.with_entries(root, result.tree, undone))
        return merged

    def _only_by_checks(self, result: Result, paths: set[str]) -> bool:
        """Whether no writer of the item, in any lane of its own, has changed one of these."""
        root, at = self._receipt.run.root, result.address
        for address, step in list(self._receipt.steps.items()):
            before, after = step.started.tree, step.result.tree if step.result else None
            is_writer = step.started.writes and step.started.step_kind == "call"
            if not (is_writer and address[: len(at)] == at and before and after):
                continue
            if any(each.path in paths for each in differences(root, before, after)):
                return False
        return True

    def _set_aside(self, tree: str | None, later: list[int]) -> None:
        """Put all the items that are done in the patch of a run that has stopped."""
        recorder = self._frame.context.recorder
        if not (tree and self.branches.changes_files):
            return
        with suppress(ChitError, OSError):  # They are in the journal all the same.
            for record in (runs[-1] for runs in map(self._runs, later) if runs):
                if record.ended and (result := self.branches.result(record.ended.address)).ok:
                    merged = self._merged(tree, result)
                    tree = tree if merged.conflicts else merged.tree
            if tree != self._frame.lane.tree:
                recorder.keep(tree)
                recorder.record(Kept(address=self._address, tree=tree, partial=True))

    def _next_run(self, number: int) -> Branch:
        runs, (label, item) = self._runs(number), self._items[number - 1]
        rerun = len(runs) if not runs or self._starts_afresh(runs[-1]) else len(runs) - 1
        address = self.branches.address(number, rerun)
        return Branch(
            address, self._step.body, cut(" ".join(label.split()), _LABEL_CHARACTERS), item
        )

    def _starts_afresh(self, last: BranchRecord) -> bool:
        """One that an error cut short goes on where it was, if it has any reply to keep."""
        if not (last.is_reopened and last.ended) or last.ended.status == "paused":
            return bool(last.conflicts)
        path = tuple(part.step for part in self._address)
        if 0 < (last.ended.out_of_iterations or 0) < self._receipt.budget.iterations.get(path, 0):
            return False  # It has been given more iterations.
        at = last.ended.address
        inside = (step for address, step in self._receipt.steps.items() if address[: len(at)] == at)
        has_paid = not self.branches.changes_files or any(step.replies for step in inside)
        return last.ended.status == "did-not-converge" or not has_paid

    def _runs(self, number: int) -> list[BranchRecord]:
        records = (self._receipt.branches.get(self.branches.address(number, n)) for n in count())
        return [record for record in takewhile(bool, records) if record]

    def _is_taken(self, number: int) -> bool:
        return any(record.is_taken for record in self._runs(number))

    def _conflicted(self, number: int) -> bool:
        return any(record.conflicts for record in self._runs(number))

    def _is_due(self, number: int) -> bool:
        """Whether an item is neither merged nor known to have failed."""
        last = self._runs(number)[-1]
        has_failed = last.ended and last.ended.status in ("failed", "did-not-converge")
        return not last.is_taken and (last.is_reopened or not has_failed)

"""A run's steps on a terminal's board.

A fork is one row with its counts. Of its branches, only the steps that run have rows, and only the
end of each scrolls by, so that any number of them fits.
"""

from collections import Counter

from chit.base.plain_text import duration, one_line
from chit.runtime.record import events as ev
from chit.runtime.record.receipt import Receipt
from chit.surfaces.cli.text.board import Board, Row
from chit.surfaces.words import progress_line, step_label, tally, who
from chit.views.fork import ForkView, Standing, standing
from chit.views.step import StepView

_LABEL_WIDTH = 40


class _Tally:
    """A running fork's counts, kept up one branch at a time."""

    def __init__(self, fork: ForkView) -> None:
        self._standings, self._counts = fork.standings, fork.counts

    def update(self, number: int, now: Standing) -> Counter[Standing]:
        if before := self._standings.get(number):
            self._counts[before] -= 1
        self._standings[number] = now
        self._counts[now] += 1
        return self._counts


class LiveProgress(Board):
    def __init__(self) -> None:
        # Rows of its own, since the receipt changes while another thread draws.
        self._steps: dict[ev.Address, tuple[Row, int]] = {
            (): (Row("preparing", "", "", ""), ev.now())
        }
        self._tallies: dict[ev.Address, _Tally] = {}
        super().__init__(self._ticking)

    def show(self, event: ev.Event, receipt: Receipt) -> None:
        match event:
            case ev.StepStarted():
                self._begin(StepView(receipt, event.address), receipt)
            case ev.Activity() if event.address in self._steps:
                self._describe(event.address, event.line, receipt)
            case ev.StepFinished():
                self._steps.pop(event.address, None)
                self._tallies.pop(event.address, None)
                if not ev.branches_around(event.address) and (
                    line := progress_line(event, receipt)
                ):
                    self.ended(event.status, line)
            case ev.BranchStarted():
                self._count(event.address, receipt)
            case ev.BranchEnded():
                self._count(event.address, receipt)
                status = "failed" if event.status == "did-not-converge" else event.status
                self.ended(status, progress_line(event, receipt) or "")
            case ev.CallTried() | ev.Judged() if ev.branches_around(event.address):
                if isinstance(event, ev.CallTried) and event.error:
                    self._describe(event.address, event.error, receipt)
            case _:
                for address, _ in event.conflicts if isinstance(event, ev.Joined) else ():
                    self._count(address, receipt)
                if line := progress_line(event, receipt):
                    self.remark(line)

    def _begin(self, step: StepView, receipt: Receipt) -> None:
        self._steps.pop((), None)
        if step.kind == "routine" and ev.branches_around(step.address):
            return
        row = Row(step_label(step.address, receipt.ready.loops), who(step), "", "")
        self._steps[step.address] = row, step.started_at
        self._describe(step.address, "", receipt)
        if step.is_fork:
            fork = ForkView(receipt, step.address)
            self._tallies[step.address] = _Tally(fork)
            if fork.size:  # It is taken up again.
                self._describe(step.address, tally(fork.counts, fork.size), receipt)

    def _count(self, address: ev.Address, receipt: Receipt) -> None:
        fork, branch = ev.fork_of(address), receipt.branches[address]
        counts = self._tallies[fork].update(address[-1].branch, standing(receipt, branch))
        self._describe(fork, tally(counts, branch.started.of), receipt)

    def _describe(self, address: ev.Address, text: str, receipt: Receipt) -> None:
        if address in self._steps:
            row, began = self._steps[address]
            parts = one_line(receipt.label_at(address) or "", _LABEL_WIDTH), one_line(text)
            self._steps[address] = row._replace(about=": ".join(filter(None, parts))), began

    def _ticking(self) -> list[Row]:
        steps = self._steps.copy()
        # The run's own steps come first, in the order that they began, and so are never cut off.
        order = sorted(steps, key=lambda at: at if ev.branches_around(at) else ())
        return [
            row._replace(elapsed=duration((ev.now() - began) / 1000))
            for row, began in map(steps.__getitem__, order)
        ]

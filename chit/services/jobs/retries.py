"""What a resume gives one task: whether its run goes on, with what limits, and what needs approval.

A limit that is asked for stays in the approval, for every later run of the task. But for a run that
is continued, iterations are a total for one loop of that run. Say that a task is approved for 3
iterations, and its run has used them:

    resume                     the run goes on to 6, which needs no new approval
    resume --max-iterations 5  it goes on to 5, and a later run still gets 3
    resume --max-iterations 9  that is over 6, so it needs a new approval
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pydantic.alias_generators import to_camel

from chit.base.errors import ChitError
from chit.ir.budget import Budget, NewLimits
from chit.ir.program import Program
from chit.ir.tasks import Task
from chit.runtime.record.receipt import Receipt
from chit.runtime.runs.requirements import require_resumable
from chit.services.jobs.state import Progress


@dataclass(frozen=True)
class Retry:
    """One task of a resume."""

    task: Task
    progress: Progress
    program: Program
    receipt: Receipt | None
    """Of the run that it continues. With none, it gets a new run."""
    approved: NewLimits
    """The limits that earlier resumes set for its runs."""
    asked: NewLimits

    @property
    def standing(self) -> NewLimits:
        """The limits for its runs from now on."""
        limits = self.approved | self.asked
        is_more = (self.asked.max_iterations or 0) >= self._per_run
        if self.receipt and (self.receipt.loop_to_limit or is_more):  # Those are for this run only.
            return replace(limits, max_iterations=self.approved.max_iterations)
        return limits

    @property
    def iterations(self) -> int | None:
        """The new total for the loop of its run that ran out, or else for that run's own loop."""
        return (self.asked.max_iterations or self._unasked_total) if self.receipt else None

    @property
    def limited_program(self) -> Program:
        """Its Program with the iterations that it will really get, to be shown and counted."""
        if self.receipt:
            budget = self.receipt.budget_with(NewLimits(self.iterations))
        else:
            budget = Budget().given(self.standing)
        return Budget(budget.iterations).written_into(self.program)

    def futility(self) -> str | None:
        """Why its run could do nothing within these limits."""
        try:
            if self.receipt:
                limits = replace(self.standing, max_iterations=self.iterations)
                require_resumable(self.receipt, limits, None)
        except ChitError as error:
            return error.message
        return None

    def excess(self) -> Iterator[str]:
        """A line for each limit that is higher than a plain resume gives, and so needs approval."""
        for name, limit in self.asked.given.items():
            most: float = self._most_iterations
            if name != "max_iterations":
                declared = (getattr(member.limits, name) for member in self.program.family)
                most = self.approved.given.get(name, min(filter(None, declared), default=math.inf))
            if limit > most:
                yield f"{to_camel(name)}: {most:,} -> {limit:,}"

    @property
    def _per_run(self) -> int:
        return self.approved.max_iterations or self.program.max_iterations

    @property
    def _unasked_total(self) -> int | None:
        """What an earlier resume queued, or for a loop that ran out, its approved number more."""
        assert self.receipt
        if self.progress.stage == "pending" and self.progress.iterations:
            return self.progress.iterations
        done, loop = self.receipt.done, self.receipt.loop_to_limit
        if not done or not done.out_of_iterations:
            return None
        more = self.program.nested_at(loop).max_iterations if loop else self._per_run
        return done.out_of_iterations + more

    @property
    def _most_iterations(self) -> int:
        if not self.receipt:
            return self._per_run
        given = self.receipt.budget.iterations.get(self.receipt.loop_to_limit)
        return self._unasked_total or given or self.program.max_iterations

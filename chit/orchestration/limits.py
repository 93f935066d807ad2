"""Limits that are given after the start, set against those that were approved."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from chit.errors import UsageError
from chit.ir.program import Program
from chit.orchestration.approval import Approval, Approvals
from chit.orchestration.job import Job
from chit.runs.events import Raised


def raises(limits: Raised, approval: Approval, programs: list[Program]) -> Iterator[str]:
    """A line for each limit that lets one of these Programs do more than was approved."""
    members = {member for program in programs for member in program.family}
    for name, limit in limits.given.items():
        holders = (one.loop if name == "max_iterations" else one.limits for one in members)
        declared = (getattr(holder, name) for holder in holders if holder)
        lowest = min((each for each in declared if each is not None), default=limit)
        if limit > (most := max(lowest, approval.limits.given.get(name, 0))):
            yield f"{to_camel(name)} of each {approval.graph.noun}: {most:,} -> {limit:,}"


def require_approved_limit(job: Job, max_iterations: int | None) -> None:
    """It must be the plan's default, or else the limit of every step that is left."""
    if max_iterations in (None, job.graph.tasks[0].choice.default_max_iterations):
        return
    left = (task for task, progress in job.tasks() if progress.stage != "landed")
    for digest in {job.approval.bound[task.id].digest for task in left}:
        program = Approvals(job.store).program(digest)
        if max_iterations != (program.loop.max_iterations if program and program.loop else 1):
            raise UsageError(
                f"{job.id} was not approved with that `max_iterations`",
                f"leave it out; `chit resume {job.id}` gives more to a step that has run out",
            )

"""What a person does to a job that is under way: confirm a step at its gate, cancel or dismiss."""

from contextlib import suppress
from dataclasses import dataclass

from chit.base.actions import Action, Help
from chit.base.errors import ChitError, require_as_seen
from chit.ir.tasks import Task
from chit.runtime.record.receipt import Receipt
from chit.runtime.runs.applying import recorded_change
from chit.runtime.runs.control import Ended, await_stop, request_stop
from chit.services.jobs import landing
from chit.services.jobs.driver import catch_up
from chit.services.jobs.events import ACTIVE, Cancelled, Dismissed
from chit.services.jobs.job import Job


@dataclass(frozen=True)
class Gate:
    job: Job
    task: Task
    receipt: Receipt
    confirmed: bool


def apply_step(job: Job, id: str, confirm: bool, seen: str | None = None) -> Gate:
    """Show a step at its gate, or commit exactly the tree that was judged. It starts nothing."""
    with job.locked():
        catch_up(job)
        require_as_seen(job.id, seen, job.state.version(id))
        task, progress = job.task(id), job.state.of(id)
        _require_ready(job, id)
        receipt = Receipt.read(job.store.find(progress.run or ""))
        if receipt.patch and progress.stage == "judged":
            recorded_change(receipt)
        if confirm and progress.stage == "judged":
            landing.commit(job, task)
            landing.land(job, task)
    return Gate(job, task, receipt, confirm)


def cancel(job: Job, force: bool = False) -> Job:
    """Stop its runs and start no more. All finished work stays, and `resume` undoes this."""
    with job.locked():
        catch_up(job)
        require_open(job, "cancel")
        job.record(Cancelled())
        runs = [run for _, progress in job.tasks("running") if (run := job.run(progress))]
        for run in runs:
            with suppress(Ended):
                request_stop(run, force)
    await_stop(runs)
    with job.locked():
        catch_up(job)
    return job


def dismiss(job: Job, seen: str | None = None) -> None:
    """Take it off the list of what waits. Nothing else changes."""
    with job.locked():
        catch_up(job)
        require_as_seen(job.id, seen, job.state.version())
        job.record(Dismissed())


def require_open(job: Job, verb: str) -> None:
    if job.state.cleaned_at:
        raise ChitError(f"{job.id} has been cleaned up, so there is nothing to {verb}")
    if job.phase == "finished":
        raise ChitError(f"{job.id} is {job.policy.finished}, so there is nothing to {verb}")


def _require_ready(job: Job, id: str) -> None:
    stage, resume = job.state.of(id).stage, Action("resume", job.id)
    if job.state.cleaned_at:
        raise ChitError(f"{job.id} has been cleaned up", "start it again")
    if stage == "landed":  # Saying so again is harmless, and a lost reply calls for it.
        return
    if job.state.cancelled:
        raise ChitError(f"{job.id} is cancelled", Help(resume, " takes it up again"))
    if stage != "judged":
        raise ChitError(
            f"step `{id}` is {job.policy.word(stage)}, and only a review_ready step can be applied",
            Help(Action("wait", job.id), " goes on to the next gate")
            if stage in ("pending", *ACTIVE)
            else Help(resume, " tries it again"),
        )

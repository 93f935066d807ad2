"""Reads the runs of a job's tasks, and gives the events that they call for. It records nothing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from chit.base.errors import ChitError
from chit.base.wording import listing, quote
from chit.ir.program import ChangePolicy
from chit.ir.tasks import Task
from chit.runtime.record.receipt import Receipt
from chit.runtime.runs.taken import branch_with_work
from chit.runtime.runs.warnings import warnings
from chit.services.jobs.events import (
    ACTIVE,
    Outcome,
    SetBack,
    Stage,
    TaskEnded,
    TaskEvent,
    TaskStarted,
)
from chit.services.jobs.handoffs import capture
from chit.services.jobs.job import Job
from chit.services.jobs.state import Progress

_STAGES: dict[str, Stage] = {"failed": "failed", "interrupted": "failed", "cancelled": "cancelled"}


def news(job: Job) -> Iterator[TaskEvent]:
    """What has happened to the job's runs that its journal does not have yet."""
    for task, progress in job.tasks():
        if progress.run and not progress.commit and not job.state.cleaned_at:
            try:
                event = _news_of(job, task, progress)
            except ChitError as error:
                event = SetBack(task.id, "failed", error.message)
            if event:
                yield event


def _news_of(job: Job, task: Task, progress: Progress) -> TaskEvent | None:
    stage, run = progress.stage, job.run(progress)
    if not run:
        if stage in ("running", "judged"):
            raise ChitError(f"its run {progress.run} has been removed")
        return SetBack(task.id, "pending") if stage == "starting" else None
    if stage not in ACTIVE:
        # Only the job continues its runs, but `chit stop RUN` can cancel one that is paused.
        if progress.outcome.run_status != "paused" or not run.stop_request.exists():
            return None
    elif run.is_live():
        return TaskStarted(task.id) if stage == "starting" else None
    receipt = Receipt.read(run)
    if receipt.live:
        return None
    if stage == "starting" and not receipt.done and not receipt.pid:  # Its starter died first.
        return _ended(task, receipt, "pending", None)
    try:
        ended = judge(job, task, receipt)
    except ChitError as error:
        return _ended(task, receipt, "failed", error.message)
    return ended if stage in ACTIVE or ended.outcome != progress.outcome else None


def judge(job: Job, task: Task, receipt: Receipt) -> TaskEnded:
    """What a run's ending means for its task. One that succeeded is held to the task's terms."""
    ended = _ended(task, receipt, _STAGES.get(receipt.status, "stuck"), _why(receipt))
    if not receipt.succeeded:
        return ended
    assert receipt.ready.base
    tree = (receipt.patch or receipt.ready.base).tree
    handoffs = tuple(capture(job.root, tree, each) for each in task.handoffs)
    outcome = replace(ended.outcome, tree=tree, handoffs=handoffs)
    outcome = replace(outcome, warnings=(*outcome.warnings, *_undone(outcome, receipt)))
    faults = [f"the handoff {each.path} {each.problem}" for each in handoffs if each.problem]
    if strays := ChangePolicy(allowed=task.claimed_paths).violations(outcome.changed_files):
        faults.append(f"it changed {listing(strays)}, outside its claim")
    error = "; ".join(faults) or None
    return TaskEnded(task.id, "stuck" if faults else "judged", error, outcome, ended.spend)


def taken_to(job: Job, task: Task) -> str | None:
    """The branch on which the user has taken a task's work, although its job refused it."""
    progress = job.state.of(task.id)
    if progress.is_refused and (run := job.run(progress)):
        with suppress(ChitError):
            return branch_with_work(Receipt.read(run))
    return None


def _ended(task: Task, receipt: Receipt, stage: Stage, error: str | None) -> TaskEnded:
    patch = receipt.patch
    outcome = Outcome(
        run_status=receipt.status,
        elapsed_ms=receipt.elapsed_ms,
        changed_files=tuple(change.path for change in patch.changes) if patch else (),
        flagged=patch.flagged if patch else (),
        warnings=tuple(warnings(receipt)),
    )
    return TaskEnded(task.id, stage, error, outcome, receipt.spend[()])


def _undone(outcome: Outcome, receipt: Receipt) -> Iterator[str]:
    """Warnings of what a task that succeeded may not have done. Neither need be a fault."""
    for handoff in outcome.handoffs:
        if not handoff.problem and handoff.path not in outcome.changed_files:
            yield f"It did not change the handoff {handoff.path}, which was there before it began"
    writers = [step for step in receipt.steps.values() if step.started.writes and step.replies]
    if writers and not outcome.changed_files:
        reply = receipt.run.text(writers[-1].replies[-1]).strip().partition("\n")[0]
        yield f"It changed no file. Its writer replied {quote(reply)}"


def _why(receipt: Receipt) -> str | None:
    if not (done := receipt.done):
        return receipt.error
    if done.pause and done.status == "paused":
        return f"paused ({done.pause.reason}): {done.pause.message}"
    why = "; ".join(filter(None, [done.error, done.help]))
    return why or None if done.status in _STAGES else f"{done.status}: {why}"

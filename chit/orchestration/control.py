"""Cancelling a plan or a batch, and taking one up again."""

from contextlib import closing, suppress
from dataclasses import dataclass, replace

from chit.errors import ChitError, UsageError
from chit.orchestration import limits
from chit.orchestration.approval import Approvals
from chit.orchestration.binding import Resolver
from chit.orchestration.engine import continuable, start_tasks
from chit.orchestration.executor import executor_for
from chit.orchestration.job import UNSUCCESSFUL, Job
from chit.orchestration.landing import settle
from chit.orchestration.policy import POLICIES
from chit.orchestration.starting import Proposal, given_hash, preflight, require_match
from chit.runs.control import Ended, await_stop, request_stop
from chit.runs.events import Raised
from chit.wording import listing


@dataclass(frozen=True)
class Drifted:
    """A job that goes on only with a new approval."""

    job: Job
    changes: list[str]
    proposal: Proposal


def cancel(job: Job, force: bool = False) -> Job:
    """Stop its runs and start no more. All finished work stays, and `resume` undoes this."""
    with job.locked() as job:
        settle(job)
        _require_open(job, "cancel")
        job.state.cancelled = True
        job.save()
        runs = [run for _, progress in job.tasks("running") if (run := job.run(progress))]
        for run in runs:
            with suppress(Ended):
                request_stop(run, force)
    await_stop(runs)
    with job.locked() as job:
        settle(job)
    return job


def resume(
    job: Job,
    hash: str | None = None,
    raised: Raised | None = None,
    answer: str | None = None,
    answered: str | None = None,
) -> Job | Drifted:
    """Try each unsuccessful task again. `raised` is for each task that is left to start.

    After drift, or to go past an approved limit, this is a dry run until it has the hash.
    `answered` is the task that the answer is for, which need not be said if only one has asked.
    """
    raised = raised or Raised()
    with closing(executor_for(job.approval.cluster)) as executor, job.locked() as job:
        settle(job)
        _require_open(job, "resume")
        resolver = Resolver.of(job.approval, job.root)
        left = [task for task, _ in job.tasks("pending", *UNSUCCESSFUL)]
        if raised.given and not left:
            message = f"{job.id} has no {job.graph.noun} left to start, so no limit can be set"
            raise UsageError(message, f"`chit stop {job.id}` stops those that are running")
        changes = resolver.drift(job.approval, left)
        programs = [resolver.resolve(task).program for task in left]
        changes += limits.raises(raised, job.approval, programs)
        if changes:
            bound = job.approval.bound | {task.id: resolver.resolve(task).bound for task in left}
            approval = replace(
                job.approval,
                bound=bound,
                repository=str(job.root),
                replaces=job.state.approval,
                limits=raised,
            )
            proposal = Proposal(approval, resolver, notes=_fresh_starts(job, resolver))
            preflight(resolver, approval)
            if hash is not None:
                require_match(given_hash(hash), proposal)
            Approvals(job.store).save(approval, resolver.programs())
            if hash is None:
                return Drifted(job, changes, proposal)
            job.state.approval = approval.hash
        elif hash is not None and given_hash(hash) != job.state.approval:
            require_match(given_hash(hash), Proposal(job.approval, resolver))
        if job.approval.cluster and left and not changes:
            preflight(resolver, job.approval)
        _queue_again(job, raised, answer, answered)
        job.state.cancelled, job.state.drift = False, []
        job.save()
        settle(job)
        start_tasks(job, executor)
    return job


def _require_open(job: Job, verb: str) -> None:
    policy = POLICIES[job.kind]
    if job.state.cleaned_at:
        raise ChitError(f"{job.id} has been cleaned up, so there is nothing to {verb}")
    if policy.status(job) == policy.finished:
        raise ChitError(f"{job.id} is {policy.finished}, so there is nothing to {verb}")


def _queue_again(job: Job, raised: Raised, answer: str | None, answered: str | None) -> None:
    again = job.tasks(*UNSUCCESSFUL)
    runs = {t.id: continuable(job, p, job.approval.bound[t.id].digest) for t, p in again}
    asking = [id for id, receipt in runs.items() if receipt and receipt.question]
    if answered is not None:
        if answered not in asking:
            help = f"the answer can be for {listing(asking)}" if asking else "leave the task out"
            raise UsageError(f"`{answered}` has asked nothing", help)
        asking = [answered]
    if answer is not None and len(asking) != 1:
        raise UsageError(
            f"{listing(asking)} each wait for an answer" if asking else "nothing has been asked",
            "say which it is for, with `--task`" if asking else "resume without an answer",
        )
    for _, progress in job.tasks("pending"):
        progress.raised |= raised
    for task, progress in again:
        # If only its branch was in the way, there is nothing to run again.
        accepted = progress.tree and not progress.rejected and job.run(progress)
        progress.stage, progress.error = "judged" if accepted else "pending", None
        progress.raised, progress.answer = raised, answer if task.id in asking else None


def _fresh_starts(job: Job, resolver: Resolver) -> tuple[str, ...]:
    ids = [
        task.id
        for task, progress in job.tasks("pending", *UNSUCCESSFUL)
        if progress.run
        and resolver.resolve(task).bound.digest != job.approval.bound[task.id].digest
    ]
    note = f"With a changed program, {listing(ids)} will start over. The earlier runs are kept."
    return (note,) if ids else ()

"""Taking a plan or a batch up again, under its approval or a new one."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

from pydantic.alias_generators import to_camel

from chit.base.actions import Action, Help, Option
from chit.base.errors import ChitError, UsageError, require_as_seen
from chit.base.wording import listing
from chit.ir.budget import NewLimits
from chit.ir.tasks import Task
from chit.runtime.record.events import SUCCESSES
from chit.runtime.record.receipt import Receipt
from chit.services.cluster.executor import executor_for
from chit.services.jobs.approval import Approvals
from chit.services.jobs.control import require_open
from chit.services.jobs.driver import catch_up
from chit.services.jobs.events import ACTIVE, UNSUCCESSFUL, Requeued, Resumed
from chit.services.jobs.job import Job
from chit.services.jobs.landing import added_commits
from chit.services.jobs.launching import continuable
from chit.services.jobs.observing import judge, taken_to
from chit.services.jobs.resolving import Resolver, grouped
from chit.services.jobs.retries import Retry
from chit.services.jobs.starting import Proposal, given_hash, require_match

LOCAL = "local"
"""In place of a cluster's address: this machine."""


@dataclass(frozen=True, kw_only=True)
class Order:
    """What a caller asks of a resume."""

    hash: str | None = None
    limits: NewLimits = field(default_factory=NewLimits)
    task: str | None = None
    """The only one to try again."""
    answer: str | None = None
    """To a task's question, or to a plan's gate, where it says why the step will not do."""
    cluster: str | None = None
    seen: str | None = None
    """The version of the job, or of that task, on which this was decided."""


@dataclass(frozen=True)
class Resumption:
    job: Job
    proposal: Proposal
    is_dry_run: bool
    """Nothing was resumed, since the job goes on only with a new approval."""


def resume(job: Job, order: Order) -> Resumption:
    """Try each unsuccessful task again. If that needs a new approval, it is a dry run at first."""
    resolver, approvals = Resolver.of(job.approval, job.root), Approvals(job.store)
    with job.locked():
        catch_up(job)
        require_open(job, "resume")
        was_cancelled = job.state.cancelled
        event, proposal = _consider(job, order, resolver)
    if event.tasks:  # Without the lock: a cluster may be slow, and `stop` must not wait.
        _preflight(job, proposal)
    if proposal.changes and order.hash is None:
        approvals.save(proposal.approval, resolver.programs())
        return Resumption(job, proposal, is_dry_run=True)
    with job.locked():
        if job.state.cleaned_at or (job.state.cancelled and not was_cancelled):
            help = Help(Action("status", job.id), " shows it")
            raise ChitError(f"{job.id} was stopped meanwhile", help)
        event, proposal = _consider(job, order, resolver)
        if proposal.changes:
            require_match(given_hash(order.hash), proposal)
        elif order.hash is not None and given_hash(order.hash) != job.state.approval:
            require_match(given_hash(order.hash), replace(proposal, approval=job.approval))
        if event.approval != job.state.approval:
            approvals.save(proposal.approval, resolver.programs())
        job.record(event)
        with closing(executor_for(job.approval.cluster)) as executor:
            catch_up(job, executor)
    return Resumption(job, proposal, is_dry_run=False)


def _consider(job: Job, order: Order, resolver: Resolver) -> tuple[Resumed, Proposal]:
    """All that a resume would do."""
    _judge_again(job)
    require_as_seen(job.id, order.seen, job.state.version(order.task))
    before = job.approval
    tip, changes = added_commits(job)
    only = _only_task(job, order, resolver)

    def retry(task: Task, asked: NewLimits) -> Retry:
        receipt = None if tip else continuable(job, task, resolver)
        program, approved = resolver.resolve(task).program, before.limits_of(task)
        return Retry(task, job.state.of(task.id), program, receipt, approved, asked)

    chosen = [task for task, _ in job.tasks("pending", *UNSUCCESSFUL) if only in (None, task)]
    optional = () if only or job.policy.builds_on_last else chosen  # A plan needs every step.
    taken = {task.id: name for task in optional if (name := taken_to(job, task))}
    chosen = [task for task in chosen if task.id not in taken]
    if job.policy.has_gate:  # Committing a tree from before the user's commits would undo them.
        chosen += (task for task, _ in job.tasks("judged") if tip or task is only)
    if order.limits.given and not chosen:
        message = f"{job.id} has no {job.graph.noun} left to start, so no limit can be set"
        raise UsageError(message, Help(Action("stop", job.id), " stops those that are running"))
    pending = [task for task, _ in job.tasks("pending")]
    left = {task.id: task for task in [*chosen, *pending]}
    changes += resolver.drift(before, left.values())
    retries = {task.id: retry(task, order.limits) for task in chosen}
    changes += grouped(job.graph, ((id, list(one.excess())) for id, one in retries.items()))
    if (cluster := _cluster(job, order)) != before.cluster:
        changes.append(f"cluster: {before.cluster or LOCAL} -> {cluster or LOCAL}")
    standing = {id: one.standing for id, one in retries.items() if one.standing.given}
    approval = replace(
        before,
        bound=before.bound | {id: resolver.resolve(task).bound for id, task in left.items()},
        repository=str(job.root),
        cluster=cluster,
        replaces=job.state.approval,
        tip=tip or before.tip,
        limits=before.limits | standing,
        iterations={id: one.iterations for id, one in retries.items() if one.iterations},
    )
    programs = {
        id: (retries.get(id) or retry(task, NewLimits())).limited_program
        for id, task in left.items()
    }
    notes = grouped(job.graph, ((id, list(_notes(job, one))) for id, one in retries.items()))
    notes += (f"{id}: not tried again, as its work is on {name}" for id, name in taken.items())
    proposal = Proposal(approval, resolver, programs, changes=tuple(changes))
    if changes:
        notes += proposal.executor_notes()
    # Limits within those approved need no hash, but they too are kept in an approval.
    is_new = changes or approval.limits != before.limits
    # The rest of a cancelled job must not start beside the one task. At a gate, they wait anyway.
    holds_rest = only and job.state.cancelled and not job.policy.has_gate
    event = Resumed(
        approval=approval.hash if is_new else job.state.approval,
        tasks=tuple(_requeued(one, order) for one in retries.values()),
        still_cancelled=tuple(task.id for task in pending) if holds_rest else (),
        tip=tip,
    )
    return event, replace(proposal, notes=tuple(notes))


def _judge_again(job: Job) -> None:
    """A run that succeeded is not paid for twice because judging it, or its branch, once failed."""
    for task, progress in job.tasks(*UNSUCCESSFUL):
        if progress.outcome.run_status in SUCCESSES and (run := job.run(progress)):
            job.record(judge(job, task, Receipt.read(run)))


def _only_task(job: Job, order: Order, resolver: Resolver) -> Task | None:
    """The task that was named, or the one that an answer can only be for."""
    if order.task is None and order.answer is None:
        return None
    waiting = job.tasks("pending", *UNSUCCESSFUL) if order.answer is not None else []
    runs = ((task.id, continuable(job, task, resolver)) for task, _ in waiting)
    asking = [id for id, receipt in runs if receipt and receipt.question]
    if order.task is None and len(asking) != 1:
        raise UsageError(
            f"{listing(asking)} each wait for an answer" if asking else "nothing has been asked",
            Help(f"say which {job.graph.noun} it is for, with `", Option("task"), "`")
            if asking or job.tasks("judged")
            else "resume without an answer",
        )
    task = job.task(asking[0] if order.task is None else order.task)
    stage = job.state.of(task.id).stage
    if stage == "judged" and job.policy.has_gate:
        if not (order.answer or "").strip():
            help = "to set it aside and try again, say what is wrong with `"
            raise UsageError(f"step `{task.id}` is review_ready", Help(help, Option("answer"), "`"))
    elif stage in (*ACTIVE, "landed"):
        status = job.policy.word(stage)
        raise UsageError(f"{job.graph.noun} `{task.id}` is {status}, so it cannot be tried again")
    elif order.answer is not None and task.id not in asking:
        help = f"the answer can be for {listing(asking)}" if asking else "leave the answer out"
        raise UsageError(f"`{task.id}` has asked nothing", help)
    return task


def _cluster(job: Job, order: Order) -> str | None:
    if order.cluster is None:
        return job.approval.cluster
    if job.kind != "batch":
        raise UsageError(f"{job.id} is a plan, and only a batch can run on a cluster")
    return None if order.cluster == LOCAL else order.cluster


def _requeued(retry: Retry, order: Order) -> Requeued:
    is_sent_back = retry.progress.stage == "judged" and retry.task.id == order.task
    return Requeued(
        retry.task.id,
        retry.iterations,
        answer=order.answer if retry.receipt else None,
        objection=order.answer if is_sent_back else None,
        futile=retry.futility(),
    )


def _notes(job: Job, retry: Retry) -> Iterator[str]:
    if futile := retry.futility():
        yield f"not tried again, as {futile}; resume {job.id} with a higher limit"
        return
    if retry.receipt and (total := retry.iterations):
        path = "/".join(retry.receipt.loop_to_limit)
        loop = f"the loop of `{path}`" if path else "its loop"
        yield f"{loop} goes on, to at most {total:,} iterations in all"
    if not retry.receipt and job.run(retry.progress):
        yield "a new run, with every budget renewed; the earlier one is kept"
    if retry.progress.is_refused:
        yield f"its terms stay as approved; to change them, start a new {job.kind}"
    for name, limit in retry.standing.given.items():
        yield f"{to_camel(name)} is {limit:,}, in place of its program's"


def _preflight(job: Job, proposal: Proposal) -> None:
    try:
        proposal.preflight()
    except ChitError as error:
        if job.approval.cluster and job.approval.cluster == proposal.approval.cluster:
            move = "resume at the command line, naming another cluster or `local`"
            error.help = Help.joined("; or ", error.help, move)
        raise

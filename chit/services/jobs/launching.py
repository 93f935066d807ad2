"""The `Start` move, which makes a run for each task, or continues the one that it has."""

from contextlib import suppress
from dataclasses import replace

from chit.base.errors import ChitError, explained
from chit.ir.tasks import Task
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Busy
from chit.runtime.record.store import new_run_id
from chit.runtime.runs.launch import Launch, Pending, reopen
from chit.services.jobs import branches
from chit.services.jobs.events import DriftFound, SetBack, TaskStarted, TaskStarting
from chit.services.jobs.handoffs import briefing
from chit.services.jobs.job import Job
from chit.services.jobs.landing import added_commits
from chit.services.jobs.resolving import Resolver
from chit.services.workers.executor import Executor


def start(job: Job, tasks: tuple[Task, ...], executor: Executor) -> bool:
    """False if a task must wait, and so is still pending."""
    resolver = Resolver.of(job.approval, job.root)
    if _drifted(job, drift_before(job, tasks, resolver)):
        return False
    return all(_start(job, task, resolver, executor) for task in tasks)


def drift_before(job: Job, tasks: tuple[Task, ...], resolver: Resolver) -> list[str]:
    """What differs from the approval, and so keeps these tasks from starting."""
    # Of tasks that share a target, one shows its drift; each is checked itself at its turn.
    later = {task.choice.target: task for task, _ in job.tasks("pending")}
    return resolver.drift(job.approval, [*tasks, *later.values()])


def continuable(job: Job, task: Task, resolver: Resolver) -> Receipt | None:
    """The task's own run, if going on with it could succeed and would run what the task now is."""
    digest = resolver.resolve(task).bound.digest
    if run := job.run(job.state.of(task.id)):
        with suppress(ChitError):
            receipt = Receipt.read(run)
            spoilt = receipt.succeeded or receipt.broke_policy
            return None if spoilt or receipt.ready.digest != digest else receipt
    return None


def _drifted(job: Job, changes: list[str]) -> bool:
    if changes and tuple(changes) != job.state.drift:
        job.record(DriftFound(tuple(changes)))
    return bool(changes)


def _start(job: Job, task: Task, resolver: Resolver, executor: Executor) -> bool:
    try:
        _require_shared_branch(job, task)
        text = briefing(job, task)
    except ChitError as error:
        if _drifted(job, added_commits(job)[1]):
            return False
        job.record(SetBack(task.id, "stuck", error.with_help))
        return True
    try:
        executor.start(_prepare_run(job, task, text, resolver, executor.is_elsewhere))
    except Busy:  # Its last process has yet to let go.
        job.record(SetBack(task.id, "pending"))
        return False
    except (ChitError, OSError) as error:
        why = explained(error, "resume").with_help
        job.record(SetBack(task.id, "failed", f"it could not start: {why}"))
        return True
    job.record(TaskStarted(task.id))
    return True


def _require_shared_branch(job: Job, task: Task) -> None:
    """Make a plan's branch, or see that it is as chit left it, before a step is paid for."""
    if job.policy.shares_branch:
        name = job.branch(task)
        if branch := branches.under(job.root, name).get(name):
            branches.require_free(name, replace(branch, use=None), job.state.tip)
        else:
            branches.move(job.root, name, job.state.tip, job.state.tip)


def _prepare_run(job: Job, task: Task, text: str, resolver: Resolver, elsewhere: bool) -> Pending:
    progress, limits = job.state.of(task.id), job.approval.limits_of(task)
    receipt = continuable(job, task, resolver)
    id = receipt.id if receipt else new_run_id()
    job.record(TaskStarting(task.id, id))
    if receipt:
        env_values = resolver.project.compiler.env_values
        limits = replace(limits, max_iterations=progress.iterations)
        return reopen(
            receipt.run, lambda program, _: env_values(program), limits, progress.answer, elsewhere
        )
    launch = Launch(
        scope=f"{job.id}-{task.id}-{id}",
        start_commit=job.state.tip,
        builds_on_agents=job.state.tip != job.approval.base_sha,
        allow_unenforced_permissions=job.approval.allow_unenforced,
        id=id,
        part_of=job.id,
        limits=limits,
        elsewhere=elsewhere,
    )
    return resolver.project.start(resolver.resolve(task).compiled, launch, task=text)

"""The `Commit` and `Land` moves, which turn a judged tree into a commit on a branch."""

from chit.base.errors import ChitError
from chit.base.wording import first
from chit.ir.tasks import Task
from chit.runtime.workspace.repository.commits import users_commit
from chit.runtime.workspace.repository.objects import Objects
from chit.services.jobs import branches
from chit.services.jobs.events import ACTIVE, Committed, Landed, SetBack
from chit.services.jobs.job import Job


def commit(job: Job, task: Task) -> None:
    """A task that changed nothing gets no commit of its own, and lands at the tip."""
    progress, made = job.state.of(task.id), job.state.tip
    if progress.outcome.changed_files:
        assert progress.outcome.tree
        message = commit_message(job, task)
        assert progress.run
        with (objects := Objects.of(job.root)).in_use():
            made = users_commit(job.root, progress.outcome.tree, job.state.tip, message)
            objects.keep(progress.run, [made])
    job.record(Committed(task.id, made))


def commit_message(job: Job, task: Task) -> str:
    return f"{task.commit_message}\n\nchit {job.id}, {job.state.of(task.id).run}\n"


def land(job: Job, task: Task) -> None:
    progress, parent = job.state.of(task.id), job.state.tip
    assert progress.commit
    try:
        branches.move(job.root, job.branch(task), parent, progress.commit)
    except ChitError:
        job.record(SetBack(task.id, "judged", progress.error))
        raise
    job.record(Landed(task.id, progress.commit if job.policy.builds_on_last else parent))


def require_landable(job: Job, task: Task) -> None:
    """Raise what `land` would, of a branch that the user has moved or checked out."""
    name = job.branch(task)
    if (branch := branches.under(job.root, name).get(name)) and job.state.of(
        task.id
    ).commit is None:
        branches.require_free(name, branch, job.state.tip)


def added_commits(job: Job) -> tuple[str | None, list[str]]:
    """Where the user's own commits have taken a plan's branch, with a line of drift for each."""
    if not job.policy.builds_on_last or job.tasks(*ACTIVE):
        return None, []
    name = job.branch(job.graph.tasks[0])
    added = branches.on_top_of(job.root, name, job.state.tip)
    lines = [f"{name} has your commit {sha[:12]}: {subject}" for sha, subject in added]
    return added[0][0] if added else None, first(lines, 5)

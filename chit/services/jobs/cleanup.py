"""Removes a job's branches and runs, and keeps whatever holds work that is not merged."""

from dataclasses import dataclass, field

from chit.base.actions import Action, Help
from chit.base.errors import ChitError
from chit.runtime.record.events import now
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.run import Run
from chit.runtime.record.store import Store
from chit.runtime.runs import ending
from chit.runtime.runs.cleanup import clean
from chit.runtime.workspace.repository import keeping
from chit.services.jobs import branches
from chit.services.jobs.approval import Approvals
from chit.services.jobs.driver import catch_up
from chit.services.jobs.events import ACTIVE, CleanedUp
from chit.services.jobs.job import Job, jobs
from chit.services.jobs.moves import status

_UNMERGED = "its work is not merged"


@dataclass
class JobCleanup:
    job: Job
    confirmed: bool
    branches: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Branches and runs that stay, each with the reason."""
    replaced: list[str] = field(default_factory=list)
    """Those of them that are earlier tries of a task that then succeeded."""


def sweep(job: Job, confirm: bool, discard: bool = False) -> JobCleanup:
    """Clean up after a job, whose record stays. `discard` takes its unmerged work too."""
    with job.locked():
        catch_up(job)
        _require_over(job, discard)
        swept = JobCleanup(job, confirm)
        doomed = _branches(job, discard, swept) | _merge_branch(job, discard, swept)
        runs = _runs(job, discard, swept)
        if confirm and (discard or not swept.kept):  # While work is kept, it can be resumed.
            job.record(CleanedUp(job.state.cleaned_at or now()))
        if confirm:
            branches.delete(job.root, doomed)
            keeping.forget(job.root, job.merge_owner)  # A merge that was killed has left its pin.
        cleaned = clean(job.store, runs, discard=True, dry_run=not confirm)
        swept.branches, swept.runs = list(doomed), cleaned.removed
        swept.kept |= cleaned.kept
    if confirm:
        prune_approvals(job.store)
    return swept


def prune_approvals(store: Store) -> None:
    """Remove old approvals. A job needs its first, to know its hash again, and its latest."""
    damage: list[ChitError] = []
    known = list(jobs(store, damage.append))
    if not damage:  # Or what a damaged job needs is not known.
        hashes = {hash for job in known for hash in (job.state.first_approval, job.state.approval)}
        alive = (job.approval for job in known if not job.state.cleaned_at)
        Approvals(store).prune(
            hashes, {one.digest for each in alive for one in each.bound.values()}
        )


def _require_over(job: Job, discard: bool) -> None:
    if job.tasks(*ACTIVE):
        raise ChitError(f"{job.id} is running", Help(Action("stop", job.id), " cancels it"))
    if job.phase != "finished" and not job.state.cancelled and not discard:
        raise ChitError(
            f"{job.id} is {status(job.graph, job.phase)}, so it is not over",
            Help("finish it, or give it up with ", Action("stop", job.id)),
        )


def _branches(job: Job, discard: bool, swept: JobCleanup) -> dict[str, str]:
    ours, doomed = job.branch_commits(), {}
    found = branches.under(job.root, job.branch_folder)
    added = {job.approval.tip} if job.approval.tip else set()
    merged = job.merged(added | {branch.commit for branch in found.values()})
    for name, branch in found.items():
        if name not in ours:
            continue
        only_ours = branch.commit == ours[name] and added <= merged
        if branch.use:
            swept.kept[name] = f"it is {branch.use.state}"
        elif (discard and only_ours) or branch.commit in merged:
            doomed[name] = branch.commit
        else:
            swept.kept[name] = _UNMERGED if only_ours else "it has your commits"
    return doomed


def _merge_branch(job: Job, discard: bool, swept: JobCleanup) -> dict[str, str]:
    """It may also go if the user has merged each of its tasks from that task's own branch."""
    if not job.state.merges or not (branch := job.merge_branch()):
        return {}
    is_ours = branch.commit in job.state.merges
    taken = set(job.state.merges.get(branch.commit, ()))
    merged = job.merged({branch.commit, *taken})
    if branch.use:
        swept.kept[job.merge_name] = f"it is {branch.use.state}"
    elif branch.commit in merged or (is_ours and (discard or taken <= merged)):
        return {job.merge_name: branch.commit}
    else:
        swept.kept[job.merge_name] = _UNMERGED if is_ours else "it has your commits"
    return {}


def _runs(job: Job, discard: bool, swept: JobCleanup) -> list[Run]:
    tries = [
        (task, progress, run)
        for task, progress in job.tasks()
        for run in job.store.started(list(progress.spent))
    ]
    if discard:
        return [run for _, _, run in tries]
    merged, doomed = job.merged({p.commit for _, p, _ in tries if p.commit}), []
    for task, progress, run in tries:
        is_last = run.id == progress.run
        if not (reason := _reason_to_keep(run, progress.commit if is_last else None, merged)):
            doomed.append(run)
        elif reason == _UNMERGED and progress.commit and not is_last:
            swept.kept[run.id] = f"an earlier try of `{task.id}`, replaced by {progress.run}"
            swept.replaced.append(run.id)
        else:
            swept.kept[run.id] = reason
    return doomed


def _reason_to_keep(run: Run, commit: str | None, merged: set[str]) -> str | None:
    """Why a task's run must stay. A merged commit saves its patch, and nothing else of it."""
    try:
        with Recorder.take(run, patience=0.5) as recorder:
            ending.recover(recorder)  # Its work may still be only in its sandbox.
    except ChitError as error:
        return error.message
    receipt = recorder.receipt
    if receipt.has_left_out:
        return f"{run.shown(run.left_out)} has work that no commit carries"
    if receipt.work or (receipt.branches_with_work and not receipt.succeeded):
        return None if commit in merged else _UNMERGED
    return f"its work is its reply, which `chit result {run.id}` prints" if receipt.output else None

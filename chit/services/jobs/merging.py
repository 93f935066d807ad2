"""`batch merge`: puts a batch's successful tasks on one branch, whose tip has passed their checks.

Nothing is recorded until the search is over, so a merge that is stopped or killed changes nothing.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from chit.base.actions import Action, Help
from chit.base.errors import ChitError, UsageError, require_as_seen
from chit.ir.digest import hash_json
from chit.ir.program import Program
from chit.runtime.workspace.repository import keeping, trees
from chit.runtime.workspace.repository.commits import users_commit
from chit.runtime.workspace.repository.merge import require_merging
from chit.runtime.workspace.repository.objects import Objects
from chit.services.checking import given_check
from chit.services.jobs import branches
from chit.services.jobs.approval import Approvals
from chit.services.jobs.driver import catch_up
from chit.services.jobs.events import ACTIVE, MergeMade
from chit.services.jobs.job import Job
from chit.services.jobs.merge_checks import Checker, added_checks, checks_of
from chit.services.jobs.merge_report import MergedTask, MergeReport, save_report
from chit.services.jobs.merge_search import Candidate, Found, LeftOut, Search
from chit.system.lock import Lock
from chit.system.stop import Stop


@dataclass(frozen=True, kw_only=True)
class BatchMerge(MergeReport):
    """A merge that has just ended."""

    job: Job
    tip: str
    trials: int

    @property
    def is_empty(self) -> bool:
        return self.tip == self.job.approval.base_sha


def merge_batch(
    job: Job, lines: Sequence[str], stop: Stop, say: Callable[[str], None]
) -> BatchMerge:
    """`lines` are more checks, as shell lines. `say` is told of progress."""
    if not all(line.strip() for line in lines):
        raise UsageError("a check is empty, and would always pass", "give a command")
    with merge_lock(job):
        return merge_locked(job, lines, stop, say)


def merge_lock(job: Job) -> Lock:
    if not (lock := Lock.try_for(job.merge_lock)):
        raise ChitError(f"{job.id} is being merged already", "wait for that to end")
    return lock


class ToMerge(NamedTuple):
    base: str
    """Its tree."""
    candidates: list[Candidate]
    unfit: dict[str, LeftOut]


def to_merge(job: Job) -> ToMerge:
    """What a merge would try. It raises the refusals that a merge would."""
    candidates, unfit = _candidates(job, _ready_programs(job))
    return ToMerge(trees.tree_of(job.root, job.approval.base_sha), candidates, unfit)


def version_of(candidates: Sequence[Candidate]) -> str:
    return hash_json([(each.id, each.commit) for each in candidates])


def _ready_programs(job: Job) -> dict[str, Program]:
    require_merging()
    with job.locked():
        catch_up(job)
        _require_ready(job)
        _replaceable(job)
        return _programs(job)


def merge_locked(
    job: Job, lines: Sequence[str], stop: Stop, say: Callable[[str], None], seen: str | None = None
) -> BatchMerge:
    """`merge_batch`, for a caller that holds the `merge_lock`. `seen` is a `version_of`."""
    with Objects.of(job.root).in_use(), ExitStack() as held:
        programs = _ready_programs(job)
        held.callback(keeping.forget, job.root, job.merge_owner)
        base = keeping.pin_commit(job.root, job.merge_owner, job.approval.base_sha)
        candidates, unfit = _candidates(job, programs)
        require_as_seen(job.id, seen, version_of(candidates))
        untrusted = any(program.untrusted for program in programs.values())
        checker = Checker(job.root, base, job.merge_owner, untrusted, held, stop, say)
        first = next(iter(programs.values()))
        search = Search(checker, added_checks(first, [*map(given_check, lines)]))
        found = search.among(candidates)
        stop.raise_if_set()
        with job.locked():
            _require_uncleaned(job)
            tip = _land(job, found)
        top = found.stack[-1].tree if found.stack else base.tree
        merge = BatchMerge(
            tasks=_fates(job, found, job.state.merges[tip], unfit | found.left_out),
            checks=[str(check.placed.command) for check in search.checks(found.stack)],
            edited=[change.path for change in trees.changes(job.root, top, found.tree)],
            job=job,
            tip=tip,
            trials=search.trials,
        )
    save_report(job, MergeReport(merge.tasks, merge.checks, merge.edited))
    return merge


def _require_uncleaned(job: Job) -> None:
    if job.state.cleaned_at:
        raise ChitError(f"{job.id} has been cleaned up, so there is nothing to merge")


def _require_ready(job: Job) -> None:
    _require_uncleaned(job)
    if job.phase == "running" or job.tasks(*ACTIVE):
        help = Help(Action("wait", job.id), " takes it to its end")
        raise ChitError(f"{job.id} is still running", help)
    if not job.tasks("landed"):
        help = Help(Action("resume", job.id), " tries them again")
        raise ChitError(f"no task of {job.id} has succeeded, so there is nothing to merge", help)


def _replaceable(job: Job) -> str:
    """The commit of an earlier merge's branch, if there is one. Raises if the user has taken it."""
    name = job.merge_name
    if not (branch := job.merge_branch()):
        return ""
    if branch.commit not in job.state.merges:
        raise ChitError(
            f"{name} is not as chit left it, so chit will not replace it",
            f"keep it under another name, with `git branch -m {name} NAME`, then merge again",
        )
    branches.require_free(name, branch, branch.commit)
    return branch.commit


def _programs(job: Job) -> dict[str, Program]:
    """What each successful task ran. The approval has it, whatever became of the run."""
    digests = {task.id: job.approval.bound[task.id].digest for task, _ in job.tasks("landed")}
    stored = {}
    for digest in set(digests.values()):
        if not (program := Approvals(job.store).program(digest)):
            raise ChitError(
                f"a program that {job.id} ran is missing or damaged, so its checks are not known",
                "the tasks' branches are unharmed: merge them with git, and test the result",
            )
        stored[digest] = program
    return {id: stored[digest] for id, digest in digests.items()}


def _candidates(
    job: Job, programs: dict[str, Program]
) -> tuple[list[Candidate], dict[str, LeftOut]]:
    """Each task as the user has left its branch, which is how they mend it or turn it down."""
    found, base = branches.under(job.root, job.branch_folder), job.approval.base_sha
    ours = job.branch_commits("landed")
    merged = job.merged(set(ours.values())) | {base}
    candidates, unfit = [], {}
    for task, _ in job.tasks("landed"):
        name = job.branch(task)
        commit = found[name].commit if name in found else ours[name]
        if name not in found and commit not in merged:
            unfit[task.id] = LeftOut("its branch has been deleted")
        elif commit != ours[name] and not branches.descends(job.root, commit, base):
            unfit[task.id] = LeftOut("its branch no longer starts from the batch's base")
        else:
            tree = trees.tree_of(job.root, commit)
            candidates.append(Candidate(task.id, commit, tree, checks_of(programs[task.id])))
    return candidates, unfit


def _land(job: Job, found: Found) -> str:
    """Put the stack on the branch, and give its tip. One that has just that already stays."""
    old = _replaceable(job)
    taken = [_taken(job, layer.task) for layer in found.stack]
    is_same_work = old and job.state.merges[old].keys() == set[str]().union(*taken)
    if is_same_work and trees.tree_of(job.root, old) == found.tree:
        return old
    tip, carriers = job.approval.base_sha, dict[str, str]()
    tree = trees.tree_of(job.root, tip)
    for layer, commits in zip(found.stack, taken, strict=True):
        if layer.tree != tree:
            subject = job.task(layer.task.id).commit_message
            message = f"{subject}\n\nchit {job.id}, from {layer.task.commit}\n"
            tip, tree = users_commit(job.root, layer.tree, tip, message), layer.tree
        carriers = dict.fromkeys(commits, tip) | carriers
    if found.tree != tree:
        message = f"Take in what the checks changed\n\nchit {job.id}\n"
        tip = users_commit(job.root, found.tree, tip, message)
    job.record(MergeMade(tip, carriers))
    branches.move(job.root, job.merge_name, old, tip)
    return tip


def _taken(job: Job, task: Candidate) -> set[str]:
    """Its branch's commit, and chit's own if the user has only added to that."""
    ours = job.state.of(task.id).commit
    if ours and ours != task.commit and branches.descends(job.root, task.commit, ours):
        return {task.commit, ours}
    return {task.commit}


def _fates(
    job: Job, found: Found, carriers: dict[str, str], left_out: dict[str, LeftOut]
) -> list[MergedTask]:
    fates = {
        id: MergedTask(id, "left_out", reason=why.reason, output=why.output or None)
        for id, why in left_out.items()
    }
    below = trees.tree_of(job.root, job.approval.base_sha)
    for layer in found.stack:
        id, commit = layer.task.id, layer.task.commit
        note = None if commit == job.state.of(id).commit else "with your commits on its branch"
        if layer.tree == below:
            fates[id] = MergedTask(id, "unchanged", reason="it adds nothing, so has no commit")
        else:
            warnings = job.state.of(id).outcome.warnings
            fates[id] = MergedTask(id, "merged", carriers[commit], note, warnings=warnings)
        below = layer.tree
    return [
        fates.get(task.id)
        or MergedTask(task.id, "skipped", reason=f"it is {job.policy.word(progress.stage)}")
        for task, progress in job.tasks()
    ]

"""What to do next about a plan or a batch, and about each of its tasks."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

from chit.base.actions import Action, GitAction, NextAction, Option
from chit.base.wording import listing
from chit.runtime.runs.advice import answer_to, limit_for, to_branch
from chit.services.jobs.events import UNSUCCESSFUL
from chit.services.jobs.merge_report import last_report
from chit.views.job import JobView, TaskView

if TYPE_CHECKING:
    from chit.services.jobs.merging import BatchMerge

_MOST_OF_TASKS = 5


def next_actions(view: JobView) -> Iterator[NextAction]:
    """A short list: what its first tasks need that a plain resume does not give, then the rest."""
    if view.state.cleaned_at:
        return
    if view.phase == "at-gate" and not (view.drift or view.obstacle):
        step = Option("apply", view.at_gate.id)
        yield Action("plan advance", view.id, (step,), "review its change")
    troubled = [task.run_id for task in view.tasks if task.error and task.run_id]
    if troubled and view.phase not in ("running", "at-gate"):
        yield Action("trace", troubled[0], why="see what happened")
    own = chain.from_iterable(_ways_out(view, task) for task in view.tasks)
    yield from islice(own, _MOST_OF_TASKS)
    yield from job_actions(view)


def job_actions(view: JobView) -> Iterator[NextAction]:
    """Those that are for the job as a whole."""
    id = view.id
    if view.state.cleaned_at or view.is_merging:
        return
    if view.is_running:
        if not view.is_driven:
            yield Action(f"{view.graph.kind} drive", id, why="keep it going")
        yield Action("stop", id, why="stop it, keeping its work")
    elif view.phase == "finished":
        yield from _merges(view)
        if (names := view.unmerged) and not view.ready_merge:
            if len(names) > 1:
                yield GitAction(("merge", f"{view.job.branch_folder}/TASK"), "take a task's work")
            else:
                yield GitAction(("merge", *names), "take the work")
        yield Action("cleanup", id, why="then tidy up" if names else "tidy up")
    elif view.drift:
        yield Action("resume", id, why="approve it anew")
        yield from _merges(view)
    elif view.phase != "at-gate":
        yield from _retries(view)
        yield from _merges(view)
        if len(names := view.unmerged) == 1 and not (view.ready_merge or view.branch):
            yield GitAction(("merge", *names), "take the work that succeeded")


def task_actions(view: JobView, task: TaskView) -> Iterator[NextAction]:
    """All that can be done about one task."""
    if view.state.cleaned_at:
        return
    if task.is_at_gate and view.phase == "at-gate" and not view.drift:
        commit, send_back = gate_actions(view.id, task.id)
        yield from [send_back] if view.obstacle else [commit, send_back]
    yield from _ways_out(view, task)
    if _is_retried(task) and not (view.drift or view.job.policy.builds_on_last):
        yield _resume(view, task, f"try {task.id} again")


def gate_actions(id: str, step: str) -> list[NextAction]:
    """What a person can do with a step whose change they have been shown."""
    redo = Option("task", step), Option("answer", "WHY")
    return [
        Action("plan advance", id, (Option("apply", step), Option("confirm")), "commit it"),
        Action("resume", id, redo, "or have it redone"),
    ]


def merged_actions(merge: "BatchMerge") -> list[NextAction]:
    """What a person can do with the branch that `batch merge` has made."""
    if merge.is_empty:
        return []
    actions: list[NextAction] = [GitAction(("merge", merge.job.merge_name), "take the merged work")]
    if merge.job.phase == "finished":
        actions.append(Action("cleanup", merge.job.id, why="then tidy up"))
    return actions


def _merges(view: JobView) -> Iterator[NextAction]:
    if view.ready_merge:
        yield GitAction(("merge", view.ready_merge), "take the merged work")
        if (report := last_report(view.job)) and report.with_status("left_out"):
            yield Action("batch merge", view.id, why="or merge again, after a fix on a branch")
    elif view.wants_merge:
        yield Action("batch merge", view.id, why="merge and test the work")


def _retries(view: JobView) -> Iterator[Action]:
    if retried := [task.id for task in view.tasks if _is_retried(task)]:
        yield Action("resume", view.id, why=f"try {listing(retried, 3)} again")
    elif view.phase == "cancelled":
        yield Action("resume", view.id, why="take it up again")
    if view.approval.cluster and any(task.stage == "failed" for task in view.tasks):
        elsewhere = Option("cluster", "ADDRESS")
        yield Action("resume", view.id, (elsewhere,), "or elsewhere; `local` is here")


def _is_retried(task: TaskView) -> bool:
    """Whether a plain resume would get further with it."""
    is_held = task.pause and task.pause.reason in ("question", "budget")
    return task.progress.stage in UNSUCCESSFUL and not (is_held or task.taken)


def _ways_out(view: JobView, task: TaskView) -> Iterator[NextAction]:
    """What a task needs that a plain resume does not give."""
    if task.pause and task.pause.reason == "question":
        yield _resume(view, task, f"answer {task.id}", answer_to(task.pause))
    elif task.pause and task.pause.reason == "budget":
        yield _resume(view, task, f"approve more for {task.id}", limit_for(task.pause))
    elif task.taken:
        if not task.taken.is_merged:
            yield GitAction(("merge", task.taken.name), f"take {task.id}'s work")
        yield _resume(view, task, f"or pay for {task.id} again")
    elif task.is_refused and task.run_id:
        yield to_branch(task.run_id, f"take {task.id}'s work as it is")


def _resume(view: JobView, task: TaskView, why: str, *options: Option) -> Action:
    return Action("resume", view.id, (Option("task", task.id), *options), why)

"""What can be done about a plan or a batch, each by the service that its command calls.

What needs a new approval is left as a command, since Studio approves no hash.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from chit.base.actions import Action, Help, Option
from chit.base.errors import ChitError
from chit.base.json_values import Json, present
from chit.services.jobs import control, handoffs, landing
from chit.services.jobs.background import start_driving, start_merging
from chit.services.jobs.cleanup import sweep
from chit.services.jobs.job import Job
from chit.services.jobs.merging import ToMerge, to_merge, version_of
from chit.services.jobs.resuming import Order, resume
from chit.surfaces.studio.deciding.for_runs import DISMISSING, applying_offer
from chit.surfaces.studio.deciding.offer import Blank, Offer, Values, answer_blank
from chit.views.job import JobView, TaskView
from chit.views.job_advice import job_actions, task_actions
from chit.views.run import RunView


def job_offers(view: JobView) -> Iterator[Offer]:
    job = view.job
    # A job that runs changes all the time, and stopping or driving it means the same throughout.
    seen = view.state.approval if view.is_running else view.state.version()
    offer = partial(Offer, of=view.id, seen=seen)
    for action in job_actions(view):
        match action:
            case Action("plan drive" | "batch drive"):
                yield offer(action=action, label="Continue", do=lambda _: start_driving(job))
            case Action("stop"):
                says = {
                    "says": "Its runs stop and no more start. It keeps its work, to be resumed."
                }
                label = f"Stop {job.kind}"
                yield offer(
                    action=action,
                    label=label,
                    is_minor=True,
                    preview=says.copy,
                    do=partial(_stop, job),
                )
            case Action("resume", options=()) if not view.drift:
                yield offer(action=action, label="Resume", do=partial(_resume, job, None, seen))
            case Action("batch merge"):
                planned = cache(partial(to_merge, job))  # What is checked is what is merged.
                preview, do = partial(_to_merge, job, planned), partial(_merge, job, planned)
                yield offer(action=action, label="Merge", preview=preview, do=do)
            case Action("cleanup"):
                preview = partial(_to_remove, job)
                yield offer(
                    action=action,
                    label="Clean up",
                    is_minor=True,
                    preview=preview,
                    do=partial(_clean, job),
                )
            case _:
                yield Offer(action=action)
    if view.needs_person and not (view.is_running or view.is_merging):
        action = Action("dismiss", view.id, why=DISMISSING)
        yield offer(
            action=action, label="Dismiss", is_minor=True, do=lambda _: control.dismiss(job, seen)
        )


def task_offers(view: JobView, task: TaskView) -> Iterator[Offer]:
    job, actions = view.job, list(task_actions(view, task))
    seen = view.state.version(task.id) if actions else ""
    offer = partial(Offer, of=view.id, seen=seen)
    resuming = partial(_resume, job, task.id, seen)
    for action in actions:
        match action:
            case Action("plan advance"):
                yield offer(
                    action=action,
                    label=f"Commit {task.id}",
                    preview=partial(_to_commit, view, task),
                    do=partial(_commit, job, task.id, seen),
                )
            case Action("resume") if task.is_at_gate:
                blank = Blank("answer", "What is wrong with it", "text")
                yield offer(
                    action=action, label=f"Send {task.id} back", blanks=(blank,), do=resuming
                )
            case Action("resume") if task.pause and "answer" in action.given:
                blanks = (answer_blank(task.pause),)
                yield offer(action=action, label=f"Answer {task.id}", blanks=blanks, do=resuming)
            case Action("resume") if task.is_refused:
                says = {"says": f"`{task.id}` starts over, and its calls are paid for again."}
                label = f"Run {task.id} again"
                yield offer(
                    action=action, label=label, is_minor=True, preview=says.copy, do=resuming
                )
            case Action("resume") if action.given.keys() == {"task"}:
                yield offer(action=action, label=f"Resume {task.id}", do=resuming)
            case Action("apply") if run := job.run(task.progress):
                taking = applying_offer(RunView.of(run), action)
                yield replace(taking, of=view.id, seen=seen, label=f"Take {task.id} as a branch")
            case _:
                yield Offer(action=action)


def _stop(job: Job, _: Values) -> None:
    control.cancel(job)


def _clean(job: Job, _: Values) -> None:
    sweep(job, confirm=True)


def _commit(job: Job, step: str, seen: str, _: Values) -> None:
    control.apply_step(job, step, confirm=True, seen=seen)
    if job.phase == "running":
        start_driving(job)


def _resume(job: Job, task: str | None, seen: str, values: Values) -> None:
    resumed = resume(job, Order(task=task, answer=values.answer, seen=seen))
    if resumed.is_dry_run:
        changes = "".join(f"\n{change}" for change in resumed.proposal.changes)
        given = present(task=task, answer=values.answer).items()
        again = Action("resume", job.id, tuple(Option(*each) for each in given))
        help = Help("review and approve that in a terminal, with ", again)
        raise ChitError(f"{job.id} was not resumed, as it needs a new approval:{changes}", help)
    start_driving(job)


def _to_commit(view: JobView, task: TaskView) -> Json:
    job, branch = view.job, view.job.branch(task.task)
    change = control.apply_step(job, task.id, confirm=False).receipt
    trees = RunView(change).change
    says = (
        f"It adds this commit to `{branch}`."
        if trees
        else "It changed no file, so it gets no commit."
    )
    if any(each.stage == "pending" for each in view.tasks):
        says += " The plan then goes on."
    message = landing.commit_message(job, task.task)
    return {
        "says": says,
        "warnings": task.outcome.warnings,
        "writes": [{"message": message, "change": trees._asdict()}] if trees else [],
        "texts": {
            f"Handoff {each.name} ({each.path})": handoffs.body(job.root, each)
            for each in task.outcome.handoffs
        },
    }


def _merge(job: Job, planned: Callable[[], ToMerge], _: Values) -> None:
    start_merging(job, version_of(planned().candidates))


def _to_merge(job: Job, planned: Callable[[], ToMerge]) -> Json:
    base, candidates, unfit = planned()
    checks = dict.fromkeys(str(check.placed.command) for c in candidates for check in c.checks)
    tested = (
        "A task that conflicts or breaks the checks is left out."
        if checks
        else "A task that conflicts is left out. There is no check, so the result is untested."
    )
    warnings = [f"{id} is left out: {why.reason}" for id, why in unfit.items()]
    warnings += (
        f"{c.id}: {each}" for c in candidates for each in job.state.of(c.id).outcome.warnings
    )
    return {
        "says": f"It puts these commits on `{job.merge_name}`, in this order. {tested} "
        "No model is called, and your checkout stays as it is.",
        "warnings": warnings,
        "writes": [
            {"message": job.task(each.id).commit_message, "change": {"old": base, "new": each.tree}}
            for each in candidates
            if each.tree != base
        ],
        "texts": present(Checks="\n".join(checks) or None),
    }


def _to_remove(job: Job) -> Json:
    swept = sweep(job, confirm=False)
    goes = "It removes these." if swept.branches or swept.runs else "There is nothing to remove."
    return {
        "says": f"{goes} The job's record stays, and so does any unmerged work.",
        "texts": present(
            Branches="\n".join(swept.branches) or None,
            Runs="\n".join(swept.runs) or None,
            Kept="\n".join(f"{name}: {why}" for name, why in swept.kept.items()) or None,
        ),
    }

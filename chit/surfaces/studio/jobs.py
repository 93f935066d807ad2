"""One plan or batch in full."""

from dataclasses import asdict
from graphlib import TopologicalSorter

from chit.base.json_values import Json, present
from chit.base.plain_text import one_line
from chit.services.jobs.job import Job
from chit.services.jobs.merge_report import last_report
from chit.surfaces.formats.job_json import head_json, task_json
from chit.surfaces.studio.deciding.desk import Desk
from chit.surfaces.studio.deciding.for_jobs import job_offers, task_offers
from chit.surfaces.studio.texts import figures_json, pages, printed, problem
from chit.surfaces.studio.topology import MOST_STEPS
from chit.surfaces.words import cost, task_remark
from chit.views.job import JobView, TaskView

_PAGE = 50


def overview(desk: Desk, name: str, start: int) -> Json:
    """A job, with one page of its tasks."""
    view = JobView(job := desk.job(name))
    tasks = sorted(view.tasks, key=_urgency)[start : start + _PAGE]
    return {
        **head_json(view, full=True),
        "id": view.id,
        "status": view.standing,
        "kind": job.kind,
        "createdAt": job.state.created_at,
        "cost": cost(view.spend, view.is_running),
        "offers": [offer.json() for offer in job_offers(view)],
        "obstacle": view.obstacle and problem(view.obstacle),
        "merge": _merge(view),
        "total": len(view.tasks),
        "tasks": [_task(view, task) for task in tasks],
        "graph": _graph(job) if len(view.tasks) <= MOST_STEPS else None,
        "states": {t.id: present(status=_status(t), key=_link(job, t)) for t in view.tasks},
        **pages(start, _PAGE, len(view.tasks)),
    }


def _urgency(task: TaskView) -> tuple[bool, bool]:
    """What needs a person comes first, and then what that holds up."""
    return not task.needs_person, not any(each.needs_person for each in task.waits_for)


def _status(task: TaskView) -> str:
    """A batch's `review_ready` task is done, but a plan's waits at its gate."""
    return "at_gate" if task.is_at_gate else task.standing


def _task(view: JobView, task: TaskView) -> Json:
    choice, bound = task.task.choice, view.approval.bound[task.id]
    manifest = (bound.recipe or {}).get("manifestPath", choice.manifest_path)
    return {
        **task_json(view, task, full=True),
        **(figures_json(task.elapsed_ms, task.spend) if task.progress.run else {}),
        "status": _status(task),
        "needsYou": task.needs_person,
        "offers": [offer.json() for offer in task_offers(view, task)],
        "run_id": _link(view.job, task),
        "earlierRuns": [run.id for run in view.job.store.started(task.earlier_runs)] or None,
        **present(
            recipe=choice.recipe,
            manifest=manifest,
            digest=bound.digest,
            reason=task_remark(task),
            taken=task.taken and task.taken.name,
        ),
    }


def _merge(view: JobView) -> Json | None:
    """How its last merge went, while that has a bearing."""
    if view.is_merging:
        return {"isRunning": True}
    report = last_report(view.job)
    if not report or not (report.error or view.merge_branch or view.unmerged):
        return None
    tasks = [asdict(each) | {"output": printed(each.output or "")} for each in report.tasks]
    return asdict(report) | {"tasks": tasks, "branch": view.job.merge_name}


def _link(job: Job, task: TaskView) -> str | None:
    """The id of the task's run, if that is still there."""
    return task.run_id if job.run(task.progress) else None


def _graph(job: Job) -> Json:
    tasks = {task.id: task for task in job.graph.tasks}
    order = TopologicalSorter({id: task.dependencies for id, task in tasks.items()}).static_order()
    return {
        "nodes": [
            {
                "id": id,
                "path": id,
                "kind": "task",
                "title": id,
                "notes": [one_line(tasks[id].title, 36)],
            }
            for id in order
        ],
        "edges": [
            {"tail": need, "head": id, "line": "data"}
            for id, task in tasks.items()
            for need in task.dependencies
        ],
    }

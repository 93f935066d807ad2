"""The lists: of what waits, of runs, and of plans or batches."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice

from chit.base.errors import ChitError
from chit.base.json_values import Json, present
from chit.base.plain_text import one_line
from chit.ir.tasks import Kind
from chit.runtime.record.store import Store
from chit.services.jobs.job import Job
from chit.services.jobs.job import jobs as all_jobs
from chit.surfaces.formats.job_json import summary_json
from chit.surfaces.studio.runs import summary
from chit.surfaces.studio.texts import pages, problem
from chit.surfaces.words import job_need, run_need
from chit.views.history import STATUSES, Filter
from chit.views.job import JobView
from chit.views.run import RunView
from chit.views.run_cache import RunCache
from chit.views.run_index import AllRuns
from chit.views.waiting import Inbox, Waiting

PAGE = 50
_AROUND_A_MATCH = 40


def waiting(store: Store, cache: RunCache, found: Waiting, start: int) -> Json:
    """Jobs come first: one may hold up many runs."""
    shown = found.jobs[start : start + PAGE]
    first_run = max(start - len(found.jobs), 0)
    ids = found.runs[first_run : first_run + PAGE - len(shown)]
    total = len(found.jobs) + len(found.runs)
    return {
        "project": str(store.root),
        "total": total,
        "jobs": [_job_row(view) | {"need": job_need(view)} for view in shown],
        "runs": _rows(
            store, cache, ids, lambda view: {"need": run_need(view, view.id in found.conflicting)}
        ),
        **pages(start, PAGE, total),
    }


def runs(store: Store, cache: RunCache, known: AllRuns, wanted: Filter, start: int) -> Json:
    """Every live run, however old, and a page of the others; or a page of those that fit."""
    live, past = (known.live, known.past) if wanted == Filter() else ([], _fitting(known, wanted))

    def match(view: RunView) -> Json:
        return present(match=_match(view, wanted.texts))

    return {
        "project": str(store.root),
        "routines": known.routines,
        "statuses": STATUSES,
        "total": len(live) + len(past),
        "live": _rows(store, cache, live, match),
        "past": _rows(store, cache, past[start : start + PAGE], match),
        **pages(start, PAGE, len(past)),
    }


def jobs(store: Store, inbox: Inbox, kind: Kind, start: int) -> Json:
    damage: list[ChitError] = []
    wanted = (job for job in all_jobs(store, damage.append) if job.kind == kind)
    found = list(islice(wanted, start, start + PAGE + 1))
    needy = {view.id: view for view in inbox.jobs()}

    def row(job: Job) -> Json:
        view = needy.get(job.id) or JobView(job, ask_git=False)
        group = "Waiting for you" if job.id in needy else "Live" if view.is_running else "Past"
        return _job_row(view) | {"group": group}

    return {
        "project": str(store.root),
        "jobs": list(map(row, found[:PAGE])),
        "damage": [problem(error) for error in damage[:3]],
        **pages(start, PAGE, start + len(found)),
    }


@lru_cache(8)
def _fitting(known: AllRuns, wanted: Filter) -> list[str]:
    return [run.id for run in wanted.among(known.summaries)]


def _job_row(view: JobView) -> Json:
    return summary_json(view) | {"id": view.id, "kind": view.graph.kind, "status": view.standing}


def _rows(
    store: Store, runs: RunCache, ids: Sequence[str], more: Callable[[RunView], Json]
) -> list[Json]:
    @cache
    def refused_by(job: str) -> set[str | None]:
        with suppress(ChitError):
            tasks = JobView(Job(store, job), ask_git=False).tasks
            return {task.run_id for task in tasks if task.is_refused}
        return set()

    def row(id: str) -> Json:
        try:
            with runs.current(store.run(id)) as view:
                shown = summary(view) | more(view)
        except (ChitError, OSError):
            return {"runId": id, "status": "damaged"}
        if view.succeeded and view.launch.part_of and id in refused_by(view.launch.part_of):
            shown["status"] = "refused"
        return shown

    return list(map(row, ids))


def _match(view: RunView, words: Sequence[str]) -> Json | None:
    """The first place in its inputs that has one of the words, with what stands round it."""
    pattern = re.compile("|".join(map(re.escape, words)), re.IGNORECASE)
    for name, text in view.inputs.items() if words else ():
        if found := pattern.search(text):
            start = max(found.start() - _AROUND_A_MATCH, 0)
            around = one_line(text[start : found.end() + 4 * _AROUND_A_MATCH], 200)
            parts = re.split(f"({pattern.pattern})", around, flags=re.IGNORECASE)
            return {"input": name, "isCut": start > 0, "parts": parts}
    return None

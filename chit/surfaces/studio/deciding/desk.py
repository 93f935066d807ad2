"""Where decisions are carried out: only one that is on offer, on what was shown, and only once.

A request names an offer, and never an operation. The offers are worked out afresh for each, so
nothing can be done here that the views do not advise at that moment.
"""

import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ValidationError

from chit.base.errors import ChitError, UsageError, changed_since_shown, require_as_seen
from chit.base.json_values import Json, present
from chit.ir.digest import hash_json
from chit.runtime.record.store import Store
from chit.services.jobs.job import Job, look_up
from chit.services.project import Project
from chit.surfaces.studio.deciding.for_jobs import job_offers, task_offers
from chit.surfaces.studio.deciding.for_runs import attempt_offers, run_offers
from chit.surfaces.studio.deciding.offer import Offer, Values
from chit.surfaces.studio.texts import showable
from chit.views.job import JobView, TaskView
from chit.views.run import RunView


class Decision(BaseModel, extra="forbid"):
    command: str
    """With `seen`, it names the offer."""
    seen: str
    shown: str | None = None
    """What the preview gave as its own name."""
    once: str
    """The same for each press of one button."""
    values: Values = Values()

    @classmethod
    def read(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            fault = error.errors()[0]
            place = str(fault["loc"][-1]).replace("_", " ") if fault["loc"] else "the request"
            raise UsageError(f"{place}: {fault['msg'].lower()}", "correct it") from None


class Offered(NamedTuple):
    view: RunView
    task: TaskView | None
    """The task of a job whose run it now is."""
    offers: list[Offer]


class Desk:
    def __init__(self, cwd: Path, use_global: bool) -> None:
        self._store = Store.at(cwd)
        self._project = lambda: Project(cwd, use_global=use_global)
        self._turn = threading.Lock()
        self._done: dict[str, Json] = {}

    def job(self, name: str) -> Job:
        if not (job := look_up(self._store, name)):
            raise ChitError(f"there is no plan or batch `{name}` in {self._store.root}")
        return job

    def for_run(self, known: RunView) -> Offered:
        """It asks git anew. A run that died is first given its patch, so that it can be taken."""
        has_died = known.status == "interrupted" and not known.receipt.done
        view = RunView.of(known.run) if has_died else RunView(known.receipt)
        offers = list(run_offers(self._project, view))
        if view.launch.part_of:
            with suppress(ChitError):  # Its job's own page says what is wrong with that.
                job = JobView(self.job(view.launch.part_of))
                if task := next((each for each in job.tasks if each.run_id == view.id), None):
                    return Offered(view, task, [*task_offers(job, task), *offers])
        return Offered(view, None, offers)

    def preview(self, id: str, command: str, seen: str) -> Json:
        return _preview(self._offer(id, command, seen))

    def decide(self, id: str, decision: Decision) -> Json:
        with self._turn:
            if decision.once not in self._done:
                offer = self._offer(id, decision.command, decision.seen)
                if offer.preview:
                    require_as_seen(id, decision.shown or "", _preview(offer)["shown"])
                if decision.values.model_fields_set != {blank.name for blank in offer.blanks}:
                    raise UsageError("the values are not those of its fields", "reload the page")
                assert offer.do
                self._done[decision.once] = present(runId=offer.do(decision.values))
            return self._done[decision.once]

    def _offer(self, id: str, command: str, seen: str) -> Offer:
        for offer in self._offers(id):
            if offer.do and (str(offer.action), str(offer.seen)) == (command, seen):
                return offer
        raise changed_since_shown(id)

    def _offers(self, id: str) -> Iterator[Offer]:
        if id.startswith("run-"):
            view = RunView.of(self._store.find(id))
            yield from run_offers(self._project, view)
            yield from attempt_offers(view).values()
            return
        yield from job_offers(job := JobView(self.job(id)))
        for task in job.tasks:
            yield from task_offers(job, task)


def _preview(offer: Offer) -> Json:
    shown = showable(offer.preview() if offer.preview else {})
    return {**shown, "shown": hash_json(shown)}

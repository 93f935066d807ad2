"""All that waits for a person: runs, plans and batches, the most pressing first."""

from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, get_args

from chit.base.errors import ChitError
from chit.runtime.record.receipt import Need
from chit.runtime.record.store import Store
from chit.runtime.runs.taken import PatchState
from chit.services.jobs import branches
from chit.services.jobs.job import Job, ids
from chit.views.job import JobView
from chit.views.run import RunView
from chit.views.run_cache import RunCache
from chit.views.run_index import AllRuns

_MOST_PATCHES_TRIED = 50
_MOST_FILES_WATCHED = 10
_FAILURES_WAIT = timedelta(days=7)
_UNDER_WAY = ("running", "paused")


class Waiting(NamedTuple):
    jobs: list[JobView]
    runs: list[str]
    """Their ids: those that cannot go on alone, then patches, then failures."""
    conflicting: set[str]


class Inbox:
    """It keeps what it has learnt from git for as long as that must still hold."""

    def __init__(self, store: Store, cache: RunCache) -> None:
        self._store, self._cache = store, cache
        self._jobs: dict[str, tuple[object, JobView | None]] = {}
        self._patches: dict[str, tuple[int, PatchState]] = {}

    def waiting(self, runs: AllRuns) -> Waiting:
        found = _by_journal(runs, date.today() - _FAILURES_WAIT)
        patches = iter(found["apply"])
        states = ((id, self._patch_state(id)) for id in patches)
        untaken = dict(
            islice((pair for pair in states if pair[1] != "applied"), _MOST_PATCHES_TRIED)
        )
        stopped = found["answer"] + found["decision"] + found["resume"]
        conflicting = {id for id, state in untaken.items() if state == "conflicts"}
        return Waiting(self.jobs(), [*stopped, *untaken, *patches, *found["look"]], conflicting)

    def jobs(self) -> list[JobView]:
        found, known = ids(self._store), self._jobs
        tips = branches.listed(self._store.root) if found else b""
        self._jobs = {id: self._job(id, tips, known.get(id)) for id in found}
        return [view for _, view in self._jobs.values() if view]

    def _job(
        self, id: str, tips: bytes, known: tuple[object, JobView | None] | None
    ) -> tuple[object, JobView | None]:
        """What its standing depends on, if that can be said, and its view if it waits."""
        with suppress(ChitError, OSError):  # Its own list names the damage.
            basis = Job.changed_at(self._store, id), tips
            if known and known[0] == basis:
                return known
            view = JobView(Job(self._store, id))
            # In any other phase, its runs and the config have a say too.
            is_settled = view.phase in ("finished", "cancelled") or view.state.dismissed
            return basis if is_settled else None, view if view.needs_person else None
        return None, None

    def _patch_state(self, id: str) -> PatchState:
        """The user may apply a patch without chit. Git is asked only if a file was touched."""
        tried_at, state = self._patches.get(id, (0, "pending"))
        if state != "applied":
            with suppress(ChitError, OSError), self._cache.current(self._store.run(id)) as view:
                if view.launch.at <= (touched := _touched_at(view)) != tried_at:
                    self._patches[id] = touched, (state := RunView(view.receipt).patch_state)
        return state


@lru_cache(1)
def _by_journal(runs: AllRuns, first_day: date) -> dict[Need, list[str]]:
    """A real follow-up takes a run's place, unless it has failed."""
    follow_ups = (run for run in runs.summaries if run.revises and not run.is_rehearsal)
    replaced = {run.revises for run in follow_ups if run.succeeded or run.status in _UNDER_WAY}
    found: dict[Need, list[str]] = {need: [] for need in get_args(Need)}
    for run in runs.summaries:
        is_old = run.need == "look" and date.fromtimestamp(run.started_at / 1000) < first_day
        if run.need and run.id not in replaced and not is_old:
            found[run.need].append(run.id)
    return found


def _touched_at(view: RunView) -> int:
    """When the first files of its patch last changed in the checkout, or came or went there."""
    paths = (view.run.root / change.path for change in view.changes[:_MOST_FILES_WATCHED])
    nearest = (next(each for each in (p, *p.parents) if each.exists()) for p in paths)
    return max((path.stat().st_ctime_ns for path in nearest), default=0) // 1_000_000

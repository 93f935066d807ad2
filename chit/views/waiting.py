"""All that waits for a person: runs, plans and batches, the most pressing first."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, get_args

from chit.base.errors import ChitError
from chit.runtime.record.receipt import Need
from chit.runtime.record.store import Store
from chit.services.jobs import branches
from chit.services.jobs.job import Job, ids
from chit.views.job import JobView
from chit.views.run import RunView
from chit.views.run_cache import RunCache
from chit.views.run_index import AllRuns

_MOST_PATCHES_TRIED = 50
_MOST_FILES_WATCHED = 10


class Waiting(NamedTuple):
    jobs: list[JobView]
    runs: list[str]
    """Their ids: questions first, and patches last."""


class Inbox:
    """It keeps what it has learnt from git for as long as that must still hold."""

    def __init__(self, store: Store, cache: RunCache) -> None:
        self._store, self._cache = store, cache
        self._jobs: dict[str, tuple[object, JobView | None]] = {}
        self._patches: dict[str, tuple[int, bool]] = {}

    def waiting(self, runs: AllRuns) -> Waiting:
        stopped, patches = _by_journal(runs)
        newest, older = patches[:_MOST_PATCHES_TRIED], patches[_MOST_PATCHES_TRIED:]
        untaken = [id for id in newest if not self._is_in_checkout(id)]
        return Waiting(self.jobs(), stopped + untaken + older)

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
            is_settled = not (view.is_running or view.drift or view.phase == "at-gate")
            return basis if is_settled else None, view if view.needs_person else None
        return None, None

    def _is_in_checkout(self, id: str) -> bool:
        """Whether the user has applied a patch without chit. Git is asked if a file was touched."""
        with suppress(ChitError, OSError), self._cache.current(self._store.run(id)) as view:
            touched = _touched_at(view)
            if touched >= view.launch.at and self._patches.get(id, (0,))[0] != touched:
                self._patches[id] = touched, RunView(view.receipt).patch_state == "applied"
        return self._patches.get(id, (0, False))[1]


@lru_cache(1)
def _by_journal(runs: AllRuns) -> tuple[list[str], list[str]]:
    """The runs that cannot go on alone, and those with a patch. A follow-up takes a run's place."""
    revised = {run.revises for run in runs.summaries}
    found: dict[Need, list[str]] = {need: [] for need in get_args(Need)}
    for run in runs.summaries:
        if run.need and run.id not in revised:
            found[run.need].append(run.id)
    return found["answer"] + found["decision"] + found["resume"], found["apply"]


def _touched_at(view: RunView) -> int:
    """When the first files of its patch last changed in the checkout, or came or went there."""
    paths = (view.run.root / change.path for change in view.changes[:_MOST_FILES_WATCHED])
    nearest = (next(each for each in (p, *p.parents) if each.exists()) for p in paths)
    return max(path.stat().st_ctime_ns for path in nearest) // 1_000_000

"""The summaries of all runs, kept up to date at a cost that does not grow with their number."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from chit.base.errors import ChitError
from chit.runtime.record.store import Store
from chit.runtime.record.summaries import Summary, changed_since, summaries
from chit.views.run_cache import RunCache


@dataclass(frozen=True, eq=False)
class AllRuns:
    """The runs at one moment. Another is made when any changes, so this can key a cache."""

    by_id: dict[str, Summary | None]
    """Newest first. One that is damaged has no summary."""

    @cached_property
    def summaries(self) -> list[Summary]:
        return [run for run in self.by_id.values() if run]

    @cached_property
    def live(self) -> list[str]:
        return [run.id for run in self.summaries if run.status == "running"]

    @cached_property
    def past(self) -> list[str]:
        live = set(self.live)
        return [id for id in self.by_id if id not in live]

    @cached_property
    def routines(self) -> list[str]:
        return sorted({run.routine for run in self.summaries})


class RunIndex:
    """It looks again only at runs that are new, have no ending, or are in the log of changes."""

    def __init__(self, store: Store, cache: RunCache) -> None:
        self._store, self._cache = store, cache
        self._turn = threading.Lock()
        self._known = AllRuns({})
        self._listed_at: object = None
        self._log_offset = 0
        self._unfinished: set[str] = set()

    def warm_up(self) -> None:
        with suppress(ChitError, OSError):  # Whoever asks next is told.
            self.current()

    def current(self) -> AllRuns:
        with self._turn:
            store, before = self._store, self._known.by_id
            changed, self._log_offset = changed_since(store, self._log_offset)
            unfinished = {run.id for run in store.unfinished()}
            stale = {*changed, *self._unfinished} - unfinished
            self._unfinished = unfinished
            found = self._stored(stale) | {id: self._followed(id) for id in unfinished}
            listed_at = [_stamp(store.folder / name) for name in ("runs", "order")]
            if listed_at != self._listed_at or not found.keys() <= before.keys():
                self._listed_at, ids = listed_at, store.ids_with_folders()
                known = before | self._stored(set(ids) - before.keys() - found.keys()) | found
                self._known = AllRuns({id: known[id] for id in ids if id in known})
            elif any(_differs(run, before[id]) for id, run in found.items()):
                self._known = AllRuns(before | found)
            return self._known

    def _stored(self, ids: set[str]) -> dict[str, Summary | None]:
        read = {run.id: run for run in summaries(self._store, ids, lambda damage: None)}
        damaged: Iterable[str] = (run.id for run in self._store.started(ids - read.keys()))
        return dict.fromkeys(damaged) | read

    def _followed(self, id: str) -> Summary | None:
        with suppress(ChitError, OSError), self._cache.current(self._store.run(id)) as view:
            return Summary.of(view.receipt)
        return None


def _differs(now: Summary | None, before: Summary | None) -> bool:
    """In more than the time that has passed."""
    if now and before:
        return now._replace(elapsed_ms=before.elapsed_ms) != before
    return now is not before


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None

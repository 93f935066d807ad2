"""Many runs at once: those that fit a filter, and their totals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import chain
from typing import Self, get_args

from chit.base.diagnostics import suggest
from chit.base.errors import ChitError, UsageError
from chit.runtime.record.events import Status
from chit.runtime.record.receipt import readable
from chit.runtime.record.spend import Spend
from chit.runtime.record.store import Store
from chit.runtime.record.summaries import Summary, removed, summaries
from chit.views.run import RunView, newest_runs

STATUSES = (*get_args(Status), "running", "succeeded", "applied")
"""The last two stand for a run that completed or converged, and one whose patch was applied."""


@dataclass(frozen=True)
class Filter:
    statuses: tuple[str, ...] = ()
    """Any of these."""
    since: int = 0
    """The earliest start."""
    texts: tuple[str, ...] = ()
    """All of these, each in an input, the routine or the id, in any case."""
    scope: str | None = None
    routine: str | None = None

    def __post_init__(self) -> None:
        for status in self.statuses:
            if status not in STATUSES:
                raise UsageError(f"`{status}` is no status", suggest(status, STATUSES, "statuses"))

    def among(self, runs: Iterable[Summary]) -> Iterator[Summary]:
        for text in self.texts:
            runs = _holding(text.casefold(), runs)
        return filter(self._admits, runs)

    def _admits(self, run: Summary) -> bool:
        if run.started_at < self.since or self.scope not in (None, run.scope):
            return False
        if self.routine not in (None, run.routine):
            return False
        names = (run.status, run.succeeded and "succeeded", run.is_applied and "applied")
        return not self.statuses or any(name in self.statuses for name in names)


def _holding(text: str, runs: Iterable[Summary]) -> Iterator[Summary]:
    for run in runs:
        if text in run.text or text in run.id.casefold() or text in run.routine.casefold():
            yield run


def found_runs(
    store: Store, wanted: Filter, on_damage: Callable[[ChitError], None]
) -> Iterator[RunView]:
    """Newest first. Only those that are taken from it have their journals read."""
    if wanted == Filter():
        return newest_runs(store, on_damage)
    ids = (run.id for run in wanted.among(summaries(store, store.ids(), on_damage)))
    return map(RunView, readable(store.started(ids), on_damage))


@dataclass
class Total:
    """Of all runs, of a routine's or of a model's. A model's time is that of its own calls."""

    runs: int = 0
    successes: int = 0
    iterations: int = 0
    elapsed_ms: int = 0
    spend: Spend = field(default_factory=Spend)

    def add(self, run: Summary, elapsed_ms: int, spends: Iterable[Spend]) -> None:
        self.runs += 1
        self.successes += run.succeeded
        self.iterations += run.iterations
        self.elapsed_ms += elapsed_ms
        for spend in spends:
            self.spend.include(spend)


class Stats:
    """The totals of all real runs, removed ones too. Rehearsals cost nothing, and are left out."""

    def __init__(self, store: Store, stored: Iterable[Summary], since: int) -> None:
        self.total = Total()
        by_routine: defaultdict[str, Total] = defaultdict(Total)
        by_model: defaultdict[str, Total] = defaultdict(Total)
        self.by_day: defaultdict[date, defaultdict[str, Spend]] = defaultdict(
            lambda: defaultdict(Spend)
        )
        """By the day on which a run started, and then by model."""
        known = chain(removed(store), stored)
        runs = {(run.id, run.started_at): run for run in known if run.started_at >= since}.values()
        self.rehearsals = sum(run.is_rehearsal for run in runs)
        for run in (run for run in runs if not run.is_rehearsal):
            spends = {model: Spend(**fields) for model, (_, fields) in run.models.items()}
            for total in (self.total, by_routine[run.routine]):
                total.add(run, run.elapsed_ms, spends.values())
            day = self.by_day[date.fromtimestamp(run.started_at / 1000)]
            for model, (elapsed_ms, _) in run.models.items():
                day[model].include(spends[model])
                by_model[model].add(run, elapsed_ms, [spends[model]])
        self.by_routine, self.by_model = _dearest_first(by_routine), _dearest_first(by_model)

    @classmethod
    def of(cls, store: Store, since: int, on_damage: Callable[[ChitError], None]) -> Self:
        return cls(store, summaries(store, store.ids(), on_damage), since)


def _dearest_first(totals: dict[str, Total]) -> dict[str, Total]:
    return dict(sorted(totals.items(), key=lambda item: (-item[1].spend.cost_usd, item[0])))

"""The totals of `chit stats`, with each day's share for a chart."""

from datetime import date
from functools import lru_cache

from chit.base.json_values import Json
from chit.runtime.record.spend import Spend
from chit.runtime.record.store import Store
from chit.surfaces.studio.texts import figures_json
from chit.surfaces.words import cost, price
from chit.views.history import Stats, Total
from chit.views.run_index import AllRuns

_MOST_ROWS = 100


def chart(store: Store, runs: AllRuns, since: int) -> Json:
    return _chart(store, runs, since) | {"today": date.today().isoformat()}


@lru_cache(4)
def _chart(store: Store, runs: AllRuns, since: int) -> Json:
    found = Stats(store, runs.summaries, since)
    return {
        "total": _total(found.total) | {"cost": cost(found.total.spend)},
        "rehearsals": found.rehearsals,
        "byRoutine": _rows(found.by_routine),
        "byModel": _rows(found.by_model),
        "byDay": {
            day.isoformat(): {model: _spend(spend) for model, spend in models.items()}
            for day, models in sorted(found.by_day.items())
        },
    }


def _rows(totals: dict[str, Total]) -> list[Json]:
    return [{"name": name} | _total(total) for name, total in totals.items()][:_MOST_ROWS]


def _total(total: Total) -> Json:
    return {
        "runs": total.runs,
        "successes": total.successes,
        "iterations": total.iterations,
        "calls": total.spend.calls,
        **figures_json(total.elapsed_ms, total.spend),
    }


def _spend(spend: Spend) -> Json:
    return {
        "cost": spend.cost_usd,
        "calls": spend.calls,
        "tokens": spend.tokens,
        "price": price(spend),
    }

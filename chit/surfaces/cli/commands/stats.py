"""`chit stats`."""

from pathlib import Path

from chit.base.json_values import Json
from chit.base.plain_text import duration, one_line, table
from chit.base.wording import count
from chit.runtime.record.receipt_json import spend_json
from chit.runtime.record.store import Store
from chit.surfaces.cli.options import AsJson, Since, started_after
from chit.surfaces.cli.terminal import complain, show
from chit.surfaces.words import cost, price
from chit.views.history import Stats, Total


def stats(since: Since = None, as_json: AsJson = False) -> None:
    """Total the runs, successes, iterations, time and cost, by routine and by model.

    Runs that have been cleaned up still count. Rehearsals do not.
    """
    found = Stats.of(Store.at(Path()), started_after(since), complain)
    if as_json:
        routines = [{"routineId": id} | _json(total) for id, total in found.by_routine.items()]
        models = [{"model": name} | _json(total) for name, total in found.by_model.items()]
        show({"total": _json(found.total), "byRoutine": routines, "byModel": models})
        return
    total, left_out = found.total, count(found.rehearsals, "rehearsal")
    headline = f"No runs {f'in the last {since}' if since else 'yet'}"
    if total.runs:
        headline = f"{count(total.runs, 'run')}, {total.successes:,} succeeded; {cost(total.spend)}"
    show(headline + (f" ({left_out} left out)" if found.rehearsals else ""))
    for heading, totals in (("ROUTINE", found.by_routine), ("MODEL", found.by_model)):
        if totals:
            rows = [(one_line(name, 24), *_cells(each)) for name, each in totals.items()]
            show("\n" + table([(heading, *_COLUMNS), *rows]))


_COLUMNS = ("RUNS", "SUCCEEDED", "ITERATIONS", "CALLS", "TIME", "COST")


def _cells(total: Total) -> tuple[str, ...]:
    counts = (total.runs, total.successes, total.iterations, total.spend.calls)
    return *(f"{n:,}" for n in counts), duration(total.elapsed_ms / 1000), price(total.spend) or "-"


def _json(total: Total) -> Json:
    return {
        "runs": total.runs,
        "successes": total.successes,
        "iterations": total.iterations,
        "elapsedMs": total.elapsed_ms,
        "usage": spend_json(total.spend),
    }

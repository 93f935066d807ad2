"""The list of runs, and one run as a whole."""

from collections.abc import Iterable, Iterator
from itertools import islice

from chit.errors import ChitError, explained
from chit.json_values import Json, present
from chit.render.plain import one_line
from chit.render.progress import clock, cost
from chit.runs import notices
from chit.runs.receipt import Receipt
from chit.runs.run import Run
from chit.runs.store import Store
from chit.runs.views import summary_json
from chit.runs.wording import step_name
from chit.surfaces.studio.receipts import Receipts
from chit.surfaces.studio.texts import excerpt

PAGE = 50


def listing(store: Store, receipts: Receipts, start: int) -> Json:
    """Every live run, however old, and one page of the others."""
    live = store.live()
    past = list(islice((run for run in store.runs() if run not in live), start, start + PAGE + 1))
    rows = (row(run, receipts) for run in live)
    return {
        "project": str(store.root),
        "live": sorted(rows, key=lambda each: -each.get("startedAt", 0)),
        "past": [row(run, receipts) for run in past[:PAGE]],
        **pages(start, PAGE, start + len(past)),
    }


def pages(start: int, size: int, total: int) -> Json:
    """Where the pages before and after this one start, if there are any."""
    return {
        "before": max(start - size, 0) if start else None,
        "after": start + size if start + size < total else None,
    }


def row(run: Run, receipts: Receipts) -> Json:
    try:
        with receipts.current(run) as receipt:
            return _summary(receipt)
    except (ChitError, OSError):
        return {"runId": run.id, "status": "damaged"}


def problem(error: ChitError | OSError) -> Json:
    return present(message=str(error), help=explained(error).help)


def overview(receipt: Receipt) -> Json:
    ready, patch = receipt.ready, receipt.patch
    return _summary(receipt) | present(
        cost=cost(receipt.spend[()], receipt.status == "running"),
        iterations=max((a[0].iteration for a in receipt.steps), default=0) if ready.loops else None,
        recipe=ready.recipe,
        sources=ready.sources,
        stopping=receipt.status == "running" and receipt.run.stop_request.exists(),
        applied=bool(patch) and receipt.is_applied,
        files=len(patch.changes) if patch else 0,
        hasOutput=bool(receipt.done and receipt.done.output),
        notices=list(_notices(receipt)),
    )


def without_trace(advice: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """The commands worth typing beside a page that shows all that `trace` would."""
    return [pair for pair in advice if not pair[0].startswith("chit trace")]


def details(receipt: Receipt) -> Json:
    ready, patch, applied = receipt.ready, receipt.patch, receipt.applied
    facts = {
        "Digest": ready.digest,
        "Scope": ready.scope,
        "Ran in": "a sandbox" if ready.place == "sandbox" else "your checkout",
        "Base commit": ready.base.commit if ready.base else None,
        "Base tree": ready.base.tree if ready.base else None,
        "Patch tree": patch.tree if patch else None,
        "Partial tree": receipt.partial_tree,
        "Applied to branch": applied.branch if applied else None,
        "Files": str(receipt.run.folder),
    }
    inputs = {name: v if isinstance(v, str) else "\n".join(v) for name, v in ready.inputs.items()}
    return {"facts": present(**facts), "inputs": inputs}


def output(receipt: Receipt) -> Json:
    return excerpt(receipt.run, (receipt.done and receipt.done.output) or "")


def _summary(receipt: Receipt) -> Json:
    return summary_json(receipt) | {"about": one_line(receipt.task, 200)}


def _notices(receipt: Receipt) -> Iterator[Json]:
    done = receipt.done
    if receipt.status == "interrupted" and not done:
        yield _notice("bad", "Its process died. Finished steps are kept.")
    if done and done.error:
        yield _notice("bad", done.error, done.help)
    pause = receipt.pause
    if pause and pause.reason == "question":
        yield _notice("warn", f"{step_name(pause.address)} asks:", pause.message)
    elif pause:
        yield _notice("warn", pause.message, f"until {clock(pause.until)}" if pause.until else None)
    if receipt.applied and receipt.applied.error:
        yield _notice("bad", "The patch was not applied.", receipt.applied.error)
    yield from (_notice("warn", warning) for warning in notices.warnings(receipt))
    yield from (_notice("note", note) for note in notices.notes(receipt))


def _notice(tone: str, message: str, help: str | None = None) -> Json:
    return present(tone=tone, message=message, help=help)

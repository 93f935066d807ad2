"""A few facts of each run, from which thousands can be searched or totalled with no journal read.

A run's summary is a file beside its journal, good while the journal is the size that it says. One
that is missing or out of date is made again. When a run is removed, its summary outlasts it. A run
that has changed is also named in a log, so that an onlooker need not look at all the others.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from chit.base.errors import ChitError
from chit.runtime.record.events import SUCCESSES
from chit.runtime.record.receipt import Need, Receipt, readable
from chit.runtime.record.run import Run
from chit.runtime.record.store import Store
from chit.system.files import private
from chit.system.journal import fields_of

_FILE = "summary.json"
_REMOVED = "removed.jsonl"
_CHANGED = "changed"
_SEARCHED_CHARACTERS = 20_000


class Summary(NamedTuple):
    id: str
    routine: str
    status: str
    started_at: int
    elapsed_ms: int
    iterations: int
    is_applied: bool
    is_rehearsal: bool
    scope: str | None
    models: dict[str, tuple[int, dict[str, Any]]]
    """For each model, how long its calls took and the fields of their `Spend`."""
    text: str
    """What a search looks in, besides the id and the routine: the inputs, in lower case."""
    need: Need | None = None
    version: int = 0
    revises: str | None = None

    @classmethod
    def of(cls, receipt: Receipt) -> "Summary":
        ready, spent = receipt.ready, receipt.spend_by_model.items()
        given = (
            each if isinstance(each, str) else "\n".join(each) for each in ready.inputs.values()
        )
        return cls(
            receipt.id,
            ready.routine,
            receipt.status,
            ready.at,
            receipt.elapsed_ms,
            len(receipt.iterations) if ready.loops else 0,
            bool(receipt.succeeded and receipt.patch and receipt.is_applied),
            ready.replies is not None,
            ready.scope,
            {model: (receipt.ms_by_model[model], fields_of(spend)) for model, spend in spent},
            "\n".join(map(_searched, given)).casefold(),
            receipt.need,
            receipt.version,
            ready.revises[-1] if ready.revises else None,
        )

    @property
    def succeeded(self) -> bool:
        return self.status in SUCCESSES


def _searched(text: str) -> str:
    """The start of a long text as it is, and then each of its words once."""
    if len(text) <= _SEARCHED_CHARACTERS:
        return text
    return " ".join([text[:_SEARCHED_CHARACTERS], *dict.fromkeys(text.split())])


def summaries(
    store: Store, ids: Iterable[str], on_damage: Callable[[ChitError], None]
) -> Iterator[Summary]:
    """Paths are plain strings here, as a `Path` for each would triple the time."""
    runs = f"{store.folder}/runs"
    for id in ids:
        try:
            with open(f"{runs}/{id}/{_FILE}", "rb") as file:  # noqa: PTH123
                size, *saved = json.loads(file.read())
            if size == os.stat(f"{runs}/{id}/journal.jsonl").st_size:  # noqa: PTH116
                yield Summary._make([id, *saved])
                continue
        except (OSError, ValueError, TypeError):
            pass
        for run in store.started([id]):
            with suppress(FileNotFoundError):
                size = run.journal.stat().st_size  # First, so that a later event outdates it.
                for receipt in readable([run], on_damage):
                    save_summary(receipt, size)
                    yield Summary.of(receipt)


def save_summary(receipt: Receipt, journal_size: int) -> None:
    """Of a run that has an ending. It needs no sync, since a damaged one is made again."""
    if receipt.done:
        with suppress(OSError), open(receipt.run.folder / _FILE, "w", opener=private) as file:
            json.dump([journal_size, *Summary.of(receipt)[1:]], file)


def note_change(run: Run) -> None:
    with open(run.records / _CHANGED, "a", opener=private) as log:
        log.write(f"{run.id}\n")


def changed_since(store: Store, offset: int) -> tuple[list[str], int]:
    """The runs that the log names from an offset on, and the offset to go on from."""
    with suppress(FileNotFoundError), (store.folder / _CHANGED).open("rb") as log:
        log.seek(offset)
        whole_lines, newline, _ = log.read().rpartition(b"\n")
        return whole_lines.decode(errors="replace").split(), offset + len(whole_lines + newline)
    return [], 0


def remember(receipt: Receipt) -> None:
    """Keep what a run cost, and nothing of what it was about, before it is removed."""
    if receipt.ready.replies is None and receipt.spend[()].calls:
        summary = Summary.of(receipt)._replace(text="", scope=None)
        with open(receipt.run.records / _REMOVED, "a", opener=private) as file:
            file.write(f"\n{json.dumps(summary)}")


def removed(store: Store) -> Iterator[Summary]:
    """A cleanup that was killed may have left a line twice, or half of one."""
    with suppress(FileNotFoundError), (store.folder / _REMOVED).open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):
                yield Summary(*json.loads(line))

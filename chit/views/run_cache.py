"""Runs kept up to date, so that a page which asks twice a second reads only what is new."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from chit.runtime.record.events import Event
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.run import Run
from chit.system.journal import JournalReader
from chit.views.run import RunView

_MOST_KEPT = 200


@dataclass
class _Followed:
    run: Run
    turn: threading.Lock = field(default_factory=threading.Lock)
    known: tuple[RunView, JournalReader[Event], object] | None = None

    def catch_up(self) -> RunView:
        """Its view, given only new events while the run lives, and else read afresh if changed."""
        known, self.known = self.known, None  # A fold that fails halfway is not kept.
        live, status = self.run.is_live(), self.run.journal.stat()
        version = "live" if live else (status.st_size, status.st_mtime_ns)
        if known and known[2] == version:
            view, reader, _ = known
            if live:
                for event in reader.new_events():
                    view.receipt.add(event)
                view = RunView(view.receipt)
        else:
            reader = self.run.reader()
            view = RunView(Receipt.read(self.run, reader))
        if view.receipt.live == live:
            self.known = view, reader, version
        return view


class RunCache:
    def __init__(self) -> None:
        self._followed = lru_cache(_MOST_KEPT)(_Followed)

    @contextmanager
    def current(self, run: Run) -> Iterator[RunView]:
        """A view of the run, whose receipt no other thread adds to meanwhile.

        While a run lies still, it is the same view each time, so what was made from it still holds.
        """
        followed = self._followed(run)
        with followed.turn:
            view = followed.catch_up()
            if view.receipt.live:
                yield view
                return
        yield view

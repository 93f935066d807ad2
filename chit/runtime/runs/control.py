"""Following, stopping and dismissing a run from another process."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress

from chit.base.errors import ChitError
from chit.runtime.record.events import Dismissed, Done, Ready
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Busy, Listener, Recorder
from chit.runtime.record.run import Run
from chit.runtime.runs.ending import end, recover, write_receipt
from chit.system.files import write_private
from chit.system.stop import Stop

_POLL_SECONDS = 0.02
_PATIENCE_SECONDS = 15


def follow(run: Run, listener: Listener | None = None, stop: Stop | None = None) -> Receipt:
    """Replay a run's events and follow them, until its process lets go or `stop` says so."""
    reader = run.reader()
    receipt: Receipt | None = None
    while True:
        live = run.is_live()
        for event in reader.new_events():
            if isinstance(event, Ready):
                receipt = Receipt(run, event)
            if receipt:
                receipt.live = live
                receipt.add(event)
                if listener:
                    listener(event, receipt)
        if not receipt or not (live or receipt.done):
            return Receipt.read(run)  # Which accounts for a death, or a damaged journal.
        receipt.live = live
        if not live or (stop and stop.reason):
            return receipt
        time.sleep(_POLL_SECONDS)


class Ended(ChitError):
    """The run has ended, so there is nothing to stop."""


def request_stop(run: Run, force: bool = False) -> None:
    """Ask a live run to stop, or cancel a paused one.

    It asks through a file, since the run may share its process with others. `force` kills that.
    """
    receipt = Receipt.read(run)
    if receipt.status not in ("running", "paused"):
        raise Ended(f"{run.id} is not running: it is {receipt.status}")
    write_private(run.stop_request, b"")
    if receipt.status == "paused":
        with suppress(Busy), Recorder.take(run) as recorder:
            if recorder.receipt.status == "paused":
                end(recorder, run.program(), Done(status="cancelled"))
    elif force and receipt.pid:
        with suppress(ProcessLookupError):
            os.kill(receipt.pid, signal.SIGKILL)


def dismiss(run: Run, seen: int | None = None) -> None:
    """Take it off the list of what waits. It can still be resumed or applied."""
    with Recorder.take(run, seen=seen) as recorder:
        recover(recorder)
        recorder.record(Dismissed())
        write_receipt(recorder)


def await_stop(runs: Iterable[Run]) -> None:
    """Wait a while for runs that were asked to stop. A slower one still stops, unwatched."""
    patience = Stop(timeout=_PATIENCE_SECONDS)
    for run in runs:
        follow(run, stop=patience)


class StopOnRequest(Stop):
    """A Stop that `request_stop` also sets."""

    def __init__(self, run: Run, parent: Stop | None) -> None:
        super().__init__(parent)
        self._request = str(run.stop_request)

    def _is_cancelled(self) -> bool:
        return super()._is_cancelled() or os.access(self._request, os.F_OK)

"""The right to add to a run's journal, which one process holds at a time."""

import errno
import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any, Self

from chit.base.actions import Action, Help
from chit.base.errors import ChitError, require_as_seen
from chit.base.masker import Masker
from chit.runtime.record.events import Done, Event, Note, Ready, Resumed, Stored, Text
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.run import Run
from chit.runtime.workspace.repository import keeping
from chit.system.files import write_private
from chit.system.journal import JournalWriter, fields_of
from chit.system.lock import Lock

Listener = Callable[[Event, Receipt], None]

_PROSE = ("error", "label", "line", "message", "output", "seen", "text")
_LONGEST_INLINE = 8_000
_RESERVE_BYTES = 1 << 20


class Busy(ChitError):
    """Another process holds the run."""


class Recorder:
    """Holds the run's lock, and keeps the receipt in step with the journal. Thread-safe."""

    def __init__(self, run: Run, lock: Lock, ready: Ready | None = None) -> None:
        self.run = run
        self.lock = lock
        self.listener: Listener | None = None
        self.disk_filled = False
        self._turn = threading.RLock()
        self.mask = Masker()
        """The values that are never to be stored."""
        reader = run.reader()
        self.receipt = Receipt(run, ready) if ready else Receipt.read(run, reader)
        self.receipt.live = True
        self._writer = JournalWriter(run.journal, reader.offset)
        self._objects = keeping.at_work(run.root)
        if ready:
            self.record(ready)

    @classmethod
    def take(cls, run: Run, patience: float = 0.5, seen: int | None = None) -> Self:
        """Wait a moment for the lock, since onlookers and a dead run's watchdog hold it briefly.

        It is refused if the run is no longer at the version `seen`.
        """
        deadline = time.monotonic() + patience
        while not (lock := Lock.try_for(run.lock)):
            if time.monotonic() > deadline:
                raise Busy(
                    f"{run.id} is still running",
                    Help(
                        Action("wait", run.id),
                        " follows it and ",
                        Action("stop", run.id),
                        " ends it",
                    ),
                )
            time.sleep(0.01)
        try:
            recorder = cls(run, lock)
        except BaseException:
            lock.release()
            raise
        try:
            require_as_seen(run.id, seen, recorder.receipt.version)
        except ChitError:
            recorder.close()
            raise
        return recorder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.receipt.live = False
        self._writer.close()
        self._objects.close()
        self.lock.release()

    def record(self, event: Event) -> None:
        event = _masked(event, self.mask) if self.mask else event
        with self._turn:
            if isinstance(event, Ready | Resumed):
                self.run.stop_request.unlink(missing_ok=True)
                write_private(self.run.unfinished_mark, b"")
            self._with_room(lambda: self._writer.append(event))
            self.receipt.add(event)
            if isinstance(event, Done):
                self.run.unfinished_mark.unlink(missing_ok=True)
            if self.listener:
                with suppress(OSError):  # A closed terminal or pipe must not cost the step.
                    self.listener(event, self.receipt)

    def keep(self, tree: str) -> None:
        """Keep a tree for as long as the run is kept. It comes before any event that names it."""
        assert self.receipt.ready.base
        keeping.keep(self.run.root, self.run.id, tree, self.receipt.ready.base.tree)

    def note(self, text: str, is_of_ending: bool = False) -> None:
        """Something the user should know at the end. Said once."""
        if text not in self.receipt.notes:
            self.record(Note(text=text, is_of_ending=is_of_ending))

    def store(self, text: str) -> Text:
        """A text in the form that an event holds it."""
        if len(text := self.mask(text)) <= _LONGEST_INLINE:
            return text
        data = text.encode(errors="replace")
        name = f"texts/{hashlib.sha256(data).hexdigest()[:16]}.txt"
        try:
            self.run.journal.stat()
            if not (self.run.folder / name).exists():
                self._with_room(lambda: write_private(self.run.folder / name, data))
        except FileNotFoundError:  # The project has moved. The journal, being open, moved with it.
            return text
        return Stored(name, text[:2_000])

    @property
    def _reserve(self) -> Path:
        return self.run.folder / "reserve"

    def reserve_room(self) -> None:
        """Set disk space aside, so that a reply which arrives on a full disk is still recorded."""
        with self._reserve.open("wb") as file:
            self._reserve.chmod(0o600)
            file.write(bytes(_RESERVE_BYTES))

    def free_room(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def _with_room(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.disk_filled = True
            self.free_room()
            write()


def _masked(value: Any, mask: Masker, is_prose: bool = False) -> Any:
    """An event, or a part of one, with its prose masked. Ids and paths must stay as they are."""
    if isinstance(value, str):
        return mask(value) if is_prose else value
    if type(value) is tuple:
        return tuple(_masked(item, mask) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {
            name: _masked(part, mask, name in _PROSE) for name, part in fields_of(value).items()
        }
        return replace(value, **parts)
    return value

"""What a step's commands have printed so far, in a file that onlookers read while they run.

The journal has their output once they end, so the file is never synced, and goes when they do.
"""

import threading
from contextlib import suppress
from typing import Self

from chit.base.masker import Masker
from chit.runtime.record.events import Address
from chit.runtime.record.run import Run
from chit.system.excerpt import Excerpt
from chit.system.files import private

_MOST_BYTES = 32_000
_DELAY_SECONDS = 0.2


class LiveOutput:
    """It is written whole and a moment late, so that a quick command costs no file."""

    def __init__(self, run: Run, address: Address, mask: Masker) -> None:
        self._path, self._mask = run.live_output(address), mask
        self._printed = Excerpt(_MOST_BYTES)
        self._turn = threading.Lock()
        self._due: threading.Timer | None = None

    def feed(self, chunk: bytes) -> None:
        with self._turn:
            self._printed.feed(chunk)
            if not self._due:
                self._due = threading.Timer(_DELAY_SECONDS, self._write)
                self._due.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn, suppress(OSError):
            if self._due:
                self._due.cancel()
                self._due = None
            self._path.unlink()

    def _write(self) -> None:
        with self._turn, suppress(OSError):  # A full disk must not fail the check.
            if self._due:
                self._due, fresh = None, self._path.with_name(f".new-{self._path.name}")
                with open(fresh, "wb", opener=private) as file:
                    file.write(self._mask(self._printed.text()).encode())
                fresh.replace(self._path)


def read(run: Run, address: Address) -> str:
    with suppress(FileNotFoundError):
        return run.live_output(address).read_bytes().decode()
    return ""

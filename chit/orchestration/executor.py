"""Where a task's run is executed: the one seam between the engine and its workers."""

import json
import os
import socket
import sys
from typing import Protocol

from chit.interpreter.launch import Pending
from chit.system.process import start_detached


class Executor(Protocol):
    def start(self, pending: Pending) -> None:
        """Take the run over, and return at once. It has ended when its lock is let go."""

    def close(self) -> None:
        """No more will be started. Those that were go on."""


class LocalExecutor:
    """Each run gets a process of its own, forked from one that has done the importing."""

    def __init__(self) -> None:
        self._line: socket.socket | None = None

    def start(self, pending: Pending) -> None:
        reader, writer = os.pipe()
        with pending.recorder, os.fdopen(writer, "wb") as orders:
            try:
                # A descriptor on its way holds the lock too, so the run is live throughout.
                self._send(pending, [pending.recorder.lock.descriptor, reader])
            finally:
                os.close(reader)
            orders.write(json.dumps(pending.orders()).encode())

    def close(self) -> None:
        if self._line:
            self._line.close()
            self._line = None

    def _send(self, pending: Pending, descriptors: list[int]) -> None:
        if self._line:
            try:
                socket.send_fds(self._line, [b"."], descriptors)
                return
            except ConnectionError:  # The nursery was killed.
                self.close()
        self._line, theirs = socket.socketpair()
        with theirs:
            start_detached(
                [sys.executable, "-P", "-m", "chit.orchestration.nursery", str(theirs.fileno())],
                cwd=pending.run.root,
                stdin=b"",
                log=pending.run.root / ".chit" / "workers.log",
                pass_fds=[theirs.fileno()],
            )
            socket.send_fds(self._line, [b"."], descriptors)

"""Where runs are executed. This is all that a job knows of its workers, here or on a cluster."""

import json
import os
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from chit.base.errors import ChitError
from chit.ir.program import Program
from chit.runtime.record.store import Store
from chit.runtime.runs.launch import Pending
from chit.runtime.runs.requirements import require_agents, require_machine
from chit.services.project import Project
from chit.system.moves import FollowedFolder
from chit.system.processes.children import start_detached

_NURSERY = "chit.services.workers.nursery"


class Executor:
    """Gives each run a process on this machine, forked from one that has done the importing."""

    is_elsewhere = False
    """Whether agents are called on another machine, so that this one need not have them."""
    _worker_module = "chit.runtime.runs.worker"
    _line: socket.socket | None = None

    def require_fit(
        self, project: Project, programs: Iterable[Program], base: str, allow_unenforced: bool
    ) -> None:
        """Refuse now what would keep these Programs from being run on that commit."""
        for program in programs:
            env_values = project.compiler.env_values(program)
            require_machine(program)
            require_agents(program, env_values, allow_unenforced, project.store.root)

    def notes(self, root: Path, programs: Iterable[Program], base: str) -> Iterable[str]:
        """What a person should know before they approve running these Programs here."""
        return ()

    def get_ready(self, store: Store) -> None:
        """Do the importing now, so that the next `start` need not wait for it."""
        if not self._line:
            # If it cannot be done, that `start` tries again and says why.
            with suppress(ChitError, OSError), self._new_nursery(store.root, store.folder):
                pass

    def start(self, pending: Pending) -> None:
        """Take the run over, and return at once. It has ended when its lock is let go."""
        reader, writer = os.pipe()
        with pending.recorder, os.fdopen(writer, "wb") as orders:
            try:
                # A descriptor on its way holds the lock too, so the run is live throughout.
                # None may be a socket, which macOS can shut down once it is closed here.
                with closing(FollowedFolder(pending.run.root)) as root:
                    self._send(pending, [pending.recorder.lock.descriptor, reader, root.descriptor])
            finally:
                os.close(reader)
            orders.write(json.dumps(self._orders(pending)).encode())

    def close(self) -> None:
        """No more will be started. Those that were go on."""
        if self._line:
            self._line.close()
            self._line = None

    def _orders(self, pending: Pending) -> dict[str, object]:
        return pending.orders()

    def _send(self, pending: Pending, descriptors: list[int]) -> None:
        if self._line:
            try:
                socket.send_fds(self._line, [b"."], descriptors)
                return
            except ConnectionError:  # The nursery was killed.
                self.close()
        with self._new_nursery(pending.run.root, pending.run.records) as line:
            socket.send_fds(line, [b"."], descriptors)

    @contextmanager
    def _new_nursery(self, root: Path, records: Path) -> Iterator[socket.socket]:
        """The line to it, which stays open at both ends for the block even if it has died."""
        self._line, theirs = socket.socketpair()
        with theirs:
            start_detached(
                [sys.executable, "-P", "-m", _NURSERY, str(theirs.fileno()), self._worker_module],
                cwd=root,
                stdin=b"",
                log=records / "workers.log",
                pass_fds=[theirs.fileno()],
            )
            yield self._line

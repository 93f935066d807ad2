"""Driving or merging a job in a process of its own, for a caller that does not stay.

The process is handed its lock, so the job is seen to be in hand from the moment that it is asked.
"""

import os
import sys
from pathlib import Path

from chit.base.errors import ChitError, explained
from chit.runtime.record.store import Store
from chit.services.jobs.driver import drive
from chit.services.jobs.job import Job
from chit.services.jobs.merge_report import save_error
from chit.services.jobs.merging import merge_lock, merge_locked
from chit.system.lock import Lock
from chit.system.processes.children import start_detached
from chit.system.stop import Stop

_MODULE = "chit.services.jobs.background"


def start_driving(job: Job) -> None:
    """Even if it has a driver, which may be about to leave."""
    with Lock.unheld(job.driver_lock) as lock:
        lock.try_again()
        _start(job, "drive", lock)


def start_merging(job: Job, seen: str) -> None:
    with merge_lock(job) as lock:
        save_error(job, "its process died")  # Until it says otherwise.
        _start(job, "merge", lock, seen)


def _start(job: Job, verb: str, lock: Lock, *more: str) -> None:
    start_detached(
        [sys.executable, "-P", "-m", _MODULE, verb, job.id, str(lock.descriptor), *more],
        cwd=job.root,
        stdin=b"",
        log=job.folder / "worker.log",
        pass_fds=[lock.descriptor],
    )


def _work(verb: str, id: str, lock: str, seen: str | None = None) -> None:
    os.set_inheritable(int(lock), False)
    job = Job(Store(Path.cwd()), id)
    if verb == "drive":
        drive(job, Stop(), lambda job: None)
        return
    try:
        merge_locked(job, (), Stop(), print, seen)
    except (ChitError, OSError) as error:
        save_error(job, explained(error).with_help)


if __name__ == "__main__":
    _work(*sys.argv[1:])

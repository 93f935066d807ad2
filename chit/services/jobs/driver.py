"""Moves a plan or a batch on: records what its runs have done, and carries out `next_moves`.

There is no daemon. Any command may drive, under the job's lock, and may be killed at any point.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal, assert_never

from chit.base.errors import ChitError
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.store import Store
from chit.runtime.runs import ending
from chit.runtime.runs.erasing import erase
from chit.services.cluster.executor import executor_for
from chit.services.jobs import landing, launching
from chit.services.jobs.events import ACTIVE, SetBack
from chit.services.jobs.job import Job
from chit.services.jobs.moves import Commit, Land, Move, Start, next_moves
from chit.services.jobs.observing import news
from chit.services.workers.executor import Executor
from chit.system.lock import Lock
from chit.system.moves import FollowedFolder
from chit.system.stop import Stop

_POLL_SECONDS = 0.02
_LULL_SECONDS = 2
"""By then, the runs that were last started are waiting for models and not for processors."""


@dataclass(frozen=True)
class DriveResult:
    result: Literal["ready_for_apply", "terminal", "timeout", "cancelled"]
    advances: int


def advance(job: Job) -> Job:
    """Make the moves that are due, with no waiting. It never passes a gate."""
    with closing(executor_for(job.approval.cluster)) as executor, job.locked():
        catch_up(job, executor)
    return job


def drive(job: Job, stop: Stop, watch: Callable[[Job], None]) -> DriveResult:
    """Advance whenever a run ends, until a person is needed. Stopping leaves the runs going."""
    advances = 0
    executor, project = executor_for(job.approval.cluster), FollowedFolder(job.root)
    with closing(executor), closing(project), Lock.unheld(job.driver_lock) as driving:
        while True:
            with _following(job, project):
                driving.try_again()
                with job.locked():
                    catch_up(job, executor)
                advances += 1
                watch(job)
                if (phase := job.phase) != "running":
                    at_gate = phase == "at-gate"
                    return DriveResult("ready_for_apply" if at_gate else "terminal", advances)
                _await_change(job, executor, stop, watch)
            if reason := stop.reason:
                return DriveResult(reason, advances)


@contextmanager
def _following(job: Job, project: FollowedFolder) -> Iterator[None]:
    """If the block fails because the project has moved, the job goes on from its new place."""
    try:
        yield
    except (ChitError, OSError):
        if not (root := project.new_path()):
            raise
        job.open(Store(root))


def catch_up(job: Job, executor: Executor | None = None) -> None:
    """Bring a locked job up to date, and make its moves. With no executor, no task is started."""
    _tidy_after_crashes(job)
    for event in news(job):
        job.record(event)
    while moves := next_moves(job.graph, job.state):
        if not all(_make(job, move, executor) for move in moves):
            return


def _make(job: Job, move: Move, executor: Executor | None) -> bool:
    """False if the move has to wait."""
    match move:
        case Start(tasks):
            return executor is not None and launching.start(job, tasks, executor)
        case Commit(task):
            step = landing.commit
        case Land(task):
            step = landing.land
        case _:
            assert_never(move)
    try:
        step(job, task)
    except ChitError as error:
        job.record(SetBack(task.id, "judged" if job.policy.has_gate else "stuck", error.with_help))
    return True


def _tidy_after_crashes(job: Job) -> None:
    """Remove a run that was only half made, and save a killed worker's edits from its sandbox."""
    for _, progress in job.tasks(*ACTIVE):
        run = job.run(progress)
        if progress.stage == "starting" and progress.run and not run:
            erase([job.store.run(progress.run)])
        died = run and run.unfinished_mark.exists() and not run.is_live()
        if progress.stage == "running" and run and died:
            with suppress(ChitError), Recorder.take(run, patience=0.05) as recorder:
                ending.recover(recorder)


def _await_change(job: Job, executor: Executor, stop: Stop, watch: Callable[[Job], None]) -> None:
    """Wait until one of the job's runs ends, or another caller changes the job."""
    runs = [job.run(progress) for _, progress in job.tasks(*ACTIVE)]
    will_start_more = job.tasks("pending") and not job.policy.has_gate
    lull = time.monotonic() + _LULL_SECONDS
    while not stop.reason:
        time.sleep(_POLL_SECONDS)
        if not runs or not all(run and run.is_live() for run in runs) or job.is_behind():
            return
        if will_start_more and time.monotonic() > lull:
            executor.get_ready(job.store)
        watch(job)

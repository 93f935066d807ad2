"""The events in a job's journal. Jobs outlive releases, so a new field needs a default.

What chit is about to do outside the journal is recorded first (`TaskStarting`, `Committed`), and
that it has been done is recorded after (`TaskStarted`, `Landed`). So after a crash between the two,
the next command knows what to look for and to finish. For the same reason, those that come after
need not be synced.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

from chit.runtime.record.spend import Spend
from chit.system.journal import JournalEvent

Stage = Literal[
    "pending",
    "starting",  # Its run's id is chosen, and the run may not exist yet.
    "running",
    "judged",  # Its run succeeded, and its change is not yet on a branch.
    "landed",
    "stuck",  # It needs a person.
    "failed",
    "cancelled",
]
ACTIVE: tuple[Stage, ...] = ("starting", "running")
UNSUCCESSFUL: tuple[Stage, ...] = ("stuck", "failed", "cancelled")


@dataclass(frozen=True)
class Captured:
    """A handoff as it is in the judged tree."""

    name: str
    path: str
    status: Literal["captured", "missing", "invalid"]
    blob: str | None = None
    size: int | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What a task's run had come to when it stopped. It outlasts the run, which cleanup removes."""

    run_status: str | None = None
    elapsed_ms: int = 0
    changed_files: tuple[str, ...] = ()
    flagged: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Reasons not to take its work unread."""
    handoffs: tuple[Captured, ...] = ()
    tree: str | None = None
    """The tree to land. Only a run that succeeded has one."""


class Event(JournalEvent):
    kinds: ClassVar = {}


class TaskStarting(Event, kind="task-starting", synced=True):
    """A run is about to be made with this id, or the task's own is about to be continued."""

    task: str
    run: str


class TaskStarted(Event, kind="task-started"):
    """A worker has the task's run."""

    task: str


class TaskEnded(Event, kind="task-ended", synced=True):
    """The task's run has stopped, and `stage` is what that means for the task."""

    task: str
    stage: Stage
    error: str | None
    outcome: Outcome
    spend: Spend


class Committed(Event, kind="committed", synced=True):
    """The task's commit is made, so any gate is passed, and its branch is about to be moved."""

    task: str
    commit: str


class Landed(Event, kind="landed"):
    """The task's branch is at its commit."""

    task: str
    tip: str
    """The commit that tasks start from now."""


class SetBack(Event, kind="set-back", synced=True):
    """The task could not be started, read or landed, and falls back to this stage."""

    task: str
    stage: Stage
    error: str | None = None


class DriftFound(Event, kind="drift-found", synced=True):
    """No task was started, because these things differ from what was approved."""

    changes: tuple[str, ...]


@dataclass(frozen=True)
class Requeued:
    """What a resume gives one task."""

    task: str
    iterations: int | None = None
    """The total for a loop of the run that it continues."""
    answer: str | None = None
    """To the question of that run."""
    objection: str | None = None
    """Why the user sent it back from its gate."""
    futile: str | None = None
    """Why its run could do nothing within its limits, so that it is not tried after all."""


class Resumed(Event, kind="resumed", synced=True):
    """All that one resume changes. It is one event, so that no crash leaves half of it."""

    approval: str
    """The hash of the approval that is in force from now on, which may be the same."""
    tasks: tuple[Requeued, ...] = ()
    still_cancelled: tuple[str, ...] = ()
    """Tasks of a cancelled job that were yet to start, and that this resume is not for."""
    tip: str | None = None
    """The user's commit that later tasks build on. Tasks that began before it start over."""


class MergeMade(Event, kind="merge-made", synced=True):
    """The commits of a batch's merge are made, and its branch is about to be moved to `tip`."""

    tip: str
    carriers: dict[str, str]
    """For each commit of a task's branch whose work it has, the first of its own that has that."""


class Cancelled(Event, kind="cancelled", synced=True):
    """The job starts nothing more, until it is resumed."""


class Dismissed(Event, kind="dismissed"):
    """A person has seen how it stands, and it waits for nobody until its next event."""


class CleanedUp(Event, kind="cleaned-up", synced=True):
    at: int


TaskEvent = TaskStarting | TaskStarted | TaskEnded | Committed | Landed | SetBack

"""How a plan or a batch stands, and the fold: what each event changes in that. There is no I/O.

A task that does well goes pending, starting, running, judged, landed. If its run does not succeed,
or its change is not taken, it is stuck, failed or cancelled until a resume makes it pending again.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated

from pydantic import BeforeValidator

from chit.ir.digest import hash_json
from chit.ir.tasks import Task, TaskGraph
from chit.runtime.record.spend import Spend
from chit.services.jobs import events as ev
from chit.services.jobs.events import Event, Outcome, Stage


@dataclass
class Progress:
    """How one task stands. Only `fold` changes one, and then its own copy."""

    stage: Stage = "pending"
    run: str | None = None
    outcome: Outcome = field(default_factory=Outcome)
    spent: dict[str, Spend] = field(default_factory=dict)
    """By run, earlier tries too."""
    error: str | None = None
    rejected: str | None = None
    """Why a change that its run accepted was not taken. The next try is told."""
    objections: tuple[str, ...] = ()
    """Why the user set earlier tries aside. Every later try is told."""
    commit: str | None = None
    iterations: int | None = None
    answer: str | None = None
    """With `iterations`, what a resume gave the task. Its run gets both when it is continued."""

    @property
    def is_refused(self) -> bool:
        """Whether its run succeeded, but its change broke the task's terms."""
        return self.stage == "stuck" and bool(self.rejected and self.outcome.tree)


_UNTOUCHED = Progress()
# Format 1 stores the fields of an Outcome among those of its task.
_StoredProgress = Annotated[Progress, BeforeValidator(lambda task: {"outcome": task} | task)]


@dataclass
class State:
    approval: str
    first_approval: str
    created_at: int
    tip: str
    """The commit that the next task starts from."""
    tasks: dict[str, _StoredProgress] = field(default_factory=dict)
    """Those that anything has happened to."""
    drift: tuple[str, ...] = ()
    cancelled: bool = False
    dismissed: bool = False
    cleaned_at: int | None = None
    merges: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each tip that `batch merge` has made, with its `MergeMade.carriers`."""

    def of(self, task: str) -> Progress:
        return self.tasks.get(task, _UNTOUCHED)

    def at(self, graph: TaskGraph, *stages: Stage) -> list[tuple[Task, Progress]]:
        """The tasks in file order: all of them, or those at some stages."""
        of = self.tasks.get  # Each move asks many times, of thousands of tasks.
        return [
            (task, progress)
            for task in graph.tasks
            if (progress := of(task.id, _UNTOUCHED)).stage in stages or not stages
        ]

    def version(self, task: str | None = None) -> str:
        """It changes with whatever a person would decide by: of one task, or of all."""
        tasks = [self.of(id) for id in ([task] if task else sorted(self.tasks))]
        facts = [(t.stage, t.run, t.error, t.outcome.tree, t.outcome.elapsed_ms) for t in tasks]
        return hash_json([self.approval, self.tip, self.cancelled, facts])


def fold(before: State, events: Iterable[Event]) -> State:
    """The state after these events. The one that is given stays as it was."""
    state = replace(before, tasks=dict(before.tasks))

    @cache
    def own(id: str) -> Progress:
        state.tasks[id] = Progress(**vars(before.of(id)))
        return state.tasks[id]

    for event in events:
        _add(state, own, event)
    return state


def _add(state: State, own: Callable[[str], Progress], event: Event) -> None:
    state.dismissed = isinstance(event, ev.Dismissed)
    match event:
        case ev.TaskStarting():
            if (task := own(event.task)).run != event.run:
                _set_aside(task)
            task.stage, task.run, state.drift = "starting", event.run, ()
        case ev.TaskStarted():
            task = own(event.task)
            task.stage, task.error, task.iterations, task.answer = "running", None, None, None
        case ev.TaskEnded():
            task = own(event.task)
            assert task.run
            task.stage, task.error, task.outcome = event.stage, event.error, event.outcome
            task.spent = task.spent | {task.run: event.spend}
            task.iterations = task.answer = None
            if event.outcome.tree:
                task.rejected = event.error
        case ev.Committed():
            own(event.task).commit = event.commit
        case ev.Landed():
            task = own(event.task)
            task.stage, task.error, state.tip = "landed", None, event.tip
        case ev.SetBack():
            task = own(event.task)
            task.stage, task.error = event.stage, event.error
            task.commit = None  # One that was refused must not land later.
        case ev.DriftFound():
            state.drift = event.changes
        case ev.Resumed():
            _resume(state, own, event)
        case ev.MergeMade():
            state.merges = state.merges | {event.tip: event.carriers}
        case ev.Cancelled():
            state.cancelled = True
        case ev.CleanedUp():
            state.cancelled, state.cleaned_at = True, event.at


def _resume(state: State, own: Callable[[str], Progress], event: ev.Resumed) -> None:
    state.approval, state.drift, state.cancelled = event.approval, (), False
    if event.tip:
        state.tip = event.tip
        for id in [id for id in state.tasks if state.of(id).stage != "landed"]:
            _set_aside(own(id))
    for id in event.still_cancelled:
        own(id).stage = "cancelled"
    for given in event.tasks:
        task = own(given.task)
        if given.futile:
            if task.stage == "pending":
                task.stage, task.error = "stuck", given.futile
            continue
        if given.objection:
            _set_aside(task)
            task.objections += (given.objection,)
        task.stage, task.error, task.iterations = "pending", None, given.iterations
        if given.answer is not None:
            task.answer = given.answer


def _set_aside(task: Progress) -> None:
    """Make the task's next try a new run. `spent` still names this one."""
    task.run = task.commit = task.iterations = task.answer = None
    task.outcome = _UNTOUCHED.outcome

"""The fold over a journal. The interpreter resumes from it, and every view shows it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from chit.agents.usage import Usage
from chit.errors import ChitError
from chit.runs import events as ev
from chit.runs.events import SUCCESSES, Address, Event, Patch, Pause, Status, Text
from chit.runs.journal import JournalReader
from chit.runs.run import Run
from chit.runs.wording import step_path

FREE = Usage(input_tokens=0, output_tokens=0, cost_usd=0)
"""What a rehearsed call uses."""
EXIT_CODES = {"completed": 0, "converged": 0, "paused": 3, "cancelled": 130}


@dataclass
class Spend:
    """Sums of what is known, and counts of the calls for which it is not."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0
    calls_without_tokens: int = 0
    calls_without_cost: int = 0

    def add(self, usage: Usage) -> None:
        self.calls += 1
        self.input_tokens += usage.input_tokens or 0
        self.output_tokens += usage.output_tokens or 0
        self.cost_usd += usage.cost_usd or 0
        self.calls_without_tokens += usage.input_tokens is None and usage.output_tokens is None
        self.calls_without_cost += usage.cost_usd is None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass
class StepRecord:
    started: ev.StepStarted
    finished: ev.StepFinished | None = None
    activity: str | None = None
    replies: list[Text] = field(default_factory=list)
    """Paid for and still good, so a step that was cut off picks up from them."""
    unkept_reply: Text | None = None
    """A writer's reply, which is good only once the tree that it left is kept."""
    retracted: bool = False

    @property
    def result(self) -> ev.StepFinished | None:
        """How it finished, if that stands."""
        final = self.finished and self.finished.final and not self.retracted
        return self.finished if final else None


class Receipt:
    """All that is known of a run, as of the last event added."""

    def __init__(self, run: Run, ready: ev.Ready) -> None:
        self.run = run
        self.id = run.id
        self.ready = ready
        self.live = False
        self.pid: int | None = None
        self.life_began = ready.at
        """When it was started, or last resumed."""
        self.steps: dict[Address, StepRecord] = {}
        self.judgements: dict[tuple[Address, int, bool], ev.Judged] = {}
        self.overruled: set[tuple[Address, int]] = set()
        """Iterations that stopped the run, which the user then resumed."""
        self.spend: defaultdict[Address, Spend] = defaultdict(Spend)
        """For the run, and for each step with all that it holds."""
        self.tree = ready.base.tree if ready.base else None
        """What the last finished step left."""
        self.partial_tree: str | None = None
        self.checks_first = False
        self.raised = ready.limits
        self.iteration_limits: dict[tuple[str, ...], int] = {}
        """Those given at resume, by the routine steps that lead to the loop."""
        if ready.limits.max_iterations:
            self.iteration_limits[()] = ready.limits.max_iterations
        self.question: Pause | None = None
        """The ask that the run has come to, until it is answered."""
        self.answers: dict[Address, str] = {}
        self.notes: list[str] = []
        self.left_out: list[str] = []
        self.stranded: list[str] = []
        self.waiting: Pause | None = None
        self.done: ev.Done | None = None
        self.applied: ev.Applied | None = None
        self.last_at = ready.at
        self._idle_ms = 0

    @classmethod
    def read(cls, run: Run, reader: JournalReader | None = None) -> "Receipt":
        live = run.is_live()  # First, or a run that ends during the read would look interrupted.
        events = (reader or JournalReader(run.journal)).new_events()
        ready = next(events, None)
        if not isinstance(ready, ev.Ready):
            raise ChitError(f"{run.journal} is empty or damaged", f"delete {run.folder}")
        receipt = cls(run, ready)
        receipt.live = live
        for event in events:
            receipt.add(event)
        if receipt.status == "interrupted":
            for attempt in receipt.lost_attempts():
                receipt.add(attempt)
        return receipt

    def lost_attempts(self) -> list[ev.Attempt]:
        """The calls in flight, as they stand if the process has died: at an unknown cost."""
        usage = Usage() if self.ready.replies is None else FREE
        return [
            ev.Attempt(at=self.last_at, address=step.started.address, usage=usage, error="cut off")
            for step in self.running
            if step.started.step_kind == "call" and not step.replies and step.unkept_reply is None
        ]

    @property
    def output(self) -> str | None:
        """The whole output of a successful run, if its Program has one."""
        output = self.done.output if self.done else None
        return None if output is None else self.run.text(output)

    @property
    def status(self) -> Status | Literal["running"]:
        return self.done.status if self.done else "running" if self.live else "interrupted"

    @property
    def error(self) -> str | None:
        if self.done:
            return self.done.error
        return None if self.live else "its process died"

    @property
    def pause(self) -> Pause | None:
        """What it has paused for, or is waiting for while it lives."""
        return self.done.pause if self.done and self.status == "paused" else self.waiting

    @property
    def succeeded(self) -> bool:
        return self.status in SUCCESSES

    @property
    def awaits_step(self) -> bool:
        """Whether it has stopped only to wait for its next step."""
        return bool(self.done and self.done.pause and self.done.pause.reason == "step")

    @property
    def exit_code(self) -> int:
        not_applied = self.applied and self.applied.error
        return 1 if not_applied else EXIT_CODES.get(self.status, 1)

    @property
    def is_applied(self) -> bool:
        """Whether chit put the change in the checkout."""
        applied = self.applied and not self.applied.error and not self.applied.branch
        return bool(applied) or self.ready.place == "in-place"

    @property
    def running(self) -> list[StepRecord]:
        return [step for step in self.steps.values() if not step.finished]

    @property
    def failed_checks(self) -> list[ev.CommandResult]:
        """From the last time that each check step ran, whether or not `until` counts it."""
        latest = {step_path(address): step.finished for address, step in self.steps.items()}
        checks = (check for step in latest.values() if step for check in step.checks)
        return [check for check in checks if check.outcome != "passed"]

    def step_elapsed_ms(self, step: StepRecord) -> int:
        return (step.finished.at if step.finished else self._end) - step.started.at

    @property
    def _end(self) -> int:
        return ev.now() if self.status == "running" else self.last_at

    def step_status(self, step: StepRecord) -> str:
        if step.finished:
            return "undone" if step.retracted and step.finished.final else step.finished.status
        return "running" if self.status == "running" else "interrupted"

    @property
    def patch(self) -> Patch | None:
        return self.done.patch if self.done else None

    def patch_text(self) -> str:
        """Empty if there is no patch, or its file was deleted."""
        path = self.run.patch
        exists = self.patch and path.exists()
        return path.read_bytes().decode(errors="backslashreplace") if exists else ""

    @property
    def broke_policy(self) -> bool:
        """If so, it cannot be resumed."""
        return bool(self.done and self.done.violations)

    @property
    def task(self) -> str:
        """What it was asked to do: its first input that is a text."""
        return next((value for value in self.ready.inputs.values() if isinstance(value, str)), "")

    @property
    def elapsed_ms(self) -> int:
        """Without the time between a stop and its resume."""
        return self._end - self.ready.at - self._idle_ms

    @property
    def iterations(self) -> list[ev.Judged]:
        """The last word on each iteration of the run's own loop."""
        latest = {n: judged for (address, n, _), judged in self.judgements.items() if not address}
        return list(latest.values())

    def add(self, event: Event) -> None:
        try:
            self._add(event)
        except KeyError:
            message = f"{self.run.journal} is damaged: it speaks of a step that never started"
            raise ChitError(message, f"delete {self.run.folder}") from None

    def _add(self, event: Event) -> None:
        match event:
            case ev.Resumed():
                self._resume(event)
            case ev.Started():
                self.pid = event.pid
            case ev.StepStarted():
                before = self.steps.get(event.address)
                self.steps[event.address] = StepRecord(
                    event, replies=before.replies if before else []
                )
                self.waiting = None
            case ev.Activity() if event.address:
                self.steps[event.address].activity = event.line
            case ev.Attempt():
                self._attempt(event)
            case ev.Kept(partial=True):
                self.partial_tree = event.tree
            case ev.Kept():
                self.tree, self.partial_tree = event.tree, None
                if (step := self.steps.get(event.address)) and step.unkept_reply is not None:
                    step.replies.append(step.unkept_reply)
                    step.unkept_reply = None
            case ev.StepFinished():
                self.steps[event.address].finished = event
                self.answers.pop(event.address, None)
                if event.left:
                    self.tree, self.partial_tree = event.left, None
            case ev.Retracted():
                for address in event.addresses:
                    self.steps[address].retracted = True
                    self.steps[address].replies = []
            case ev.Judged():
                self.judgements[event.address, event.iteration, event.again] = event
            case ev.ChecksFirst():
                self.checks_first = True
            case ev.Note():
                self.notes.append(event.text)
            case ev.Waiting():
                self.waiting = event.pause
                self._await(event.pause)
            case ev.Answered():
                self.answers[event.address] = event.answer
                self.question = None
            case ev.Done():
                self.done, self.waiting = event, None
                self.left_out = list(dict.fromkeys([*event.left_out, *self.left_out]))
                self.stranded = sorted({*self.stranded, *event.stranded})
                self._await(event.pause)
            case ev.Applied():
                self.applied = event
                return
        self.last_at = event.at

    def _await(self, pause: Pause | None) -> None:
        if pause and pause.reason == "question":
            self.question = pause

    def _resume(self, event: ev.Resumed) -> None:
        stopped_by_loop = self.done and self.done.status not in (
            "paused",
            "cancelled",
            "interrupted",
        )
        if stopped_by_loop:
            self.overruled |= {(address, n) for address, n, _ in self.judgements}
        self.raised |= event.raised
        if limit := event.raised.max_iterations:  # For the loop that ran out, or else the run's.
            loop = self.done.loop if self.done else ()
            self.iteration_limits[tuple(hop.step for hop in loop)] = limit
        self.done = self.pid = self.applied = None
        self.life_began = event.at
        for step in self.steps.values():
            step.unkept_reply = None
        self._idle_ms += event.at - self.last_at

    def _attempt(self, event: ev.Attempt) -> None:
        for depth in range(len(event.address) + 1):
            self.spend[event.address[:depth]].add(event.usage)
        step = self.steps[event.address]
        if event.reply is not None and step.started.writes:
            step.unkept_reply = event.reply
        elif event.reply is not None:
            step.replies.append(event.reply)


def readable(runs: Iterable[Run], on_damage: Callable[[ChitError], None]) -> Iterator[Receipt]:
    """The runs' receipts. One that is damaged or being removed does not hide the rest."""
    for run in runs:
        try:
            yield Receipt.read(run)
        except FileNotFoundError:
            pass
        except ChitError as error:
            on_damage(error)

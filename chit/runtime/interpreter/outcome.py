"""What a step or a routine gives. Failure is such a value too, so one lane can fail alone."""

import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chit.runtime.record.events import Address, CommandResult, Done, Pause, StepFinished
from chit.runtime.record.run import Run


@dataclass(frozen=True)
class Outcome:
    output: str = ""
    ok: bool = True
    """False for a failed check or an unusable reply, which a loop can go on from."""
    is_json: bool = False
    skipped: bool = False
    error: str | None = None
    tree: str | None = None
    """The tree that it is about. With none, it is stale on every tree."""
    left: str | None = None
    """The tree that a check left."""
    checks: tuple[CommandResult, ...] = ()
    built: bool = False
    ending: Done | None = None
    """For a routine that ran to its end: why that was no success."""
    halt: Done | None = None
    """Why it was cut short. Its lane starts nothing more, and a resume runs it again."""

    @cached_property
    def value(self) -> Any:
        return json.loads(self.output) if self.is_json else None

    @classmethod
    def recorded(cls, run: Run, event: StepFinished) -> "Outcome":
        return cls(
            run.text(event.output),
            ok=event.status != "failed",
            is_json=event.is_json,
            skipped=event.status == "skipped",
            error=event.error,
            tree=event.tree,
            checks=event.checks,
        )


class Halt(Exception):
    """The way out from deep inside a step. `run_step` turns it into an Outcome's `halt`."""

    def __init__(self, done: Done, unconverged: Outcome | None = None) -> None:
        super().__init__(done.error)
        self.done = done
        self.unconverged = unconverged
        """If it is because a routine ran to its end with no success, that routine's outcome."""

    def of_step(self, address: Address) -> StepFinished:
        """The event that ends the step which it cuts short."""
        done = self.done
        status = done.status if done.status in ("paused", "cancelled") else "failed"
        return StepFinished(address=address, status=status, error=done.error, final=False)


def failure(error: str, help: str | None = None, *, is_final: bool = False) -> Halt:
    return Halt(Done(status="failed", error=error, help=help, is_final=is_final))


def pause(why: Pause) -> Halt:
    return Halt(Done(status="paused", pause=why))


class Halting:
    """Why no step may start in a run, or in one branch. Those in flight are paid for, so finish."""

    def __init__(self) -> None:
        self.halt: Done | None = None
        self._turn = threading.Lock()

    def stop_for(self, halt: Done) -> None:
        with self._turn:
            self.halt = gravest([self.halt, halt]) if self.halt else halt


def gravest(halts: Iterable[Done]) -> Done:
    """A cancellation outranks a failure, which outranks a pause. Of equals, it is the first."""
    return max(halts, key=lambda halt: {"cancelled": 1, "paused": -1}.get(halt.status, 0))

"""Runs one step, or takes its outcome from the journal. Either way it is on disk afterwards."""

from dataclasses import replace
from typing import assert_never

from chit.analysis.facts.verdict_plan import NestedGate, Planned, Recheck
from chit.base.errors import ChitError, explained
from chit.ir.program import (
    Ask,
    Attempts,
    Broken,
    Call,
    Check,
    Each,
    Format,
    RoutineStep,
    RunCommand,
)
from chit.runtime.interpreter.conditions import signals_of
from chit.runtime.interpreter.forks.attempts import run_attempts
from chit.runtime.interpreter.forks.each import run_each
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Halt, Outcome, failure
from chit.runtime.interpreter.steps.ask import run_ask
from chit.runtime.interpreter.steps.call import run_call
from chit.runtime.interpreter.steps.check import run_check
from chit.runtime.interpreter.steps.command import run_command
from chit.runtime.interpreter.steps.routine import run_recheck, run_routine_step
from chit.runtime.interpreter.templates import fill
from chit.runtime.record.events import Address, StepFinished, StepStarted
from chit.runtime.record.naming import step_name


def run_step(frame: Frame, step: Planned, address: Address) -> Outcome:
    recorder = frame.context.recorder
    if (record := recorder.receipt.steps.get(address)) and record.result:
        return Outcome.recorded(recorder.run, record.result)
    try:
        frame.raise_if_halted()
        outcome = _execute(frame, step, address)
        is_own = frame.plan.steps.get(step.id) is step  # A branch or a recheck only shares its id.
        recorder.record(
            StepFinished(
                address=address,
                status="skipped" if outcome.skipped else "ok" if outcome.ok else "failed",
                output=recorder.store(outcome.output),
                is_json=outcome.is_json,
                error=outcome.error,
                tree=outcome.tree,
                left=outcome.left,
                checks=outcome.checks,
                built=outcome.built,
                signals=signals_of(frame.plan, step.id, outcome) if is_own else (),
            )
        )
    except Halt as halt:
        return _cut_short(halt, frame, address)
    except (ChitError, OSError) as error:
        help = explained(error, "resume").help
        failed = failure(f"step {step_name(address)} failed: {error}", help)
        return _cut_short(failed, frame, address)
    return outcome


def _cut_short(halt: Halt, frame: Frame, address: Address) -> Outcome:
    recorder = frame.context.recorder
    frame.halting.stop_for(halt.done)
    if (record := recorder.receipt.steps.get(address)) and not record.finished:
        recorder.record(halt.of_step(address))
    return replace(halt.unconverged or Outcome(), ok=False, halt=halt.done)


def _execute(frame: Frame, step: Planned, address: Address) -> Outcome:
    match step:
        case Call():
            with frame.slot():
                return run_call(frame, step, address)
        case Check():
            with frame.slot():
                return run_check(frame, step, address)
        case Format():
            tree = frame.lane.tree
            frame.context.recorder.record(
                StepStarted(address=address, step_kind="format", tree=tree)
            )
            return Outcome(fill(step.text, frame, step.id, tree), tree=tree)
        case Ask():
            return run_ask(frame, step, address)
        case NestedGate():
            return run_ask(frame, step.ask, address)
        case RoutineStep():
            return run_routine_step(frame, step, address)
        case Recheck():
            return run_recheck(frame, step, address)
        case RunCommand():
            with frame.slot():
                return run_command(frame, step, address)
        case Attempts():
            return run_attempts(frame, step, address)
        case Each():
            return run_each(frame, step, address)
        case Broken():
            raise AssertionError("the compiler hands out no Program with a broken step")
    assert_never(step)

"""An `attempts` step: several tries at a routine, of which one goes on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from chit.ir.program import Attempts, Pick
from chit.runtime.interpreter.flags import attempt_flags
from chit.runtime.interpreter.forks.branches import (
    Branch,
    Branches,
    Result,
    help_among,
    pause_among,
    reasons,
    reports,
)
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Halt, Outcome, failure, pause
from chit.runtime.interpreter.templates import diff
from chit.runtime.record.events import PICK, Address, AddressPart, Done, Retracted
from chit.runtime.record.naming import step_name


def run_attempts(frame: Frame, step: Attempts, address: Address) -> Outcome:
    branches = Branches(frame, step, address, len(step.programs), share_limits=False)
    if joins := frame.context.recorder.receipt.joins.get(address):
        return branches.result(joins[0].taken[0]).outcome
    attempts = [_attempt(step, at, branches.address(at + 1)) for at in range(len(step.programs))]
    results = list(branches.side_by_side(attempts) if step.pick else _in_order(branches, attempts))
    results.sort(key=lambda each: each.address)
    good, waiting = [each for each in results if each.ok], pause_among(results)
    # A question is waited for, or whichever attempt was answered first would win.
    if waiting and (not good or waiting.reason == "question"):
        raise pause(waiting)
    if not good:
        return _no_winner(branches, address, results)
    winner, why = min(good, key=lambda each: bool(each.ended.flags)), None
    if step.pick and good[1:]:
        winner, why = _picked(frame, step.pick, step.id, address, good)
    branches.join(winner.tree, [winner], why=why)
    return winner.outcome


def _attempt(step: Attempts, index: int, address: Address) -> Branch:
    flags = partial(attempt_flags, program=step.programs[index], address=address)
    return Branch(address, step.attempt(index), _label(step, index), flags=flags)


def _in_order(branches: Branches, attempts: list[Branch]) -> Iterator[Result]:
    """Until one succeeds unflagged, or asks a question: the next may never have to be paid for."""
    # After a resume, one that was in progress goes before those that were out at a limit.
    begun = [each for each in attempts if branches.is_in_progress(each)]
    for result in map(branches.run, dict.fromkeys([*begun[-1:], *attempts])):
        yield result
        pause = result.ended.pause
        if (result.ok and not result.ended.flags) or (pause and pause.reason == "question"):
            return


def _no_winner(branches: Branches, address: Address, results: list[Result]) -> Outcome:
    ended = [each.ended for each in results]
    ending = Done(status="failed", help=help_among(results))
    if all(limits := [each.out_of_iterations or 0 for each in ended]):
        ending = replace(ending, out_of_iterations=min(limits), loop=address)
    can_go_on = any(each.status == "did-not-converge" for each in ended)
    error = f"no attempt succeeded ({reasons(results)})"
    return branches.fail(error, reports("Attempt", results), can_go_on, ending)


def _picked(
    frame: Frame, pick: Pick, id: str, address: Address, good: list[Result]
) -> tuple[Result, str]:
    """The attempt that the agent chooses, and why. It is not told whose each one is."""
    numbered = {each.address[-1].branch: each for each in good}
    call = pick.call(id, numbered)
    shown = "".join(f"\n\n{_described(frame, number, each)}" for number, each in numbered.items())
    asking = "\n\nReply with the number of the best attempt as `best`, and your reason as `why`."
    call = replace(call, prompt=(*call.prompt, shown + asking))
    outcome = frame.context.run_step(frame, call, at := (*address, AddressPart(1, PICK)))
    if outcome.halt:
        raise Halt(outcome.halt)
    if not outcome.ok:  # No iteration goes on from this, which would throw all the attempts away.
        frame.context.recorder.record(Retracted(addresses=(at,)))
        raise failure(f"step {step_name(at)} {outcome.error}", "resume to ask it again")
    return numbered[outcome.value["best"]], outcome.value["why"]


def _described(frame: Frame, number: int, result: Result) -> str:
    change = diff(frame, result.start, result.tree)
    parts = {
        "Output": result.outcome.output if result.outcome.output != change else "",
        "Flags": "\n".join(result.ended.flags),
        "Diff": change or ("It changed no file." if frame.program.writes else ""),
    }
    sections = (f"## {name} of attempt {number}\n\n{text}" for name, text in parts.items() if text)
    return "\n\n".join([f"# Attempt {number}", *sections])


def _label(step: Attempts, index: int) -> str:
    given = step.profiles[index]
    return ", ".join(f"{agent}={profile}" for agent, profile in given.items()) or "as declared"

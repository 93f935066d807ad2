"""Runs a routine: iteration after iteration, until it converges or has to give up.

Resuming is running it again from the top, since a step that the journal has returns at once.
"""

from dataclasses import replace

from chit.analysis.facts.verdicts import named_by_until
from chit.base.wording import series
from chit.ir.loop import Loop
from chit.ir.program import RoutineStep
from chit.runtime.interpreter.change_policy import breach_of_policy
from chit.runtime.interpreter.conditions import feedback
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.iteration import run_first_pass, run_iteration
from chit.runtime.interpreter.outcome import Outcome
from chit.runtime.interpreter.stop_point import StopPoint
from chit.runtime.record.events import Done, Judged, Pause


def run_routine(frame: Frame, stop_point: StopPoint | None = None) -> Outcome:
    """The routine's output and the tree that it left, or else its `ending` or its `halt`."""
    program = frame.program
    if frame.plan.loop:
        outcome = _loop(frame, frame.plan.loop, stop_point)
    else:
        outcome = Outcome(halt=run_first_pass(frame, stop_point), tree=frame.lane.tree)
    if outcome.halt:
        return outcome
    if ending := breach_of_policy(frame, outcome.tree) or outcome.ending:
        if not program.writes and (findings := _findings(frame)):
            ending = replace(ending, output=frame.context.recorder.store(findings))
        return replace(outcome, ending=ending)
    output = frame.outcomes[program.output] if program.output else Outcome()
    # A read-only routine is about the tree it began with, whatever a check beside it did since.
    tree = outcome.tree if program.sandboxed else frame.entry_tree
    return Outcome(output.output, is_json=output.is_json, tree=tree)


def _loop(frame: Frame, loop: Loop, stop_point: StopPoint | None) -> Outcome:
    receipt = frame.context.recorder.receipt
    tree, unchanged = (not frame.parent and receipt.ready.start_tree) or frame.entry_tree, 0
    while True:
        is_new = (frame.address, frame.iteration + 1, 0) not in receipt.judgements
        judged = run_iteration(frame, None if loop.declared or frame.iteration else stop_point)
        if isinstance(judged, Done):
            return Outcome(halt=judged)
        unchanged = unchanged + 1 if judged.tree == tree else 0
        tree = judged.tree
        if judged.decision == "converged":
            return Outcome(tree=tree)
        if ending := _ending(frame, loop, judged, unchanged):
            return Outcome(tree=tree, ending=ending)
        if stop_point and is_new:
            why = Pause("step", f"iteration {frame.iteration} is done")
            return Outcome(halt=Done(status="paused", pause=why))
        if loop.feedback:
            frame.inputs[loop.feedback] = feedback(frame.plan, frame.outcomes)


def _ending(frame: Frame, loop: Loop, judged: Judged, unchanged: int) -> Done | None:
    """Why the loop stops short of converging after this iteration, if it does."""
    why, receipt = judged.why_not, frame.context.recorder.receipt
    routines = (step for step in frame.program.steps if isinstance(step, RoutineStep))
    if broken := [step.id for step in routines if not frame.outcomes[step.id].ok]:
        way_out = f'set `"recheck": false` on {series(broken, "and")}'
        why = f"{why}; if later steps are meant to break those checks, {way_out}"
    ending = Done(status="did-not-converge", error=why)
    if frame.is_last_iteration:
        ending = replace(ending, out_of_iterations=frame.iteration, loop=frame.address)
    elif (frame.address, frame.iteration) in receipt.overruled:
        return None
    if judged.decision in ("blocked", "needs-decision"):
        return replace(ending, status=judged.decision)
    if loop.stall_limit and unchanged >= loop.stall_limit:
        stalled = f"stalled: the last {unchanged} of its iterations changed no file"
        return replace(ending, error=f"{stalled}; {why}")
    return ending if frame.is_last_iteration else None


def _findings(frame: Frame) -> str:
    """What a routine that only reads has to show for itself when its `until` is not met."""
    program = frame.program
    read = sorted(named_by_until(program), key=program.position.__getitem__)
    for ids in ([program.output] if program.output else [], read):
        outcomes = (frame.outcomes[id] for id in ids)
        if text := "\n\n".join(each.output for each in outcomes if each.ok and each.output):
            return text
    return ""

"""One iteration of a routine: a pass over its steps, then passes that renew its stale verdicts."""

from collections.abc import Collection
from dataclasses import replace

from chit.analysis.facts.verdict_plan import Pass, Recheck
from chit.runtime.interpreter.change_policy import breach_of_policy
from chit.runtime.interpreter.conditions import read_conditions
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Outcome
from chit.runtime.interpreter.scheduler import run_steps
from chit.runtime.interpreter.stop_point import StopPoint
from chit.runtime.record.events import Address, AddressPart, Done, Judged, Pause, Signal


def run_iteration(frame: Frame, stop_point: StopPoint | None = None) -> Judged | Done:
    """The last word on the next iteration, or the halt that cut it short."""
    if halt := run_first_pass(frame, stop_point):
        return halt
    plan, recorded = frame.plan, frame.context.recorder.receipt.steps
    judged = _judge(frame, again=0)
    while judged.renewing:
        again = judged.again + 1
        # Format 1 recorded a second renewal as part of the first.
        renewed = (id for id in plan.renewals if _address(frame, id, again) in recorded)
        renewal = plan.renewal({*judged.stale, *renewed}, _outdated(frame, judged.tree))
        if halt := _run_pass(frame, renewal, again):
            return halt
        judged = _judge(frame, again)
    return judged


def run_first_pass(frame: Frame, stop_point: StopPoint | None) -> Done | None:
    """Begin an iteration, and run each step once. Gives the halt that cut it short, if one did."""
    plan, last = frame.plan, frame.outcomes
    frame.iteration += 1
    frame.previous, frame.outcomes = last, {}
    for id in plan.deferred:
        if id in last and not (last[id].ok and last[id].tree):
            frame.outcomes[id] = Outcome(last[id].output)  # About no tree, so it is renewed.
    ids = plan.steps.keys() - frame.outcomes.keys()
    if stop_point:
        ids = stop_point.steps(frame.program, frame.context.recorder.receipt)
    if halt := _run_pass(frame, {id: [plan.steps[id]] for id in ids}, again=0):
        return halt
    if len(frame.outcomes) < len(plan.steps):
        why = Pause("step", f"{len(frame.outcomes)} of {len(plan.steps)} steps are done")
        return Done(status="paused", pause=why)
    return None


def _run_pass(frame: Frame, steps: Pass, again: int) -> Done | None:
    """Steps that are not in the pass are scheduled too, for the order that runs through them."""
    nodes, lane = frame.plan.nodes, frame.lane

    def run(id: str) -> None:
        for step in steps.get(id, ()):
            last = frame.outcomes.get(step.id)
            outcome = frame.context.run_step(frame, step, _address(frame, step.id, again))
            if isinstance(step, Recheck) and outcome.ok and last and last.tree:
                # What the whole routine gave.
                outcome = replace(outcome, output=last.output, is_json=last.is_json)
            frame.outcomes[step.id] = outcome

    run_steps(
        {id: node.needs for id, node in nodes.items()},
        run,
        frame.program.limits.max_parallel,
        lambda id: lane.readers.checks_first and nodes[id].effects.checks,
    )
    return frame.halting.halt if any(each.halt for each in frame.outcomes.values()) else None


def _address(frame: Frame, id: str, again: int) -> Address:
    return (*frame.address, AddressPart(frame.iteration, id, again))


def _outdated(frame: Frame, tree: str | None) -> Collection[str]:
    return {id for id, outcome in frame.outcomes.items() if outcome.tree != tree}


def _judge(frame: Frame, again: int) -> Judged:
    recorder, plan = frame.context.recorder, frame.plan
    before = recorder.receipt.judgements.get((frame.address, frame.iteration, again))
    # A resume replays old judgements, but one that would end the run is about the present tree.
    replayed = before and (frame.parent or before.decision != "converged")
    tree = before.tree if before and replayed else frame.lane.tree
    decision, signals = read_conditions(plan, frame.outcomes)
    if decision == "converged" and (breach := breach_of_policy(frame, tree)):
        decision = "blocked" if frame.is_last_iteration else "continue"  # A writer can undo it.
        details = {"kind": "change-policy"}
        signals += (Signal("the change policy holds", decision, breach.error or "", details),)
    outdated = _outdated(frame, tree) if decision == "converged" else ()
    stale = tuple(id for id in plan.renewals if id in outdated)
    judged = Judged(
        address=frame.address,
        iteration=frame.iteration,
        again=again,
        tree=tree,
        decision="continue" if stale else decision,
        signals=signals,
        stale=stale,
        renewing=plan.can_renew(stale, again),
    )
    if not before or replace(before, at=judged.at) != judged:
        recorder.record(judged)
    return judged

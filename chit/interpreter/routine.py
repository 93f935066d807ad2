"""Runs a Program. Resuming is running it again, with finished steps taken from the journal."""

from collections.abc import Collection
from dataclasses import replace

from chit.analysis.graph import graph
from chit.interpreter.change_policy import breach_of_policy
from chit.interpreter.frame import Frame, Result
from chit.interpreter.halt import Halt, pause
from chit.interpreter.loop_rule import feedback, judge
from chit.interpreter.scheduler import run_steps
from chit.interpreter.stale import outdated_checks, stale_verdicts, steps_to_repeat
from chit.interpreter.steps import run_step
from chit.interpreter.stride import Stride, progress
from chit.ir.loop import Loop
from chit.runs.events import Done, Hop, Judged, Pause, Signal
from chit.runs.wording import step_name
from chit.wording import listing


def run_routine(frame: Frame, stride: Stride | None = None) -> Result:
    """The routine's output, about the tree that it left. Anything but success is a Halt."""
    program, loop = frame.program, frame.program.loop
    if loop:
        ending, tree = _loop(frame, loop, stride)
        ending = ending and (breach_of_policy(frame, tree) or ending)
    else:
        _iterate(frame, stride)
        _check_again(frame)
        tree = frame.context.watch.tree
        ending = breach_of_policy(frame, tree)
    if ending and frame.parent:
        error = f"routine step {step_name(frame.address)} ended {ending.status}: {ending.error}"
        ending = replace(ending, status="failed", error=error)
    if ending:
        raise Halt(ending)
    output = frame.results[program.output] if program.output else Result()
    # A read-only routine is about the tree it began with, whatever a check beside it did since.
    return Result(
        output.output, is_json=output.is_json, tree=tree if program.sandboxed else frame.entry_tree
    )


def _loop(frame: Frame, loop: Loop, stride: Stride | None) -> tuple[Done | None, str | None]:
    receipt = frame.context.recorder.receipt
    path = tuple(hop.step for hop in frame.address)
    limit = receipt.iteration_limits.get(path, loop.max_iterations)
    tree, unchanged = frame.entry_tree, 0
    while True:
        is_new = (frame.address, frame.iteration + 1, False) not in receipt.judgements
        _iterate(frame, None if loop.declared else stride)
        if judge(frame.program, loop, frame.results)[0] == "converged":
            _check_again(frame)
        judged = _judge(frame, loop, again=False)
        if judged.stale:
            _run(
                frame,
                steps_to_repeat(frame.program, judged.stale, frame.results, judged.tree),
                True,
            )
            judged = _judge(frame, loop, again=True)
        unchanged = unchanged + 1 if judged.tree == tree else 0
        tree = judged.tree
        if judged.decision == "converged":
            return None, tree
        if ending := _ending(frame, loop, judged, limit, unchanged):
            return replace(ending, loop=frame.address if ending.out_of_iterations else ()), tree
        if stride and is_new:
            raise pause(Pause("step", f"iteration {frame.iteration} is done"))
        if loop.feedback:
            frame.inputs[loop.feedback] = feedback(frame.program, loop, frame.results)


def _ending(frame: Frame, loop: Loop, judged: Judged, limit: int, unchanged: int) -> Done | None:
    """Why the loop stops short of converging after this iteration, if it does."""
    why = judged.unmet or f"the tree kept moving after {listing(judged.stale)}"
    receipt = frame.context.recorder.receipt
    out = frame.iteration if frame.iteration >= limit else None
    if out or (frame.address, frame.iteration) not in receipt.overruled:
        if judged.decision in ("blocked", "needs-decision"):
            return Done(status=judged.decision, error=why, out_of_iterations=out)
        if loop.stall_limit and unchanged >= loop.stall_limit:
            error = f"stalled: the last {unchanged} of its iterations changed no file; {why}"
            return Done(status="did-not-converge", error=error, out_of_iterations=out)
    return Done(status="did-not-converge", error=why, out_of_iterations=out) if out else None


def _iterate(frame: Frame, stride: Stride | None) -> None:
    frame.iteration += 1
    frame.previous, frame.results = frame.results, {}
    nodes = graph(frame.program)
    if not stride:
        _run(frame, nodes)
        return
    done, ready = progress(frame.program, frame.context.recorder.receipt, frame.iteration)
    _run(frame, {*done, *([stride.only] if stride.only else ready)})
    if len(frame.results) < len(nodes):
        raise pause(Pause("step", f"{len(frame.results)} of {len(nodes)} steps are done"))


def _run(frame: Frame, ids: Collection[str], again: bool = False) -> None:
    nodes, context = graph(frame.program), frame.context

    def run(id: str) -> None:
        if id in ids:
            address = (*frame.address, Hop(frame.iteration, id, again))
            frame.results[id] = run_step(frame, frame.program.step(id), address, run_routine)

    try:
        # Steps that are not to run stay in the graph, for the order that passes through them.
        run_steps(
            {id: node.needs for id, node in nodes.items()},
            run,
            frame.program.limits.max_parallel,
            lambda id: context.watch.checks_first and nodes[id].effects.checks,
        )
    except Halt:
        context.halts.raise_gravest()
        raise


def _check_again(frame: Frame) -> None:
    if step := outdated_checks(frame.program, frame.results):
        run_step(frame, step, (*frame.address, Hop(frame.iteration, step.id)), run_routine)


def _judge(frame: Frame, loop: Loop, again: bool) -> Judged:
    recorder = frame.context.recorder
    before = recorder.receipt.judgements.get((frame.address, frame.iteration, again))
    # The word that would end the run is always about the tree as it is now.
    settled = before and (frame.parent or before.decision != "converged")
    tree = before.tree if before and settled else frame.context.watch.tree
    decision, signals = judge(frame.program, loop, frame.results)
    if decision == "converged" and (breach := breach_of_policy(frame, tree)):
        signal = Signal(
            "the change policy holds", "blocked", breach.error or "", {"kind": "change-policy"}
        )
        decision, signals = "blocked", (*signals, signal)
    stale: tuple[str, ...] = ()
    if decision == "converged" and frame.program.sandboxed:
        stale = stale_verdicts(frame.program, loop, frame.results, tree)
    judged = Judged(
        address=frame.address,
        iteration=frame.iteration,
        again=again,
        tree=tree,
        decision="continue" if stale else decision,
        signals=signals,
        stale=stale,
    )
    if not before or replace(before, at=judged.at) != judged:
        recorder.record(judged)
    return judged

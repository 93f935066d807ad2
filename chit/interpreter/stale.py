"""Finds the verdicts that are about an older tree than the one that would become the patch."""

from collections.abc import Mapping
from dataclasses import replace

from chit.analysis.graph import graph
from chit.interpreter.frame import Result
from chit.ir.loop import ChecksPass, Loop
from chit.ir.program import Format, Program, Routine


def stale_verdicts(
    program: Program, loop: Loop, results: Mapping[str, Result], tree: str | None
) -> tuple[str, ...]:
    nodes = graph(program)
    verdicts = {c.step for c in loop.until if not isinstance(c, ChecksPass)}
    if ChecksPass() in loop.until:
        verdicts |= {step.id for step in program.checks}
    for step in reversed(program.steps):  # A format only passes on what other steps judged.
        if isinstance(step, Format) and step.id in verdicts:
            verdicts.update(nodes[step.id].data)
            if not nodes[step.id].effects.reads_tree:
                verdicts.remove(step.id)
    verdicts -= _preconditions(program)
    return tuple(id for id in nodes if id in verdicts and results[id].tree != tree)


def steps_to_repeat(
    program: Program, stale: tuple[str, ...], results: Mapping[str, Result], tree: str | None
) -> set[str]:
    """The stale verdicts, their stale read-only feeders, and the formats that read any of them."""
    nodes, preconditions = graph(program), _preconditions(program)
    again = set(stale)
    for id in reversed(nodes):
        if id in again:
            again.update(
                feeder
                for feeder in nodes[id].data
                if not nodes[feeder].effects.exclusive
                and feeder not in preconditions
                and results[feeder].tree != tree
            )
    for step in program.steps:
        if isinstance(step, Format) and again.intersection(nodes[step.id].data):
            again.add(step.id)
    return again


def outdated_checks(program: Program, results: Mapping[str, Result]) -> Routine | None:
    """A step that repeats the last nested checks, if a writer followed them and no check did."""
    nodes = graph(program)
    last_check = next((id for id in reversed(nodes) if nodes[id].effects.checks), None)
    last_writer = next((id for id in reversed(nodes) if nodes[id].effects.writes), None)
    if not last_check or not last_writer:
        return None
    step = program.step(last_check)
    outdated = program.position[last_check] < program.position[last_writer]
    if (
        not isinstance(step, Routine)
        or not outdated
        or results[last_check].tree == results[last_writer].tree
    ):
        return None
    checks = _counted_checks(step.program)
    return Routine(id=f"{step.id} (its checks again)", program=checks) if checks else None


def _counted_checks(program: Program) -> Program | None:
    """The routine cut down to the checks that it converged by, or else its last child so cut."""
    preconditions = _preconditions(program)
    checks = [step for step in program.checks if step.id not in preconditions]
    if checks and program.loop and ChecksPass() in program.loop.until:
        steps = tuple(replace(step, confirms=None) for step in checks)
        once = Loop((ChecksPass(),), 1, declared=False)
        return Program(id=program.id, folder=program.folder, steps=steps, loop=once)
    children = (s.program for s in reversed(program.steps) if isinstance(s, Routine))
    child = next((c for c in children if any(n.effects.checks for n in graph(c).values())), None)
    return child and _counted_checks(child)


def _preconditions(program: Program) -> set[str]:
    """Checks before the first writer, when another follows the last."""
    writers = [index for index, node in enumerate(graph(program).values()) if node.effects.writes]
    checks = [program.position[step.id] for step in program.checks]
    if not writers or not checks or checks[-1] < writers[-1]:
        return set()
    return {program.steps[index].id for index in checks if index < writers[0]}

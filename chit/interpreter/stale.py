"""Finds the verdicts that are about an older tree than the one that would become the patch."""

from collections.abc import Mapping

from chit.analysis.graph import graph
from chit.interpreter.frame import Result
from chit.ir.loop import ChecksPass, Loop
from chit.ir.program import Check, Format, Program


def stale_verdicts(
    program: Program, loop: Loop, results: Mapping[str, Result], tree: str | None
) -> tuple[str, ...]:
    nodes = graph(program)
    verdicts = {c.step for c in loop.until if not isinstance(c, ChecksPass)}
    if ChecksPass() in loop.until:
        verdicts |= {step.id for step in program.steps if isinstance(step, Check)}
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


def _preconditions(program: Program) -> set[str]:
    """Checks before the first writer, when another follows the last."""
    writers = [index for index, node in enumerate(graph(program).values()) if node.effects.writes]
    checks = [index for index, step in enumerate(program.steps) if isinstance(step, Check)]
    if not writers or not checks or checks[-1] < writers[-1]:
        return set()
    return {program.steps[index].id for index in checks if index < writers[0]}

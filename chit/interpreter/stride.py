"""Stepping through a run: resuming it with a place to stop."""

from dataclasses import dataclass

from chit.analysis.graph import graph
from chit.ir.program import Program
from chit.runs.events import Hop
from chit.runs.receipt import Receipt


@dataclass(frozen=True)
class Stride:
    """Stop after one iteration of a loop, or else after the steps that are ready."""

    only: str | None = None
    """The one ready step to run."""


def progress(program: Program, receipt: Receipt) -> tuple[set[str], list[str]]:
    """The Program's own steps that are finished, and those that could start now."""
    nodes = graph(program)
    records = {id: receipt.steps.get((Hop(1, id),)) for id in nodes}
    done = {id for id, record in records.items() if record and record.result}
    return done, [
        id for id, node in nodes.items() if id not in done and done.issuperset(node.needs)
    ]

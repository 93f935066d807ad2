"""What a Program's forks ask of the place in which it runs.

Whether one fork writes, checks or asks is in its node of the `graph`, as for any step.
"""

from chit.analysis.facts.graph import graph
from chit.ir.program import Attempts, Call, Each, Fork, Program, RoutineStep, nested_in, unforked
from chit.ir.summary import summary
from chit.ir.template import InputRef


def changes_files(program: Program, fork: Fork) -> bool:
    """Whether a branch can leave another tree, through a writer or a check that edits."""
    effects = graph(program)[fork.id].effects
    return effects.writes or effects.checks


def changing_forks(program: Program) -> list[Fork]:
    """The forks, at any depth, whose branches need sandboxes of their own."""
    return [
        fork for member in program.family for fork in member.forks if changes_files(member, fork)
    ]


def merges(program: Program) -> bool:
    """Whether a run may have to merge the trees of items."""
    return any(isinstance(fork, Each) for fork in changing_forks(program))


@summary
def calls_in_own_lane(program: Program) -> bool:
    """Whether it makes a call outside the branches that have sandboxes."""
    for step in program.steps:
        if isinstance(step, Attempts) and step.pick:
            return True
        if isinstance(step, Fork) and changes_files(program, step):
            continue
        if isinstance(unforked(step), Call) or any(map(calls_in_own_lane, nested_in(step))):
            return True
    return False


def is_split_into_items(program: Program, name: str) -> bool:
    """Whether each line of a text input is an item, so that text added to it would be some too."""
    if any(isinstance(fork, Each) and fork.over == InputRef(name) for fork in program.forks):
        return True
    return any(
        is_split_into_items(step.program, inner)
        for step in map(unforked, program.steps)
        if isinstance(step, RoutineStep)
        for inner, template in step.inputs.items()
        if InputRef(name) in template
    )

"""Facts that a Program takes from those it nests, each worked out once."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from chit.ir.program import Program

Fact = TypeVar("Fact")


def summary(compute: Callable[[Program], Fact]) -> Callable[[Program], Fact]:
    """Remember a fact for each Program, children first, so that asking for theirs never recurses.

    The fact must not hold the Program itself, which would then never be freed.
    """
    known: WeakKeyDictionary[Program, Fact] = WeakKeyDictionary()

    @wraps(compute)
    def of(program: Program) -> Fact:
        if program not in known:
            ready = all(child in known for child in program.children)
            for member in (program,) if ready else program.family:
                if member not in known:
                    known[member] = compute(member)
        return known[program]

    return of

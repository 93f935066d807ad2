"""Whether an edit lets more happen: what `check --against` asks, of Programs that have faults."""

from collections.abc import Iterator
from dataclasses import replace

from chit.analysis.drift.compare import Difference, drift
from chit.analysis.facts.graph import graph
from chit.base.diagnostics import Location, has_errors
from chit.compiler import rules
from chit.compiler.survey import Survey
from chit.ir.program import Broken, Program

_WORDS = {"$schema", "body", "commitMessage", "description", "instructions", "prompt", "title"}
_HARMLESS = _WORDS | {"dependencies", "dependsOn", "model"}
"""Keys that give no right and set no limit, whatever they hold."""
UNSEEN = "what it would allow is not known here"


def is_harmless(place: Location) -> bool:
    keys = [key for key in place.path if isinstance(key, str)]
    return keys[-1] in _HARMLESS if keys else place.within is not None  # A prompt file has no keys.


def grant(before: Survey, after: Survey, place: Location) -> str | None:
    """What the edit at this place grants, or may. None if it is known to grant nothing."""
    changed = False
    for key, new in after.programs.items():
        old = before.programs.get(key) or Program(id=new.id, folder=new.folder, steps=())
        differences = drift(old, new)
        changed |= bool(differences)
        widenings = (each for each in differences if not _mends_until(each, before, old, new))
        reasons = [*_new_writers(old, new), *(each.reason for each in widenings if each.reason)]
        if reasons:
            return reasons[0]
    return None if changed or is_harmless(place) or _is_in_force(place, after) else UNSEEN


def _mends_until(difference: Difference, before: Survey, old: Program, new: Program) -> bool:
    """Whether a condition that was an error is replaced. It never ran, so none is weaker."""
    if difference.place != ("loop", "until"):
        return False
    if difference.via:  # That routine is compared in its own right.
        return True
    if not (old.loop and new.loop) or len(new.loop.until) < len(old.loop.until):
        return False
    origin = before.origins[old]
    places = (origin.locate(("loop", "until", index)) for index in range(len(old.loop.until)))
    kept = set(map(str, new.loop.until))
    return all(
        has_errors(each for each in before.diagnostics if _is_inside(each.location, place))
        for place, condition in zip(places, old.loop.until, strict=True)
        if str(condition) not in kept
    )


def _new_writers(old: Program, new: Program) -> Iterator[str]:
    """A call to an agent that did not exist is no change of agent, as `drift` sees it."""
    for id in old.position.keys() & new.position.keys():
        if graph(new)[id].effects.writes and not graph(old)[id].effects.writes:
            yield "a step may now write"


def _is_in_force(place: Location, after: Survey) -> bool:
    """Whether a Program holds what stands there, with no error that could mask its effect.

    An error could if it is in the same object, or in a role or a routine that the Program uses.
    """
    masks = (each for each in after.diagnostics if each.rule != rules.UNKNOWN_KEY.slug)
    errors = [each.location for each in masks if each.severity == "error"]
    if any(_is_inside(each, replace(place, path=place.path[:-1])) for each in errors):
        return False
    for program, origin in after.origins.items():
        if any(_is_inside(each, place) for each in origin.locations.values()):
            is_whole = origin.whole and not any(isinstance(s, Broken) for s in program.steps)
            if is_whole or all(_is_inside(each, origin.locate(())) for each in errors):
                return True
    return False


def _is_inside(inner: Location, outer: Location) -> bool:
    return inner.source == outer.source and inner.path[: len(outer.path)] == outer.path

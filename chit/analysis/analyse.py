"""Every rule over every Program, in one pass."""

from collections.abc import Mapping

from chit.analysis.rules import FINDERS
from chit.analysis.subject import Subject
from chit.diagnostics import Diagnostic
from chit.ir.places import Origin, Place
from chit.ir.program import Program


def analyse(origins: Mapping[Program, Origin], surface: str | None = None) -> list[Diagnostic]:
    """All that the rules find. `origins` holds each Program once, children first."""
    found: list[Diagnostic] = []
    for program in origins:
        subject = Subject(program, origins, surface)
        for rule, find in FINDERS:
            for finding in find(subject):
                if rule.severity == "error" or rule.slug not in _allowed(program, finding.place):
                    location = subject.locate(finding.place, finding.on_key)
                    found.append(rule.at(location, finding.message, finding.help, finding.related))
    return found


def _allowed(program: Program, place: Place) -> tuple[str, ...]:
    match place:
        case ("steps", str(id), *_):
            return program.allow + program.step(id).allow
    return program.allow

"""What checking finds, in the order and the form in which it is reported."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from chit.base.diagnostics import Diagnostic, Location
from chit.compiler import rules
from chit.compiler.syntax.spans import span
from chit.compiler.syntax.yaml_help import in_own_syntax
from chit.ir.origin import Origin
from chit.ir.program import Program

Origins = Mapping[Program, Origin]


@dataclass(frozen=True)
class Survey:
    """What checking finds: the faults, and every Program as far as it could be lowered."""

    diagnostics: list[Diagnostic]
    origins: Origins
    programs: Mapping[Hashable, Program]
    """Those that are written or that a task runs, each under a key that outlasts an edit."""

    @staticmethod
    def of_all(surveys: Sequence["Survey"]) -> "Survey":
        return Survey(
            as_reported([fault for each in surveys for fault in each.diagnostics]),
            {program: origin for each in surveys for program, origin in each.origins.items()},
            {key: program for each in surveys for key, program in each.programs.items()},
        )


def as_reported(found: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The faults, once each and in order of place. A value in bad syntax has no other fault."""

    def place(fault: Diagnostic) -> Location:
        return replace(fault.location, within=None)

    syntax = (rules.INVALID_JSON.slug, rules.INVALID_YAML.slug)
    invalid = {place(fault) for fault in found if fault.rule in syntax}
    kept = {in_own_syntax(d) for d in found if d.rule in syntax or place(d) not in invalid}
    return sorted(kept, key=lambda d: (d.location.source.name, span(d.location), d.message))

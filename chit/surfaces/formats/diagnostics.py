"""Diagnostics as the JSON that commands and tools share: in full, or a line for each."""

from collections.abc import Iterable, Sequence

from chit.base.diagnostics import Diagnostic, Location
from chit.base.json_values import Json
from chit.base.plain_text import flat
from chit.base.wording import first
from chit.compiler.syntax.spans import span
from chit.ir.template import spell_path

_MOST_LINES = 50


def diagnostics_json(diagnostics: Iterable[Diagnostic]) -> list[Json]:
    return [
        {
            "rule": diagnostic.rule,
            "severity": diagnostic.severity,
            "message": diagnostic.message,
            **_location(diagnostic.location),
            "help": diagnostic.help,
            "related": [
                {"message": related.message, **_location(related.location)}
                for related in diagnostic.related
            ],
        }
        for diagnostic in diagnostics
    ]


def _location(location: Location) -> Json:
    where = span(location)
    return {
        "file": location.source.name,
        "line": where.line,
        "column": where.column,
        "endLine": where.end_line,
        "endColumn": where.end_column,
        "path": list(location.path),
    }


def address(location: Location) -> str:
    where = span(location)
    return f"{flat(location.source.name)}:{where.line}:{where.column}"


def diagnostic_line(found: Diagnostic) -> str:
    """A fault on one line. In a value that came inline, its place is a key path."""
    path = spell_path(found.location.path).removeprefix(".")
    where = path if path and not found.location.source.is_file else address(found.location)
    help = f"; {found.help}" if found.help else ""
    return flat(f"{where}: {found.severity}[{found.rule}]: {found.message}{help}")


def diagnostic_lines(found: Sequence[Diagnostic]) -> list[str]:
    gravest_first = sorted(found, key=lambda each: each.severity != "error")
    return first([diagnostic_line(each) for each in gravest_first], _MOST_LINES)


def warnings_json(found: Sequence[Diagnostic]) -> Json:
    return {"warnings": diagnostic_lines(found)} if found else {}

"""Diagnostics for a terminal and as JSON. `check` and `run` show the same ones."""

from collections.abc import Iterable, Iterator
from typing import Any

from chit.diagnostics import Diagnostic, Location
from chit.frontend.spans import span
from chit.render.excerpt import excerpt
from chit.render.plain import inert

_STYLES = {"error": "1;31", "warning": "1;33", "frame": "1;34", "help": "1;36", "bold": "1"}
_LONGEST = 1000


def as_text(diagnostics: Iterable[Diagnostic], color: bool = False) -> str:
    """Safe to print as it is. Making it inert again would spell its colours out."""
    return "\n\n".join("\n".join(_lines(diagnostic, color)) for diagnostic in diagnostics)


def as_json(diagnostics: Iterable[Diagnostic]) -> list[dict[str, Any]]:
    return [
        {
            "rule": diagnostic.rule,
            "severity": diagnostic.severity,
            "message": diagnostic.message,
            **location_json(diagnostic.location),
            "help": diagnostic.help,
            "related": [
                {"message": related.message, **location_json(related.location)}
                for related in diagnostic.related
            ],
        }
        for diagnostic in diagnostics
    ]


def location_json(location: Location) -> dict[str, Any]:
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


def flat(text: str) -> str:
    """Text that may quote a file, on one line, so that it cannot pass for chit's own output."""
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}...{text[-_LONGEST // 2 :]}"
    return inert(text).replace("\n", "\\n").replace("\t", "\\t")


def _lines(diagnostic: Diagnostic, color: bool) -> Iterator[str]:
    def paint(style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if color else text

    places: list[tuple[Location, str, str, str, str]]
    places = [(diagnostic.location, "-->", diagnostic.severity, "^", "")]
    places += ((r.location, ":::", "frame", "-", f" {flat(r.message)}") for r in diagnostic.related)
    gutter = " " * max(len(str(span(location).line)) for location, *_ in places)
    bar = paint("frame", f"{gutter} |")

    heading = paint(diagnostic.severity, f"{diagnostic.severity}[{diagnostic.rule}]")
    yield heading + paint("bold", f": {flat(diagnostic.message)}")
    for location, arrow, style, mark, label in places:
        shown = excerpt(location)
        yield f"{gutter}{paint('frame', arrow)} {address(location)}{'' if shown else label}"
        if shown:
            yield f"{paint('frame', f'{span(location).line:>{len(gutter)}} |')} {shown.text}"
            yield f"{bar} {' ' * shown.start}{paint(style, mark * shown.width + label)}"
    if diagnostic.help:
        yield f"{gutter} {paint('frame', '=')} {paint('help', 'help')}: {flat(diagnostic.help)}"

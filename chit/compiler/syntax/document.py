"""A file as it was read, whatever its syntax."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from chit.base.diagnostics import Diagnostic, Location, Related, Rule, Source
from chit.base.wording import quote
from chit.compiler import rules

MAX_DEPTH = 100


@dataclass(frozen=True, slots=True)
class Document:
    source: Source
    value: object = None
    faults: tuple[Diagnostic, ...] = ()
    parsed: bool = False
    """Whether there is a value. If so, harmless stand-ins have replaced its faulty scalars."""


def decoded(
    source: Source, data: bytes, rule: Rule, parse: Callable[[Source], Document]
) -> Document:
    """What `parse` makes of a file's text. The rule is for bytes that are not text."""
    try:
        text = data.decode(json.detect_encoding(data))  # YAML tells encodings apart as JSON does.
    except UnicodeDecodeError as error:
        return not_text(source, error, rule)
    return parse(replace(source, content=text))


def not_text(source: Source, error: UnicodeDecodeError, rule: Rule) -> Document:
    blank = "\n" * error.object.count(b"\n", 0, error.start)  # There is no text, just a line.
    place = Location(replace(source, content=blank), offset=len(blank))
    message = f"this line is not {error.encoding.upper()} text"
    return Document(place.source, faults=(rule.at(place, message, "save the file as UTF-8"),))


def too_deep(place: Location) -> Diagnostic:
    message = f"values are nested more than {MAX_DEPTH} levels deep"
    return rules.TOO_LARGE.at(
        place, message, "flatten it; a schema can name its parts under `$defs`"
    )


def repeated_key(last: Location, first: int) -> Diagnostic:
    """`first` is the offset at which the key is first written."""
    return rules.DUPLICATE_KEY.at(
        last,
        f"the key {quote(str(last.path[-1]))} is given more than once",
        "keep one of them, or rename the others",
        [Related(Location(last.source, offset=first), "first given here")],
    )


COMMENT_LINE = (
    "this `#` starts a comment, so the text ends before it",
    "indent it as the rest of a text under `|`; a comment lines up with the key",
)


def cut_short(comment: Location) -> Diagnostic:
    if comment.source.content[: comment.offset].rstrip(" \t").endswith(("\n", "\r")):
        return rules.INVALID_YAML.at(comment, *COMMENT_LINE)
    message = "` #` starts a comment, so the text ends before it"
    help = "put the whole text in quotes, or under `|`; a comment goes on a line of its own"
    return rules.INVALID_YAML.at(comment, message, help)


def number(digits: str) -> float:
    """A source has one kind of number: 3.0 is 3."""
    value = float(digits)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value

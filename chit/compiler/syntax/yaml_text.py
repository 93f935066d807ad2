"""Bytes to a value by YAML 1.2's core schema, less all that a reader could take in two ways.

libyaml gives the events. PyYAML's own loader is not used: it types values as 1.1 did, keeps the
last of two keys, and expands aliases.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from yaml import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    MarkedYAMLError,
    ScalarEvent,
    SequenceEndEvent,
    StreamEndEvent,
)
from yaml.cyaml import CParser

from chit.base.diagnostics import Diagnostic, KeyPath, Location, Source
from chit.base.wording import quote
from chit.compiler import rules
from chit.compiler.syntax.document import (
    MAX_DEPTH,
    Document,
    cut_short,
    decoded,
    number,
    repeated_key,
    too_deep,
)
from chit.compiler.syntax.yaml_mistakes import ALIAS, BRACES, QUOTE_IT, explain, starts_with

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,308})|(?P<based>0o[0-7]{1,300}|0x[0-9a-fA-F]{1,250})"
    r"|(?P<real>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"
)
# What YAML forbids, and the three characters that libyaml takes for line ends but 1.2 does not.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_COMMENT = re.compile(r"[ \t]+#")
_COMMENT_BELOW = re.compile(r"(?:\s*\n)?(?P<indent> +)#")
_TEXT_TAG = "tag:yaml.org,2002:str"


class _Refused(Exception):
    """The file has no value. The one fault says why."""

    def __init__(self, fault: Diagnostic) -> None:
        self.fault = fault


def parse_yaml(name: str, data: bytes) -> Document:
    return decoded(Source(name, syntax="yaml"), data, rules.INVALID_YAML, _parse)


def _parse(source: Source) -> Document:
    reader = _Reader(source)
    try:
        value = reader.read()
    except _Refused as refused:
        return Document(reader.source, faults=(refused.fault,))
    except MarkedYAMLError as error:
        if "nesting depth" in error.problem:  # It looks ahead, so may reach its own limit first.
            place = Location(reader.source, offset=error.problem_mark.index)
            return Document(reader.source, faults=(too_deep(place),))
        return Document(reader.source, faults=(reader.at(*explain(source.content, error)),))
    return Document(reader.source, value, tuple(reader.faults), parsed=True)


class _Reader:
    def __init__(self, source: Source) -> None:
        self._comments: dict[KeyPath, int] = {}
        self.source = replace(source, comments=self._comments)
        self.faults: list[Diagnostic] = []
        self._text = source.content
        self._next: Callable[[], Any] = CParser(self._text).get_event
        self._path: list[str | int] = []
        self._key_column = 0

    def at(self, offset: int, message: str, help: str) -> Diagnostic:
        return rules.INVALID_YAML.at(Location(self.source, offset=offset), message, help)

    def read(self) -> object:
        if odd := _UNPRINTABLE.search(self._text):
            message = f"the invisible character {quote(odd[0])} is not allowed here"
            help = f"delete it, or write `\\u{ord(odd[0]):04x}` inside double quotes"
            raise _Refused(self.at(odd.start(), message, help))
        self._next()
        if type(start := self._next()) is StreamEndEvent:
            raise _Refused(self.at(0, "the file is empty", "write some keys in it, or delete it"))
        if start.version not in (None, (1, 2)):
            raise _Refused(
                self.at(start.start_mark.index, "chit reads YAML 1.2", "delete this line")
            )
        value = self._value(self._next())
        self._next()
        if type(second := self._next()) is not StreamEndEvent:
            help = "delete this line; if it is part of a text, indent it as that text is"
            raise _Refused(self.at(second.start_mark.index, "a second document starts here", help))
        return value

    def _value(self, event: Any) -> object:
        if event.anchor or event.tag:
            self._judge_marks(event)
        if type(event) is ScalarEvent:
            return self._scalar(event)
        if len(self._path) >= MAX_DEPTH:
            raise _Refused(too_deep(Location(self.source, offset=event.start_mark.index)))
        if type(event) is MappingStartEvent:
            return self._mapping(event)
        items: list[object] = []
        while type(item := self._next()) is not SequenceEndEvent:
            self._path.append(len(items))
            items.append(self._value(item))
            self._path.pop()
        return items

    def _mapping(self, opening: Any) -> object:
        members: dict[str, object] = {}
        first: dict[str, int] = {}
        while type(key := self._next()) is not MappingEndEvent:
            if key.anchor or key.tag:
                self._judge_marks(key)
            start, name = key.start_mark.index, getattr(key, "value", None)
            if name is None:  # Any scalar is taken as text, even `1` or `true`.
                raise _Refused(self._not_a_key(opening, key))
            if opening.flow_style and self._text[start - 1 : start] == "?":
                raise _Refused(self.at(start - 1, *starts_with("?")))
            self._path.append(name)
            self._key_column = key.start_mark.column
            if name in first:
                last = Location(self.source, tuple(self._path), on_key=True)
                self.faults.append(repeated_key(last, first[name]))
            else:
                first[name] = start
            members[name] = self._value(self._next())
            self._path.pop()
        return members

    def _not_a_key(self, mapping: Any, key: Any) -> Diagnostic:
        if self._text.startswith("{{", mapping.start_mark.index):
            return self.at(mapping.start_mark.index, *BRACES)
        return self.at(key.start_mark.index, "a key must be text", "put it in double quotes")

    def _judge_marks(self, event: Any) -> None:
        """Aliases, anchors and tags. Each would drop the start of a text that looks like one."""
        report = partial(self.at, event.start_mark.index)
        if type(event) is AliasEvent:
            raise _Refused(report(*ALIAS))
        if event.anchor:
            message = "`&` starts a YAML anchor, and chit takes no anchors or aliases"
            self.faults.append(report(message, f"delete it; if it is part of a text, {QUOTE_IT}"))
        elif event.tag != _TEXT_TAG or type(event) is not ScalarEvent:
            message = "`!` starts a YAML tag, and chit takes none but `!!str`"
            help = f"if it is part of a text, {QUOTE_IT}; to name a file, write `{{file: PATH}}`"
            raise _Refused(report(message, help))

    def _scalar(self, event: Any) -> object:
        text: str = event.value
        if event.style:
            if event.style in "|>":
                self._note_comment_below(event)
            return text
        if not event.tag:
            if not text and (comment := _COMMENT.match(self._text, event.end_mark.index)):
                self._comments[tuple(self._path)] = comment.end() - 1
            if text in _WORDS:
                return _WORDS[text]
            if digits := _NUMBER.fullmatch(text):
                return self._number(digits)
        if comment := _COMMENT.match(self._text, event.end_mark.index):
            self._note_comment(comment.end() - 1)
        else:
            self._note_comment_below(event)
        return text

    def _note_comment_below(self, scalar: Any) -> None:
        """One that is indented under the key, as another line of its text would be."""
        if self._path and isinstance(self._path[-1], str):
            below = _COMMENT_BELOW.match(self._text, scalar.end_mark.index)
            if below and len(below["indent"]) > self._key_column:
                self._comments[tuple(self._path)] = below.end() - 1

    def _number(self, digits: re.Match[str]) -> float:
        if digits["whole"] or digits["based"]:
            return int(digits[0], 10 if digits["whole"] else 0)
        if digits["real"] and math.isfinite(value := number(digits[0])):
            return value
        place = Location(self.source, tuple(self._path))
        help = "write a finite number; if it is text, put it in double quotes"
        self.faults.append(rules.INVALID_YAML.at(place, "this is not a finite number", help))
        return 1

    def _note_comment(self, at: int) -> None:
        """`#12` is reported after any text. After prose, lowering reports a plain comment too."""
        if self._text[at + 1 : at + 2].strip("# \t\r\n"):
            self.faults.append(cut_short(Location(self.source, tuple(self._path), offset=at)))
        else:
            self._comments[tuple(self._path)] = at

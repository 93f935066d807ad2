"""Finds the one JSON answer in what a model wrote, and holds it to its schema."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from chit.agents.prose import VALUE, gives_value
from chit.ir.program import Schema
from chit.wording import cut_middle

_MAX_PROBLEMS = 10
_MAX_PROBLEM_CHARACTERS = 300

_START = re.compile(
    r"""
      \{ (?= \s*+ (?: ["'}] | /[/*] | \w++ \s*+ : ) )       # an object, if only a faulty one
    | (?<![\w\])]) \[                                       # not an index or a type, as in x[0]
      (?! \ \] | [^][{}"\n]{0,40} \) )                      # nor a check box or a range
      (?= \s*+ (?: [][{"'\d] | -\d | /[/*] | true | false | null ) )
    | ^ ```[ ]?(?:json)?[ \r]*+ \n \s*+
      (?P<scalar> ["\d-] [^\n]*+ | true | false | null ) \s*+ ```
    """,
    re.VERBOSE | re.MULTILINE,
)
# A string that is never closed runs to the end, so that nothing in it passes for an answer.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]|^[ \t]*+```', re.DOTALL | re.MULTILINE)


class BadReply(Exception):
    """The reply holds no one valid answer. `problems` is short enough to send back."""

    def __init__(self, problems: list[str]) -> None:
        self.problems = [
            cut_middle(problem, _MAX_PROBLEM_CHARACTERS) for problem in problems[:_MAX_PROBLEMS]
        ]
        super().__init__("; ".join(self.problems))


@dataclass(frozen=True, slots=True)
class _Candidate:
    text: str
    value: object = None
    fault: str | None = None
    """Why it is not JSON."""

    def has_key(self, key: str) -> bool:
        if self.fault and len(key) < len(self.text):
            return re.search(rf"\b{re.escape(key)}['\"]?\s*+:", self.text) is not None
        return isinstance(self.value, dict) and key in self.value


def read_json(text: str, schema: Schema) -> object:
    """The value that the reply gives, alone or among prose and fences."""
    from chit.agents.validation import validator

    violations = validator(schema)
    whole = _parse(text.strip().removeprefix("\ufeff"))
    spans = list(_spans(text)) if whole.fault else []
    found = dict.fromkeys(text[span] for span in spans)
    spellings: set[str] = set()
    answer: _Candidate | None = None
    nearest: _Candidate | None = None
    for candidate in map(_parse, found) if whole.fault else [whole]:
        if candidate.fault or next(violations(candidate.value), None):
            if answer and _is_second_attempt(candidate, answer):
                raise BadReply(["the reply holds a valid answer and then a faulty one; give one"])
            if not nearest or len(candidate.text) >= len(nearest.text):
                nearest = candidate
        elif answer and _canonical(answer.value) != _canonical(candidate.value):
            raise BadReply(["the reply holds two different answers; give exactly one"])
        else:
            answer = candidate
            spellings.add(candidate.text)
    # A value that is only talked about still counts as a rival above: the words may be misread.
    if answer and spans and not gives_value(_prose(text, spans, spellings)):
        raise BadReply(["the reply only quotes or discusses a JSON value; give the answer alone"])
    if answer:
        return answer.value
    if not nearest:
        raise BadReply(["the reply holds no JSON" if text.strip() else "the reply is empty"])
    if nearest.fault:
        raise BadReply([f"the reply is not valid JSON: {nearest.fault}"])
    raise BadReply(list(islice(violations(nearest.value), _MAX_PROBLEMS)))


def _is_second_attempt(faulty: _Candidate, answer: _Candidate) -> bool:
    """If so, the valid one before it may have been a mere example."""
    if isinstance(answer.value, dict):
        return any(map(faulty.has_key, islice(answer.value, 20)))
    return isinstance(answer.value, list) and bool(re.match(r'\[\s*["{]', faulty.text))


def _prose(text: str, spans: list[slice], answers: set[str]) -> str:
    """The text round the JSON, with a mark wherever the answer stood."""
    parts, position = [], 0
    for span in spans:
        parts.append(text[position : span.start].replace(VALUE, ""))
        parts.append(VALUE if text[span] in answers else "\n" * text[span].endswith("\n"))
        position = span.stop
    return "".join(parts) + text[position:].replace(VALUE, "")


def _spans(text: str) -> Iterator[slice]:
    """Each outermost stretch that sets out to be JSON."""
    position = 0
    while start := _START.search(text, position):
        position = start.end() if start["scalar"] else _end_of_brackets(text, start.start())
        yield slice(*start.span("scalar")) if start["scalar"] else slice(start.start(), position)


def _end_of_brackets(text: str, start: int) -> int:
    """Where the bracket at `start` is closed, or else where its fence or the text ends."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        first = text[token.start()]
        if first in "[{":
            depth += 1
        elif first in "]}":
            depth -= 1
            if not depth:
                return token.end()
        elif first != '"':
            return token.start()
    return len(text)


def _parse(text: str) -> _Candidate:
    try:
        value = _DECODER.decode(text)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        return _Candidate(text, fault="it is nested too deeply")
    except UnicodeEncodeError:
        return _Candidate(text, fault="a string holds half of a surrogate pair")
    except ValueError as error:
        return _Candidate(text, fault=str(error))
    return _Candidate(text, value)


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    value: dict[str, object] = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key {json.dumps(key)} appears twice")
        value[key] = item
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON can hold")
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)


def _canonical(value: object) -> str:
    """Python's own == takes 1 for true."""
    return json.dumps(value, sort_keys=True)

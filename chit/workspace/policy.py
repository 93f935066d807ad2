"""Which changed paths a change policy forbids."""

import re
from collections.abc import Iterable
from functools import cache

from chit.analysis.patterns import is_glob, normal
from chit.ir.program import ChangePolicy
from chit.workspace.paths import is_under

_WILDCARD = re.compile(r"(\*\*/|\*\*|\*|\?)")


def violations(policy: ChangePolicy, paths: Iterable[str]) -> list[str]:
    return [
        path
        for path in paths
        if any(matches(pattern, path) for pattern in policy.denied)
        or (policy.allowed and not any(matches(pattern, path) for pattern in policy.allowed))
    ]


def matches(pattern: str, path: str) -> bool:
    pattern = normal(pattern)
    if not is_glob(pattern):
        return is_under(path, [pattern])
    # Every place that the pattern so far can end at. A regex could backtrack for ever.
    ends = {0}
    for part in _parts(pattern):
        if not (ends := _advance(part, path, ends)):
            return False
    return len(path) in ends


@cache
def _parts(pattern: str) -> list[str]:
    return [part for part in _WILDCARD.split(pattern) if part]


def _advance(part: str, path: str, starts: set[int]) -> set[int]:
    if part == "?":
        return {start + 1 for start in starts if path[start : start + 1] not in ("", "/")}
    if not is_glob(part):
        return {start + len(part) for start in starts if path.startswith(part, start)}
    ends = set(starts)
    for end in range(min(starts), len(path)):
        if part == "**" or (
            path[end] == "/" if part == "**/" else path[end] != "/" and end in ends
        ):
            ends.add(end + 1)
    return ends

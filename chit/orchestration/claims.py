"""The paths that a batch task may change. A claim is read as a change policy's pattern is."""

import re
from collections.abc import Iterable
from functools import lru_cache

from chit.analysis.patterns import is_glob
from chit.ir.tasks import Task
from chit.workspace.policy import matches


def outside(task: Task, paths: Iterable[str]) -> list[str]:
    claims = task.claimed_paths
    return [path for path in paths if claims and not any(matches(each, path) for each in claims)]


def clash(one: Task, other: Task) -> bool:
    """Whether they must not run at the same time."""
    if one.runs_alone or other.runs_alone:
        return True
    return any(overlap(a, b) for a in one.claimed_paths for b in other.claimed_paths)


@lru_cache(maxsize=1 << 16)
def overlap(one: str, other: str) -> bool:
    """Whether one path could match both. In doubt it says yes, which costs only time."""
    names = one.split("/"), other.split("/")
    for pair in zip(*names, strict=False):
        if "**" in "/".join(pair):
            return _may_end_alike(one, other)
        if not _may_be_alike(*pair):
            return False
    shorter = one if len(names[0]) < len(names[1]) else other
    return len(names[0]) == len(names[1]) or not is_glob(shorter)


def _may_be_alike(one: str, other: str) -> bool:
    if not is_glob(one) or not is_glob(other):
        return matches(one, other) or matches(other, one)
    a, b = re.split(r"[*?]", one), re.split(r"[*?]", other)
    return (a[0].startswith(b[0]) or b[0].startswith(a[0])) and _share_an_end(a[-1], b[-1])


def _may_end_alike(one: str, other: str) -> bool:
    if not is_glob(one) or not is_glob(other):  # It may be a folder, even with a dot in its name.
        return True
    return _share_an_end(*(re.split(r"[*?]", c.rpartition("/")[2])[-1] for c in (one, other)))


def _share_an_end(one: str, other: str) -> bool:
    return one.endswith(other) or other.endswith(one)

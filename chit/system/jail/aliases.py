"""The other paths by which a file is reached, when its file system is mounted more than once.

A back end limits a path, so each of these needs the same limit.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from chit.system.jail.terms import Access, Terms

_MOUNTS = Path("/proc/self/mountinfo")
_ESCAPE = re.compile(rb"\\([0-7]{3})")
_rank = get_args(Access).index


class _Mount(NamedTuple):
    """Each of its paths ends in a slash, so that one holds another if it is its start."""

    part: str
    """The folder or file of the file system that it shows."""
    at: str


def with_aliases(terms: Terms) -> Terms:
    """An alias gets no more access than its path, unless the terms name it."""
    systems = _mounted_twice()
    # What is mounted inside a limited folder is limited with it.
    points = {Path(mount.at) for mounts in systems for mount in mounts}
    limited = {*terms.paths, *(point for point in points if terms.nearest(point))}
    added: dict[Path, Access] = {}
    for path in limited:
        if (access := terms.access(path)) == "write":
            continue
        for alias in _aliases(path, systems):
            has = added.get(alias) or terms.access(alias)
            if alias not in terms.paths and _rank(access) < _rank(has):
                added[alias] = access
    return replace(terms, paths={**terms.paths, **added})


def _mounted_twice() -> list[list[_Mount]]:
    """The mounts of each file system that has several."""
    systems = defaultdict(list)
    with suppress(OSError):
        for line in _MOUNTS.read_bytes().split(b"\n")[:-1]:
            device, *paths = line.split(b" ")[2:5]
            plain = (_ESCAPE.sub(lambda code: bytes([int(code[1], 8)]), path) for path in paths)
            systems[device].append(_Mount(*(_closed(os.fsdecode(path)) for path in plain)))
    return [mounts for mounts in systems.values() if len(mounts) > 1]


def _aliases(path: Path, systems: list[list[_Mount]]) -> Iterator[Path]:
    """Those of the path, and of what it holds."""
    name = _closed(str(path))
    for mounts in systems:
        for part in {own.part + name[len(own.at) :] for own in mounts if name.startswith(own.at)}:
            for other in mounts:
                if part.startswith(other.part):
                    alias, same = other.at + part[len(other.part) :], name
                elif other.part.startswith(part):
                    alias, same = other.at, name + other.part[len(part) :]
                else:
                    continue
                if alias != same and _is_one_file(Path(alias), Path(same)):
                    yield Path(alias)


def _is_one_file(one: Path, other: Path) -> bool:
    """A later mount may cover either. A device is none: `/dev/null` is often mounted on a file."""
    with suppress(OSError):
        return one.samefile(other) and (one.is_file() or one.is_dir())
    return False


def _closed(path: str) -> str:
    return path.removesuffix("/") + "/"

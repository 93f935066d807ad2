"""Git objects on their way between two repositories that share no disk."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from chit.errors import ChitError
from chit.runs.events import Event
from chit.system.git import git, git_line
from chit.workspace import trees

_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


def trees_in(event: Event) -> set[str]:
    named = (getattr(event, f.name) for f in fields(event) if f.name in ("tree", "left"))
    return {tree for tree in named if tree is not None}


def pack(root: Path, wanted: Iterable[str], known: Iterable[str]) -> bytes:
    """Some trees, without what the other side has in those that it knows."""
    if not (lines := list(wanted)):
        return b""
    lines += (f"^{tree}" for tree in known)
    return git(root, "pack-objects", "--revs", "--stdout", "-q", stdin=_lines(lines))


def unpack(root: Path, owner: str, data: bytes, wanted: Iterable[str], base: str) -> None:
    """Take in some trees, and keep them. Each must be whole, with no path like `..` or `.git`."""
    if data:
        git(root, "unpack-objects", "--strict", "-q", stdin=data)
    for tree in wanted:
        if not _ID.fullmatch(tree) or git_line(root, "cat-file", "-t", tree) != "tree":
            raise ChitError(f"`{tree[:80]}` is not a tree")
        git(root, "rev-list", "--objects", "--quiet", tree, f"^{base}")
        trees.keep(root, owner, tree)


def shallow_commits(root: Path) -> bytes:
    """Where a shallow clone's history ends, which a bundle does not say."""
    with suppress(FileNotFoundError):
        return (root / git_line(root, "rev-parse", "--git-path", "shallow")).read_bytes()
    return b""


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()

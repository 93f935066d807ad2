"""Merging two trees that began as one, by git's own merge and with no checkout."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from chit.runtime.workspace.repository.entries import split
from chit.runtime.workspace.repository.objects import STREAMING, with_snapshots
from chit.system.git import GitError, git, git_line_or_none, require_git

_LEAST_VERSION = (2, 38)
_NO_UNION = "merge.union.driver=git merge-file --quiet %A %O %B || false"
"""Git's own driver of that name keeps both sides of a conflict, and reports none."""


class Merge(NamedTuple):
    tree: str
    """With conflict markers in it, if there are conflicts."""
    conflicts: list[str]


def require_merging() -> None:
    require_git(_LEAST_VERSION, "to merge changes")


def merge(root: Path, start: str, ours: str, theirs: str) -> Merge:
    """`ours` with what `theirs` has changed since `start`. The caller keeps the result."""
    if ours == start or theirs in (start, ours):
        return Merge(theirs if ours == start else ours, [])
    parent = _wrapped(root, start)
    sides = (_wrapped(root, tree, "-p", parent) for tree in (ours, theirs))
    args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    with TemporaryFile() as output:
        try:
            git(
                root,
                *args,
                stdout=output,
                env=with_snapshots(root),
                settings=[STREAMING, *_no_drivers(root), _NO_UNION],
            )
            is_clean = True
        except GitError:
            if not output.tell():  # It fails for conflicts too, but then prints a tree.
                raise
            is_clean = False
        output.seek(0)
        tree, *paths = split(output.read())
    # Some conflicts are about no one file, as when a folder was split in two.
    return Merge(tree, [] if is_clean else paths or ["a folder that was renamed"])


@cache
def _no_drivers(root: Path) -> list[str]:
    """Settings by which a file that has a merge driver conflicts.

    A driver would run on agents' work with the user's rights, and may drop one side of it.
    """
    names = git_line_or_none(root, "config", "--name-only", "--get-regexp", r"^merge\..*\.driver$")
    return [f"{name}=false" for name in (names or "").splitlines()]


def _wrapped(root: Path, tree: str, *parents: str) -> str:
    """Git merges only commits."""
    args = ("commit-tree", "--no-gpg-sign", "-m", "To merge", *parents, tree)
    settings = ("user.name=chit", "user.email=chit@localhost")
    return git(root, *args, env=with_snapshots(root), settings=settings).decode().strip()

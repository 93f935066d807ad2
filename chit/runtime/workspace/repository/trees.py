"""Trees: finding one by a ref, making one from another, and what differs between two."""

import hashlib
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

from chit.base.errors import ChitError
from chit.runtime.workspace.repository.base import Change
from chit.runtime.workspace.repository.comparing import compare
from chit.runtime.workspace.repository.entries import (
    Entry,
    differences,
    empty_tree,
    index_info,
    joined,
    sizes,
    split,
)
from chit.runtime.workspace.repository.folders import git_folder
from chit.runtime.workspace.repository.index import scratch_index
from chit.runtime.workspace.repository.objects import LARGE_BYTES, with_snapshots
from chit.system.git import GitError, git, git_line, git_line_or_none

_PLAIN_GREP = ("submodule.recurse=false", "grep.threads=1")


def tree_of(root: Path, ref: str) -> str:
    """HEAD is the empty tree until there is a commit."""
    if ref == "HEAD" and not head_of(root):
        return empty_tree(root)
    return _resolve(root, ref, "tree")


def commit_named(root: Path, ref: str) -> str:
    return _resolve(root, ref, "commit")


def head_of(root: Path) -> str | None:
    git_folder(root)
    return git_line_or_none(root, "rev-parse", "--quiet", "--verify", "HEAD")


def fork_point(root: Path, ref: str) -> str:
    """The tree of the commit at which HEAD parted from a ref.

    Against the ref's own tree, all that it has gained since would look undone by the user's branch.
    """
    if ref == "HEAD":
        return tree_of(root, ref)
    if shared := git_line_or_none(root, "merge-base", commit_named(root, ref), "HEAD"):
        return tree_of(root, shared)
    help = "name a branch that yours was made from"
    if git_line(root, "rev-parse", "--is-shallow-repository") == "true":
        help = "this clone is shallow: run `git fetch --unshallow` (in CI, set `fetch-depth: 0`)"
    raise ChitError(f"`{ref}` and HEAD have no commit in common to take the diff from", help)


def current_branch(root: Path) -> str | None:
    return git_line(root, "branch", "--show-current") or None


def with_entries(root: Path, tree: str, entries: Iterable[tuple[str, Entry]]) -> str:
    """A tree with these paths replaced."""
    with scratch_index(root) as index:
        index.git("read-tree", tree)
        index.git("update-index", "-z", "--index-info", stdin=index_info(entries))
        return index.write_tree()


def changes(root: Path, old: str, new: str) -> list[Change]:
    records = split(compare(root, "-z", "--numstat", old, new))
    lines = {
        path: (int(added), int(removed))
        for added, removed, path in (record.split("\t", 2) for record in records)
        if added != "-"
    }
    found = []
    for path, before, after in differences(root, old, new):
        status: Literal["added", "modified", "deleted"]
        status = "added" if not before.exists else "modified" if after.exists else "deleted"
        found.append(Change(status, path, *lines.get(path, (None, None))))
    return found


@lru_cache(maxsize=64)
def digest_without(root: Path, tree: str, paths: tuple[str, ...]) -> str:
    """What stands for a tree less some files. It lists only the folders on the way to them."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents} | {"."}
    args = ("--literal-pathspecs", "ls-tree", "-z", tree, "--", *(f"{f}/" for f in sorted(folders)))
    entries = split(git(root, *args, env=with_snapshots(root)))
    kept = (entry for entry in entries if entry.partition("\t")[2] not in {*paths, *folders})
    return hashlib.sha256(joined(kept)).hexdigest()


def large_files(root: Path, old: str, new: str) -> dict[str, int]:
    """The size of each large file that the new tree adds or changes."""
    blobs = {path: entry.id for path, _, entry in differences(root, old, new) if entry.is_file}
    return {path: size for path, size in sizes(root, blobs).items() if size > LARGE_BYTES}


def files_with(root: Path, old: str, new: str, texts: Iterable[str]) -> list[str]:
    """The files that hold one of these texts, and did not in the old tree."""
    changed = [each for each in differences(root, old, new) if each.new.is_file]
    nothing, found = empty_tree(root), set[str]()
    before = with_entries(root, nothing, ((path, entry) for path, entry, _ in changed))
    after = with_entries(root, nothing, ((path, entry) for path, _, entry in changed))
    for text in texts:
        found |= _grep(root, after, text) - _grep(root, before, text)
    return sorted(found)


def _grep(root: Path, tree: str, text: str) -> set[str]:
    """The text goes by a pipe, which no other process sees. Its longest line stands for it."""
    args = ("grep", "-z", "--files-with-matches", "--fixed-strings", "--no-color", "-f", "-", tree)
    line = os.fsencode(max(text.splitlines(), key=len))
    try:
        listed = git(root, *args, stdin=line, env=with_snapshots(root), settings=_PLAIN_GREP)
    except GitError as error:
        if error.said:  # It says nothing if there is no match.
            raise
        return set()
    return {name.removeprefix(f"{tree}:") for name in split(listed)}


def _resolve(root: Path, ref: str, kind: str) -> str:
    args = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{{kind}}}")
    if id := git_line_or_none(root, *args, env=with_snapshots(root)):
        return id
    raise ChitError(f"`{ref}` is not a commit in {root}", "name a branch, a tag or a commit")

"""Trees and indexes entry by entry, as git's plumbing gives and takes them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from chit.runtime.workspace.repository.objects import with_snapshots
from chit.system.git import git, git_line

GITLINK = "160000"
_FOLDER = "040000"


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_file(self) -> bool:
        """Whether git holds it as a blob, as it does a symlink."""
        return self.exists and self.mode not in (GITLINK, _FOLDER)


class Difference(NamedTuple):
    path: str
    old: Entry
    new: Entry


def split(listing: bytes) -> list[str]:
    """The items that a git command printed with `-z`."""
    return os.fsdecode(listing).split("\0")[:-1]


def joined(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def index_info(entries: Iterable[tuple[str, Entry]]) -> bytes:
    """For `update-index -z --index-info`. Removals go first, to make way for files and folders."""
    in_order = sorted(entries, key=lambda item: item[1].exists)
    return joined(f"{entry.mode} {entry.id}\t{path}" for path, entry in in_order)


def staged(listing: bytes) -> dict[str, Entry]:
    """What `ls-files -z --stage` printed."""
    records = (record.partition("\t") for record in split(listing))
    return {path: Entry(*fields.split()[:2]) for fields, _, path in records}


@lru_cache(maxsize=64)
def _listing(root: Path, command: str, *args: str) -> tuple[str, ...]:
    """What git lists of trees, which are given by id and so never change. A run asks it often."""
    return tuple(split(git(root, command, "-r", "-z", *args, env=with_snapshots(root))))


def folders_of(root: Path, tree: str) -> dict[str, Entry]:
    """At any depth, with submodules among them."""
    records = (item.partition("\t") for item in _listing(root, "ls-tree", "-d", tree))
    return {path: Entry(*fields.split()[::2]) for fields, _, path in records}


def gitlinks(folders: dict[str, Entry]) -> dict[str, str]:
    """Each submodule's commit."""
    return {path: entry.id for path, entry in folders.items() if entry.mode == GITLINK}


def differences(root: Path, old: str, new: str) -> list[Difference]:
    changed = _with_folders(root, old, new)
    return [each for each in changed if _FOLDER not in (each.old.mode, each.new.mode)]


def new_objects(root: Path, old: str, new: str) -> list[str]:
    """All that a tree may need beyond what the old one has, itself included."""
    if old == new:
        return []
    entries = (each.new for each in _with_folders(root, old, new))
    return [new, *(entry.id for entry in entries if entry.exists and entry.mode != GITLINK)]


def empty_tree(root: Path) -> str:
    """Git knows it in any repository, whether or not it is stored."""
    return git_line(root, "hash-object", "-t", "tree", "--stdin")


def sizes(root: Path, blobs: Mapping[str, str]) -> dict[str, int]:
    """The size of each file, given its blob by any name."""
    listed = cat(root, "--batch-check=%(objectsize)", blobs.values()) if blobs else b""
    return dict(zip(blobs, map(int, listed.split()), strict=True))


def content_of(root: Path, blob: str) -> bytes:
    return git(root, "cat-file", "blob", blob, env=with_snapshots(root))


def new_blob(root: Path, content: bytes) -> str:
    args = ("hash-object", "-w", "--stdin")
    return git(root, *args, stdin=content, env=with_snapshots(root)).decode().strip()


def cat(root: Path, flag: str, ids: Iterable[str]) -> bytes:
    lines = "".join(f"{id}\n" for id in ids).encode()
    return git(root, "cat-file", flag, stdin=lines, env=with_snapshots(root))


def _with_folders(root: Path, old: str, new: str) -> list[Difference]:
    items = _listing(root, "diff-tree", "-t", "--ignore-submodules=none", old, new)
    return parsed(items)


def parsed(items: Sequence[str]) -> list[Difference]:
    """What a raw diff printed with `-z`."""
    found = []
    for fields, path in zip(items[::2], items[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = fields.removeprefix(":").split()
        found.append(Difference(path, Entry(old_mode, old_id), Entry(new_mode, new_id)))
    return found

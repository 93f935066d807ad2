"""The difference between two trees as text, written straight to a file."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from chit.runtime.workspace.repository import lfs
from chit.runtime.workspace.repository.comparing import compare
from chit.runtime.workspace.repository.entries import Entry, differences, sizes
from chit.runtime.workspace.repository.objects import LARGE_BYTES
from chit.runtime.workspace.repository.trees import with_entries
from chit.system.files import replacing


def write_patch(root: Path, old: str, new: str, to: Path) -> str:
    """A patch that `git apply` takes. Gives its SHA-256."""
    with replacing(to) as file:
        reached = old
        for before, after, flag in _large_steps(root, old, new):
            write_diff(root, reached, before, file, "--binary")
            # Git does not go by a file's size when it writes a whole patch.
            compare(root, "-p", flag, before, after, to=file, as_binary=True)
            reached = after
        write_diff(root, reached, new, file, "--binary")
        with open(file.fileno(), "rb", closefd=False) as lines:
            lines.seek(0)
            lfs.require_content(root, old, new, lines)
    with to.open("rb") as written:
        return hashlib.file_digest(written, "sha256").hexdigest()


def write_diff(root: Path, old: str, new: str, file: IO[bytes], *flags: str) -> None:
    compare(root, "-p", *flags, old, new, to=file)


def _large_steps(root: Path, old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """Pairs of trees on the way from old to new, between which one large file goes or comes.

    So an edit to one is its deletion and then its addition, and git never holds both versions.
    Each has its flag. A deletion needs only the id of what goes, and not its content.
    """
    changed = differences(root, old, new)
    blobs = {
        entry.id: entry.id for each in changed for entry in (each.old, each.new) if entry.is_file
    }
    large = {id for id, size in sizes(root, blobs).items() if size > LARGE_BYTES}
    for number, (path, before, after) in enumerate(changed):
        if {before.id, after.id} & large and before.id != after.id:
            tree = with_entries(root, old, ((each.path, each.new) for each in changed[:number]))
            for entry in dict.fromkeys([Entry("000000", "0" * len(after.id)), after]):
                flag = "--binary" if entry.exists else "--full-index"
                yield tree, (tree := with_entries(root, tree, [(path, entry)])), flag

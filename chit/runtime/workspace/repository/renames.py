"""The difference between two trees for a person to read, in which a renamed file is one file."""

from pathlib import Path
from typing import IO, Literal, NamedTuple

from chit.runtime.workspace.repository.comparing import compare
from chit.runtime.workspace.repository.entries import split
from chit.runtime.workspace.repository.patches import write_diff

Status = Literal["added", "modified", "deleted", "renamed"]
_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}
_FIND_RENAMES = ("-M", "-l1000")


class ChangedFile(NamedTuple):
    """A binary file has no line counts."""

    status: Status
    path: str
    old_path: str | None
    insertions: int | None
    deletions: int | None


def write_with_renames(root: Path, old: str, new: str, file: IO[bytes]) -> list[ChangedFile]:
    """Write the diff, and give its files in its order."""
    write_diff(root, old, new, file, *_FIND_RENAMES)
    listed = compare(root, "-z", "--raw", "--numstat", *_FIND_RENAMES, old, new)
    named: list[tuple[Status, str, str | None]] = []
    counts: list[tuple[int | None, int | None]] = []
    for record in (records := iter(split(listed))):
        if record.startswith(":"):
            status = _STATUSES.get(record.split()[-1][0], "modified")
            old_path = next(records) if status == "renamed" else None
            named.append((status, next(records), old_path))
            continue
        added, removed, path = record.split("\t", 2)
        counts.append((None, None) if added == "-" else (int(added), int(removed)))
        if not path:  # A rename, whose two paths follow.
            next(records), next(records)
    return [ChangedFile(*names, *lines) for names, lines in zip(named, counts, strict=True)]

"""A diff, a page at a time. The file is mapped, so its size costs no memory."""

import mmap
import re
from bisect import bisect_right
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from chit.base.errors import ChitError, UsageError
from chit.base.json_values import Json, present
from chit.base.plain_text import unbroken
from chit.views.change import ChangedFile, Diff, TreePair
from chit.views.run import RunView

PAGE_LINES = 1_000
PAGE_BYTES = 300_000
PAGE_FILES = 100
LONGEST_LINE = 2_000

_MOST_DIFFS_KEPT = 16
_WINDOW_BYTES = 16 << 20
_FILE = b"\ndiff --git "
_HUNK = re.compile(rb"@@ -(\d+)\S* \+(\d+)")
_CURSOR = re.compile(r"(\d{1,15})(?:-(\d{1,15})-(\d{1,15}))?")
_UNUSUAL_MODE = re.compile(rb"old mode|new mode|new file mode (?!100644)")
_BINARY = (b"GIT binary patch", b"Binary files")


@dataclass
class _Cursor:
    """A line of the patch and, inside a hunk, its numbers in the old and the new file."""

    offset: int
    numbers: tuple[int, int] | None = None

    def __str__(self) -> str:
        return "-".join(map(str, (self.offset, *(self.numbers or ()))))


def of_run(view: RunView, at: str) -> Json:
    if not view.change:
        raise ChitError(f"{view.id} has no patch")
    file = str(view.patch_file) if view.patch else None
    return between(view.run.root, view.change, at, view.flagged) | {"file": file}


def between(root: Path, trees: TreePair, at: str, flagged: Container[str] = ()) -> Json:
    """One page of a diff. `at` is a cursor that an earlier page gave, or empty."""
    if not (found := _CURSOR.fullmatch(at or "0")):
        raise UsageError("`at` in the address is not a place in a patch", "remove it")
    cursor = _Cursor(int(found[1]), (int(found[2]), int(found[3])) if found[2] else None)
    diff, starts = _prepared(root, trees)
    with _mapped(diff) as text:
        cursor.offset = min(cursor.offset, len(text) - 1)
        return _page(diff.files, flagged, text, starts, cursor)


@lru_cache(_MOST_DIFFS_KEPT)
def _prepared(root: Path, trees: TreePair) -> tuple[Diff, list[int]]:
    if not (diff := Diff(root, trees)).files:
        raise ChitError("no file differs")
    with _mapped(diff) as text:
        return diff, _file_starts(text)


def _mapped(diff: Diff) -> mmap.mmap:
    return mmap.mmap(diff.text.fileno(), 0, access=mmap.ACCESS_READ)


def _file_starts(text: mmap.mmap) -> list[int]:
    starts, header, at = [0], _line(text, 0)[0], 0
    while at := _find(text, _FILE, at) + 1:
        previous, header = header, _line(text, at)[0]
        if header != previous:  # A file that becomes a link is deleted and added under one name.
            starts.append(at)
    return starts


def _find(text: mmap.mmap, wanted: bytes, start: int) -> int:
    """As `find`, a window at a time, so that what has been passed does not stay in memory."""
    for at in range(start, len(text), _WINDOW_BYTES):
        if (found := text.find(wanted, at, at + _WINDOW_BYTES + len(wanted))) >= 0:
            return found
        text.madvise(mmap.MADV_DONTNEED)
    return -1


def _page(
    files: Sequence[ChangedFile],
    flagged: Container[str],
    text: mmap.mmap,
    starts: list[int],
    cursor: _Cursor,
) -> Json:
    def change(index: int) -> Json:
        status, path, old_path, insertions, deletions = files[index]
        return {
            "status": status,
            "path": unbroken(path),
            **present(oldPath=old_path and unbroken(old_path)),
            "insertions": insertions,
            "deletions": deletions,
            "flagged": path in flagged or old_path in flagged,
            "at": str(starts[index]),
        }

    ends = [*starts[1:], len(text)]
    begin, first = cursor.offset, bisect_right(starts, cursor.offset) - 1
    sections: list[Json] = []
    lines_left, bytes_left = PAGE_LINES, PAGE_BYTES
    for index in range(first, min(first + PAGE_FILES, len(starts))):
        if min(lines_left, bytes_left) <= 0:
            break
        lines: list[Json] = []
        sections.append(
            change(index) | {"continued": cursor.offset > starts[index], "lines": lines}
        )
        while cursor.offset < ends[index] and min(lines_left, bytes_left) > 0:
            if line := _advance(text, cursor, ends[index]):
                lines.append(line)
                lines_left, bytes_left = lines_left - 1, bytes_left - len(line["text"])
    listed = range(start := first - first % PAGE_FILES, min(start + PAGE_FILES, len(starts)))
    return {
        "total": len(files),
        "files": [change(index) for index in listed],
        "filesBefore": str(starts[start - PAGE_FILES]) if start else None,
        "filesAfter": str(starts[listed.stop]) if listed.stop < len(starts) else None,
        "sections": sections,
        "range": [begin, cursor.offset, len(text)],
        "after": str(cursor) if cursor.offset < len(text) else None,
    }


def _line(text: mmap.mmap, at: int) -> tuple[bytes, int]:
    """The start of the line at an offset, and the offset of the next."""
    end = text.find(b"\n", at) + 1 or len(text)
    return text[at : min(end, at + LONGEST_LINE)].removesuffix(b"\n"), end


def _advance(text: mmap.mmap, cursor: _Cursor, file_end: int) -> Json | None:
    """Move past one line, and give it unless it is a header that says nothing new."""
    at = cursor.offset
    line, cursor.offset = _line(text, at)
    shown = line.decode(errors="replace").replace("\r", "\N{SYMBOL FOR CARRIAGE RETURN}")
    if (rest := cursor.offset - at - len(line) - 1) > 0:
        shown += f" ... and {rest:,} more bytes"
    if hunk := _HUNK.match(line):
        cursor.numbers = int(hunk[1]), int(hunk[2])
        return {"kind": "hunk", "text": shown}
    if line.startswith(_FILE[1:]):
        cursor.numbers = None
    if line.startswith(_BINARY):
        cursor.offset = file_end
        return {"kind": "remark", "text": "A binary file"}
    if not cursor.numbers:
        return {"kind": "remark", "text": shown} if _UNUSUAL_MODE.match(line) else None
    (old, new), mark = cursor.numbers, shown[:1]
    if mark == "\\":
        return {"kind": "remark", "text": shown[2:]}
    cursor.numbers = old + (mark != "+"), new + (mark != "-")
    return {
        "kind": {"+": "added", "-": "removed"}.get(mark, "same"),
        "text": shown[1:],
        "old": None if mark == "+" else old,
        "new": None if mark == "-" else new,
    }

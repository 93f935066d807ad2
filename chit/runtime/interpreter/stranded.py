"""Stranded files: what a writer changed that no patch can carry, since git ignores it.

No check sees them, so they decide nothing. But a `.env` or a `lib/` may be real work that was paid
for, so each is saved with the run and named in its receipt.
"""

import filecmp
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from chit.runtime.record.events import Address, Stranded
from chit.runtime.record.naming import step_path
from chit.runtime.record.recorder import Recorder
from chit.runtime.workspace.workplace import Workplace
from chit.system.files import replacing

_MOST_FILES = 200
_LARGEST_SAVED_BYTES = 1 << 20


class StrandedFiles:
    """Those of one lane. Its writers run alone, so what changes while one runs is its work."""

    def __init__(self, recorder: Recorder, lane: Address, place: Workplace) -> None:
        self._recorder = recorder
        self._lane = lane
        self._place = place
        self._before: dict[str, int | None] = {}

    def before_writer(self) -> None:
        self._before = self._stamps()
        self._place.begin_writing()

    def snapshot(self) -> str:
        """Gives the tree, and records what a writer, even one that was killed, left outside it."""
        if not self._place.is_marked:
            return self._place.snapshot()
        tree, uncaptured = self._place.survey()
        known = self._stamps()
        # Of those known, it may have deleted one again, or had git stop ignoring it.
        taken_back = {
            path
            for path, stamp in known.items()
            if (path not in uncaptured if stamp else self._before.get(path))
        }
        new = self._save([p for p, is_new in uncaptured.items() if is_new and p not in taken_back])
        if new or taken_back:
            self._record(known.keys() - taken_back | set(new))
        self._place.end_writing()
        return tree

    def drop_those_in(self, folder: Path) -> None:
        """Those that a build or an install has made there too, byte for byte, are nobody's work."""
        if paths := self._recorder.receipt.lanes[self._lane].stranded:
            same, *_ = filecmp.cmpfiles(self._saved, folder, paths, shallow=False)
            if same:
                self._record(set(paths) - set(same))

    @property
    def _saved(self) -> Path:
        return self._recorder.run.left_out / step_path(self._lane)

    def _stamps(self) -> dict[str, int | None]:
        """The ctime of each file that is stranded so far, or None if it is not here."""
        names = self._recorder.receipt.lanes[self._lane].stranded
        paths = {name: self._place.path / name for name in names}
        return {n: p.lstat().st_ctime_ns if os.path.lexists(p) else None for n, p in paths.items()}

    def _record(self, paths: Iterable[str]) -> None:
        self._recorder.record(Stranded(paths=tuple(sorted(paths)), lane=self._lane))

    def _save(self, paths: list[str]) -> list[str]:
        """Copy them to the run. Small folders go first, or a build would crowd them out."""
        sizes = Counter(path.partition("/")[0] for path in paths)
        chosen = sorted(paths, key=lambda path: sizes[path.partition("/")[0]])[:_MOST_FILES]
        if len(chosen) < len(paths):
            self._recorder.note(
                f"A writer changed more than {_MOST_FILES} ignored files. The rest were not saved."
            )
        for path in chosen:
            source = self._place.path / path
            copy = self._saved / path
            with suppress(OSError):
                if not source.is_symlink() and source.stat().st_size <= _LARGEST_SAVED_BYTES:
                    with source.open("rb") as content, replacing(copy) as file:
                        shutil.copyfileobj(content, file)
        return chosen

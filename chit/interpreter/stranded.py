"""Writers' work that the patch cannot carry, although the checks may have relied on it."""

import os
import shutil
from collections import Counter
from contextlib import suppress

from chit.runs.events import Stranded
from chit.runs.recorder import Recorder
from chit.system.files import replacing
from chit.workspace.workplace import Workplace

_MOST_FILES = 200
_LARGEST_SAVED_BYTES = 1 << 20


class StrandedFiles:
    """Writers run alone, so what changes while one runs is its work."""

    def __init__(self, recorder: Recorder, place: Workplace) -> None:
        self._recorder = recorder
        self._place = place
        self._there: set[str] = set()

    def before_writer(self) -> None:
        known = self._recorder.receipt.stranded
        self._there = {path for path in known if os.path.lexists(self._place.path / path)}
        self._place.begin_writing()

    def snapshot(self) -> str:
        """The tree. If a writer has been at work, even in an earlier life, the rest is recorded."""
        if not self._place.is_marked:
            return self._place.snapshot()
        (tree, uncaptured), known = self._place.survey(), self._recorder.receipt.stranded
        new = self._save([path for path, is_new in uncaptured.items() if is_new])
        # It may have deleted one again, or had git stop ignoring it.
        still = [path for path in known if path in uncaptured or path not in self._there]
        if new or still != known:
            self._recorder.record(Stranded(paths=tuple(sorted({*still, *new}))))
        self._place.end_writing()
        return tree

    def _save(self, paths: list[str]) -> list[str]:
        """Those of the smallest folders first, so that a build does not crowd out one by hand."""
        sizes = Counter(path.partition("/")[0] for path in paths)
        chosen = sorted(paths, key=lambda path: sizes[path.partition("/")[0]])[:_MOST_FILES]
        if len(chosen) < len(paths):
            self._recorder.note(
                f"A writer changed more than {_MOST_FILES} ignored files. The rest were not saved."
            )
        for path in chosen:
            source, copy = self._place.path / path, self._recorder.run.left_out / path
            with suppress(OSError):
                if not source.is_symlink() and source.stat().st_size <= _LARGEST_SAVED_BYTES:
                    with source.open("rb") as content, replacing(copy) as file:
                        shutil.copyfileobj(content, file)
        return chosen

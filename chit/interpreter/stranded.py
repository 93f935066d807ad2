"""Agents' work that the patch cannot carry, although the checks may have relied on it."""

import shutil
from contextlib import suppress

from chit.runs.receipt import Receipt
from chit.system.files import replacing
from chit.workspace.workplace import Workplace

_MOST_FILES = 200
_LARGEST_SAVED_BYTES = 1 << 20


def save_stranded(receipt: Receipt, place: Workplace) -> tuple[str, ...]:
    """The ignored files and dependencies that agents wrote. Each is copied beside the receipt.

    A file is an agent's if it last changed during a call and outside every check. That takes one
    look at the end, where a look after each step would cost a scan of the dependencies each.
    """
    spans = {
        kind: [
            range(step.started.at, step.started.at + receipt.step_elapsed_ms(step) + 1)
            for step in receipt.steps.values()
            if step.started.step_kind == kind
        ]
        for kind in ("call", "check")
    }
    stranded: list[str] = []
    for path, changed_at in place.uncaptured_files() if spans["call"] else ():
        if not any(changed_at in span for span in spans["call"]):
            continue
        if any(changed_at in span for span in spans["check"]):
            continue
        stranded.append(path)
        source = place.path / path
        with suppress(OSError):
            if not source.is_symlink() and source.stat().st_size <= _LARGEST_SAVED_BYTES:
                with source.open("rb") as file, replacing(receipt.run.left_out / path) as copy:
                    shutil.copyfileobj(file, copy)
        if len(stranded) == _MOST_FILES:
            break
    return tuple(stranded)

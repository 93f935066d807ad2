"""`check --fix`: each fix that leaves no doubt is made, until there is none."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chit.base.diagnostics import Diagnostic
from chit.base.errors import ChitError
from chit.base.fixes import Respell
from chit.base.wording import quote
from chit.compiler.fixing.edits import Edit
from chit.compiler.fixing.trial import FixTrials
from chit.system.files import rewrite

_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


@dataclass(frozen=True)
class Fixed:
    fault: Diagnostic
    edit: Edit


def apply_fixes(trials: FixTrials, may_change: Callable[[Path], bool]) -> list[Fixed]:
    """Make the fixes one at a time, since one may uncover or settle another. Then save them."""
    fixed: list[Fixed] = []
    seen: set[tuple[str, str]] = set()  # No two fixes may undo each other for ever.
    doubted: set[Diagnostic] = set()
    tried_all = True
    while True:
        for fault in trials.before.diagnostics:
            if fault in doubted:
                tried_all = False
            elif (edit := _sure_edit(trials, fault, may_change)) and _is_new(edit, seen):
                fixed.append(Fixed(fault, edit))
                trials, tried_all = trials.after(edit), True
                break
            else:
                doubted.add(fault)
        else:
            if tried_all:
                break
            doubted, tried_all = set(), True  # A later fix may have settled a doubt.
    originals = {trials.path(each.edit.source): each.edit.source for each in reversed(fixed)}
    saved = {
        path: _encoded_like(path, source.content, trials.unsaved[path])
        for path, source in originals.items()
    }
    for path, data in saved.items():
        rewrite(path, data)
    return fixed


def _sure_edit(
    trials: FixTrials, fault: Diagnostic, may_change: Callable[[Path], bool]
) -> Edit | None:
    if not (fault.fixes and may_change(trials.path(fault.location.source))):
        return None
    fix = fault.fixes[0]
    if isinstance(fix, Respell) and not fix.clear:
        return None
    offer = trials.offer(fault, fix)
    return offer.edit if offer and not offer.doubt else None


def _is_new(edit: Edit, seen: set[tuple[str, str]]) -> bool:
    seen.add((edit.source.name, edit.source.content))
    return (edit.source.name, edit.result) not in seen


def _encoded_like(path: Path, old: str, new: str) -> bytes:
    """The new text in the file's own encoding, with a byte-order mark if it has one."""
    data = path.read_bytes()
    for encoding in _ENCODINGS:
        for mark in ("", "\ufeff"):
            if data == (mark + old).encode(encoding, "surrogatepass"):
                return (mark + new).encode(encoding, "surrogatepass")
    raise ChitError(
        f"{quote(str(path))} has changed since it was read", "nothing was fixed; try again"
    )

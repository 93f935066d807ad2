"""A fix is tried before it is offered: all is compiled again, with the edit made in memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from chit.base.diagnostics import Diagnostic, Location, Source
from chit.base.errors import ChitError
from chit.base.fixes import Fix, Punctuation, Respell
from chit.compiler.config.files import join, real_path
from chit.compiler.fixing.edits import Edit, edits_for
from chit.compiler.fixing.grants import grant, is_harmless
from chit.compiler.survey import Survey
from chit.compiler.syntax.spans import offsets

Surveyor = Callable[[Mapping[Path, str]], Survey]
"""Checks the same targets each time, with this text in place of those files."""

_BUDGET = 50_000
"""How much a report may compile again to try its fixes, in about the work of one key."""
_NO_KEY = "zqzqzq"
"""A key that is taken for no other."""


@dataclass(frozen=True)
class Offer:
    """An edit that removes its fault and brings no other."""

    edit: Edit
    doubt: str | None
    """Why only a person may make it. None if it has one clear meaning and grants nothing."""


@dataclass(frozen=True)
class FixTrials:
    """Tries fixes on one version of the files."""

    surveyor: Surveyor
    cwd: Path
    """The folder that the names of files in diagnostics start from."""
    unsaved: Mapping[Path, str] = field(default_factory=dict)
    _latest: dict[Edit, "FixTrials"] = field(default_factory=dict, init=False)

    @cached_property
    def before(self) -> Survey:
        return self.surveyor(self.unsaved)

    def path(self, source: Source) -> Path:
        return real_path(join(self.cwd, source.name))

    def after(self, edit: Edit) -> "FixTrials":
        """The version with an edit. The last two are kept, as one that held is wanted again."""
        if edit not in self._latest:
            if len(self._latest) > 1:
                del self._latest[next(iter(self._latest))]
            unsaved = {**self.unsaved, self.path(edit.source): edit.result}
            self._latest[edit] = FixTrials(self.surveyor, self.cwd, unsaved)
        return self._latest[edit]

    def offers(self, fault: Diagnostic) -> Iterator[Offer]:
        """The fault's fixes that hold, the likeliest first."""
        return (offer for fix in fault.fixes if (offer := self.offer(fault, fix)))

    def first_offers(self, faults: Iterable[Diagnostic]) -> dict[Diagnostic, Offer]:
        """The likeliest fix of each fault, within a budget, since each costs a compilation."""
        origins, found = self.before.origins.values(), self.before.diagnostics
        sources = {each.location.source for each in found}
        size = sum(len(origin.locations) for origin in origins) + 5 * len(found)
        size += sum(len(source.content) for source in sources) // 50
        tried = islice((each for each in faults if each.fixes), 1 + _BUDGET // (size + 100))
        return {fault: offer for fault in tried if (offer := next(self.offers(fault), None))}

    def offer(self, fault: Diagnostic, fix: Fix) -> Offer | None:
        for edit in edits_for(fix, fault.location):
            try:
                after = self.after(edit).before
                if self._is_better(fault, fix, edit, after):
                    return Offer(edit, self._doubt(fault.location, fix, edit, after))
            except ChitError:  # With that edit, a target is no longer there.
                continue
        return None

    def _is_better(self, fault: Diagnostic, fix: Fix, edit: Edit, after: Survey) -> bool:
        def mark(each: Diagnostic, move: bool) -> tuple[object, ...]:
            source, start = each.location.source, offsets(each.location)[0]
            moved = edit.moved(start) if move and source == edit.source else start
            return each.rule, each.message, source, moved

        now = {mark(each, move=False): each for each in after.diagnostics}
        if mark(fault, move=True) in now:
            return False
        if isinstance(fix, Punctuation):  # The file could not be read, which hid all the rest.
            return True
        known = {mark(each, move=True) for each in self.before.diagnostics}
        new = (each for key, each in now.items() if key not in known)
        return not any(_is_brought(each, fault.location, fix, edit) for each in new)

    def _doubt(self, place: Location, fix: Fix, edit: Edit, after: Survey) -> str | None:
        if isinstance(fix, Punctuation):  # It changes no value.
            return None
        before = self.before
        if isinstance(fix, Respell) and place.on_key:
            place = replace(place, path=(*place.path[:-1], fix.meant))
            if not is_harmless(place):
                # The compiler reads a misspelt key as the one meant. Here it must not count.
                blank = replace(edit, splices=(edit.splices[0]._replace(text=_NO_KEY),))
                before = self.after(blank).before
        if granted := grant(before, after, place):
            return granted
        return "something else may be meant" if isinstance(fix, Respell) and not fix.clear else None


def _is_brought(new: Diagnostic, place: Location, fix: Fix, edit: Edit) -> bool:
    """Whether a new fault is the edit's doing, and was not only hidden behind the old one.

    It is if it points at the new text, or names the new value, unless it is a slip of its own.
    """
    start, last = edit.splices[0].start, edit.splices[-1]
    end = edit.moved(last.start) + len(last.text)

    def touches(location: Location) -> bool:
        if location.source != edit.source:
            return False
        first, past = offsets(location)
        return first < end and start < past

    if any(touches(each.location) for each in new.related):
        return True
    if not isinstance(fix, Respell):
        return touches(new.location)
    slips = [each.written for each in new.fixes if isinstance(each, Respell)]
    if new.fixes and not any(fix.meant in written for written in slips):
        return False
    names_it = re.search(rf"(?<![\w-]){re.escape(fix.meant)}(?![\w-])", new.message)
    return touches(new.location) or (bool(names_it) and not place.on_key)

"""Sparing a call whose answer is known: one key for a call, and the two places to look it up.

A key covers who is asked, what, and about which files. With `--reuse`, a call is taken from an
earlier run that had the same key in the same place. In any run, a review that passed is not asked
again under its key.
"""

import hashlib
import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from chit.ir.agents import Profile
from chit.ir.program import Call
from chit.runtime.interpreter.conditions import passes
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Outcome
from chit.runtime.record.events import Address, StepFinished
from chit.runtime.record.fold import StepRecord
from chit.runtime.record.naming import step_path
from chit.runtime.record.receipt import Receipt
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.entries import differences
from chit.system.git import GitError
from chit.system.journal import fields_of

_WHOLE_DIFF = re.compile(r"(?<=<run>/diffs/)[0-9a-f]+-[0-9a-f]+")


class Known(NamedTuple):
    """A call's result, with the run that it is from."""

    run: str
    outcome: Outcome
    agent: dict[str, str]


class Reuse:
    def __init__(self, receipt: Receipt, earlier: Sequence[Receipt], checkout: str | None) -> None:
        """`checkout` is the tree of the user's files, for a run that only reads them."""
        self._receipt = receipt
        self._earlier = earlier
        self._checkout = checkout
        self._hashing = threading.Lock()
        self._files: dict[tuple[str, ...], str] = {}

    def key(self, frame: Frame, step: Call, prompt: str, tree: str | None) -> str | None:
        """None if the reply rests on what no key can cover: a session, or files outside git."""
        agent, ready, run = frame.program.agents[step.agent], self._receipt.ready, self._receipt.run
        tree = self._checkout if ready.place == "checkout" else tree
        if agent.session or not tree:
            return None
        for path, name in ((run.folder, "<run>"), (frame.lane.place.path, "<tree>")):
            prompt = prompt.replace(str(path), name)
        # The files that define the program count only as far as the run itself has changed them.
        base = ready.base.tree if ready.base and ready.place != "checkout" else tree
        edits = differences(run.root, base, tree) if base != tree else []
        parts = (
            [_of_profile(profile) for profile in agent.profiles],
            (agent.permission, agent.shell, frame.program.folder),
            (agent.address(_WHOLE_DIFF.sub("", prompt)), step.schema),
            self._of_files(frame),
            trees.digest_without(run.root, tree, ready.sources),
            [(each.path, each.new) for each in edits if each.path in ready.sources],
        )
        submodules = ready.base.submodules if ready.base else {}  # No tree has edits inside them.
        return hashlib.sha256(
            json.dumps([*parts, *sorted(submodules.items())]).encode()
        ).hexdigest()

    def find(self, frame: Frame, step: Call, address: Address, key: str | None) -> Known | None:
        """A writer's result has the tree that its edits make of the lane's as `left`."""
        writes = frame.program.agents[step.agent].writes
        for record, result in _results(self._receipt, None if writes else key, address):
            outcome = Outcome.recorded(self._receipt.run, result)
            if passes(frame.plan, step.id, outcome):
                return Known(self._receipt.id, outcome, record.started.agent)
        found = ((run, *each) for run in self._earlier for each in _results(run, key, address))
        for earlier, record, result in found:
            is_whole = not (writes and earlier.lane_at(result.address).refused)
            if is_whole and _place(result.address) == _place(address):
                with suppress(FileNotFoundError, GitError):  # That run has been cleaned up since.
                    outcome = Outcome.recorded(earlier.run, result)
                    if not writes:
                        return Known(earlier.id, outcome, record.started.agent)
                    if left := self._edited(frame.lane.tree, record.started.tree, result.tree):
                        return Known(earlier.id, replace(outcome, left=left), record.started.agent)
        return None

    def _edited(self, tree: str | None, before: str | None, after: str | None) -> str | None:
        """A tree with a writer's edits, unless one is to a file that has been edited since."""
        if not (tree and before and after):
            return None
        root = self._receipt.run.root
        edits = differences(root, before, after)
        if {each.path for each in differences(root, before, tree)} & {each.path for each in edits}:
            return None
        if tree == before:
            return after
        return trees.with_entries(root, tree, ((each.path, each.new) for each in edits))

    def _of_files(self, frame: Frame) -> list[str]:
        """A digest of each `file[]` input, which may be ignored or outside the checkout."""
        given = (value for holder in frame.holders() for value in holder.inputs.values())
        lists = [tuple(value) for value in given if isinstance(value, list)]
        with self._hashing:
            for paths in set(lists) - self._files.keys():
                self._files[paths] = _digest_of(paths)
        return [self._files[paths] for paths in lists]


def _results(
    receipt: Receipt, key: str | None, address: Address
) -> Iterator[tuple[StepRecord, StepFinished]]:
    """Those that the step at this address has had under a key, in any iteration."""
    for each in list(receipt.keyed.get((key or "", step_path(address)), ())):
        record = receipt.steps[each]
        if record.started.key == key and record.result and record.result.status == "ok":
            yield record, record.result


def _place(address: Address) -> list[tuple[int, str, int]]:
    """Its steps, branches and iterations, whichever renewal or rerun it was."""
    return [(part.iteration, part.step, part.branch) for part in address]


def _of_profile(profile: Profile) -> object:
    """Without its time limits, which decide only whether a reply comes."""
    return fields_of(replace(profile, call_timeout=None, no_progress_timeout=None))


def _digest_of(paths: tuple[str, ...]) -> str:
    digest = hashlib.sha256()
    for top in map(Path, paths):
        for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
            if path.is_file() and ".git" not in path.relative_to(top).parts:
                with suppress(OSError), path.open("rb") as file:
                    digest.update(os.fsencode(path.relative_to(top)) + b"\0")
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

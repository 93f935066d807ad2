"""A tree with its tests as the base had them, on which a patch's checks are tried once more."""

import re
from pathlib import Path

from chit.base.globs import matches
from chit.ir.program import Program
from chit.runtime.workspace import ecosystems
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.entries import (
    Difference,
    Entry,
    content_of,
    differences,
    new_blob,
)


def with_old_tests(root: Path, program: Program, base: str, tree: str) -> tuple[str, list[str]]:
    """That tree, and the files in which it is not the given one."""
    named = _test_paths(program)
    patterns = ecosystems.TESTS if named is None else named
    restored: dict[str, Entry] = {}
    for change in (each for each in differences(root, base, tree) if each.old.exists):
        if any(matches(pattern, change.path) for pattern in patterns):
            restored[change.path] = change.old
        elif named is None and (entry := _with_old_inner_tests(root, change)):
            restored[change.path] = entry
    return trees.with_entries(root, tree, restored.items()) if restored else tree, [*restored]


def _test_paths(program: Program) -> list[str] | None:
    """Its own `testPaths`, or else those of the routines that it nests, if any has them."""
    for members in ([program], program.family):
        policies = (member.change_policy for member in members)
        given = [each.test_paths for each in policies if each and each.test_paths is not None]
        if given:
            return [pattern for patterns in given for pattern in patterns]
    return None


def _with_old_inner_tests(root: Path, change: Difference) -> Entry | None:
    """The new code of a source file with its old tests, if it had any and they have changed."""
    pattern = ecosystems.INNER_TESTS.get(Path(change.path).suffix)
    if not (pattern and change.old.is_file and change.new.is_file):
        return None
    old, new = (content_of(root, entry.id) for entry in (change.old, change.new))
    tests = re.findall(pattern, old)
    if not tests or tests == re.findall(pattern, new):
        return None
    mixed = b"\n".join([re.sub(pattern, b"", new), *tests, b""])
    return change.new._replace(id=new_blob(root, mixed))

"""Opens a runner for a Program's commands, in a run or outside any."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from chit.base.file_names import STORE_NAME
from chit.ir.program import Program, SandboxSettings
from chit.runtime.interpreter.checks.preflight import (
    checks_by_folder,
)
from chit.runtime.interpreter.checks.runner import Runner
from chit.runtime.workspace.checks.build_caches import Caching
from chit.runtime.workspace.checks.confinement import Confinement
from chit.runtime.workspace.checks.sandbox import checks_sandbox
from chit.runtime.workspace.checks.turns import Turns
from chit.runtime.workspace.repository.base import Base
from chit.runtime.workspace.repository.identity import first_path
from chit.runtime.workspace.repository.index import ignored_in_checkout
from chit.runtime.workspace.sandbox.dependencies import Needs
from chit.runtime.workspace.sandbox.mirror import SharedScans
from chit.runtime.workspace.sandbox.own_repository import UsersGit
from chit.runtime.workspace.workplace import Workplace
from chit.system.git import worktrees
from chit.system.processes.children import Children
from chit.system.stop import Stop


@contextmanager
def runner_at(
    root: Path, base: Base, program: Program, owner: str, stop: Stop, *, untrusted: bool
) -> Iterator[Runner]:
    """One outside any run. Its sandbox is filled at the base, and is not yet set up."""
    caches = Caching(paths_to_cache(program), lasts=not untrusted)
    with (
        checks_sandbox(root, base, needs_of(program, root), caches) as place,
        open_runner(root, owner, program, place, untrusted=untrusted) as runner,
    ):
        place.fill(stop, at_base=True)
        yield runner


@contextmanager
def open_runner(
    root: Path,
    owner: str,
    program: Program,
    place: Workplace,
    locks: Iterable[int] = (),
    *,
    untrusted: bool,
) -> Iterator[Runner]:
    """With the child processes of a lane, which hold these locks until they are dead."""
    with closing(Turns(root if checks_by_folder(program) else None)) as turns:
        held = sorted({*locks, *place.lock_descriptors, *turns.descriptors})
        with Children(str(first_path(root) / STORE_NAME / "runs" / owner), held) as children:
            jail = Confinement(root, place, Path(children.scratch), not untrusted)
            yield Runner(program, place, children, jail, turns, untrusted)
            jail.empty_temporary()  # Which is quicker here than in a keeper.


def needs_of(program: Program, root: Path) -> Needs:
    ignored, copy = ignored_in_checkout(root), paths_to_copy(program)
    return Needs(ignored, worktrees(root), program.folder, copy, SharedScans(), UsersGit(root))


def paths_to_cache(program: Program) -> list[str]:
    return _from_root(program, lambda each: each.cache)


def paths_to_copy(program: Program) -> list[str]:
    return _from_root(program, lambda each: each.copy)


def _from_root(program: Program, paths: Callable[[SandboxSettings], Iterable[str]]) -> list[str]:
    return [
        os.path.normpath(f"{member.folder}/{path}")
        for member in program.family
        for path in paths(member.sandbox)
    ]

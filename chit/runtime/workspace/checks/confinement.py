"""What a check may touch, given its routine's rights: the terms of its jail, and its variables."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from chit.base.file_names import STORE_NAME
from chit.ir.program import Rights
from chit.runtime.workspace import ecosystems
from chit.runtime.workspace.checks import credentials
from chit.runtime.workspace.checks.sandbox import ChecksSandbox
from chit.runtime.workspace.checks.tool_caches import tool_caches
from chit.runtime.workspace.repository import lfs
from chit.runtime.workspace.repository.folders import common_git_folder
from chit.runtime.workspace.sandbox.pool import pool_of, pools
from chit.runtime.workspace.workplace import Workplace
from chit.system.files import cache_home, private_folder, remove, write_private
from chit.system.git import outside_git
from chit.system.jail.choice import find_jail
from chit.system.jail.terms import Access, Terms

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/var/folders")


class Confinement:
    """That of the commands in one place, which is the checks' sandbox or else the checkout."""

    def __init__(self, root: Path, place: Workplace, scratch: Path, caches_last: bool) -> None:
        """`scratch` is a private folder that goes when the run does."""
        self._root = root
        self._place = place
        self._scratch = scratch.resolve()
        self._caches = pool_of(root) / "tools" if caches_last else self._scratch / "tools"
        self._temporary = self._scratch / "tmp"
        self._users = outside_git()

    def around(
        self, argv: Sequence[str], folder: str, rights: Rights
    ) -> tuple[list[str], dict[str, str]]:
        """The command and the variables with which a program has these rights and no more."""
        env = {**self._place.env, "PWD": str(self._place.path / folder)}
        if self._place.restores:  # A config that mise trusts by its path is trusted here too.
            trusted = (env.get("MISE_TRUSTED_CONFIG_PATHS"), str(self._place.path))
            env["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join(filter(None, trusted))
        if not rights.jail:
            return list(argv), env
        shown = [self._path(name, folder) for name in rights.secrets]
        hidden = [path for path in self._stores if not any(map(path.is_relative_to, shown))]
        ours = dict(self._tool_variables)
        ours["TMPDIR"] = str(private_folder(self._temporary))
        if credentials.npmrc(self._users).resolve() in hidden:
            ours["npm_config_userconfig"] = str(self._npmrc)
        dropped = {*credentials.VARIABLES, *map(str.upper, ours)} - {*rights.secrets}
        env = {name: value for name, value in env.items() if name not in dropped} | ours

        paths = dict(self._usual_terms)
        paths |= dict.fromkeys(hidden, "hidden")
        for path in shown:
            if path.exists() and any(map(path.is_relative_to, hidden)):
                paths[path] = "read"
        for path in (self._path(name, folder) for name in rights.writable):
            paths[path if path.exists() else private_folder(path)] = "write"
        guarded = () if self._place.restores else records(self._root)
        terms = Terms(paths, rights.network, guarded)
        return find_jail(rights.network).around(argv, terms), env

    def empty_temporary(self) -> None:
        remove(self._temporary)

    def _path(self, written: str, folder: str) -> Path:
        return (self._root / folder / os.path.expanduser(written)).resolve()  # noqa: PTH111

    @cached_property
    def _stores(self) -> list[Path]:
        return [path.resolve() for path in credentials.stores(self._users)]

    @cached_property
    def _tool_variables(self) -> dict[str, str]:
        if isinstance(self._place, ChecksSandbox):
            projects = self._place.dependencies.projects
        else:
            projects = [self._root, *self._root.glob("*/")]
        return ecosystems.settings(projects) | tool_caches(self._caches, self._users, projects)

    @cached_property
    def _npmrc(self) -> Path:
        write_private(
            path := self._scratch / "npmrc", credentials.npmrc_without_login(self._users) or b""
        )
        return path

    @cached_property
    def _usual_terms(self) -> dict[Path, Access]:
        """Temporary folders are open, but not what the user or chit keeps in one."""
        named = (*_TEMPORARY, tempfile.gettempdir())
        temporary = {Path(name).resolve() for name in named if Path(name).is_dir()}
        paths: dict[Path, Access] = dict.fromkeys(temporary, "write")
        for kept in (path.resolve() for path in self._kept() if path.exists()):
            # With the whole of the folder that it is in, which may hold its neighbours.
            holders = (each for each in (kept, *kept.parents) if each.parent in temporary)
            paths |= dict.fromkeys([kept, *holders], "read")
        # A path that a writer has hard-coded must not lead to what it left in its own sandbox.
        paths[private_folder(pools())] = "hidden"
        if isinstance(self._place, ChecksSandbox):
            paths[self._place.slot.home] = "read"
        return paths | {path.resolve(): "write" for path in self._own() if path.exists()}

    def _kept(self) -> Iterator[Path]:
        yield from (Path.home(), cache_home(), cache_home().parent, Path(sys.prefix), self._root)
        if isinstance(self._place, ChecksSandbox):
            dependencies = self._place.dependencies
            yield from (common_git_folder(self._root), *dependencies.checkouts)
            yield from filter(None, [dependencies.venv])

    def _own(self) -> Iterator[Path]:
        yield from (self._place.path, self._caches, self._temporary)
        if isinstance(self._place, ChecksSandbox):
            copies = self._place.dependencies.copies.values()
            yield self._place.repository.folder
            yield from (path for path in copies if path.parent == self._place.slot.home)
        else:
            yield lfs.store(self._root)


def records(root: Path) -> tuple[Path, ...]:
    """What a jailed program must not write, although it is in the tree."""
    return tuple(filter(Path.exists, (root / ".git", root / STORE_NAME)))

"""Where a checkout's records are kept, and which runs there are."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from chit.base.actions import Action, Help
from chit.base.errors import ChitError, UsageError
from chit.base.file_names import STORE_NAME
from chit.runtime.record import links
from chit.runtime.record.run import Run
from chit.runtime.workspace.repository.folders import (
    find_git_folder,
    git_folder,
    home_in,
    homes_left_behind,
)
from chit.runtime.workspace.repository.identity import identity_of
from chit.system.files import private, private_folder
from chit.system.git import find_top_level

_RUN_ID = re.compile(r"run-[A-Za-z0-9_-]{1,60}")


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def at(cls, folder: Path) -> Self:
        """The store of the project that holds a folder."""
        folder = folder.resolve()
        return cls(find_top_level(folder) or folder)

    @cached_property
    def folder(self) -> Path:
        """Where the records are: in the git folder, or in `.chit` if they cannot be there.

        Finding out moves in those that were stored by an older chit, or in a removed worktree.
        """
        root, own = self.root, find_git_folder(self.root)
        if not own:
            return root / STORE_NAME
        home = home_in(own)
        if not os.access(own, os.W_OK):
            return home if (home / "runs").exists() else root / STORE_NAME
        if links.unlinked(root, home):
            from chit.runtime.record.migration import migrate

            self._shield()
            if not (migrate(root, home) or (home / "runs").exists()):
                return root / STORE_NAME
        for left in homes_left_behind(own):
            from chit.runtime.record.adoption import adopt

            with suppress(ChitError):  # It stays where it is, for another time.
                adopt(root, home, left)
        if any(map(Path.exists, (home / name for name in links.FOLDERS))):
            self._relink(home)
        return home

    def prepare(self) -> Path:
        """Get ready to store something."""
        links.ignore(self.root)
        if self.folder == self.root / STORE_NAME:
            links.drop_dangling(self.root)
        else:
            identity_of(self.root)
            links.link(self.root, self.folder)
        self._shield()
        return self.folder

    def _relink(self, home: Path) -> None:
        if links.needs_mending(self.root):
            with suppress(OSError):  # Reading needs no links, nor a checkout that can be written.
                links.ignore(self.root)
                self._shield()
                links.link(self.root, home)

    def _shield(self) -> None:
        with suppress(ChitError, OSError):  # With no git there is nothing to shield it from.
            links.shield(self.root, git_folder(self.root))

    def run(self, id: str) -> Run:
        return Run(self.root, self.folder, id)

    def new_run(self, id: str | None = None) -> Run:
        """Claim an id and its folder. The run is listed once it has a journal."""
        if id and not _RUN_ID.fullmatch(id):
            raise UsageError(f"`{id}` cannot be a run id", "use `run-`, then letters and digits")
        private_folder(self.prepare() / "runs")
        run = self.run(id or new_run_id())
        try:
            run.folder.mkdir(mode=0o700)
        except FileExistsError:
            if id:
                raise UsageError(f"there is a run {id} already", "choose another id") from None
            return self.new_run()
        with open(self.folder / "order", "a", opener=private) as order:
            order.write(f"{run.id}\n")
        return run

    def runs(self) -> Iterator[Run]:
        """Newest first."""
        return self.started(self.ids())

    def unfinished(self) -> Iterator[Run]:
        """Runs that are live, or died without an ending."""
        return self.started(sorted(_names(self.folder / "unfinished")))

    def half_there(self) -> list[Run]:
        """Runs with no journal: being made or removed, or left so by a kill."""
        marked = map(self.run, filter(_RUN_ID.fullmatch, _names(self.folder / "unfinished")))
        return [run for run in marked if not any(self.started([run.id]))]

    def live(self) -> list[Run]:
        return [run for run in self.unfinished() if run.is_live()]

    def find(self, name: str) -> Run:
        """A run by its id, a unique prefix of that with or without `run-`, or `last`."""
        if name == "last":
            found = list(filter(None, [next(self.runs(), None)]))
        elif not (found := list(self.started([name]))) and name:
            prefixes = (name, f"run-{name}")
            found = list(self.started([id for id in self.ids() if id.startswith(prefixes)]))
        if not found:
            missing = "there are no runs" if name == "last" else f"there is no run `{name}`"
            verb, does = ("run", " starts one") if name == "last" else ("runs", " lists them")
            help = Help(Action(verb), does)
            raise ChitError(f"{missing} in {self.root}", help)
        if len(found) > 1:
            some = ", ".join(run.id for run in found[:5])
            raise ChitError(f"`{name}` fits {len(found)} runs: {some}", "give more of the id")
        return found[0]

    def ids(self) -> Iterator[str]:
        """Newest first, and then any that was copied in. Most callers want only the first few."""
        order: list[str] = []
        with suppress(FileNotFoundError):
            order = (self.folder / "order").read_text(errors="replace").split()
        seen: set[str] = set()
        for id in reversed(order):
            if id not in seen:
                seen.add(id)
                yield id
        yield from sorted(set(_names(self.folder / "runs")) - seen)

    def ids_with_folders(self) -> list[str]:
        """The `ids`, less those of runs that have been removed."""
        there = set(_names(self.folder / "runs"))
        return [id for id in self.ids() if id in there]

    def started(self, ids: Iterable[str]) -> Iterator[Run]:
        """Those of these ids that have a journal."""
        for id in filter(_RUN_ID.fullmatch, ids):
            with suppress(FileNotFoundError, NotADirectoryError):
                if (run := self.run(id)).journal.stat().st_size:
                    yield run


def new_run_id() -> str:
    return f"run-{secrets.token_hex(4)}"


def _names(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - a Path each is slow

"""A private checkout of a tree, outside the user's, in which nothing of an earlier run shows."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path, PurePosixPath

from chit.errors import ChitError
from chit.system.files import private_folder
from chit.system.git import GitError, git
from chit.system.lock import Lock
from chit.workspace import lfs, submodules
from chit.workspace.base import Base
from chit.workspace.capture import capture
from chit.workspace.dependencies import Dependencies
from chit.workspace.entries import Difference, differences, split
from chit.workspace.litter import is_cache_folder, is_litter
from chit.workspace.mirror import scan, written
from chit.workspace.own_repository import give_repository
from chit.workspace.pool import Slot, free_slot, remove
from chit.workspace.workplace import Workplace

_MOST_LEFT_OUT = 100


@contextmanager
def open_sandbox(
    root: Path,
    owner: str,
    base: Base,
    folder: str = ".",
    copy: Sequence[str] = (),
    resuming: bool = False,
) -> Iterator["Sandbox"]:
    """At the base. `folder` decides which virtualenv is used.

    When `resuming`, the owner's ignored files are still there if nobody has been in between.
    """
    with free_slot(root) as (slot, lock):
        keeps_ignored = slot.take_over(owner) and resuming
        sandbox = Sandbox(slot, lock, base, Dependencies(slot, folder, copy), keeps_ignored)
        slot.claim(owner, base.tree)
        yield sandbox
        if sandbox.captured:  # Otherwise, as after an exception, the pool has work to rescue.
            slot.release()


class Sandbox(Workplace):
    restores = True

    def __init__(
        self, slot: Slot, lock: Lock, base: Base, dependencies: Dependencies, keeps_ignored: bool
    ) -> None:
        super().__init__(slot.tree)
        self.root = slot.root
        self.dependencies = dependencies
        self.lock_descriptors = (lock.descriptor,)
        self.captured = True
        """False if the last snapshot failed."""
        self._slot = slot
        self._index = slot.index
        self._index.spared = [*dependencies.folders, *dependencies.copied]
        self._base = self._tree = base.tree
        self._nested: list[str] = []
        self._reset(keeps_ignored)
        give_repository(slot, base.commit)
        links = submodules.gitlinks(self._index.git("ls-files", "-z", "--stage"))
        for path in links:
            slot.discard(self.path / path)
            (self.path / path).mkdir(parents=True)
        slot.discard(indexes := slot.home / "submodules")
        self._submodules = list(submodules.populate(self.root, self.path, links, indexes))
        dependencies.bring()
        self.env = dependencies.environment()
        slot.empty_trash()

    def snapshot(self) -> str:
        self.captured = False
        if not (self.path.is_dir() and self._index.file.exists()):
            raise ChitError(f"the sandbox {self.path} was deleted while in use", "resume the run")
        tree, nested = capture(self._index, self._base, self._slot.trash)
        self._nested += (f"{path}/.git/" for path in nested)
        if tree != self._tree:
            self._drop_bytecode(differences(self.root, self._tree, tree))
        self._tree, self.captured = tree, True
        return tree

    def restore(self, tree: str) -> None:
        tried = {tree}
        # Putting a .gitignore back can bring to light a file that its edit had hidden.
        while (now := self.snapshot()) not in tried:
            tried.add(now)
            self._move_to(tree)

    def localise(self, text: str) -> str:
        return self.dependencies.paths.text(text)

    def left_out(self) -> list[str]:
        edited = (
            f"{submodule.index.folder.relative_to(self.path)}/"
            for submodule in self._submodules
            if submodule.edits(self.path)
        )
        return [*self._nested, *edited, *sorted(self._made(), key=is_litter)][:_MOST_LEFT_OUT]

    def uncaptured_files(self) -> Iterator[tuple[str, int]]:
        work = [p for p in self._made() if not is_litter(p) and not is_cache_folder(self.path / p)]
        files = chain(self._files_in(work), self.dependencies.edits())
        return ((path, at) for path, at in files if not is_litter(path))

    def remove_ignored(self, since: int) -> None:
        for path, at in self._files_in(self._made()):
            if at >= since:
                remove(self.path / path)

    def submodule_edits(self) -> bytes:
        return b"".join(submodule.edits(self.path) for submodule in self._submodules)

    def tracked(self, *patterns: str) -> list[str]:
        return split(self._index.git("ls-files", "-z", "--", *patterns))

    def _made(self) -> list[str]:
        """What git ignores here, and chit did not bring."""
        ours = [f"{path}/" for path in self._index.spared]
        return [
            path
            for path in self._index.ignored()
            if not any(f"{path}/".startswith(own) or own.startswith(path) for own in ours)
        ]

    def _files_in(self, paths: list[str]) -> Iterator[tuple[str, int]]:
        for path in (path.removesuffix("/") for path in paths):
            yield from ((path + name, at) for name, at in written(scan(f"{self.path}/{path}"), {}))

    def _move_to(self, tree: str) -> None:
        lfs.put_back(self.root)
        self._index.git("read-tree", "-u", "--reset", tree)
        self._drop_bytecode(differences(self.root, self._tree, tree))
        self._tree = tree

    def _reset(self, keeps_ignored: bool) -> None:
        """Repair the last run's files or, failing that, start from none."""
        self._index.file.with_suffix(".lock").unlink(missing_ok=True)
        if self._index.file.exists() and self.path.is_dir():
            try:
                self._check_out()
                self._clean(keeps_ignored)
                return
            except (GitError, OSError):
                pass
        self._index.file.unlink(missing_ok=True)
        self._slot.discard(self.path.parent)
        private_folder(self.path)
        self._check_out()

    def _check_out(self) -> None:
        self._index.write_excludes()
        self._index.git("read-tree", "-u", "--reset", self._tree)

    def _clean(self, keeps_ignored: bool) -> None:
        spared = set(self._index.spared)
        holders = {str(parent) for path in spared for parent in PurePosixPath(path).parents}
        flags = ["--others", "--directory", *(["--exclude-standard"] if keeps_ignored else [])]
        strays = [p.removesuffix("/") for p in split(self._index.git("ls-files", "-z", *flags))]
        # Git never lists a `.git`, even inside a tracked folder.
        folders = split(git(self.root, "ls-tree", "-r", "-d", "-z", "--name-only", self._tree))
        strays += (
            f"{name}/.git" for name in folders if os.path.lexists(f"{self.path}/{name}/.git")
        )
        strays += (f"../{path.name}" for path in self.path.parent.iterdir() if path != self.path)
        while strays:
            path = strays.pop()
            if (
                path in holders
                and not (self.path / path).is_symlink()
                and (self.path / path).is_dir()
            ):
                strays += (f"{path}/{child.name}" for child in (self.path / path).iterdir())
            elif path not in spared:
                self._slot.discard(self.path / path)

    def _drop_bytecode(self, changed: list[Difference]) -> None:
        """Python would trust it after an edit of the same size within the same second."""
        sources = (PurePosixPath(path) for path, _, _ in changed if path.endswith(".py"))
        for folder in {self.path / source.parent for source in sources}:
            if folder.resolve() == folder:
                remove(folder / "__pycache__")

"""The sandboxes of one checkout, kept between runs. Only a cache: any idle one may be deleted."""

import hashlib
import os
import re
import secrets
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from chit.errors import ChitError
from chit.system.files import cache_home, private_folder, write_private
from chit.system.git import GitError, git, git_line_or_none
from chit.system.lock import Lock
from chit.workspace import trees
from chit.workspace.capture import capture
from chit.workspace.entries import split
from chit.workspace.index import Index, git_folder

_RESCUED = "rescued"


class Slot:
    """One sandbox and what goes with it. It has an owner while it may hold uncaptured work."""

    def __init__(self, root: Path, number: int) -> None:
        self.root = root
        self.home = _pool(root) / str(number)
        # Not in the cache: were that deleted under a live run, a second run would move in.
        self.lock = git_folder(root) / "chit" / f"sandbox-{number}.lock"
        # Some tools name things after the project's folder, and a space would break shebangs.
        self.tree = (
            self.home / "w" / (re.sub(r"[^\w.-]", "_", root.name, flags=re.ASCII)[:30] or "_")
        )
        self.index = Index(root, self.tree, self.home)
        self._owner = self.home / "owner"

    @property
    def owner(self) -> str | None:
        with suppress(FileNotFoundError):
            return split(self._owner.read_bytes())[0]
        return None

    def take_over(self, owner: str) -> bool:
        """Whether that owner was also the last to use it."""
        last = private_folder(self.home) / "last"
        same = last.exists() and last.read_text() == owner
        last.write_text(owner)
        return same

    def claim(self, owner: str, base: str) -> None:
        write_private(self._owner, os.fsencode("\0".join([owner, base, *self.index.spared, ""])))

    def release(self) -> None:
        self._owner.unlink(missing_ok=True)

    def rescue(self) -> None:
        """Keep what an owner that is gone left here. The caller holds the lock."""
        with suppress(FileNotFoundError):
            owner, base, *self.index.spared = split(self._owner.read_bytes())
            if self.tree.is_dir():
                self.index.file.with_suffix(".lock").unlink(missing_ok=True)
                tree, _ = capture(self.index, base, self.trash)
                for name in (None, _RESCUED):
                    trees.keep(self.root, owner, tree, name)
            self.index.spared = []
            self.release()

    def trash(self) -> Path:
        """A new name, under which a thing waits for `empty_trash`."""
        return private_folder(self.home / "trash") / secrets.token_hex(8)

    def discard(self, path: Path) -> None:
        """Move something out of the way at once, if it is there."""
        if os.path.lexists(path):
            path.rename(self.trash())

    def empty_trash(self) -> None:
        """Without making anyone wait. What is left at exit goes another time."""
        doomed = list((self.home / "trash").glob("*"))
        threading.Thread(target=lambda: list(map(remove, doomed)), daemon=True).start()


@contextmanager
def free_slot(root: Path) -> Iterator[tuple[Slot, Lock]]:
    """The lowest one, so that runs in a row find it warm and agents see the same folder."""
    if not (ignore := _pool(root).with_name(".gitignore")).exists():
        write_private(ignore, b"*\n")  # The cache may be inside a repository, of dotfiles say.
    for slot in (Slot(root, number) for number in count()):
        if lock := Lock.try_for(slot.lock):
            with lock:
                if _rescued(slot):
                    yield slot, lock
                    return


def rescue(root: Path, owner: str) -> str | None:
    """The tree that an owner left uncaptured, if it did. It is given once, and stays kept."""
    for slot in _slots(root):
        while slot.owner == owner:
            if not (lock := Lock.try_for(slot.lock)):
                time.sleep(0.02)  # Its last children are dying, or another run is rescuing it.
                continue
            with lock:
                try:
                    slot.rescue()
                except GitError as error:
                    message = f"the work in {slot.tree} cannot be saved: {error.message}"
                    raise ChitError(message, "put that right, then try again") from None
    ref = trees.kept_ref(owner, _RESCUED)
    if tree := git_line_or_none(root, "rev-parse", "--quiet", "--verify", ref):
        git(root, "update-ref", "-d", ref)
    return tree


def clean_pool(root: Path, dry_run: bool = False) -> list[Path]:
    """Remove the idle sandboxes, and give their paths."""
    removed = []
    for slot in _slots(root):
        if lock := Lock.try_for(slot.lock):
            with lock:
                if dry_run or _rescued(slot):
                    removed.append(slot.tree)
                    if not dry_run:
                        slot.index.file.unlink(missing_ok=True)  # So that half of one is not used.
                        remove(slot.home)
    return removed


def remove(path: Path) -> None:
    """Delete as much of a file or folder as can be, read-only folders included."""
    with suppress(OSError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        shutil.rmtree(path, ignore_errors=True)
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def _rescued(slot: Slot) -> bool:
    """If not, the slot has the only copy of some work, and is left alone."""
    try:
        slot.rescue()
    except (GitError, OSError):
        return False
    return True


def _slots(root: Path) -> list[Slot]:
    numbers = (path.name for path in _pool(root).glob("*"))
    return [Slot(root, number) for number in sorted(map(int, filter(str.isdigit, numbers)))]


def _pool(root: Path) -> Path:
    name = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
    return cache_home().resolve() / "sandboxes" / name

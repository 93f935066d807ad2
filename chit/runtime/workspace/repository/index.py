"""An index of chit's own, through which a folder is read into chit's store of objects."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from chit.runtime.workspace.repository import litter
from chit.runtime.workspace.repository.entries import Difference, index_info, joined, parsed, split
from chit.runtime.workspace.repository.folders import git_folder
from chit.runtime.workspace.repository.objects import with_snapshots
from chit.system.git import GitError, git, git_line_or_none
from chit.system.letter_case import ignores_case
from chit.system.stop import Stop

_NEVER_CAPTURED = (*litter.PATTERNS, "node_modules", ".venv", "/.chit")
_VANISHED = re.compile("No such file or directory|short read")
_TRIES = 50

# The user's filters, attributes and ignore rules apply. Settings that could hide a change do not.
_SETTINGS = (
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "core.untrackedCache=true",
    "index.sparse=false",
    "status.showUntrackedFiles=all",
    "submodule.recurse=false",
)


class Index:
    """Whatever happens to the folder's own `.git`, this sees its files as the user's git would."""

    def __init__(self, root: Path, folder: Path, home: Path) -> None:
        """`home` is where the index is kept."""
        self.root = root
        self.folder = folder
        self.file = home / "index"
        self.excludes = home / "excludes"
        self.spared: list[str] = []
        """Paths that never enter a tree."""
        self.locks: tuple[int, ...] = ()
        """Each git holds them, so that one which outlives chit keeps others out of the folder."""

    def git(
        self,
        *args: str,
        stdin: bytes = b"",
        settings: tuple[str, ...] = (),
        stop: Stop | None = None,
    ) -> bytes:
        settings += (*_SETTINGS, f"core.excludesFile={self.excludes}")
        # With a setting that is wrong for the folder, git loses a file whose case has changed.
        settings += (f"core.ignoreCase={ignores_case(self.folder)}",)
        if self.folder != self.root:  # The user's setting speaks of the user's file system.
            settings += ("core.fileMode=true",)
        env = with_snapshots(self.root) | {
            "GIT_DIR": str(git_folder(self.root)),
            "GIT_WORK_TREE": str(self.folder),
            "GIT_INDEX_FILE": str(self.file),
            "GIT_LFS_SKIP_SMUDGE": "0",
        }
        return git(
            self.folder,
            *args,
            stdin=stdin,
            env=env,
            settings=settings,
            keep_open=self.locks,
            stop=stop,
        )

    def add_all(self) -> list[str]:
        """Take in every change. Gives the untracked repositories that kept git from doing so."""
        self.write_excludes()
        try:
            self._add()
        except GitError:
            untracked = split(self.git("ls-files", "-z", "--others", "--exclude-standard"))
            if not (nested := [path.removesuffix("/") for path in untracked if path.endswith("/")]):
                raise
            self._add("--", ".", *(f":(exclude,literal){path}" for path in nested))
            return nested
        return []

    def _add(self, *pathspec: str) -> None:
        """Git gives up if a file goes while it reads, as a running check's temporary files do."""
        for tries_left in reversed(range(_TRIES)):
            try:
                self.git("add", "--all", *pathspec)
                return
            except GitError as error:
                if not (tries_left and _VANISHED.search(error.message)):
                    raise

    def write_tree(self) -> str:
        return self.git("write-tree").decode().strip()

    def doubt_changes(self, base: str) -> None:
        """Have the next `add_all` read again each file that differs from a tree."""
        changed = parsed(split(self.git("diff-index", "--cached", "-z", base)))
        entries = index_info((path, new) for path, _, new in changed if new.exists)
        self.git("update-index", "-z", "--index-info", stdin=entries)

    def remove(self, paths: Iterable[str]) -> None:
        self.git("update-index", "-z", "--force-remove", "--stdin", stdin=joined(paths))

    def write_changes(self, changed: list[Difference]) -> None:
        """Check out just these. Unlike `read-tree`, it trusts that the folder matches the index."""
        for path in files_among(self.folder, [path for path, old, _ in changed if old.exists]):
            (self.folder / path).unlink()
            with suppress(OSError):  # At the first that is not empty.
                for parent in Path(path).parents[:-1]:
                    (self.folder / parent).rmdir()
        entries = index_info((path, new) for path, _, new in changed)
        self.git("update-index", "-z", "--index-info", stdin=entries)
        paths = joined(path for path, _, new in changed if new.exists)
        self.git("checkout-index", "-u", "-f", "-z", "--stdin", stdin=paths)

    def ignored(self) -> list[str]:
        """What no tree holds, with a wholly ignored folder as one item that ends in a slash."""
        self.write_excludes()
        flags = ("--others", "--ignored", "--exclude-standard", "--directory")
        found: list[str] = []
        for path in sorted(split(self.git("ls-files", "-z", *flags))):
            if not (found and found[-1].endswith("/") and path.startswith(found[-1])):
                found.append(path)
        return found

    def write_excludes(self) -> None:
        virtualenvs = (config.parent.name for config in self.folder.glob("*/pyvenv.cfg"))
        literal = (
            "/" + re.sub(r"[\\*?[ ]", r"\\\g<0>", path) for path in (*self.spared, *virtualenvs)
        )
        patterns = "\n".join(["", *_NEVER_CAPTURED, *literal, ""])
        content = _global_excludes(self.root) + os.fsencode(patterns)
        # Only if it differs, since the git of another thread may be reading it.
        if not self.excludes.exists() or self.excludes.read_bytes() != content:
            self.excludes.write_bytes(content)


@contextmanager
def scratch_index(root: Path) -> Iterator[Index]:
    """An empty index over the user's checkout."""
    git_folder(root)
    with TemporaryDirectory(prefix="chit-") as home:
        yield Index(root, root, Path(home))


@contextmanager
def scratch_checkout_index(root: Path) -> Iterator[Index]:
    """A copy of the user's index, which spares reading every file."""
    with scratch_index(root) as index:
        with suppress(FileNotFoundError):
            shutil.copy2(git_folder(root) / "index", index.file)  # Git needs its mtime too.
        yield index


def snapshot_checkout(root: Path) -> str:
    """The working tree as the user sees it."""
    with scratch_checkout_index(root) as index:
        listing = b"\0" + index.git("ls-files", "-z", "-v")
        flagged = (os.fsdecode(item) for item in re.findall(rb"\0([a-zS] [^\0]+)", listing))
        # A sparse checkout lacks the files that it skips, and has not deleted them.
        if hidden := [f[2:] for f in flagged if f[0] not in "Ss" or os.path.lexists(root / f[2:])]:
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                index.git("update-index", flag, "-z", "--stdin", stdin=joined(hidden))
        index.add_all()
        return index.write_tree()


def ignored_in_checkout(root: Path) -> list[str]:
    with scratch_checkout_index(root) as index:
        return [path.removesuffix("/") for path in index.ignored()]


def files_among(top: Path, paths: list[str]) -> list[str]:
    """Those that are a file or a symlink, reached through real folders only."""
    folders = {path.rpartition("/")[0] for path in paths}
    real = {folder for folder in folders if os.path.realpath(top / folder) == str(top / folder)}
    reached = (path for path in paths if path.rpartition("/")[0] in real)
    modes = ((path, _mode_of(f"{top}/{path}")) for path in reached)  # A `Path` for each is slow.
    return [path for path, mode in modes if mode and not stat.S_ISDIR(mode)]


def is_folder(path: Path | str) -> bool:
    """A real one, and no link to one."""
    return stat.S_ISDIR(_mode_of(path))


def _mode_of(path: Path | str) -> int:
    """0 if nothing can be found there."""
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0


def _global_excludes(root: Path) -> bytes:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    try:
        return (root / (path_setting(root, "core.excludesfile") or default)).read_bytes()
    except OSError:
        return b""


def path_setting(root: Path, key: Literal["core.excludesfile", "lfs.storage"]) -> str | None:
    return _path_settings(root).get(key)


@cache
def _path_settings(root: Path) -> dict[str, str]:
    keys = r"^(core\.excludesfile|lfs\.storage)$"
    found = git_line_or_none(root, "config", "-z", "--path", "--get-regexp", keys) or ""
    return {key: value for key, _, value in (item.partition("\n") for item in found.split("\0"))}

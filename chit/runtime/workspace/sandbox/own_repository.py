"""A sandbox's own repository, so that a commit, stash or setting made there stays there."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from chit.runtime.workspace.repository import lfs
from chit.runtime.workspace.repository.entries import split
from chit.runtime.workspace.repository.folders import common_git_folder
from chit.runtime.workspace.repository.objects import Objects
from chit.runtime.workspace.sandbox.pool import Slot
from chit.system.files import link_entries
from chit.system.git import git
from chit.system.letter_case import ignores_case

# What decides how files are read, written and compared. Remotes and hooks are not among them.
_CARRIED = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|precomposeunicode|autocrlf|eol"
    r"|excludesfile|attributesfile)|extensions\.(objectformat|partialclone)"
    r"|(diff|filter|lfs|merge|transcrypt|user)\..*"
)
_FILTER_KEYS = {"git-crypt", "crypt"}
"""The folders of `.git` in which git-crypt and transcrypt keep what they need."""
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@]*@")


class UsersGit:
    """The user's refs and settings, read once for all the sandboxes of a run."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def refs(self) -> bytes:
        kinds = ("refs/heads", "refs/tags", "refs/remotes")
        return git(self._root, "for-each-ref", "--format=%(objectname) %(refname)", *kinds)

    @cached_property
    def settings(self) -> list[str]:
        return split(git(self._root, "config", "--local", "--includes", "--list", "-z"))


class OwnRepository:
    """It has the user's branches and tags, and borrows their objects."""

    def __init__(self, slot: Slot, users: UsersGit, head: str, shares_lfs: bool) -> None:
        """`head` is what the file `HEAD` says. Git LFS writes to a store even to read a file."""
        self.folder = slot.home / "git"
        self._slot = slot
        self._head = head
        self._shares_lfs = shares_lfs
        self._users = users

    def make(self) -> None:
        """Start it afresh, with the sandbox's tree staged."""
        slot, ours = self._slot, self.folder
        for stale in (ours, slot.tree / ".git"):
            slot.discard(stale)
        for folder in ("objects/info", "refs", "info"):
            (ours / folder).mkdir(parents=True)
        for name, content in self._files.items():
            (ours / name).write_bytes(content)
        with (ours / "info/exclude").open("ab") as excludes:
            excludes.write(b"\n" + slot.index.excludes.read_bytes())
        link_entries(common_git_folder(slot.root), ours, _FILTER_KEYS.__contains__)
        self.stage()
        (slot.tree / ".git").write_bytes(os.fsencode(f"gitdir: {ours}\n"))

    def stage(self) -> None:
        """Make its index that of the last snapshot."""
        self._slot.discard(self.folder / "index")
        shutil.copy2(self._slot.index.file, self.folder / "index")

    @cached_property
    def _files(self) -> dict[str, bytes]:
        root = self._slot.root
        theirs = common_git_folder(root)
        files = {
            "HEAD": os.fsencode(f"{self._head}\n"),
            "config": _spelled(self._settings()),
            "objects/info/alternates": alternates(root),
            "packed-refs": self._users.refs,
        }
        for name in ("shallow", "info/attributes", "info/exclude"):
            with suppress(FileNotFoundError):
                files[name] = (theirs / name).read_bytes()
        return files

    def _settings(self) -> Iterator[tuple[str, str]]:
        root = self._slot.root
        parts = (record.partition("\n") for record in self._users.settings)
        theirs = [(key, value if equals else "true") for key, equals, value in parts]
        yield from ((key, value) for key, value in theirs if _CARRIED.fullmatch(key))
        known = dict(theirs)
        for key in known:  # A partial clone fetches what it lacks. It must never push.
            remote = key.removesuffix(".promisor")
            if remote != key and (url := known.get(f"{remote}.url")):
                yield key, known[key]
                yield f"{remote}.url", _LOGIN_IN_URL.sub("", url)
                yield f"{remote}.pushurl", os.devnull
        # In a store of its own, it finds the user's content through the alternates.
        yield "lfs.storage", str(lfs.store(root)) if self._shares_lfs else "lfs"
        yield "core.ignorecase", str(ignores_case(self._slot.tree)).lower()
        yield "gc.auto", "0"


def alternates(root: Path) -> bytes:
    """For a repository that is to borrow both the user's objects and chit's."""
    objects = Objects.of(root)
    return os.fsencode(f"{objects.repository / 'objects'}\n{objects.folder}\n")


def _spelled(settings: Iterable[tuple[str, str]]) -> bytes:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        heading = f"{section} {_quoted(subsection)}" if subsection else section
        lines.append(f"[{heading}]\n\t{name} = {_quoted(value)}\n")
    return os.fsencode("".join(lines))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

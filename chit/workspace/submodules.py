"""Fills a sandbox's submodules from the user's own, so that unpushed commits are there too."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from chit.errors import ChitError
from chit.system.files import private_folder
from chit.system.git import GitError, git, git_line
from chit.workspace.entries import GITLINK
from chit.workspace.index import Index, snapshot_checkout

_GITLINK = re.compile(b"\0" + GITLINK.encode() + rb" (\w+) \d\t([^\0]+)")


def gitlinks(listing: bytes) -> dict[str, str]:
    """Each submodule's commit, from what `ls-files -z --stage` printed."""
    return {os.fsdecode(path): id.decode() for id, path in _GITLINK.findall(b"\0" + listing)}


@dataclass(frozen=True, slots=True)
class Submodule:
    index: Index
    """Chit's own, so that edits show whatever happens to the submodule's `.git`."""
    start: str
    """Its tree, which is empty if the user has not checked it out."""

    def edits(self, sandbox: Path) -> bytes:
        """A patch of all that differs from the start, with paths from the top of the sandbox."""
        if not self.index.folder.is_dir():
            return b""
        prefix = self.index.folder.relative_to(sandbox).as_posix()
        self.index.add_all()
        prefixes = (f"--src-prefix=a/{prefix}/", f"--dst-prefix=b/{prefix}/")
        return self.index.git("diff-index", "--cached", "-p", "--binary", *prefixes, self.start)


def populate(
    checkout: Path, sandbox: Path, links: dict[str, str], indexes: Path
) -> Iterator[Submodule]:
    """Gives each one, at any depth. One that is empty in the checkout stays so."""
    for path, commit in links.items():
        source, target = checkout / path, sandbox / path
        home = Path(mkdtemp(dir=private_folder(indexes)))
        if not (source / ".git").exists():
            yield Submodule(Index(checkout, target, home), git_line(checkout, "mktree"))
            continue
        try:
            git(checkout, "clone", "--quiet", "--shared", "--no-checkout", str(source), str(target))
            git(target, "remote", "remove", "origin")
            git(target, "checkout", "--quiet", "--detach", commit, settings=["core.splitIndex=0"])
            tree = snapshot_checkout(source)  # With the user's uncommitted edits.
            git(target, "read-tree", "-u", "--reset", tree, settings=["core.splitIndex=0"])
        except GitError as error:
            message = f"the submodule {path} cannot be checked out: {error.message}"
            raise ChitError(message, "run `git submodule update`, then resume") from None
        index = Index(source, target, home)
        shutil.copy2(target / ".git/index", index.file)
        yield Submodule(index, tree)
        nested = gitlinks(index.git("ls-files", "-z", "--stage"))
        yield from populate(source, target, nested, indexes)

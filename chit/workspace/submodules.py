"""Fills a sandbox's submodules from the user's own, so that unpushed commits are there too."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from chit.errors import ChitError
from chit.system.git import GitError, git
from chit.workspace.entries import GITLINK
from chit.workspace.index import LITTER

_GITLINK = re.compile(b"\0" + GITLINK.encode() + rb" (\w+) \d\t([^\0]+)")


def gitlinks(listing: bytes) -> dict[str, str]:
    """Each submodule's commit, from what `ls-files -z --stage` printed."""
    return {os.fsdecode(path): id.decode() for id, path in _GITLINK.findall(b"\0" + listing)}


def populate(checkout: Path, sandbox: Path, links: dict[str, str]) -> Iterator[tuple[Path, str]]:
    """Gives each one filled, at any depth, with its commit. One that is empty stays so."""
    for path, commit in links.items():
        source, target = checkout / path, sandbox / path
        if not (source / ".git").exists():
            continue
        try:
            git(checkout, "clone", "--quiet", "--shared", "--no-checkout", str(source), str(target))
            git(target, "remote", "remove", "origin")
            git(target, "checkout", "--quiet", "--detach", commit)
        except GitError as error:
            message = f"the submodule {path} cannot be checked out: {error.message}"
            raise ChitError(message, "run `git submodule update`, then resume") from None
        yield target, commit
        yield from populate(source, target, gitlinks(git(target, "ls-files", "-z", "--stage")))


def edits(sandbox: Path, submodule: Path, commit: str) -> bytes:
    """A patch of all that differs from the commit, with paths from the top of the sandbox."""
    if not (submodule / ".git").exists():
        return b""
    prefix = submodule.relative_to(sandbox).as_posix()
    litter = (f":(exclude,glob)**/{name}{inside}" for name in LITTER for inside in ("", "/**"))
    git(submodule, "add", "--all")
    prefixes = (f"--src-prefix=a/{prefix}/", f"--dst-prefix=b/{prefix}/")
    return git(
        submodule, "diff-index", "--cached", "-p", "--binary", *prefixes, commit, "--", ".", *litter
    )

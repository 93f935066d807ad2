"""Git LFS keeps content outside trees, where a ref does not protect it from `git lfs prune`."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from chit.system.files import private_folder
from chit.workspace.index import common_git_folder

SMUDGE = "filter.lfs.process=git-lfs filter-process"
"""Whatever `--skip-smudge` says: a pointer in place of an agent's file would be a wrong result."""

_POINTER = b"version https://git-lfs"
_ADDED = re.compile(rb"\+oid sha256:([0-9a-f]{64})")


def keep(root: Path, owner: str, patch: Path) -> None:
    """Hold on to the content behind each pointer that a patch adds."""
    if not (common_git_folder(root) / "lfs").is_dir():
        return
    with patch.open("rb") as lines:
        for added in filter(None, map(_ADDED.match, lines)):
            _link(_stored(root, added[1].decode()), _kept(root) / owner / added[1].decode())


def put_back(root: Path) -> None:
    for kept in _kept(root).glob("*/*"):
        _link(kept, _stored(root, kept.name))


def forget(root: Path, owner: str) -> None:
    shutil.rmtree(_kept(root) / owner, ignore_errors=True)


def is_pointer(content: bytes) -> bool:
    return content.startswith(_POINTER)


def _kept(root: Path) -> Path:
    return common_git_folder(root) / "chit" / "lfs"


def _stored(root: Path, oid: str) -> Path:
    return common_git_folder(root) / "lfs" / "objects" / oid[:2] / oid[2:4] / oid


def _link(source: Path, target: Path) -> None:
    private_folder(target.parent)
    with suppress(FileExistsError, FileNotFoundError):
        os.link(source, target)

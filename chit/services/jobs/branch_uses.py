"""The ways in which a worktree can have taken up a branch, for which git would not move it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chit.runtime.workspace.repository.folders import common_git_folder
from chit.system.git import worktrees

_REBASED = "being rebased", "finish the rebase there, or run `git rebase --abort`"
_NAMED_IN = {
    "rebase-merge/head-name": _REBASED,
    "rebase-merge/update-refs": _REBASED,
    "rebase-apply/head-name": _REBASED,
    "BISECT_START": ("being bisected", "run `git bisect reset` there"),
}
"""The files of a worktree's git folder that name its branches while its HEAD is detached."""


class Use(NamedTuple):
    worktree: str
    state: str
    remedy: str


def checked_out(worktree: str) -> Use:
    remedy = "switch to another branch there, or run `git switch --detach`"
    return Use(worktree, "checked out", remedy)


def unfinished_work(root: Path) -> dict[str, Use]:
    """By the branch's name. No command of git's lists these."""
    common, uses = common_git_folder(root), dict[str, Use]()
    for own in (common, *common.glob("worktrees/*")):
        for file, words in _NAMED_IN.items():
            with suppress(OSError):
                names = os.fsdecode((own / file).read_bytes()).splitlines()
                use = Use(str(worktrees(root)[0] if own == common else _linked(own)), *words)
                uses |= {name.removeprefix("refs/heads/"): use for name in names}
    return uses


def _linked(own: Path) -> Path:
    """The worktree that has this git folder."""
    return (own / os.fsdecode((own / "gitdir").read_bytes()).removesuffix("\n")).resolve().parent

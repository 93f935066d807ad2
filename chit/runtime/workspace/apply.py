"""Writes the difference between two trees to the user's checkout: all of it, or nothing."""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Literal

from chit.base.errors import ChitError
from chit.base.file_names import STORE_NAME
from chit.base.wording import listing
from chit.runtime.workspace.repository import lfs, trees
from chit.runtime.workspace.repository.base import Base
from chit.runtime.workspace.repository.commits import users_commit
from chit.runtime.workspace.repository.entries import (
    GITLINK,
    Difference,
    Entry,
    differences,
    empty_tree,
    index_info,
    joined,
    split,
    staged,
)
from chit.runtime.workspace.repository.index import files_among, is_folder, scratch_index
from chit.runtime.workspace.repository.objects import Objects
from chit.system.files import private_folder, remove, sync
from chit.system.git import GitError, git, git_line_or_none
from chit.system.letter_case import is_spelled_so
from chit.system.line_ends import differ_only_in_line_ends, end_lines, holds
from chit.system.lock import Lock
from chit.system.stop import uninterrupted

_STAGE = f"{STORE_NAME}/applying"


class Conflict(ChitError):
    def __init__(
        self,
        paths: list[str],
        why: str = "changed in your checkout since the run began",
        help: str | None = None,
    ) -> None:
        super().__init__(f"{why}: {listing(paths)}", help)
        self.paths = paths


def patch_state(root: Path, old: str, new: str) -> Literal["pending", "applied", "conflicts"]:
    try:
        return "pending" if _still_to_do(root, differences(root, old, new)) else "applied"
    except Conflict:
        return "conflicts"


def is_partly_applied(root: Path, old: str, new: str) -> bool:
    """Whether an apply was killed, and the checkout has only some of this change."""
    with suppress(Conflict):
        if (root / _STAGE).exists():
            changed = differences(root, old, new)
            return 0 < len(_still_to_do(root, changed)) < len(changed)
    return False


def apply(root: Path, old: str, new: str) -> bool:
    """Gives whether there was anything left to do.

    Everything that can run out of space happens aside; then files are only renamed. A kill among
    the renames leaves each file old or new, and a second apply finishes the job.
    """
    stage = root / _STAGE
    changed = differences(root, old, new)
    private_folder(stage.parent)
    with Lock.wait_for(stage.with_suffix(".lock")):
        remove(stage)
        try:
            if not (to_do := _still_to_do(root, changed)):
                return False
            _stage(root, private_folder(stage), new, to_do)
            _respect_unseen(root, stage, to_do)
            for file in (stage / "new" / d.path for d in to_do if d.new.exists):
                if not file.is_symlink():
                    sync(file)
            _still_to_do(root, to_do)  # The user may have saved a file meanwhile.
            with uninterrupted(), _undoing() as undo:
                _swap(root, stage, to_do, undo)
        except (GitError, OSError) as error:
            raise ChitError(
                f"nothing was applied: {error}", "put that right, then apply again"
            ) from None
        finally:
            remove(stage)
    return True


def apply_to_branch(root: Path, base: Base, new: str, name: str, message: str) -> None:
    """One commit on a new branch. Of uncommitted work, only the files that it touches come too."""
    ref = f"refs/heads/{name}"
    if (
        name.startswith("-")
        or name == "HEAD"
        or "\0" in name
        or git_line_or_none(root, "check-ref-format", ref) is None
    ):
        raise ChitError(f"`{name}` cannot be a branch's name", "choose another")
    if git_line_or_none(root, "rev-parse", "--quiet", "--verify", ref):
        raise ChitError(f"there is a branch `{name}` already", "choose another name")
    commit, commits = commits_for_branch(root, base, new, message)
    for said, _, tree in commits:
        commit = users_commit(root, tree, commit, said)
    assert commit
    with Objects.of(root).published(commit):
        git(root, "update-ref", ref, commit, "")


def commits_for_branch(
    root: Path, base: Base, new: str, message: str
) -> tuple[str | None, list[tuple[str, str, str]]]:
    """The commit that a new branch starts from, and the message and trees of each that follows."""
    if not base.uncommitted:
        return base.commit, [(message, base.tree, new)]
    changed = differences(root, base.tree, new)
    committed = trees.tree_of(root, base.head) if base.head else empty_tree(root)
    built_on = trees.with_entries(root, committed, ((d.path, d.old) for d in changed))
    tree = trees.with_entries(root, built_on, ((d.path, d.new) for d in changed))
    commits = [(message, built_on, tree)]
    if built_on != committed:
        commits.insert(0, ("Uncommitted work that a run built on", committed, built_on))
    return base.head, commits


def _still_to_do(root: Path, changed: list[Difference]) -> list[Difference]:
    """Those not yet in the checkout. Raises Conflict if any path is neither old nor new."""
    deleted = {d.path for d in changed if not d.new.exists}
    present = set(files_among(root, [d.path for d in changed]))
    present -= set(_other_spellings(root, changed, present))
    _refuse_out_of_reach(root, changed, present)
    done = _matching(root, {d.path: d.new for d in changed}, present)
    to_do = [d for d in changed if d.path not in done or _lacks_mode(root, d)]
    untouched = _matching(root, {d.path: d.old for d in to_do}, present)
    obstructed = _obstructed(root, [d.path for d in to_do if not d.old.exists], deleted)
    if conflicts := [d.path for d in to_do if d.path not in untouched or d.path in obstructed]:
        raise Conflict(conflicts)
    return to_do


def _other_spellings(root: Path, changed: list[Difference], present: set[str]) -> Iterator[str]:
    """Where case is ignored, both names of a file whose case changes lead to it. It has one."""
    added = {d.path.casefold(): d.path for d in changed if not d.old.exists and d.path in present}
    for old in (d.path for d in changed if not d.new.exists and d.path in present):
        if new := added.get(old.casefold()):
            if not is_spelled_so(root, new):
                yield new
            elif not is_spelled_so(root, old):
                yield old


def _refuse_out_of_reach(root: Path, changed: list[Difference], present: set[str]) -> None:
    """Paths that are in the user's index but are no file, and so would pass for deleted."""
    if links := [path for path, old, new in changed if GITLINK in (old.mode, new.mode)]:
        raise Conflict(links, "only git can add, move or remove a submodule")
    if absent := [d.path for d in changed if d.old.exists and d.path not in present]:
        tagged = set(split(git(root, "ls-files", "-z", "-t")))
        if skipped := [path for path in absent if f"S {path}" in tagged]:
            help = "bring them in with `git sparse-checkout add`, then apply again"
            raise Conflict(skipped, "outside your sparse checkout", help)


def _matching(root: Path, expected: dict[str, Entry], present: set[str]) -> set[str]:
    """The paths that are as expected, read through the user's filters as `git add` would."""
    absent = {path for path, entry in expected.items() if not entry.exists and path not in present}
    files = {path: entry for path, entry in expected.items() if entry.exists and path in present}
    if not files:
        return absent
    with scratch_index(root) as index:
        index.git("update-index", "-z", "--index-info", stdin=index_info(files.items()))
        index.git("update-index", "-z", "--info-only", "--stdin", stdin=joined(files))
        now = staged(index.git("ls-files", "-z", "--stage"))
    return absent | {path for path, entry in files.items() if now.get(path) == entry}


def _lacks_mode(root: Path, change: Difference) -> bool:
    """With `core.fileMode` off, git would not see that a change of mode is still to be made."""
    path, old, new = change
    if {old.mode, new.mode} != {"100644", "100755"}:
        return False
    return bool((root / path).stat().st_mode & stat.S_IXUSR) != (new.mode == "100755")


def _obstructed(root: Path, added: list[str], deleted: set[str]) -> set[str]:
    """The new files that have something in their way which the change does not delete."""

    @cache
    def first_gap(folder: str) -> str | None:
        """The outermost part of the way to a folder that is not a real folder."""
        way = accumulate(folder.split("/") if folder else (), "{}/{}".format)
        return next((part for part in way if not is_folder(f"{root}/{part}")), None)

    def is_obstructed(path: str) -> bool:
        if gap := first_gap(path.rpartition("/")[0]):
            return os.path.lexists(f"{root}/{gap}") and gap not in deleted
        inside = (root / path).rglob("*") if is_folder(f"{root}/{path}") else ()
        files = (each.relative_to(root).as_posix() for each in inside if not is_folder(each))
        return any(file not in deleted for file in files)

    return set(filter(is_obstructed, added))


def _stage(root: Path, stage: Path, tree: str, to_do: list[Difference]) -> None:
    with scratch_index(root) as index:
        index.git("read-tree", tree)
        if any(Path(d.path).name == ".gitattributes" for d in to_do):
            index.folder = stage  # With none on disk, git goes by the tree's own attributes.
        paths = joined(d.path for d in to_do if d.new.exists)
        lfs.put_back(root)
        flags = (f"--prefix={stage}/new/", "-z", "--stdin")
        index.git("checkout-index", *flags, stdin=paths, settings=lfs.SMUDGE)
    for number, (path, old, new) in enumerate(to_do):
        if old.exists and new.exists:
            shutil.copy2(root / path, stage / str(number), follow_symlinks=False)
            if old.mode == new.mode and not (root / path).is_symlink():
                shutil.copymode(root / path, stage / "new" / path)  # Git knows only one bit of it.


def _respect_unseen(root: Path, stage: Path, to_do: list[Difference]) -> None:
    """Filters hide some of a file from git. Keep the user's line ends, and lose nothing else."""
    files = [d for d in to_do if d.old.exists and not (root / d.path).is_symlink()]
    with scratch_index(root) as index:
        entries = index_info((d.path, d.old) for d in files)
        index.git("update-index", "-z", "--index-info", stdin=entries)
        index.git("checkout-index", "--all", f"--prefix={stage}/old/")
    hidden = []
    for path, _, new in files:
        if filecmp.cmp(root / path, stage / "old" / path, shallow=False):
            continue
        theirs, seen, staged_file = root / path, stage / "old" / path, stage / "new" / path
        if lfs.is_pointer(theirs) or lfs.is_pointer(seen):
            continue
        if not differ_only_in_line_ends(theirs, seen):
            hidden.append(path)
        elif new.exists and not staged_file.is_symlink() and not holds(staged_file, b"\0"):
            end_lines(staged_file, b"\r\n" if holds(theirs, b"\r\n") else b"\n")
    if hidden:
        raise Conflict(hidden, "a git filter hides content that applying would destroy, in")


@contextmanager
def _undoing() -> Iterator[ExitStack]:
    """Its callbacks run only if the block fails."""
    undo = ExitStack()
    try:
        yield undo
    except BaseException:
        try:
            undo.close()
        except OSError as error:
            message = f"the change is partly applied, and could not be taken back: {error}"
            raise ChitError(message, "put that right, then apply again to finish") from None
        raise


def _swap(root: Path, stage: Path, to_do: list[Difference], undo: ExitStack) -> None:
    for number, (path, old, new) in sorted(enumerate(to_do), key=lambda item: item[1].new.exists):
        file, backup = root / path, stage / str(number)
        if not new.exists:
            file.rename(backup)
            undo.callback(backup.rename, file)
            _prune(root, file.parent, undo.callback)
            continue
        for folder in reversed([*takewhile(lambda parent: not parent.exists(), file.parents)]):
            folder.mkdir()
            undo.callback(folder.rmdir)
        if is_folder(file):
            for folder in sorted(file.rglob("*"), reverse=True):
                _prune(file.parent, folder, undo.callback)
            _prune(file.parent, file, undo.callback)
        (stage / "new" / path).replace(file)
        undo.callback(partial(backup.replace, file) if old.exists else file.unlink)
    for folder in {folder for d in to_do for folder in Path(d.path).parents}:
        with suppress(OSError):  # It may have been pruned.
            sync(root / folder)


def _prune(top: Path, folder: Path, on_undo: Callable[..., object]) -> None:
    """Remove a folder and those above it, below `top`, while they are empty."""
    with suppress(OSError):
        while folder != top and folder != Path.cwd():
            mode = stat.S_IMODE(folder.stat().st_mode)
            folder.rmdir()
            on_undo(folder.mkdir, mode)
            folder = folder.parent

"""Whether a run's work has been taken, into the checkout or onto a branch."""

from contextlib import suppress
from typing import Literal, NamedTuple

from chit.base.errors import ChitError
from chit.runtime.record.receipt import Receipt
from chit.runtime.workspace.repository.entries import differences
from chit.runtime.workspace.repository.objects import with_snapshots
from chit.system.git import git_line_or_none

PatchState = Literal["none", "pending", "applied", "conflicts"]
"""How a patch stands to the checkout. An unsuccessful run has none to apply."""


class Taken(NamedTuple):
    patch: PatchState
    branch: str | None = None
    """A branch that has the work."""
    partly: bool = False
    """An apply was cut short, so the checkout has some of a pending patch."""
    attempt_branches: tuple[str, ...] = ()
    """Those that attempts were committed on, and that HEAD has yet to take in."""


def as_recorded(receipt: Receipt) -> Taken:
    """By the journal alone, which knows nothing of what the user has done since."""
    if not receipt.succeeded or not receipt.patch or not receipt.ready.base:
        return Taken("none")
    return Taken("applied" if receipt.is_applied else "pending")


def as_git_has_it(receipt: Receipt, state: PatchState) -> Taken:
    from chit.runtime.workspace.apply import is_partly_applied

    base, patch = receipt.ready.base, receipt.patch
    taken = Taken(state, branch_with_work(receipt), attempt_branches=_unmerged_attempts(receipt))
    if state == "pending" and base and patch and not taken.branch:
        return taken._replace(partly=is_partly_applied(receipt.run.root, base.tree, patch.tree))
    return taken


def _unmerged_attempts(receipt: Receipt) -> tuple[str, ...]:
    if not (refs := [f"refs/heads/{name}" for name in receipt.attempts_taken.values()]):
        return ()
    listing = ("for-each-ref", "--format=%(refname:strip=2)", "--no-merged=HEAD", *refs)
    return tuple((git_line_or_none(receipt.run.root, *listing) or "").split())


def branch_with_work(receipt: Receipt) -> str | None:
    """The branch that `apply` made, if it still has the work; or else one that has taken it in."""
    root, base, patch = receipt.run.root, receipt.ready.base, receipt.patch
    if not (base and patch and receipt.applied and (made := receipt.applied.branch)):
        return None
    paths = {change.path for change in patch.changes}
    log = ("log", "--no-show-signature", "--format=%H %S", "--fixed-strings", "--grep", receipt.id)
    for tips in (f"refs/heads/{made}", "--branches"):
        found = (
            git_line_or_none(root, *log, tips, f"^{base.commit}", "--", env=with_snapshots(root))
            or ""
        )
        for commit, branch in (line.split(" ", 1) for line in found.splitlines()):
            # Not the whole tree: such a commit leaves out the user's other uncommitted work.
            if paths.isdisjoint(path for path, _, _ in differences(root, patch.tree, commit)):
                return branch.removeprefix("refs/heads/")
    return None


def is_in_checkout(receipt: Receipt) -> bool:
    """Whether the user's files have the run's work now, perhaps with their own edits on top."""
    from chit.runtime.workspace import apply

    root, base, patch = receipt.run.root, receipt.ready.base, receipt.patch
    if not (base and patch):
        return False
    if (state := apply.patch_state(root, base.tree, patch.tree)) != "conflicts":
        return state == "applied"
    log = (
        "log",
        "--no-show-signature",
        "-1",
        "--format=%H",
        "--fixed-strings",
        "--grep",
        receipt.id,
    )
    merged = git_line_or_none(root, *log, "HEAD", f"^{base.commit}", "--", env=with_snapshots(root))
    return receipt.is_applied or bool(merged)


def patch_state(receipt: Receipt) -> PatchState:
    """By the files. One that was applied and then edited is still applied, but not one undone."""
    from chit.runtime.workspace import apply

    recorded, base, patch = as_recorded(receipt).patch, receipt.ready.base, receipt.patch
    if recorded == "none" or receipt.works_in_checkout or not base or not patch:
        return recorded
    state: PatchState = "conflicts"
    with suppress(ChitError):  # The repository no longer has the trees.
        state = apply.patch_state(receipt.run.root, base.tree, patch.tree)
    return "applied" if state == "conflicts" and recorded == "applied" else state

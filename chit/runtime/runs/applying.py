"""Applying a run's patch to the user's checkout or to a branch, and when that is refused."""

import hashlib
from contextlib import suppress

from chit.base.actions import Action, Help, Option
from chit.base.errors import ChitError, UsageError
from chit.base.wording import listing
from chit.runtime.record.events import Applied, AttemptTaken, Event, Patch
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.run import Run
from chit.runtime.runs.advice import how_to_go_on, to_branch
from chit.runtime.runs.ending import recover, write_receipt
from chit.runtime.runs.taken import PatchState, patch_state
from chit.runtime.runs.warnings import objections
from chit.runtime.workspace import apply as workspace
from chit.runtime.workspace.repository.base import Base
from chit.runtime.workspace.repository.entries import differences
from chit.runtime.workspace.repository.index import snapshot_checkout
from chit.runtime.workspace.repository.trees import current_branch


def apply(
    run: Run, branch: str | None = None, attempt: str | None = None, seen: int | None = None
) -> Receipt:
    """Write the run's change to the checkout or, for any run that has ended, to a new branch.

    With an `attempt`, the branch gets the files as that attempt left them, whether or not it won.
    """
    with Recorder.take(run, seen=seen) as recorder:
        recover(recorder)
        receipt = recorder.receipt
        applied: Event
        if branch is None:
            if attempt is not None:
                require_branch(branch)
            applied = _apply(receipt)
        else:
            base, tree, message = branch_change(receipt, attempt)
            workspace.apply_to_branch(run.root, base, tree, branch, message)
            applied = Applied(branch=branch)
            if attempt is not None:
                applied = AttemptTaken(name=attempts_change(receipt, attempt)[2], branch=branch)
        with suppress(OSError):  # The change has landed, and patch state is read from the files.
            recorder.record(applied)
            write_receipt(recorder)
    return receipt


def preview(receipt: Receipt, branch: str | None) -> PatchState:
    """What `apply` would find. It raises the refusals that `apply` would, and changes nothing."""
    if branch:
        recorded_change(receipt)
        return "pending"
    applicable_change(receipt)
    return patch_state(receipt)


def auto_apply(recorder: Recorder) -> None:
    """Apply with nobody watching, so only what a person would not need to look at first."""
    run, receipt = recorder.run, recorder.receipt
    if not receipt.succeeded or not receipt.patch or not receipt.ready.base:
        return
    try:
        if reasons := objections(receipt):
            raise ChitError(" ".join(reasons))
        started_on = receipt.ready.base.branch
        if current_branch(run.root) != started_on:
            raise ChitError(f"the checkout is no longer on {started_on or 'a detached HEAD'}")
        recorder.record(_apply(receipt))
    except ChitError as error:
        recorder.record(Applied(error=error.message))
    write_receipt(recorder)


def recorded_change(receipt: Receipt) -> tuple[Base, Patch]:
    """The run's change, provided that the patch file which people review still shows it."""
    if not receipt.patch or not receipt.ready.base:
        raise ChitError(f"{receipt.id} changed no files, so there is nothing to apply")
    with suppress(FileNotFoundError), receipt.run.patch.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != receipt.patch.sha256:
            path = receipt.run.shown(receipt.run.patch)
            raise ChitError(
                f"{path} was edited after the run, so no check or review has seen it",
                "use `git apply` on it to take the edits, or delete it to apply what was recorded",
            )
    return receipt.ready.base, receipt.patch


def branch_change(receipt: Receipt, attempt: str | None) -> tuple[Base, str, str]:
    """The base, the tree and the commit message with which a branch gets a run or an attempt."""
    if attempt is None:
        base, patch = recorded_change(receipt)
        return base, patch.tree, _commit_message(receipt, receipt.status)
    base, tree, name = attempts_change(receipt, attempt)
    return base, tree, _commit_message(receipt, f"attempt {name}")


def require_branch(branch: str | None) -> None:
    if branch is None:
        help = Help("add ", Option("branch", "NAME"))
        raise UsageError("only the run's own result can be applied to the checkout", help)


def attempts_change(receipt: Receipt, given: str) -> tuple[Base, str, str]:
    """The base, the tree and the name of an attempt, given as `fix[2]` or as its number alone.

    Of a fork that ran more than once, it is the last time.
    """
    known = receipt.named_attempts
    names = [name for name in known if name == given or name.endswith(f"[{given}]")]
    if len(names) != 1 or not (base := receipt.ready.base):
        message = f"{receipt.id} has {'more than one' if names else 'no'} attempt `{given}`"
        raise UsageError(message, f"name one of {listing(names or [*known])}" if known else None)
    address = known[names[0]]
    tree = receipt.lanes[address].furthest_tree
    if not tree or tree == receipt.branches[address].started.tree:
        raise ChitError(f"the attempt `{names[0]}` changed no files")
    return base, tree, names[0]


def applicable_change(receipt: Receipt) -> tuple[Base, Patch]:
    """The recorded change, provided that it may go into the checkout."""
    if receipt.works_in_checkout and receipt.patch:
        raise ChitError(f"{receipt.id} ran in place, so its changes are in your checkout already")
    if job := receipt.ready.part_of:  # It may build on earlier steps, or have been refused.
        raise ChitError(
            f"{receipt.id} is part of {job}, whose work lands on branches",
            Help("see ", Action("status", job)),
        )
    if not receipt.succeeded:
        keeping = Help(to_branch(receipt.id), " commits its work") if receipt.patch else None
        message = f"{receipt.id} did not succeed ({receipt.status}), so it is not applied"
        raise ChitError(message, Help.joined("; ", how_to_go_on(receipt), keeping))
    return recorded_change(receipt)


def _apply(receipt: Receipt) -> Applied:
    root, (base, patch) = receipt.run.root, applicable_change(receipt)
    try:
        if not workspace.apply(root, base.tree, patch.tree):
            raise ChitError(f"{receipt.id} is applied already")
    except workspace.Conflict as conflict:
        merging = Help(to_branch(receipt.id), " makes a commit to merge with git")
        conflict.help = Help("nothing was changed; ", Help.joined("; or ", conflict.help, merging))
        raise
    with suppress(ChitError, OSError):  # The change has landed, whatever else git cannot read.
        differing = differences(root, patch.tree, snapshot_checkout(root))
        return Applied(unjudged=tuple(each.path for each in differing))
    return Applied()


def _commit_message(receipt: Receipt, standing: str) -> str:
    task = " ".join(receipt.task.replace("\0", "").split())
    subject = f"{receipt.ready.routine}: {task}" if task else receipt.ready.routine
    return f"{subject[:72]}\n\nchit {receipt.id}, {standing}\n{receipt.ready.digest}\n"

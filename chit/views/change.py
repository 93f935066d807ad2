"""A change to files: its diff for a person to read, and what applying it would write."""

from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from chit.runtime.record.receipt import Receipt
from chit.runtime.workspace.repository.renames import ChangedFile as ChangedFile
from chit.runtime.workspace.repository.renames import write_with_renames


class TreePair(NamedTuple):
    old: str
    new: str


class Diff:
    """It is made from the trees, so it shows what would be written, whatever a patch file says."""

    def __init__(self, root: Path, trees: TreePair) -> None:
        self.text = TemporaryFile(prefix="chit-")  # noqa: SIM115 (it goes when the diff does)
        self.files = write_with_renames(root, *trees, self.text)

    def __del__(self) -> None:
        self.text.close()


class Commit(NamedTuple):
    message: str
    change: TreePair


class NewBranch(NamedTuple):
    parent: str | None
    commits: list[Commit]


def to_checkout(receipt: Receipt) -> TreePair:
    """It raises the refusals that `apply` would."""
    from chit.runtime.runs.applying import applicable_change

    base, patch = applicable_change(receipt)
    return TreePair(base.tree, patch.tree)


def to_new_branch(receipt: Receipt, attempt: str | None) -> NewBranch:
    """It raises the refusals that `apply --branch` would, but for those of the branch's name."""
    from chit.runtime.runs.applying import branch_change
    from chit.runtime.workspace.apply import commits_for_branch

    base, tree, message = branch_change(receipt, attempt)
    parent, commits = commits_for_branch(receipt.run.root, base, tree, message)
    return NewBranch(parent, [Commit(said, TreePair(old, new)) for said, old, new in commits])

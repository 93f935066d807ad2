"""The reasons to read a run's patch before taking it."""

import os

from chit.base.wording import listing
from chit.runtime.interpreter.flags import flags
from chit.runtime.record.receipt import Receipt


def warnings(receipt: Receipt) -> list[str]:
    """The objections, and what else a reader should know although it holds nothing back."""
    found = objections(receipt)
    if receipt.succeeded and (failed := [check.command for check in receipt.failed_checks]):
        found.insert(0, f"Checks that failed, and did not count toward `until`: {listing(failed)}")
    if receipt.succeeded and (fickle := receipt.second_opinions):
        found.append(f"Passed only when asked again about the same files: {listing(fickle)}")
    if receipt.stranded:
        saved = os.path.relpath(receipt.run.shown(receipt.run.left_out), receipt.run.root)
        found.append(
            "The patch lacks ignored files that a writer changed, and no check saw them: "
            f"{listing(receipt.stranded)} (see {saved})"
        )
    if receipt.applied and (unjudged := receipt.applied.unjudged):
        found.append(
            "With the patch, your checkout is not the tree that was judged. "
            f"It differs in: {listing(unjudged)}"
        )
    return found


def objections(receipt: Receipt) -> list[str]:
    """The warnings that hold back `--auto-apply`."""
    tests, flagged = receipt.changed_tests, receipt.patch.flagged if receipt.patch else ()
    exposed = [path for path in flagged if path in receipt.exposed]
    defining = [path for path in flagged if path not in (*tests, *exposed)]
    return flags(exposed, defining, tests, receipt.flaky, receipt.refused)

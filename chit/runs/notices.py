"""What a person should know of a run before taking its patch. Every view says it in these words."""

from chit.runs.receipt import Receipt
from chit.wording import listing
from chit.workspace.litter import is_litter


def warnings(receipt: Receipt) -> list[str]:
    """Reasons not to apply it unread."""
    found = []
    if receipt.patch and receipt.patch.flagged:
        found.append(f"The patch changes config, hooks or checks: {listing(receipt.patch.flagged)}")
    if receipt.stranded:
        saved = receipt.run.left_out.relative_to(receipt.run.root)
        found.append(
            "The patch lacks ignored files that an agent wrote, and that checks may have relied "
            f"on: {listing(receipt.stranded)} (see {saved})"
        )
    return found


def notes(receipt: Receipt) -> list[str]:
    # Nearly every run leaves litter. The receipt's JSON names that too.
    left_out = [path for path in receipt.left_out if not is_litter(path)]
    return [*receipt.notes, *([f"Left out of the patch: {listing(left_out)}"] if left_out else [])]

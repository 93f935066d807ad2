"""What an ending says of the checks' surroundings, where the change may not be to blame."""

from collections.abc import Iterator

from chit.base.wording import listing
from chit.runtime.interpreter.checks.runner import Runner, set_up_of
from chit.runtime.record.naming import fails_on_base
from chit.runtime.record.receipt import Receipt
from chit.runtime.workspace import ecosystems
from chit.runtime.workspace.checks.sandbox import ChecksSandbox
from chit.runtime.workspace.repository.entries import differences

_KEYS = "`sandbox.writable`, `sandbox.secrets` or `sandbox.jail`"
_JAILED = f" `chit doctor --checks` tells if the jail is the cause, and then {_KEYS} may help."


def notes_on_checks(receipt: Receipt, runner: Runner) -> Iterator[str]:
    failing = [check.command for check in receipt.failed_checks if check.outcome != "stopped"]
    if not isinstance(runner.place, ChecksSandbox):
        if failing and receipt.jail:
            yield f"Checks are jailed, in place too.{_JAILED}"
        return
    on_base = (command for each in receipt.trials if not each.tests for command in each.failed)
    if old := [command for command in dict.fromkeys(on_base) if command in failing]:
        note = fails_on_base(old)
        if lacking := runner.place.dependencies.lacking():
            note += (
                " If it passes in your checkout, it may need `sandbox.copy` to bring some of these "
                f"ignored paths: {listing(lacking)}."
            )
        yield note + _JAILED if receipt.jail else note
    yield from _on_packages(receipt, runner, is_failing=bool(failing))


def _on_packages(receipt: Receipt, runner: Runner, is_failing: bool) -> Iterator[str]:
    """For a change that may want other packages than those that the user has installed."""
    installs = bool(set_up_of(runner.program))
    if installs == is_failing or not (receipt.ready.base and receipt.tree):
        return
    changed = differences(receipt.run.root, receipt.ready.base.tree, receipt.tree)
    if not (lists := [each.path for each in changed if ecosystems.is_manifest(each.path)]):
        return
    start = f"The patch changes {listing(lists, 3)}"
    if installs:
        yield f"{start}, and `sandbox.setup` ran on that. Install again once you have applied it."
    else:
        yield (
            f"{start}, but checks have the packages of your checkout. To give them new ones, name "
            "your install command in `sandbox.setup`."
        )

"""Extra runs of checks, which are no steps and give no verdict.

- A check that has failed is tried on the base. If it fails there too, no writer may be able to
  mend it: a test was red already, or the sandbox lacks something.
- If the patch changes tests that the base had, the counted checks are tried with the base's
  versions of them. If they then fail, the patch passes only by its own changes to those tests.
- A resume starts from a clean sandbox, so checks that built something for later ones run again.

All follow from the journal, and repeat only checks that have run, so none comes before a gate. None
is done in place, where there is no other tree and nothing is cleaned.
"""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from chit.analysis.facts.verdict_plan import counted_checks
from chit.ir.program import Program
from chit.runtime.interpreter.checks.lane_checks import LaneChecks
from chit.runtime.interpreter.checks.runner import check_at
from chit.runtime.record.events import (
    Activity,
    Address,
    CommandResult,
    StepFinished,
    Tried,
)
from chit.runtime.record.fold import StepRecord
from chit.runtime.record.naming import declared_path, step_path
from chit.runtime.record.recorder import Recorder
from chit.runtime.workspace.checks import old_tests
from chit.system.stop import Stop

_LEAST_PATIENCE_SECONDS = 5


class Trials:
    def __init__(self, recorder: Recorder, lane: Address, checks: LaneChecks) -> None:
        self._recorder = recorder
        self._lane = lane
        self._checks = checks
        self._program = checks.runner.program

    def begin_on_base(self, stop: Stop) -> None:
        """Begin to try the checks that have failed since the last writer, and have had no trial.

        It is only advice. So if it takes far longer than they did, as in a base that hangs, it
        gives way to the next check.
        """
        ran = self._since_writer()
        receipt = self._recorder.receipt
        tried = {declared_path(each.address) for each in receipt.trials if not each.tests}
        failed = (each for each in ran.values() if each.status == "failed")
        due = [each for each in failed if declared_path(each.address) not in tried]
        if due and self._checks.runner.place.restores and (base := receipt.first_tree):
            earlier = takewhile(lambda each: each is not due[-1], ran.values())
            again = [*(each for each in earlier if each.built or each in due), due[-1]]
            took = sum(result.elapsed_ms for each in again for result in each.checks) / 1000
            work = partial(self._on_base, base, again, due, stop)
            self._checks.meanwhile(work, stop, _LEAST_PATIENCE_SECONDS + 2 * took)

    def rebuild(self, address: Address, stop: Stop) -> None:
        """Before a check, run again the earlier ones whose output has gone, as at a resume."""
        runner, own = self._checks.runner, step_path(address)
        for path, each in self._since_writer().items() if runner.place.restores else ():
            if path == own and not any(part.again for part in address):
                return  # It and those after it are of the iteration before.
            if each.built and path not in runner.ran and path != own:
                self._run(_steps_to(each.address), "again, for its output", stop)
                runner.ran.add(path)

    def _on_base(
        self,
        base: str,
        again: list[StepFinished],
        due: list[StepFinished],
        of_run: Stop,
        stop: Stop,
    ) -> None:
        steps = self._recorder.receipt.steps
        if all(steps[each.address].started.tree == base for each in due):
            for each in due:
                self._record(each.address, base, each.checks, stop)
            return
        failed_set_up = self._show(base, of_run)
        for each in again:
            results = failed_set_up or self._run(_steps_to(each.address), "on the base", stop)
            if each in due:
                self._record(each.address, base, results, stop)
        self._checks.runner.place.snapshot()  # Now, so that the next check has less to wait for.

    def with_old_tests(self, program: Program, base: str, tree: str, stop: Stop) -> None:
        """Try the counted checks of the lane's Program, with changed tests as the base had them."""
        root, receipt = self._recorder.run.root, self._recorder.receipt
        counted = [(*_steps_to(self._lane), *path) for path in counted_checks(program)]
        if not counted or not self._checks.runner.place.restores:
            return
        if (self._lane, tree) in ((each.address, each.of) for each in receipt.trials if each.tests):
            return
        mixed, changed = old_tests.with_old_tests(root, self._program, base, tree)
        if not changed:
            return
        how = "with the tests as they were"
        results = self._show(mixed, stop) or [
            result for path in counted for result in self._run(path, how, stop)
        ]
        stop.raise_if_set()  # With no answer, the run has not succeeded yet.
        self._record(self._lane, tree, results, stop, tuple(changed))

    def _steps(self) -> list[StepRecord]:
        return list(self._recorder.receipt.lanes[self._lane].steps.values())

    def _since_writer(self) -> dict[str, StepFinished]:
        """The last result of each check since then, by its path."""
        steps = [*takewhile(lambda step: not step.started.writes, reversed(self._steps()))][::-1]
        results = (step.result for step in steps if step.started.step_kind == "check")
        return {step_path(each.address): each for each in results if each and each.checks}

    def _show(self, tree: str, stop: Stop) -> list[CommandResult]:
        """Gives the set-up's failure on that tree, if it fails."""
        failed = self._checks.runner.show_aside(tree, stop)
        return [failed] if failed else []

    def _run(self, path: Sequence[str], how: str, stop: Stop) -> list[CommandResult]:
        def say(line: str) -> None:
            self._recorder.record(Activity(address=(), line=f"trying {how}: {line}"))

        return self._checks.run(check_at(self._program, path), stop, say)

    def _record(
        self,
        address: Address,
        tree: str,
        results: Sequence[CommandResult],
        stop: Stop,
        tests: tuple[str, ...] = (),
    ) -> None:
        if not stop.reason:
            failed = tuple(each.command for each in results if each.outcome != "passed")
            self._recorder.record(Tried(address=address, of=tree, failed=failed, tests=tests))


def _steps_to(address: Address) -> list[str]:
    return [part.step for part in address]

"""A check step."""

from dataclasses import replace

from chit.base.wording import listing
from chit.ir.program import Check
from chit.runtime.interpreter.checks.runner import Placed
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Halt, Outcome, failure
from chit.runtime.interpreter.review import read_review
from chit.runtime.record.events import Activity, Address, CommandResult, StepStarted
from chit.runtime.record.live_output import LiveOutput
from chit.runtime.record.naming import declared_path, step_name, step_path
from chit.runtime.workspace.checks.sandbox import ChecksSandbox
from chit.runtime.workspace.repository import trees


def run_check(frame: Frame, step: Check, address: Address) -> Outcome:
    with frame.lane.checks.alone:
        return _check(frame, step, address)


def _check(frame: Frame, step: Check, address: Address) -> Outcome:
    recorder, lane = frame.context.recorder, frame.lane
    recorder.record(StepStarted(address=address, step_kind="check", tree=lane.tree))
    if step.confirms and read_review(frame.outcomes[step.confirms].output).verdict != "proceed":
        return Outcome(skipped=True)

    results: list[CommandResult] = []
    try:
        with lane.readers.checking():
            before = lane.tree
            has_built = _run_commands(frame, step, address, results)
            if lane.tree != before and all(result.outcome == "passed" for result in results):
                has_built = _run_on_own_edits(frame, step, address, results)
    except Halt as halt:  # What its commands printed is all that can show where it hung.
        recorder.record(replace(halt.of_step(address), checks=tuple(results)))
        raise
    lane.stranded.drop_those_in(lane.checks.runner.place.path)
    failed = [result for result in results if result.outcome != "passed"]
    report = [f"$ {result.command}\n{result.output}".strip() for result in failed]
    if failed and (stranded := recorder.receipt.lane_at(address).stranded):
        report.append(
            f"Git ignores these, so checks do not see your changes to: {listing(stranded)}"
        )
    return Outcome(
        "\n\n".join(report),
        ok=not failed,
        tree=lane.tree,
        left=lane.tree,
        checks=tuple(results),
        built=has_built,
    )


def _run_commands(
    frame: Frame, step: Check, address: Address, results: list[CommandResult]
) -> bool:
    """Fill `results`, and move the lane to the tree that they left. Gives whether they built."""
    recorder, lane, has_built = frame.context.recorder, frame.lane, False
    placed = [Placed(each, frame.program.folder, frame.rights) for each in step.commands]

    def each_done(result: CommandResult) -> None:
        results.append(replace(result, output=lane.for_agents(result.output)))
        frame.raise_if_stopped()
        if result.outcome == "cannot-start" and not step.confirms:
            raise failure(f"check {step_name(address)} cannot start: {results.pop().output}")

    def say(line: str) -> None:
        recorder.record(Activity(address=address, line=line))

    if failed_set_up := ready_sandbox(frame, address):
        each_done(failed_set_up)
    else:
        before = _output(frame)
        with LiveOutput(recorder.run, address, recorder.mask) as live:
            lane.checks.run(placed, frame.stop, say, each_done, live.feed)
        has_built = _has_built(frame, before)
    lane.take_from_check(lane.checks.runner.place.snapshot())
    return has_built


def _run_on_own_edits(
    frame: Frame, step: Check, address: Address, results: list[CommandResult]
) -> bool:
    """A check that passed and changed files may have tested them first, so it runs once more.

    One that changes them yet again, as with the time in a report, has shown all that it can.
    """
    recorder, lane, edited = frame.context.recorder, frame.lane, frame.lane.tree
    recorder.record(Activity(address=address, line="again, on the files that it changed"))
    results.clear()
    lane.checks.runner.spoil()
    has_built = _run_commands(frame, step, address, results)
    if edited and lane.tree and lane.tree != edited:
        paths = [each.path for each in trees.changes(recorder.run.root, edited, lane.tree)]
        name = declared_path(address)
        recorder.note(f"The check `{name}` changes {listing(paths, 3)} each time that it runs.")
    return has_built


def ready_sandbox(frame: Frame, address: Address) -> CommandResult | None:
    """Give it the lane's tree, and what this iteration's checks built. Gives a failed set-up."""
    lane, runner, path = frame.lane, frame.lane.checks.runner, step_path(address)
    lane.checks.catch_up(in_haste=True)
    if path in runner.ran and not any(part.again for part in address):
        runner.spoil()  # What it left last time could make it pass now.
    if lane.tree and (failed := runner.show(lane.tree, frame.stop)):
        return failed
    lane.trials.rebuild(address, frame.stop)
    runner.ran.add(path)
    return None


def _output(frame: Frame) -> set[str] | None:
    """What checks have built so far. None if there is no other check that could need it."""
    runner = frame.lane.checks.runner
    has_others = sum(len(member.checks) for member in runner.program.family) > 1
    return runner.place.built() if has_others and isinstance(runner.place, ChecksSandbox) else None


def _has_built(frame: Frame, before: set[str] | None) -> bool:
    place = frame.lane.checks.runner.place
    if before is None or not isinstance(place, ChecksSandbox):
        return False
    return place.has_caches() or place.built() != before

"""A `run` step: a command whose output is data. It runs where checks do, but takes no turn."""

import os
from dataclasses import replace

from chit.ir.program import RunCommand
from chit.runtime.adapters.json_answers import BadReply, read_whole_json
from chit.runtime.interpreter.checks.runner import Placed
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Halt, Outcome, failure
from chit.runtime.interpreter.steps.check import ready_sandbox
from chit.runtime.interpreter.templates import as_json_text
from chit.runtime.record.events import Activity, Address, CommandResult, StepStarted
from chit.runtime.record.live_output import LiveOutput
from chit.runtime.record.naming import step_name
from chit.system.stop import Stop

MOST_OUTPUT_BYTES = 10 << 20


def run_command(frame: Frame, step: RunCommand, address: Address) -> Outcome:
    recorder, lane, printed = frame.context.recorder, frame.lane, bytearray()
    with lane.checks.alone:
        tree, command = lane.tree, recorder.store(str(step.command))
        recorder.record(StepStarted(address=address, step_kind="run", tree=tree, prompt=command))
        recorder.record(Activity(address=address, line=str(step.command)))
        result = _run(frame, step, address, printed)
    try:
        frame.raise_if_stopped()
        text = _from_here(frame, printed.decode("utf-8-sig", errors="replace").strip())
        output = _output(step, step_name(address), result, len(printed), recorder.mask(text))
    except Halt as halt:
        recorder.record(replace(halt.of_step(address), checks=(result,)))
        raise
    left = lane.tree if lane.tree != tree else None
    return Outcome(output, is_json=step.schema is not None, tree=tree, left=left)


def _run(frame: Frame, step: RunCommand, address: Address, printed: bytearray) -> CommandResult:
    lane, runner, stop = frame.lane, frame.lane.checks.runner, Stop(frame.stop)
    placed = Placed(step.command, frame.program.folder, frame.rights)

    def take(chunk: bytes) -> None:
        if len(printed) > MOST_OUTPUT_BYTES:
            stop.cancel()
        else:
            printed.extend(chunk)

    def run() -> CommandResult:
        recorder = frame.context.recorder
        with LiveOutput(recorder.run, address, recorder.mask) as live:
            return runner.run(placed, stop, on_stdout=take, echo=live.feed)

    if not runner.place.restores:  # In place, nothing can be dropped.
        with lane.readers.checking():
            result = run()
            lane.take_from_check(runner.place.snapshot())
        return result
    if lane.checks.has_new_output:
        with lane.readers.reading(address, frame.stop):
            pass  # Agents get what checks have made now, since it goes with what this makes.
    try:
        return ready_sandbox(frame, address) or run()
    finally:
        runner.spoil()
        runner.place.snapshot()  # Build caches must know of each tree that they have met.


def _output(step: RunCommand, name: str, result: CommandResult, size: int, text: str) -> str:
    if size > MOST_OUTPUT_BYTES:
        message = f"step {name} printed more than {MOST_OUTPUT_BYTES >> 20} MB"
        raise failure(message, "have its command print less, and start a new run")
    said = f"$ {result.command}\n{result.output}".strip()
    is_own = result.command == str(step.command)  # If not, the set-up failed.
    if not is_own or result.outcome not in ("passed", "failed"):
        raise failure(f"step {name} did not run to its end: {said}")
    if result.exit_code not in step.ok_exit:
        raise failure(
            f"step {name} exited with {result.exit_code}: {said}",
            "if that is no failure, add the code to `okExit` and start a new run",
        )
    if step.schema is None:
        return text
    try:
        return as_json_text(read_whole_json(text, step.schema))
    except BadReply as bad:
        problems = "".join(f"\n- {problem}" for problem in bad.problems)
        raise failure(f"step {name} printed what does not fit its schema:{problems}") from None


def _from_here(frame: Frame, text: str) -> str:
    """With each path into the sandbox made relative, so that it holds in any other."""
    top = frame.lane.checks.runner.place.path
    cwd = top / frame.program.folder
    return text.replace(f"{cwd}/", "").replace(f"{top}/", f"{os.path.relpath(top, cwd)}/")

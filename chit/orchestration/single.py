"""One run, for a caller that takes it a call at a time."""

from dataclasses import dataclass, replace

from chit.api import Project, own_scope
from chit.compiler import Compiled, CompileError
from chit.diagnostics import suggest
from chit.errors import ChitError, UsageError
from chit.frontend.nodes import Node
from chit.frontend.policy import required_checks
from chit.interpreter.execute import Attendant
from chit.interpreter.launch import Launch, Pending
from chit.interpreter.stride import Stride, progress
from chit.ir.program import Command
from chit.ir.tasks import Choice
from chit.orchestration.control import STOP_PATIENCE_SECONDS
from chit.orchestration.starting import inline
from chit.runs.control import follow, request_stop
from chit.runs.ending import end
from chit.runs.events import Address, Done
from chit.runs.receipt import Receipt
from chit.runs.recorder import Recorder
from chit.runs.run import Run
from chit.system.files import write_private
from chit.system.stop import Stop


@dataclass(frozen=True)
class Stepped:
    receipt: Receipt
    ran: list[Address]


def start(
    project: Project, choice: Choice, launch: Launch, task: str | None, background: bool
) -> tuple[Receipt, Compiled]:
    if task is None and not choice.target:
        raise UsageError("there is nothing to run", "give `task`, `recipe` or `manifest_path`")
    compiled = project.compiler.compile_choice(choice, as_loop=False)
    if not launch.scope and compiled.runnable().loop:
        launch = replace(launch, scope=own_scope())
    return leave(project.start(compiled, launch, task=task), background), compiled


def leave(pending: Pending, background: bool) -> Receipt:
    """To a worker, or else waiting to be stepped through."""
    if not background:
        return pending.hold()
    pending.detach()
    return Receipt.read(pending.run)


def read_checks(given: list[object] | None) -> tuple[Command, ...] | None:
    """Required checks that came as values, read as a file's are."""
    if given is None:
        return None
    document = inline("checks", {"required_checks": given})
    faults = list(document.faults)
    top = Node(document.value, document.source, (), faults)
    commands = required_checks(top, "required_checks", {})
    if faults:
        raise CompileError("required_checks", tuple(faults))
    return commands


def step(project: Project, run: Run, only: str | None, attendant: Attendant) -> Stepped:
    """One iteration of a loop, or else the steps that are ready."""
    before = Receipt.read(run)
    if before.status == "running":
        raise ChitError(f"{run.id} is running already", f"`chit wait {run.id}` waits for it")
    # A call that was given up, or whose server died, has not closed the run.
    cut_off = before.status in ("interrupted", "cancelled") and not run.stop_request.exists()
    if not before.is_open and not cut_off:
        verb = "trace" if before.succeeded else "resume"
        raise ChitError(f"{run.id} has stopped: {before.status}", f"use `chit {verb} {run.id}`")
    if only is not None and before.ready.loops:
        raise UsageError("a loop moves an iteration at a time", "leave `step_id` out")
    if only is not None and only not in (ready := progress(run.program(), before)[1]):
        raise UsageError(f"the step `{only}` is not ready", suggest(only, ready, "ready steps"))
    after = project.reopen(run.id).execute(replace(attendant, stride=Stride(only)))
    done = {address for address, record in before.steps.items() if record.result}
    return Stepped(after, [a for a in after.steps if len(a) == 1 and a not in done])


def cancel(run: Run) -> Receipt:
    """Stop a run that is live, or close one that waits. Either can be resumed."""
    if Receipt.read(run).status == "running":
        request_stop(run)
        return follow(run, stop=Stop(timeout=STOP_PATIENCE_SECONDS))
    with Recorder.take(run) as recorder:
        if recorder.receipt.status == "paused":
            write_private(run.stop_request, b"")
            end(recorder, run.program(), Done(status="cancelled"))
    return recorder.receipt

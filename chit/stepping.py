"""One run, for a caller that takes it a call at a time."""

from dataclasses import dataclass, replace

from chit.api import Project, own_scope
from chit.compiler import Compiled
from chit.diagnostics import suggest
from chit.errors import ChitError, UsageError
from chit.interpreter.execute import Attendant
from chit.interpreter.launch import Launch, Pending
from chit.interpreter.stride import Stride, progress
from chit.ir.tasks import Choice
from chit.runs.events import Address
from chit.runs.receipt import Receipt
from chit.runs.run import Run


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


def step(project: Project, run: Run, only: str | None, attendant: Attendant) -> Stepped:
    """One iteration of a loop, or else the steps that are ready."""
    before = Receipt.read(run)
    if before.status == "running":
        raise ChitError(f"{run.id} is running already", f"`chit wait {run.id}` waits for it")
    # A call that was given up, or whose server died, has not closed the run.
    cut_off = before.status in ("interrupted", "cancelled") and not run.stop_request.exists()
    if not before.awaits_step and not cut_off:
        verb = "trace" if before.succeeded else "resume"
        raise ChitError(f"{run.id} has stopped: {before.status}", f"use `chit {verb} {run.id}`")
    if only is not None and before.ready.loops:
        raise UsageError("a loop moves an iteration at a time", "leave `step_id` out")
    if only is not None and only not in (ready := progress(run.program(), before)[1]):
        raise UsageError(f"the step `{only}` is not ready", suggest(only, ready, "ready steps"))
    after = project.reopen(run.id).execute(replace(attendant, stride=Stride(only)))
    done = {address for address, record in before.steps.items() if record.result}
    return Stepped(after, [a for a in after.steps if len(a) == 1 and a not in done])

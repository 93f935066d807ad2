"""Opens a lane and gets it ready. What would break its checks is found before any call."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from chit.analysis.facts.forks import calls_in_own_lane
from chit.analysis.facts.needs import reads_diff
from chit.base.errors import ChitError
from chit.base.globs import matches
from chit.ir.program import Program, RoutineStep, unforked
from chit.runtime.interpreter.checks.opening import needs_of, open_runner, paths_to_cache
from chit.runtime.interpreter.checks.preflight import (
    checks_by_folder,
    require_checks,
    require_folders,
)
from chit.runtime.interpreter.checks.runner import require_jail, set_up_of
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.lane import Lane
from chit.runtime.record.events import Activity, Address, Jailed, Kept, Ready
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Recorder
from chit.runtime.workspace.checks.build_caches import Caching
from chit.runtime.workspace.checks.sandbox import ChecksSandbox, checks_sandbox
from chit.runtime.workspace.repository.base import Base
from chit.runtime.workspace.sandbox.dependencies import Needs
from chit.runtime.workspace.sandbox.for_agents import AgentsSandbox, agents_sandbox
from chit.runtime.workspace.sandbox.mirror import SharedScans
from chit.runtime.workspace.sandbox.sandbox import Sandbox
from chit.runtime.workspace.workplace import Workplace
from chit.system.stop import Stop

_NO_DIFF = "`{{ diff }}` is empty. For work that is committed, name its start with `--base`."
_SPARE_PROCESSORS = threading.Semaphore(max(1, (os.cpu_count() or 1) // 2))


@contextmanager
def open_lane(
    recorder: Recorder, address: Address, program: Program, wanted: Needs | None = None
) -> Iterator[Lane]:
    """The lane of the run, at `()`, or of a branch that has started. `prepare` comes next.

    `program` is the run's own, so that every lane has the same set-up, copies and caches.
    """
    run, receipt, ready = recorder.run, recorder.receipt, recorder.receipt.ready
    owner = run.owner(address)
    place = for_checks = Workplace(run.root)
    with ExitStack() as stack:
        if (base := _base_of(receipt, address, program)) and _has_sandbox(ready, program):
            # A set-up runs again at a resume, and may count on starting from nothing.
            resuming = bool(receipt.lanes[address].steps) and not set_up_of(program)
            wanted = wanted or needs_of(program, run.root)
            if _has_commands(program):
                caches = Caching(paths_to_cache(program), lasts=not program.untrusted)
                for_checks = stack.enter_context(checks_sandbox(run.root, base, wanted, caches))
            if ready.place == "sandbox":
                place = for_checks
                if not _has_commands(program) or _has_calls(program, address):
                    place = stack.enter_context(
                        agents_sandbox(run.root, owner, base, wanted, resuming)
                    )
        locks = [recorder.lock.descriptor, *place.lock_descriptors]
        runner = stack.enter_context(
            open_runner(run.root, owner, program, for_checks, locks, untrusted=program.untrusted)
        )
        runner.say = lambda line: recorder.record(Activity(address=(), line=line))
        yield stack.enter_context(closing(Lane(recorder, address, place, runner)))


@contextmanager
def open_branch(frame: Frame, address: Address) -> Iterator[Lane]:
    """A branch's lane, ready for its steps. The run's own has shown that its checks can start."""
    context, outer = frame.context, frame.lane.place
    assert isinstance(outer, Sandbox)
    wanted = outer.dependencies.needs._replace(scans=SharedScans())
    with open_lane(context.recorder, address, context.program, wanted) as lane:
        _fill(replace(frame, lane=lane, program=context.program))
        _catch_up(lane)
        yield lane


def prepare(frame: Frame) -> None:
    """Sandboxes are prepared at their base, so that half-done work cannot bar a resume."""
    recorder, lane, place = frame.context.recorder, frame.lane, frame.lane.place
    if (jail := require_jail(frame.program)) and jail != recorder.receipt.jail:
        recorder.record(Jailed(by=jail))
    set_up = _fill(frame)
    if recorder.receipt.ready.place == "in-place":
        place.use_virtualenv(frame.program.folder)
    require_folders(frame.program, place)
    try:
        require_checks(frame.program, set_up or place, lane.children, frame.stop)
    finally:
        frame.raise_if_stopped()  # A probe that was cut short has found nothing.
    if isinstance(place, Sandbox):
        _warn_of_absent(frame, place)
    if not frame.program.sandboxed and frame.diff_from == lane.tree and reads_diff(frame.program):
        _warn(recorder, _NO_DIFF)
    if (recorder.receipt.steps or recorder.receipt.ready.start_tree) and lane.tree:
        _catch_up(lane)
    elif (place.restores and set_up) or lane.tree != frame.entry_tree:
        tree = lane.adopt((set_up or place).snapshot())
        recorder.record(Kept(address=lane.address, tree=tree))
        if set_up and tree != frame.entry_tree:  # Checks will see that tree.
            recorder.note(
                "`sandbox.setup` changed files that git does not ignore. They are in the patch."
            )


def _catch_up(lane: Lane) -> None:
    """Bring the agents' sandbox to the lane's tree, and save a killed writer's stranded files."""
    if isinstance(place := lane.place, AgentsSandbox) and lane.tree:
        if place.is_resumed or lane.tree != place.tree:
            place.restore(lane.tree)
        if place.is_marked:
            lane.stranded.snapshot()


def _fill(frame: Frame) -> Sandbox | None:
    """Fill the lane's sandboxes. Gives the one in which a set-up ran.

    The first call need not wait for the checks' sandbox, unless it wants what is set up there.
    """
    lane, stop = frame.lane, frame.stop
    owner, for_checks = frame.context.run.owner(lane.address), lane.checks.runner.place
    set_up, later = None, None
    if isinstance(for_checks, ChecksSandbox):
        if set_up_of(frame.program):
            set_up = for_checks
        if set_up or for_checks is lane.place:
            for_checks.fill(stop, at_base=True)
        else:
            later = partial(for_checks.fill, at_base=False)
    if set_up:
        require_folders(frame.program, set_up)
        _set_up(frame)
    if later and not lane.address:
        lane.checks.meanwhile(later, stop)
    if isinstance(lane.place, AgentsSandbox):
        lane.place.fill(owner, stop, set_up)
    if later and lane.address:  # Other branches' first calls need the processors more.
        lane.checks.meanwhile(partial(_when_spare, later), stop)
    return set_up


def _when_spare(work: Callable[[Stop], None], stop: Stop) -> None:
    with _SPARE_PROCESSORS:
        work(stop)


def _set_up(frame: Frame) -> None:
    ready = frame.context.recorder.receipt.ready
    failed = frame.lane.checks.runner.set_up_base(frame.stop, trusted=not ready.builds_on_agents)
    if failed and failed.outcome == "stopped":
        cut_short = f"The set-up was cut short: $ {failed.command}\n{failed.output}"
        frame.context.recorder.note(cut_short)
    frame.raise_if_stopped()
    if failed:
        help = "put that right, then resume; a change to `sandbox.setup` needs a new run"
        if ready.builds_on_agents or frame.program.untrusted:
            help += ". It was jailed, so `sandbox.writable` or `sandbox.secrets` may help"
        raise ChitError(
            f"the sandbox's set-up failed: {failed.command}\n{failed.output}".strip(),
            help,
        )


def _warn_of_absent(frame: Frame, sandbox: Sandbox) -> None:
    """No refusal, since not every user of a routine need have its `.env`."""
    recorder = frame.context.recorder
    for pattern in sandbox.dependencies.unmatched:
        if not any(matches(pattern, path) for path in sandbox.tracked()):
            _warn(recorder, f"`sandbox.copy` names {pattern}, which your checkout does not have.")
    if checks_by_folder(frame.program) and (note := sandbox.dependencies.absence()):
        recorder.note(note)


def _warn(recorder: Recorder, line: str) -> None:
    """At once, while the run can still be stopped for free, and again at its end."""
    recorder.record(Activity(address=(), line=line))
    recorder.note(line)


def _has_commands(program: Program) -> bool:
    return program.runs_commands or any(member.sandbox.setup for member in program.family)


def _has_sandbox(ready: Ready, program: Program) -> bool:
    """A run that only reads has one for its `run` steps, and its agents stay in the checkout."""
    return ready.place == "sandbox" or (ready.place == "checkout" and program.runs_commands)


def _has_calls(program: Program, lane: Address) -> bool:
    """Whether any agent works in a lane itself, and not only in branches with their own."""
    if lane:
        body = unforked(program.nested_at(part.step for part in lane[:-1]).step(lane[-1].step))
        return not isinstance(body, RoutineStep) or calls_in_own_lane(body.program)
    return calls_in_own_lane(program)


def _base_of(receipt: Receipt, lane: Address, program: Program) -> Base | None:
    """A branch's sandboxes start at its fork, unless a set-up needs the untouched base."""
    base = receipt.ready.base
    if base and lane and not set_up_of(program):
        return replace(base, tree=receipt.branches[lane].started.tree or base.tree)
    return base

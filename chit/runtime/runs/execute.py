"""Executes a run in this process: from taking it up, new or resumed, to its ending."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from chit.analysis.facts.verdict_plan import verdict_plan
from chit.base.errors import ChitError, explained
from chit.base.wording import listing
from chit.ir.program import Program
from chit.runtime.adapters.call import call
from chit.runtime.adapters.context.kept_instructions import keep_ignored
from chit.runtime.adapters.request import Reply, Request
from chit.runtime.interpreter.checks.causes import notes_on_checks
from chit.runtime.interpreter.exemptions import note_exemptions
from chit.runtime.interpreter.failover import UNKNOWN_RESET_SECONDS
from chit.runtime.interpreter.frame import Context, EnvValues, Frame
from chit.runtime.interpreter.lane import Lane
from chit.runtime.interpreter.loop import run_routine
from chit.runtime.interpreter.outcome import Halt
from chit.runtime.interpreter.preparation import open_branch, open_lane, prepare
from chit.runtime.interpreter.rehearsal import rehearse
from chit.runtime.interpreter.reuse import Reuse
from chit.runtime.interpreter.steps.dispatch import run_step
from chit.runtime.interpreter.stop_point import StopPoint
from chit.runtime.record.events import (
    Activity,
    Address,
    Answered,
    Done,
    Pause,
    Resumed,
    Started,
    Waiting,
    branches_around,
    now,
)
from chit.runtime.record.naming import step_path
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Listener, Recorder
from chit.runtime.record.store import Store
from chit.runtime.runs.applying import auto_apply
from chit.runtime.runs.control import StopOnRequest
from chit.runtime.runs.ending import cut_off_steps, end
from chit.runtime.runs.masking import mask_for, record_exposed
from chit.runtime.workspace.repository import trees
from chit.system.git import find_top_level
from chit.system.moves import FollowedFolder
from chit.system.stop import Stop

_MOST_RUNS_REUSED = 10


@dataclass(frozen=True)
class Attendant:
    """Whoever is present while a run goes on."""

    listener: Listener | None = None
    stop: Stop | None = None
    ask: Callable[[str], str | None] | None = None
    """Puts a question to a person. Without an answer, the run pauses."""
    waits_for_limits: bool = False
    stop_point: StopPoint | None = None


def execute(recorder: Recorder, program: Program, env: EnvValues, attendant: Attendant) -> Receipt:
    recorder.listener = attendant.listener
    recorder.mask = mask_for(program, recorder.receipt.ready, env)
    with closing(FollowedFolder(recorder.run.root)) as project:
        while True:
            recorder.record(Started(pid=os.getpid()))
            done = _attempt(recorder, program, env, attendant)
            # Nothing is lost by a move, as by a kill, so the run goes on as it does after one.
            if not (root := project.new_path()):
                break
            recorder.run = recorder.receipt.run = Store(root).run(recorder.run.id)
            cut_off_steps(recorder)
            if done.status == "cancelled":
                break
            recorder.record(Resumed())
    if done.status == "failed" and not find_top_level(recorder.run.root) and recorder.receipt.tree:
        gone = f"its checkout, {recorder.run.root}, has been removed"
        done = replace(done, error=gone, help="its work is kept: resume it from the main checkout")
    with suppress(ChitError, OSError):  # As writing the patch will then say.
        record_exposed(recorder)
    end(recorder, program, replace(done, at=now()))
    if recorder.receipt.ready.auto_apply:
        auto_apply(recorder)
    return recorder.receipt


def _attempt(recorder: Recorder, program: Program, env: EnvValues, attendant: Attendant) -> Done:
    stop = StopOnRequest(recorder.run, attendant.stop)
    try:
        recorder.reserve_room()
        with open_lane(recorder, (), program) as lane, _reporting_moves(recorder, lane) as seen:
            done = _run(_context(recorder, program, env, seen), lane, program, stop, attendant)
            with suppress(ChitError, OSError):  # A list for the receipt must not undo the ending.
                lane.close()
                done = replace(done, left_out=tuple(lane.left_out()))
    except (ChitError, OSError) as error:
        done = Done(status="failed", error=str(error), help=explained(error, "resume").help)
    if done.status == "failed" and stop.reason:
        return replace(done, status="cancelled", error=None, help=None)
    return done


def _context(recorder: Recorder, program: Program, env: EnvValues, checkout: str | None) -> Context:
    run, ready, kept = recorder.run, recorder.receipt.ready, None
    if ready.place == "in-place" and ready.base and program.writes:
        kept = keep_ignored(program, run.root, ready.base.tree, run.kept_instructions)

    def ask_agent(frame: Frame, address: Address, request: Request) -> Reply:
        return call(
            replace(request, ignored_instructions=kept),
            frame.lane.children,
            frame.stop,
            lambda line: recorder.record(Activity(address=address, line=line)),
        )

    answer = ask_agent if ready.replies is None else partial(rehearse, ready.replies)
    slots = threading.Semaphore(program.limits.max_parallel)
    reuse = Reuse(recorder.receipt, list(_earlier_runs(recorder)), checkout)
    return Context(recorder, program, run_step, open_branch, answer, reuse, env, slots)


def _earlier_runs(recorder: Recorder) -> Iterator[Receipt]:
    """The run whose calls are to be reused, then the one that it reused, and so on.

    It may have stopped before it came to all of that one's calls.
    """
    ready = recorder.receipt.ready
    id = ready.reuses
    for _ in range(_MOST_RUNS_REUSED):
        if not id:
            return
        say = recorder.note if id == ready.reuses else lambda text: None
        try:
            earlier = Receipt.read(replace(recorder.run, id=id))
        except FileNotFoundError:
            say(f"{id} has been removed, so no more of its calls are reused.")
            return
        if earlier.ready.replies is not None and ready.replies is None:
            say(f"{id} was a rehearsal, so none of its replies is reused.")
        else:
            if not (earlier.keyed or earlier.ready.reuses):
                why = "they were in sessions, outside git, or made by chit 0.1.0"
                say(f"No call of {id} can be reused: {why}.")
            yield earlier
        id = earlier.ready.reuses


def _run(context: Context, lane: Lane, program: Program, stop: Stop, attendant: Attendant) -> Done:
    recorder, ready = context.recorder, context.recorder.receipt.ready

    def enter() -> Frame:
        lane.halting.halt = None
        start = ready.base.tree if ready.base else None
        clock = Stop(stop, program.limits.run_timeout)
        plan, inputs = verdict_plan(program), dict(ready.inputs)
        return Frame(
            context, lane, program, plan, (), inputs, clock, start, ready.diff_from or start
        )

    try:
        prepare(enter())
        while True:
            outcome = run_routine(frame := enter(), attendant.stop_point)
            if not (done := outcome.halt or outcome.ending):
                _last_trials(frame, succeeded=True)
                note_exemptions(recorder, program)
                output = recorder.store(outcome.output) if program.output else None
                return Done(status="converged" if program.loop else "completed", output=output)
            why = done.pause if done.status == "paused" else None
            if not why and not frame.stop.reason:
                with suppress(Halt, ChitError, OSError):  # It must not hide why the run stopped.
                    _last_trials(frame, succeeded=False)
            if not why or not _wait_out(recorder, why, stop, attendant):
                return Done(status="cancelled") if stop.reason else done
    except Halt as halt:
        return halt.done


def _last_trials(frame: Frame, succeeded: bool) -> None:
    lane = frame.lane
    lane.checks.catch_up(in_haste=succeeded)
    lane.trials.begin_on_base(frame.stop)
    lane.checks.catch_up(in_haste=succeeded)
    if succeeded and frame.entry_tree and lane.tree:
        try:
            lane.trials.with_old_tests(frame.program, frame.entry_tree, lane.tree, frame.stop)
        except ChitError:
            frame.raise_if_stopped()
            raise
    recorder = frame.context.recorder
    for note in notes_on_checks(recorder.receipt, lane.checks.runner):
        recorder.note(note, is_of_ending=True)


def _wait_out(recorder: Recorder, why: Pause, stop: Stop, attendant: Attendant) -> bool:
    """Whether the pause is over. The run's clock stands still meanwhile."""
    if why.reason == "question" and attendant.ask:
        for question in dict.fromkeys([why, *recorder.receipt.open_questions]):
            recorder.record(Waiting(pause=question))
            if (answer := attendant.ask(_as_asked(recorder.receipt, question))) is None:
                return question != why  # The branches that have their answers go on.
            recorder.record(Answered(address=question.address, answer=answer))
        return True
    if why.reason == "usage-limit" and attendant.waits_for_limits:
        known = why.until and why.until > now()
        until = why.until if why.until and known else now() + UNKNOWN_RESET_SECONDS * 1000
        recorder.record(Waiting(pause=replace(why, until=until)))
        stop.sleep((until - now()) / 1000 + 1)
        return not stop.reason
    return False


def _as_asked(receipt: Receipt, question: Pause) -> str:
    text = question.message.rstrip()
    if around := branches_around(question.address):
        text = f"{step_path(around[0])} ({receipt.branches[around[0]].started.label}): {text}"
    if not question.gate:
        return text
    return f"{text}\n[yes/no]" if "\n" in text else f"{text} [yes/no]"


@contextmanager
def _reporting_moves(recorder: Recorder, lane: Lane) -> Iterator[str | None]:
    """A run that only reads shares the checkout with the user, so a change is only reported.

    For such a run, it gives the checkout's tree.
    """
    before = None
    if recorder.receipt.ready.place == "checkout":
        with suppress(ChitError):  # It needs no repository.
            before = lane.place.snapshot()
    yield before
    with suppress(ChitError):
        if before and (after := lane.place.snapshot()) != before:
            paths = [change.path for change in trees.changes(recorder.run.root, before, after)]
            recorder.note(
                f"{listing(paths)} changed in your checkout during this read-only run. "
                "chit left them as they are."
            )

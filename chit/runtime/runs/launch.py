"""Starting a run, and taking one up again: all that can be refused is refused here, for free."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from chit.analysis.facts import needs
from chit.analysis.facts.forks import changing_forks
from chit.base.actions import Help, Option
from chit.base.errors import ChitError, UsageError
from chit.base.wording import listing
from chit.ir.budget import NewLimits
from chit.ir.capabilities import STABLE_SCOPE
from chit.ir.digest import digest
from chit.ir.program import Program
from chit.runtime.interpreter.frame import EnvValues
from chit.runtime.interpreter.inputs import bind_inputs
from chit.runtime.interpreter.rehearsal import validate_replies
from chit.runtime.record.events import Answered, Done, Kept, Pause, Ready, Resumed
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.run import Run
from chit.runtime.record.store import Store
from chit.runtime.runs.ending import end, recover, save_sandbox
from chit.runtime.runs.erasing import erase
from chit.runtime.runs.execute import Attendant, execute
from chit.runtime.runs.notice import give_notice
from chit.runtime.runs.requirements import (
    called,
    require_agents,
    require_machine,
    require_resumable,
)
from chit.runtime.runs.taken import is_in_checkout
from chit.runtime.workspace.repository import keeping, trees
from chit.runtime.workspace.repository.base import Base
from chit.runtime.workspace.repository.entries import empty_tree
from chit.system.files import write_private
from chit.system.lock import Lock
from chit.system.processes.children import start_detached


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to run a Program."""

    inputs: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    scope: str | None = None
    in_place: bool = False
    auto_apply: bool = False
    diff_base: str | None = None
    """The ref that `diff` is taken against."""
    start_commit: str | None = None
    """Start from this commit, in a sandbox, and not from the working tree."""
    builds_on_agents: bool = False
    """Whether that commit has agents' work in it."""
    replies: object = None
    """The value of a replies file, to rehearse with."""
    allow_unenforced_permissions: bool = False
    id: str | None = None
    part_of: str | None = None
    limits: NewLimits = field(default_factory=NewLimits)
    elsewhere: bool = False
    """Another machine will execute it, so its agents need not be on this one."""
    reuses: Receipt | None = None
    """The run whose calls it takes, where their keys are the same."""
    revises: Receipt | None = None
    """The run that it follows up."""


@dataclass(frozen=True)
class Pending:
    """A run that is on disk and locked. Call exactly one of `execute`, `detach` and `hold`."""

    recorder: Recorder
    program: Program
    env_values: EnvValues
    notifier: Sequence[str] = ()
    """The process to tell when it ends, or needs a person."""

    @property
    def run(self) -> Run:
        return self.recorder.run

    def execute(self, attendant: Attendant | None = None) -> Receipt:
        attendant = attendant or Attendant()
        if ask := attendant.ask:
            attendant = replace(attendant, ask=partial(self._ask_with_notice, ask))
        with self.recorder:
            receipt = execute(self.recorder, self.program, self.env_values, attendant)
        if not receipt.awaits_step:
            self._give_notice()
        return receipt

    def _ask_with_notice(self, ask: Callable[[str], str | None], question: str) -> str | None:
        self._give_notice()
        return ask(question)

    def _give_notice(self) -> None:
        if self.notifier:
            give_notice(self.notifier, self.run.root, self.run.records, self.run.id)

    def detach(self, waits_for_limits: bool = False) -> int:
        """Hand the run to a worker, lock and all, so that it is live throughout. Gives its pid."""
        lock = self.recorder.lock.descriptor
        with self.recorder:
            return start_detached(
                [sys.executable, "-P", "-m", "chit.runtime.runs.worker"],
                cwd=self.run.root,
                stdin=json.dumps(self.orders(waits_for_limits) | {"lock": lock}).encode(),
                log=self.run.worker_log,
                pass_fds=[lock],
            )

    @contextmanager
    def released_on_error(self) -> Iterator[None]:
        """For what must be done before the run is handed over, so that a failure frees its lock."""
        try:
            yield
        except BaseException:
            self.recorder.close()
            raise

    def orders(self, waits_for_limits: bool = False) -> dict[str, object]:
        """What a worker needs, but for the lock. It starts in the project's root."""
        orders = {"id": self.run.id, "env": self.env_values, "notifier": self.notifier}
        return {**orders, "waits": waits_for_limits}

    def hold(self) -> Receipt:
        """Leave it paused before its first step, to be stepped through."""
        with self.recorder:
            end(
                self.recorder, self.program, Done(status="paused", pause=Pause("step", "not begun"))
            )
        return self.recorder.receipt


def create(
    program: Program,
    launch: Launch,
    cwd: Path,
    env_values: EnvValues,
    sources: Sequence[str] = (),
    recipe: Mapping[str, object] | None = None,
) -> Pending:
    store = Store.at(cwd)
    inputs = bind_inputs(program, launch.inputs, cwd)
    _refuse_conflicts(program, launch)
    replies = None if launch.replies is None else validate_replies(launch.replies, program)
    if replies is None and not launch.elsewhere:
        require_agents(program, env_values, launch.allow_unenforced_permissions, store.root)
    if not launch.elsewhere:
        require_machine(program)
    isolated = bool(launch.start_commit) or (program.sandboxed and not launch.in_place)
    run = store.new_run(launch.id)
    lock = Lock.wait_for(run.lock)
    with keeping.at_work(store.root), _undone_on_error(run, lock):
        write_private(run.unfinished_mark, b"")
        base, diff_from, start_tree = _starting_point(run, program, launch)
        run.save_program(program)
        ready = Ready(
            routine=program.id,
            digest=digest(program),
            inputs=inputs,
            place="sandbox" if isolated else "in-place" if program.sandboxed else "checkout",
            loops=bool(program.loop and program.loop.declared),
            base=base,
            diff_from=diff_from,
            scope=launch.scope,
            cwd=cwd.resolve().relative_to(store.root).as_posix(),
            sources=tuple(sources),
            recipe=dict(recipe) if recipe else None,
            replies=replies,
            auto_apply=launch.auto_apply,
            allow_unenforced=launch.allow_unenforced_permissions,
            part_of=launch.part_of,
            limits=launch.limits,
            builds_on_agents=launch.builds_on_agents,
            reuses=launch.reuses.id if launch.reuses else None,
            revises=(*launch.revises.ready.revises, launch.revises.id) if launch.revises else (),
            start_tree=start_tree,
            refused=tuple(launch.revises.refused) if launch.revises and start_tree else (),
        )
        recorder = Recorder(run, lock, ready)
    with (pending := Pending(recorder, program, env_values)).released_on_error():
        _name_large_files(recorder)
    return pending


def _starting_point(
    run: Run, program: Program, launch: Launch
) -> tuple[Base | None, str | None, str | None]:
    """The base, the tree that `diff` is taken against, and the tree that the first step sees."""
    root, revised, diff_from = run.root, launch.revises, None
    if revised and revised.ready.base:
        keeping.share(root, revised.id, run.id)
        diff_from = revised.ready.diff_from
        if goes_on_from_its_tree(revised):
            return revised.ready.base, diff_from, revised.work
    if launch.start_commit:
        base = keeping.pin_commit(root, run.id, launch.start_commit)
    elif program.sandboxed or program.runs_commands or needs.reads_diff(program):
        base = keeping.pin_checkout(root, run.id)
    else:
        return None, None, None
    if launch.diff_base or not (diff_from or launch.start_commit or program.sandboxed):
        diff_from = trees.fork_point(root, launch.diff_base or "HEAD")
    return base, diff_from, None


def goes_on_from_its_tree(receipt: Receipt) -> bool:
    """Whether a follow-up goes on from a run's own files, which the checkout does not have."""
    return receipt.ready.place == "sandbox" and not is_in_checkout(receipt)


@contextmanager
def _undone_on_error(run: Run, lock: Lock) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with lock, suppress(ChitError, OSError):  # A cleanup removes whatever this cannot.
            erase([run])
        raise


def _name_large_files(recorder: Recorder) -> None:
    """Each run stores a copy of what is uncommitted, which for a large file is seldom meant."""
    root, base = recorder.run.root, recorder.receipt.ready.base
    if base and base.uncommitted and not recorder.receipt.ready.start_tree:
        committed = trees.tree_of(root, base.head) if base.head else empty_tree(root)
        if large := trees.large_files(root, committed, base.tree):
            named = [f"{path} ({size >> 20:,} MB)" for path, size in large.items()]
            recorder.note(
                f"This run stores a copy of your uncommitted {listing(named, 3)}, until "
                "`chit cleanup` removes the run. Name in .gitignore what agents do not need."
            )


def reopen(
    run: Run,
    env_values_of: Callable[[Program, Path], EnvValues],
    new_limits: NewLimits | None = None,
    answer: str | None = None,
    elsewhere: bool = False,
    seen: int | None = None,
) -> Pending:
    """Take up a run that stopped, with the very Program that it started with."""
    new_limits = new_limits or NewLimits()
    recorder = Recorder.take(run, 5 if Receipt.read(run).status != "running" else 0.5, seen)
    try:
        receipt, program = recorder.receipt, run.program()
        recover(recorder)
        question = require_resumable(receipt, new_limits, answer)
        env_values = env_values_of(program, run.root / receipt.ready.cwd)
        if receipt.ready.replies is None and not elsewhere:
            require_agents(program, env_values, receipt.ready.allow_unenforced, run.root)
        if receipt.ready.place == "in-place":  # `recover` rescues only from a sandbox.
            save_sandbox(recorder)
        recorder.record(Resumed(new_limits=new_limits))
        sources = filter(Path.exists, (run.root / name for name in receipt.ready.sources))
        if any(path.stat().st_mtime * 1000 > receipt.ready.at for path in sources):
            recorder.note("The config has changed since this run began. Only a new run uses it.")
        if receipt.ready.place == "in-place":
            recorder.record(Kept(address=(), tree=keeping.pin_checkout(run.root, run.id).tree))
        if question and answer is not None:
            recorder.record(Answered(address=question.address, answer=answer))
    except BaseException:
        recorder.close()
        raise
    return Pending(recorder, program, env_values)


def _refuse_conflicts(program: Program, launch: Launch) -> None:
    if launch.in_place and launch.auto_apply:
        raise UsageError(
            "a run in place leaves nothing to apply",
            Help("drop ", Option("auto-apply"), " or ", Option("in-place")),
        )
    if launch.in_place and launch.reuses and program.writes:
        help = Help("drop ", Option("in-place"), ", or use ", Option("auto-apply"), " instead")
        raise UsageError("a reused writer's edits need a sandbox", help)
    if launch.in_place and (forks := changing_forks(program)):
        raise UsageError(
            f"each branch of `{forks[0].id}` needs a sandbox of its own, so it cannot run in place",
            Help("drop ", Option("in-place"), ", or use ", Option("auto-apply"), " instead"),
        )
    sessions = [agent.session for agent in called(program) if agent.session]
    required = any(STABLE_SCOPE in member.requires for member in program.family)
    if (sessions or required) and not launch.scope:
        raise UsageError(
            f"`{program.id}` needs a scope: its agents remember earlier calls",
            Help(
                "name one with `",
                Option("scope", "NAME"),
                "`; runs with the same scope share their sessions",
            ),
        )

"""Where the compiler meets the interpreter. Every surface starts and resumes runs through here."""

import secrets
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chit.analysis.drift.compare import drift
from chit.base.actions import Action, Help
from chit.base.diagnostics import CompileError, Location
from chit.base.errors import ChitError, UsageError
from chit.compiler.compile import Compiled, Compiler
from chit.compiler.syntax.document import cut_short
from chit.ir.agents import ProfileMap
from chit.ir.budget import NewLimits
from chit.ir.digest import digest
from chit.ir.program import Program
from chit.runtime.interpreter.inputs import main_input
from chit.runtime.record.events import Ready
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.store import Store
from chit.runtime.runs import applying
from chit.runtime.runs.ending import recovered
from chit.runtime.runs.execute import Attendant
from chit.runtime.runs.launch import Launch, Pending, create, reopen
from chit.services import revising
from chit.services.notifying import NOTIFIER
from chit.services.revising import FollowUp


class Project:
    """chit, as seen from one folder."""

    def __init__(
        self, cwd: str | Path = ".", *, use_global: bool = True, surface: str = "cli"
    ) -> None:
        self.cwd = Path(cwd).resolve()
        self.store = Store.at(self.cwd)
        self.compiler = Compiler(self.cwd, use_global=use_global, surface=surface)
        self.use_global = use_global

    def start(
        self,
        compiled: Compiled,
        launch: Launch,
        *,
        task: str | Sequence[str] | None = None,
        approved: str | None = None,
    ) -> Pending:
        """Put a run on disk, ready to execute. `task` is a value for the Program's main input."""
        program = compiled.runnable()
        if approved is not None:
            self._require_digest(program, approved)
        if task is not None:
            refuse_twice(name := main_input(program), launch.inputs)
            values = [task] if isinstance(task, str) else task
            if len(values) > 1 and program.inputs[name].type == "string":
                message = f"`{name}` is one text, but {len(values)} are given"
                raise UsageError(message, "put it in quotes")
            launch = replace(launch, inputs={**launch.inputs, name: task})
        if launch.reuses:
            earlier = launch.reuses.ready
            kept = {name: value for name, value in earlier.inputs.items() if name in program.inputs}
            if kept.keys() - launch.inputs.keys():
                revising.require_earlier_work(launch.reuses)
            launch = replace(
                launch, inputs=kept | dict(launch.inputs), scope=launch.scope or earlier.scope
            )
        env_values = self.compiler.env_values(program)
        pending = create(program, launch, self.cwd, env_values, compiled.files, compiled.recipe)
        return self._notifying(pending)

    def revise(self, run_id: str, follow_up: FollowUp) -> Pending:
        return self._notifying(revising.revise(self.store.find(run_id), follow_up, self.use_global))

    def receipt_of(self, run_id: str | None) -> Receipt | None:
        return recovered(self.store.find(run_id)) if run_id else None

    def reopen(
        self,
        run_id: str,
        new_limits: NewLimits | None = None,
        answer: str | None = None,
        seen: int | None = None,
    ) -> Pending:
        """Take up a stopped run. Config is read only for env values, which are never stored."""

        def env_values(program: Program, cwd: Path) -> dict[str, dict[str, str]]:
            return Compiler(cwd, use_global=self.use_global).env_values(program)

        run = self.store.find(run_id)
        if job := Receipt.read(run).ready.part_of:
            raise ChitError(
                f"{run.id} is part of {job}, and goes on only under its approval",
                Help("resume that: ", Action("resume", job)),
            )
        return self._notifying(reopen(run, env_values, new_limits, answer, seen=seen))

    def _notifying(self, pending: Pending) -> Pending:
        """A job's runs leave it to the job."""
        if self.compiler.config.notify and not pending.recorder.receipt.ready.part_of:
            return replace(pending, notifier=NOTIFIER)
        return pending

    def read_replies(self, path: str | Path) -> object:
        document = self.compiler.config.files.load(self.cwd / path)
        source = document.source  # Any text in it may be prose, which a comment must not end.
        cut = (cut_short(Location(source, offset=at)) for at in source.comments.values())
        if faults := (*document.faults, *cut):
            raise CompileError(str(path), faults)
        return {} if document.value is None else document.value  # None would mean real calls.

    def _require_digest(self, program: Program, approved: str) -> None:
        approved = f"sha256:{approved.strip().lower().removeprefix('sha256:')}"
        if digest(program) == approved:
            return
        message = f"`{program.id}` is not the program that was approved"
        if known := self._program_with(approved):
            message += "".join(f"\n  {difference}" for difference in drift(known, program))
        raise ChitError(
            message,
            Help("review it with ", Action("inspect"), ", and approve the digest shown there"),
        )

    def _program_with(self, wanted: str) -> Program | None:
        for run in self.store.runs():
            with suppress(ChitError, OSError):
                ready = next(run.reader().new_events(), None)
                if isinstance(ready, Ready) and ready.digest == wanted:
                    return run.program()
        return None


def refuse_twice(name: str, given: Container[str]) -> None:
    if name in given:
        raise UsageError(f"the input `{name}` is given twice", "give it one way only")


def own_scope() -> str:
    """A scope for one run: its agents remember its iterations, and nothing before."""
    return f"once-{secrets.token_hex(4)}"


def compile(target: str, *, cwd: str | Path = ".", profiles: ProfileMap | None = None) -> Compiled:
    """Compile a routine id, a recipe id or a file. Faults come back as diagnostics."""
    return Project(cwd).compiler.compile(target, profiles=profiles)


def run(
    target: str,
    inputs: Mapping[str, str | Sequence[str]] | None = None,
    *,
    cwd: str | Path = ".",
    scope: str | None = None,
    profiles: ProfileMap | None = None,
    reuse: str | None = None,
    replies: object = None,
    approved: str | None = None,
    attendant: Attendant | None = None,
) -> Receipt:
    """Run a target to its ending. Raises ChitError if it is refused, which is before any call."""
    project = Project(cwd)
    launch = Launch(
        inputs=inputs or {}, scope=scope, replies=replies, reuses=project.receipt_of(reuse)
    )
    compiled = project.compiler.compile(target, profiles=profiles)
    return project.start(compiled, launch, approved=approved).execute(attendant)


def resume(
    run_id: str,
    *,
    cwd: str | Path = ".",
    answer: str | None = None,
    new_limits: NewLimits | None = None,
    attendant: Attendant | None = None,
) -> Receipt:
    """Go on with a run that stopped. No finished call is made again."""
    return Project(cwd).reopen(run_id, new_limits, answer).execute(attendant)


def revise(
    run_id: str,
    text: str,
    *,
    cwd: str | Path = ".",
    to: str | None = None,
    profiles: ProfileMap | None = None,
    replies: object = None,
    attendant: Attendant | None = None,
) -> Receipt:
    """Run a run's program again, from the files that it left, with `text` added to its task."""
    follow_up = FollowUp(text=text, to=to, profiles=profiles or {}, replies=replies)
    return Project(cwd).revise(run_id, follow_up).execute(attendant)


def receipt(run_id: str = "last", *, cwd: str | Path = ".") -> Receipt:
    """What is known of a run, live or past."""
    return recovered(Store.at(Path(cwd)).find(run_id))


def apply(
    run_id: str = "last",
    *,
    cwd: str | Path = ".",
    branch: str | None = None,
    attempt: str | None = None,
) -> Receipt:
    """Write a successful run's change to the checkout, or any run's or attempt's to a branch."""
    return applying.apply(Store.at(Path(cwd)).find(run_id), branch, attempt)

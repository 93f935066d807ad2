"""The checks that a merge of a batch's tasks is held to, and running them on a merged tree.

They run as in a run: clean, jailed and in turns. Tasks whose sandboxes would be alike share one.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from chit.analysis.facts.verdict_plan import RENEWALS_OF_A_CHECK, counted_checks
from chit.base.errors import ChitError
from chit.base.wording import listing
from chit.ir.program import Check, Command, Program, Rights
from chit.runtime.interpreter.checks import preflight
from chit.runtime.interpreter.checks.lane_checks import WAITING
from chit.runtime.interpreter.checks.opening import paths_to_cache, paths_to_copy, runner_at
from chit.runtime.interpreter.checks.runner import Placed, Runner, check_at, require_jail, set_up_of
from chit.runtime.record.events import CommandResult
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.base import Base
from chit.system.stop import Stop


@dataclass(frozen=True)
class MergeCheck:
    """A command. Two are equal if running one tells all that running the other would."""

    key: tuple[tuple[str, ...], str, Rights]
    sandbox: tuple[object, ...]
    """All that decides what its sandbox holds."""
    placed: Placed = field(compare=False)
    program: Program = field(compare=False)


@dataclass(frozen=True)
class Failure:
    check: MergeCheck
    why: str
    output: str = ""


def checks_of(program: Program) -> list[MergeCheck]:
    """Those that its run's success counted."""
    commands = (each for path in counted_checks(program) for each in check_at(program, path))
    return _in_sandbox(program, commands)


def added_checks(program: Program, commands: Sequence[Command]) -> list[MergeCheck]:
    """More checks, with the folder, rights and set-up of this Program."""
    # As a step of it, they get a jail and turns even if it has no check of its own.
    with_them = replace(program, steps=(*program.steps, Check(id="", commands=tuple(commands))))
    placed = (Placed(each, program.folder, program.sandbox.rights) for each in commands)
    return _in_sandbox(with_them, placed)


def _in_sandbox(program: Program, commands: Iterable[Placed]) -> list[MergeCheck]:
    sandbox = (
        program.folder,
        tuple(set_up_of(program)),
        tuple(paths_to_copy(program)),
        tuple(paths_to_cache(program)),
    )
    return [
        MergeCheck((each.command.argv, each.folder, each.rights), sandbox, each, program)
        for each in commands
    ]


@dataclass
class Checker:
    """Runs checks on one tree after another. Each sandbox is opened when it is first needed."""

    root: Path
    base: Base
    owner: str
    untrusted: bool
    """Whether any task had untrusted input. A merged tree has its work, whoever's check runs."""
    held: ExitStack
    stop: Stop
    say: Callable[[str], None]
    _runners: dict[tuple[object, ...], Runner] = field(default_factory=dict, init=False)

    def settle(self, tree: str, checks: Sequence[MergeCheck]) -> str | Failure:
        """The tree on which all passed and changed nothing: this one, with any edits of theirs."""
        by_sandbox: dict[tuple[object, ...], list[MergeCheck]] = {}
        for check in dict.fromkeys(checks):
            by_sandbox.setdefault(check.sandbox, []).append(check)
        for _ in range(1 + RENEWALS_OF_A_CHECK):
            restless = None
            for alike in by_sandbox.values():
                for check, left in self._run(tree, alike):
                    if isinstance(left, Failure):
                        return left
                    if left != tree:
                        paths = [each.path for each in trees.changes(self.root, tree, left)]
                        why = f"`{check.placed.command}` keeps changing {listing(paths)}"
                        tree, restless = left, Failure(check, why)
            if not restless:
                return tree
        assert restless
        return restless

    def _run(self, tree: str, checks: list[MergeCheck]) -> list[tuple[MergeCheck, str | Failure]]:
        """Those of one sandbox, up to the first that fails, each with the tree that it left."""
        runner = self._runner(checks)
        failed = runner.show_aside(tree, self.stop)
        self.stop.raise_if_set()
        if failed:
            return [(checks[0], Failure(checks[0], f"the set-up {_why(failed)}", failed.output))]
        ran: list[tuple[MergeCheck, str | Failure]] = []
        for rights, in_one_turn in groupby(checks, lambda check: check.placed.rights):
            with runner.turn(rights, self.stop, lambda: self.say(WAITING)) as slot:
                for check in in_one_turn:
                    self.stop.raise_if_set()
                    self.say(f"  $ {check.placed.command}")
                    result = runner.run(check.placed, self.stop, slot)
                    self.stop.raise_if_set()
                    if result.outcome != "passed":
                        return [*ran, (check, Failure(check, _why(result), result.output))]
                    ran.append((check, runner.place.snapshot()))
        return ran

    def _runner(self, checks: list[MergeCheck]) -> Runner:
        if runner := self._runners.get(checks[0].sandbox):
            return runner
        programs = list(dict.fromkeys(check.program for check in checks))
        for each in programs:
            require_jail(each)
        owner = f"{self.owner}-{len(self._runners)}"
        runner = self.held.enter_context(
            runner_at(self.root, self.base, programs[0], owner, self.stop, untrusted=self.untrusted)
        )
        runner.say = self.say
        # Only here, on the user's own commit. `show` jails a set-up that a merged tree calls for.
        failed = runner.set_up_base(self.stop, trusted=True)
        self.stop.raise_if_set()
        if failed:
            message = f"on the batch's base, the set-up {_why(failed)}\n{failed.output}"
            raise ChitError(message.strip(), "put that right, then merge again")
        for each in programs:
            preflight.require_checks(each, runner.place, runner.children, self.stop)
        self._runners[checks[0].sandbox] = runner
        return runner


def _why(result: CommandResult) -> str:
    verbs = {"timeout": "times out", "cannot-start": "cannot start"}
    return f"`{result.command}` {verbs.get(result.outcome, 'fails')}"

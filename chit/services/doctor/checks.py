"""Tests in a sandbox that each target's checks can start or, if asked, that they pass."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from chit.base.errors import ChitError
from chit.base.gist import gist
from chit.base.wording import listing
from chit.ir.program import Ask, Check, Program, Rights, RoutineStep, RunCommand, unforked
from chit.runtime.interpreter.checks import preflight
from chit.runtime.interpreter.checks.opening import paths_to_copy, runner_at
from chit.runtime.interpreter.checks.runner import Placed, Runner, require_jail
from chit.runtime.record.events import CommandResult
from chit.runtime.workspace.checks.sandbox import ChecksSandbox
from chit.runtime.workspace.repository import keeping
from chit.services.doctor.remarks import Remark
from chit.system.stop import Stop


class _Tried(NamedTuple):
    placed: Placed
    ok_exit: tuple[int, ...] = ()
    """The codes that a `run` step accepts. A check has none."""


def try_each(root: Path, programs: Mapping[str, Program], owner: str, stop: Stop) -> list[Remark]:
    """Whether each target's checks can start. Targets that share an outcome share a finding."""
    by_sandbox: dict[tuple[str, ...], dict[str, Program]] = {}
    for id, program in programs.items():
        if program.sandboxed or program.runs_commands:
            key = (program.folder, *paths_to_copy(program))
            by_sandbox.setdefault(key, {})[id] = program
    ids: dict[Remark, list[str]] = {}
    for alike in by_sandbox.values():
        try:
            with _runner(root, next(iter(alike.values())), owner, stop) as runner:
                outcomes = {id: _outcome(program, runner, stop) for id, program in alike.items()}
        except ChitError as error:
            outcomes = dict.fromkeys(alike, _refusal(error))
        for id, outcome in outcomes.items():
            ids.setdefault(outcome, []).append(id)
    return [Remark(f.level, listing(names), f.message, f.remedy) for f, names in ids.items()]


def run_each(root: Path, programs: Mapping[str, Program], owner: str, stop: Stop) -> list[Remark]:
    """Run each target's checks on the base. One that fails is run again, outside the jail."""
    found: list[Remark] = []
    for id, program in programs.items():
        try:
            require_jail(program)
            with _runner(root, program, owner, stop) as runner:
                found += (replace(each, subject=id) for each in _run_checks(runner, stop))
        except ChitError as error:
            found.append(replace(_refusal(error), subject=id))
    return found


def _run_checks(runner: Runner, stop: Stop) -> Iterator[Remark]:
    program, place = runner.program, runner.place
    assert isinstance(place, ChecksSandbox)
    if failed := runner.set_up_base(stop, trusted=True):
        raise ChitError(f"the set-up fails: {_report(failed)}")
    commands = list(dict.fromkeys(_commands(program, program.sandbox.rights)))
    if not commands:
        yield Remark("note", "", "has no checks")
    # A run drops what a `run` step changes, so here those come after the checks.
    for placed, ok_exit in sorted(filter(None, takewhile(bool, commands)), key=_is_run_step):
        with runner.turn(placed.rights, stop, lambda: None) as slot:
            result = runner.run(placed, stop, slot)
            free = replace(placed, rights=replace(placed.rights, jail=False))
            if _is_ok(result, ok_exit):
                verb = "runs" if ok_exit else "passes"
                yield Remark("ok", "", f"`{placed.command}` {verb} on the base")
            elif free != placed and _is_ok(runner.run(free, stop, slot), ok_exit):
                remedy = "name what it needs in `sandbox.writable` or `sandbox.secrets`"
                remedy += ", start it with `HOME=$(mktemp -d)`, or else set `sandbox.jail` to false"
                yield Remark(
                    "error", "", f"passes only outside the jail: {_report(result)}", remedy
                )
            else:
                remedy = "if it fails in your checkout too, the sandbox is not the cause"
                if lacking := place.dependencies.lacking():
                    remedy += f"; if not, `sandbox.copy` may help, as it lacks {listing(lacking)}"
                yield Remark("warning", "", f"fails on the base: {_report(result)}", remedy)
    if commands and (absence := place.dependencies.absence()):
        yield Remark("note", "", absence)
    if None in commands:
        yield Remark("note", "", "any check that follows a gate was not run")


def _commands(program: Program, rights: Rights) -> Iterator[_Tried | None]:
    """The commands of its checks and `run` steps, in order, with a None for each gate."""
    for step in map(unforked, program.steps):
        if isinstance(step, Check):
            yield from (_Tried(Placed(each, program.folder, rights)) for each in step.commands)
        elif isinstance(step, RunCommand):
            yield _Tried(Placed(step.command, program.folder, rights), step.ok_exit)
        elif isinstance(step, RoutineStep):
            yield from _commands(step.program, step.program.sandbox.rights.inside(rights))
        elif isinstance(step, Ask) and step.gate:
            yield None


def _is_run_step(tried: _Tried) -> bool:
    return bool(tried.ok_exit)


def _is_ok(result: CommandResult, ok_exit: tuple[int, ...]) -> bool:
    return result.outcome in ("passed", "failed") and result.exit_code in (ok_exit or (0,))


def _report(result: CommandResult) -> str:
    return "\n".join([f"$ {result.command}", *gist(result.output)])


@contextmanager
def _runner(root: Path, program: Program, owner: str, stop: Stop) -> Iterator[Runner]:
    """For the checks' sandbox, at the base."""
    try:
        base = keeping.pin_checkout(root, owner)
        with runner_at(root, base, program, owner, stop, untrusted=program.untrusted) as runner:
            yield runner
    finally:
        keeping.forget(root, owner)


def _outcome(program: Program, runner: Runner, stop: Stop) -> Remark:
    place = runner.place
    try:
        require_jail(program)
        preflight.require_folders(program, place)
        if any(member.sandbox.setup for member in program.family):
            message = "not tried, since a plain doctor does not run `sandbox.setup`"
            return Remark("note", "", message, "`chit doctor --checks` does")
        preflight.require_checks(program, place, runner.children, stop)
    except ChitError as error:
        return _refusal(error)
    checks = preflight.commands_by_folder(program)
    for folder, commands in checks.items():
        for path in filter(None, map(preflight.first_program, commands)):
            if "/" in path and not os.access(place.path / folder / place.localise(path), os.X_OK):
                message = f"a check starts `{path}`, which is not a program in the sandbox"
                remedy = "create it or, if git ignores it, name it in `sandbox.copy`"
                return Remark("warning", "", message, remedy)
    if not checks:
        return Remark("ok", "", "a sandbox opens; there are no checks")
    if not preflight.checks_by_folder(program):
        return Remark("ok", "", "its `run` steps can start; there are no checks")
    return Remark("ok", "", "checks can start, and would import the sandbox's code")


def _refusal(error: ChitError) -> Remark:
    return Remark("error", "", error.message, error.help or "put that right")

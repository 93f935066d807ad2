"""The agent CLIs: whether each is there, can be held to its permissions, and answers."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from chit.base.errors import ChitError
from chit.base.wording import listing
from chit.compiler.compile import Compiler
from chit.ir.agents import Agent, Profile
from chit.ir.capabilities import ADAPTERS, is_enforced
from chit.ir.program import Program
from chit.runtime.adapters.adapter import Adapter, adapter_named
from chit.runtime.adapters.call import call, is_installed, preflight
from chit.runtime.adapters.jailed import with_full_paths
from chit.runtime.adapters.request import CallFailed, Request
from chit.runtime.runs.requirements import called
from chit.services.doctor.remarks import Level, Remark, lacking
from chit.system.excerpt import Excerpt
from chit.system.git import outside_git
from chit.system.processes.children import CannotStart, Children
from chit.system.stop import Stop

_VERSION = re.compile(r"\d+\.\d+\.\d+")
_VERSION_SECONDS = 60
_CALL_SECONDS = 180
_AT_ONCE = 4


@dataclass(frozen=True)
class AgentUse:
    """An agent that a target calls."""

    target: str | None
    """The target's id, or None for the built-in loop, which a user may never run."""
    agent: Agent
    profile_env: Mapping[str, str] = field(repr=False)

    @property
    def profile(self) -> Profile:
        return self.agent.profile

    @property
    def adapter(self) -> type[Adapter]:
        return adapter_named(self.profile.adapter)

    @property
    def env(self) -> dict[str, str]:
        return outside_git() | dict(self.profile_env)

    @property
    def installed(self) -> bool:
        return is_installed(self.profile, self.env)


def uses(compiler: Compiler, target: str | None, program: Program) -> list[AgentUse]:
    values = compiler.env_values(program)
    return [AgentUse(target, one, values.get(one.profile.name, {})) for one in called(program)]


def find_each(uses: list[AgentUse], owner: str, stop: Stop) -> list[Remark]:
    # A profile's own PATH may lead to another copy of a CLI, or to none.
    copies: dict[tuple[str, str | None], list[AgentUse]] = {}
    for use in uses:
        program = use.adapter.program(use.profile)
        path = shutil.which(program, path=use.env.get("PATH"))
        copies.setdefault((program, path), []).append(use)
    groups = list(copies.values())
    for name in ADAPTERS.keys() - {use.profile.adapter for use in uses}:
        if adapter_named(name).tested_version:
            groups.append([AgentUse(None, Agent(Profile(name, name), "", "none"), {})])
    with Children(owner) as children, ThreadPoolExecutor(_AT_ONCE) as pool:
        found = list(pool.map(lambda group: _presence(group, children, stop), groups))
    found.sort(key=lambda finding: finding.subject)
    if all(finding.level == "note" for finding in found):
        message = "there is none, so only rehearsals can run"
        found.append(Remark("warning", "agents", message, "install one of those"))
    return [*found, *dict.fromkeys(_unenforced(uses))]


def call_each(uses: list[AgentUse], root: Path, owner: str, stop: Stop) -> list[Remark]:
    """One small call for each profile. Those that differ only in name or time limit share it."""
    alike: dict[Profile, list[AgentUse]] = {}
    for use in filter(lambda use: use.installed, uses):
        name = use.profile.name if use.profile.env else ""
        key = replace(use.profile, name=name, call_timeout=None, no_progress_timeout=None)
        alike.setdefault(key, []).append(use)
    with Children(owner) as children, ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(lambda group: _call(group, root, children, stop), alike.values()))


def _presence(group: list[AgentUse], children: Children, stop: Stop) -> Remark:
    use = group[0]
    adapter, program = use.adapter, use.adapter.program(use.profile)
    needy = list(dict.fromkeys(use.target for use in group if use.target))

    def unusable(problem: str) -> Remark:
        return lacking(program, problem, needy, "no routine needs it", adapter.install)

    if not use.installed:
        return unusable("not on the PATH")
    if not (tested := adapter.tested_version):
        return Remark("ok", program, "a command of your own")
    said = Excerpt(2000)
    try:
        ended = children.run(
            [program, "--version"],
            cwd=Path("/"),
            env=use.env,
            stop=stop,
            on_stdout=said.feed,
            on_stderr=lambda _: None,
            timeout=_VERSION_SECONDS,
        )
    except CannotStart:
        return unusable("cannot start")
    if ended.code != 0:
        return unusable(f"`{program} --version` fails")
    if not (found := _VERSION.search(said.text())):
        message = f"does not say its version; chit is tested with {tested}"
        return Remark("warning", program, message, adapter.install)
    if found[0] == tested:
        return Remark("ok", program, f"{tested}, as tested")
    if _numbers(found[0]) > _numbers(tested):
        return Remark("ok", program, f"{found[0]}, newer than the tested {tested}")
    message = f"{found[0]} is older than the tested {tested}, and may lack flags that chit passes"
    return Remark("warning", program, message, adapter.install)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _unenforced(uses: list[AgentUse]) -> Iterator[Remark]:
    for use in filter(lambda use: use.installed, uses):
        try:
            preflight(use.agent, use.env, allow_unenforced=False, folder=Path.cwd())
        except ChitError as error:
            # No machine can hold a program that is not jailed, so that is no fault of this one.
            level: Level = "error" if is_enforced(use.profile) else "warning"
            yield Remark(level, use.adapter.program(use.profile), error.message, error.help)


def _call(group: list[AgentUse], root: Path, children: Children, stop: Stop) -> Remark:
    use = group[0]
    names = listing(list(dict.fromkeys(use.profile.name for use in group)))
    # A command may name the project's files, but it is not let loose among them.
    command = with_full_paths(use.profile.command, root)
    profile = replace(use.profile, call_timeout=_CALL_SECONDS, command=command)
    agent = Agent(profile, "This call only tests the connection.", "none")
    with tempfile.TemporaryDirectory(prefix="chit-") as empty:
        cwd = Path(empty).resolve()  # It has no instruction files to pay for.
        request = Request(
            agent, "Reply with OK.", cwd, cwd, outside_git(), use.profile_env, checkout=root
        )
        try:
            reply = call(request, children, stop, lambda _: None)
        except CallFailed as failed:
            if failed.kind == "quota" and not failed.retry_at:
                return Remark("error", names, failed.message, "check your plan or balance")
            if failed.kind in ("quota", "transient"):
                return Remark("warning", names, failed.message, "try again later")
            remedy = failed.help or "correct its `model` or `env` in the config, or log in again"
            return Remark("error", names, failed.message, remedy)
    if not reply.text.strip():
        return Remark("error", names, f"{profile} gave an empty reply", "try it outside chit")
    return Remark(
        "ok", names, f"{profile} answered" + (f" as {reply.model}" if reply.model else "")
    )

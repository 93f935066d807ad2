"""Any Agent Client Protocol agent: chit starts it, opens a session and sends one prompt."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar

from chit.ir.acp_agents import ACP_AGENTS, AcpAgent, Counting
from chit.ir.agents import Agent, Profile
from chit.runtime.adapters.acp import errors, rows
from chit.runtime.adapters.acp.connection import Connection, Refusal, as_object, objects
from chit.runtime.adapters.acp.turn import Turn
from chit.runtime.adapters.adapter import Adapter, NoReply, has_shell
from chit.runtime.adapters.context.instructions import repository_instructions
from chit.runtime.adapters.event_lines import CliEvent
from chit.runtime.adapters.failures import SESSION_LOST, Failure
from chit.runtime.adapters.jailed import Start, confined, missing_jail
from chit.runtime.adapters.one_shot import not_a_command
from chit.runtime.adapters.request import Reply, Request
from chit.runtime.adapters.usage import Session

_PROTOCOL = 1


class AcpAdapter(Adapter):
    tested_version: ClassVar[str | None] = None
    install = "install it, or correct `command` in your global config"
    login = "start the agent by itself, and log in"
    instruction_names: ClassVar[tuple[str, ...]] = ("AGENTS.md",)
    row: ClassVar[AcpAgent | None] = None

    @classmethod
    def program(cls, profile: Profile) -> str:
        return (cls.row or profile).command[0]

    @classmethod
    def require_ready(cls, agent: Agent, env: Mapping[str, str], folder: Path | None) -> None:
        for settings in cls.row.settings if cls.row else ():
            rows.users_own(settings, env)

    @classmethod
    def cannot_enforce(cls, agent: Agent, env: Mapping[str, str]) -> str | None:
        return missing_jail(agent.profile)

    def call(self, request: Request) -> Reply:
        start, chatter = self._start(request), self.host.chatter.feed
        turn = Turn(request, self.host)
        with self.host.start(start.argv, start.cwd, start.env, chatter) as child:
            connection = Connection(child, turn.on_update, turn.on_permission, chatter)
            try:
                return self._converse(connection, turn, request, str(start.cwd))
            except Refusal as refusal:
                raise NoReply(errors.of_error(refusal.error)) from None
            except NoReply:
                said, clash = self.host.chatter.text(), self.row and self.row.clash
                if clash and clash in said and not turn.has_begun:
                    raise NoReply(Failure(said, cause="transient")) from None
                raise

    def _start(self, request: Request) -> Start:
        row, profile, host = self.row, request.agent.profile, self.host
        if not row:
            return confined(profile.command, profile.writable or (), request, host)
        model = (row.model_flag, profile.model) if row.model_flag and profile.model else ()
        writable = [*row.folders(host.env), *(profile.writable or ())]
        start = confined([*row.command, *model], writable, request, host, row.hidden)
        start.env.update(rows.variables(row, host, has_shell(request.agent)))
        return start

    def _converse(self, agent: Connection, turn: Turn, request: Request, cwd: str) -> Reply:
        about = agent.ask("initialize", protocolVersion=_PROTOCOL, clientCapabilities={})
        if (version := about.get("protocolVersion")) != _PROTOCOL:
            raise _fatal(f"it speaks version {version} of the protocol, and chit {_PROTOCOL}")
        session, opened = _open(agent, as_object(about.get("agentCapabilities")), request, cwd)
        model = self._choose_model(agent, session, opened, request.agent.profile.model)
        prompt = request.addressed()
        if not request.session:
            prompt = repository_instructions(request, self.instruction_names) + prompt
        agent.cancel_at_cutoff(session)
        turn.has_begun = True
        blocks = [{"type": "text", "text": not_a_command(prompt)}]
        result = agent.ask("session/prompt", sessionId=session, prompt=blocks)
        text, usage = turn.conclude(result, self._counting(about))
        if request.agent.session:
            agent.close()
        return Reply(text, usage, Session(session, turn.spent, cwd), model)

    def _choose_model(
        self, agent: Connection, session: str, opened: CliEvent, wanted: str | None
    ) -> str | None:
        """The model that will answer, if that is known. A loaded session may have forgotten it."""
        options = objects(opened.get("configOptions"))
        option = next((each for each in options if each.get("category") == "model"), {})
        if not wanted:
            older = as_object(opened.get("models")).get("currentModelId")
            return str(option.get("currentValue") or older or "") or None
        if self.row and self.row.model_flag:
            return wanted
        ask = partial(agent.ask, sessionId=session)
        try:
            if option:
                ask("session/set_config_option", configId=option.get("id"), value=wanted)
            else:
                ask("session/set_model", modelId=wanted)
        except Refusal as refusal:
            said = errors.of_error(refusal.error).message
            raise _fatal(f"it would not take the model `{wanted}`: {said}") from None
        return wanted

    def _counting(self, about: CliEvent) -> Counting:
        """An agent of the table counts as it does even when a profile gives its command."""
        name = str(as_object(about.get("agentInfo")).get("name")).lower()
        row = self.row or ACP_AGENTS.get(name)
        return row.counting if row else "turn"


def _open(agent: Connection, can: CliEvent, request: Request, cwd: str) -> tuple[str, CliEvent]:
    """The id of a new session or of the request's own, and what the agent says of it."""
    resumes = as_object(can.get("sessionCapabilities")).get("resume") is not None
    if request.agent.session and not (resumes or can.get("loadSession")):
        raise _fatal("it cannot take up an earlier session, so its agent must be stateless")
    if not (earlier := request.session):
        opened = agent.ask("session/new", cwd=cwd, mcpServers=[])
        if not isinstance(session := opened.get("sessionId"), str):
            raise _fatal("it opened no session")
        return session, opened
    if earlier.folder != cwd:  # It might load, and then work in the old folder.
        raise NoReply(SESSION_LOST)
    try:
        method = "session/resume" if resumes else "session/load"
        return earlier.id, agent.ask(method, sessionId=earlier.id, cwd=cwd, mcpServers=[])
    except Refusal:  # They share no code for it. Any other cause will stop the new session too.
        raise NoReply(SESSION_LOST) from None


def _fatal(message: str) -> NoReply:
    return NoReply(Failure(message, cause="fatal"))


def adapter_for(agent: AcpAgent) -> type[AcpAdapter]:
    class RowAdapter(AcpAdapter):
        row = agent
        tested_version = agent.tested_version
        install = f"install it with `npm install -g {agent.package}`"
        login = agent.login
        instruction_names = agent.instruction_names

    return RowAdapter

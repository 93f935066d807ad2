"""OpenAI's Codex CLI."""

import re
from collections.abc import Mapping
from functools import cache

from chit.agents import schemas
from chit.agents.adapter import TOO_LONG, CliEvent, EventAdapter, Invocation, since, tool_activity
from chit.agents.codex_settings import UserSettings
from chit.agents.failures import Failure
from chit.agents.instructions import folders_down, repository_instructions
from chit.agents.prompts import addressed
from chit.agents.request import CallFailed
from chit.agents.usage import Usage
from chit.agents.user_files import toml
from chit.errors import ChitError
from chit.ir.participants import Participant
from chit.system.process import succeeds

# Features are turned off by -c, since --disable is fatal in a version that lacks one.
_ALWAYS = (
    'approval_policy="never"',
    "agents.enabled=false",  # The tokens of a sub-agent are not reported.
    "features.unbounded_connection_retries=false",
    "project_doc_max_bytes=0",
)
_NO_TOOLS = ("features.shell_tool=false", "features.view_image=false", 'web_search="disabled"')
_PROFILE = "chit-call"
_REJECTED = re.compile(rb"error=(patch rejected|exec_command failed: .*Rejected)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Codex(EventAdapter):
    executable = "codex"
    tested_version = "0.177.4"
    install = "install it with `npm install -g @openai/codex`"
    login = "log in with `codex login`, or set CODEX_API_KEY"

    _last_message: str | None = ""
    """None if it was too long to read."""

    @classmethod
    def require_ready(cls, participant: Participant, env: Mapping[str, str]) -> None:
        """Without its sandbox codex can neither read nor write, and still reports success."""
        UserSettings(env)
        found_by = tuple(f"{n}={env[n]}" for n in ("PATH", "HOME", "CODEX_HOME") if n in env)
        if participant.permission != "none" and not _sandbox_starts(found_by):
            raise ChitError(
                f"`{participant.binding.name}` could not read or write a file, "
                "since codex's sandbox does not start here",
                "`codex sandbox -- true` says why; on Linux it needs user namespaces",
            )

    @classmethod
    def cannot_enforce(cls, participant: Participant, env: Mapping[str, str]) -> str | None:
        if participant.permission != "none" and (name := UserSettings(env).unknown_profile):
            return (
                f"codex's config.toml does not define the profile `{name}`, so its limits are lost"
            )
        return None

    def launch(self) -> Invocation:
        request, participant, binding = self.request, self.participant, self.binding
        argv = [self.executable, "exec", "--json", "-C", str(request.cwd), "--skip-git-repo-check"]
        self._user = UserSettings(self.env)
        argv += [] if self._user.forbids_commands() else ["--ignore-rules"]
        if participant.writes and request.root != request.cwd:
            argv += ["--add-dir", str(request.root)]
        for setting in self._settings():
            argv += ["-c", setting]
        if binding.model:
            argv += ["-m", binding.model]
        if schema := schemas.for_codex(request.schema):
            argv += ["--output-schema", self.scratch_file("schema.json", schema)]
        prompt = addressed(request, with_schema=not schema)
        if not request.session:
            prompt = repository_instructions(request, ("AGENTS.override.md",)) + prompt
            argv += ["--ephemeral"] if participant.session is None else []
        elif _UUID.fullmatch(request.session.id):
            argv += ["resume", request.session.id]
        else:  # codex would start a new thread and say nothing.
            raise CallFailed("session-lost", f"`{request.session.id}` is not a codex session")
        self.model = binding.model
        # A writer's shell may write in $TMPDIR, so it gets one of its own.
        return Invocation([*argv, "-"], prompt, {"TMPDIR": self.scratch_folder("tmp")})

    def _settings(self) -> list[str]:
        request = self.request
        settings = [*_ALWAYS, *(_NO_TOOLS if self.participant.permission == "none" else ())]
        # A worktree inherits the user's trust in its repository, which would load `.codex/`.
        folders = folders_down(request.root.resolve(), request.cwd.resolve())
        values: dict[str, object] = {
            # The profile wins. This holds a version of codex that has no profiles.
            "sandbox_mode": "read-only",
            "default_permissions": _PROFILE,
            f"permissions.{_PROFILE}": self._user.profile(request, self.scratch_file("denied", "")),
            "projects": {str(folder): {"trust_level": "untrusted"} for folder in folders},
        }
        if self.binding.strict_mcp:  # Servers run outside the sandbox, so no permission holds.
            values["features.apps"] = False
            values["mcp_servers"] = {name: {"enabled": False} for name in self._user.servers}
        if self.binding.effort:
            values["model_reasoning_effort"] = self.binding.effort
        return settings + [f"{key}={toml(value)}" for key, value in values.items()]

    def on_stderr(self, chunk: bytes) -> None:
        """What codex rejects beforehand has no event, and its log line has no path."""
        super().on_stderr(chunk)
        for what in _REJECTED.findall(chunk):
            edit = what == b"patch rejected"
            self.on_activity(f"refused: {'an edit' if edit else 'a command'}")
            # With the whole tree open to it, the file was one that it was never allowed.
            partly_closed = self._user.limits or not self.request.in_sandbox
            if edit and self.participant.writes and partly_closed:
                self.refused.add("a file that it did not name")

    def on_event(self, event: CliEvent) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.session_id = thread
            case {"type": "item.started", "item": dict(item)}:
                self._report(item)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_message = text
            case {"item": {"type": "file_change", "status": "failed", "changes": list(changes)}}:
                for change in changes:
                    self.on_refused_write(change["path"])
                    self.on_activity(tool_activity("refused: Edit", change, self.request.cwd))
            case {"type": "error", "message": str(message)}:  # A notice: it may yet recover.
                self.chatter.feed(message.encode(errors="replace") + b"\n")
                if message.startswith("Reconnecting"):
                    self.on_activity(f"retrying: {message.partition('(')[2].removesuffix(')')}")
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.failure = Failure(message)
            case {"type": "turn.completed"}:
                self.text = self._last_message
                self.failure = TOO_LONG if self.text is None else None
                self._count(event.get("usage") or {})

    def on_overlong_line(self, start: bytes) -> None:
        if b'"agent_message"' in start:
            self._last_message = None

    def finish(self, code: int | None) -> None:
        super().finish(code)
        if code and self.request.session and "no rollout found" in self.chatter.text():
            self.failure = Failure("it no longer has the session", kind="session-lost")

    def _report(self, item: CliEvent) -> None:
        match item:
            case {"type": "command_execution", "command": str(command)}:
                inner = re.sub(r"^\S*sh -l?c (['\"]?)(.*)\1$", r"\2", command, flags=re.DOTALL)
                self.on_activity(f"Run {inner}")
            case {"type": "file_change", "changes": [first, *_]}:
                self.on_activity(tool_activity("Edit", first, self.request.cwd))
            case {"type": "web_search"}:
                self.on_activity(tool_activity("Search", item, self.request.cwd))

    def _count(self, usage: CliEvent) -> None:
        """The figures run on through a thread."""
        keys = ("input_tokens", "output_tokens", "cached_input_tokens")
        self.spent = Usage(*map(usage.get, keys))
        session = self.request.session
        self.usage = since(self.spent, session.spent) if session else self.spent


@cache
def _sandbox_starts(variables: tuple[str, ...]) -> bool:
    probe = ("codex", "sandbox", "-c", 'sandbox_mode="read-only"', "--", "/bin/sh", "-c", ":")
    return succeeds(["/usr/bin/env", *variables, *probe])

"""OpenAI's Codex CLI."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from chit.agents import schemas
from chit.agents.adapter import TOO_LONG, CliEvent, EventAdapter, Invocation, since, tool_activity
from chit.agents.environment import home
from chit.agents.failures import Failure
from chit.agents.instructions import folders_down, repository_instructions
from chit.agents.prompts import addressed
from chit.agents.request import CallFailed
from chit.agents.usage import Usage
from chit.ir.participants import Participant

# Features are turned off by -c, since --disable is fatal in a version that lacks one.
_ALWAYS = (
    'approval_policy="never"',
    "features.unbounded_connection_retries=false",
    "project_doc_max_bytes=0",
)
_SETTINGS = {
    "none": ("features.shell_tool=false", "features.view_image=false", 'web_search="disabled"'),
    "read-only": (),
    "read-write": (
        "sandbox_workspace_write.exclude_slash_tmp=true",
        "sandbox_workspace_write.writable_roots=[]",
    ),
}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Codex(EventAdapter):
    executable = "codex"
    tested_version = "0.177.4"
    install = "install it with `npm install -g @openai/codex`"
    login = "log in with `codex login`, or set CODEX_API_KEY"

    _last_message: str | None = ""
    """None if it was too long to read."""

    @classmethod
    def cannot_enforce(cls, participant: Participant, env: Mapping[str, str]) -> str | None:
        """Where its sandbox cannot start, codex runs no command at all."""
        return None

    def launch(self) -> Invocation:
        request, participant, binding = self.request, self.participant, self.binding
        argv = [self.executable, "exec", "--json", "-C", str(request.cwd), "--skip-git-repo-check"]
        argv += ["--ignore-rules", "-s", "workspace-write" if participant.writes else "read-only"]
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
        settings = [*_ALWAYS, *_SETTINGS[self.participant.permission]]
        # A worktree inherits the user's trust in its repository, which would load `.codex/`.
        folders = folders_down(self.request.root.resolve(), self.request.cwd.resolve())
        settings.append(_each("projects", map(str, folders), 'trust_level="untrusted"'))
        if self.binding.strict_mcp:
            settings.append("features.apps=false")
            settings.append(_each("mcp_servers", self._user_servers(), "enabled=false"))
        if self.binding.effort:
            settings.append(f"model_reasoning_effort={_quoted(self.binding.effort)}")
        return settings

    def _user_servers(self) -> list[str]:
        """They run outside the sandbox, so no permission would hold for their tools."""
        path = Path(self.env.get("CODEX_HOME") or home(self.env) / ".codex", "config.toml")
        try:
            return list(tomllib.loads(path.read_text("utf-8-sig")).get("mcp_servers", ()))
        except (OSError, ValueError):
            return []  # If it is there and broken, codex says where.

    def on_event(self, event: CliEvent) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.session_id = thread
            case {"type": "item.started", "item": dict(item)}:
                self._report(item)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_message = text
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


def _each(table: str, names: Iterable[str], setting: str) -> str:
    """A TOML table in one line. A dotted key would split a name at its dots."""
    return f"{table}={{{','.join(f'{_quoted(name)}={{{setting}}}' for name in names)}}}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

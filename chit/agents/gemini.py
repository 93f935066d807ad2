"""Google's Gemini CLI."""

import io
import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from chit.agents import bubblewrap
from chit.agents.adapter import (
    MAX_REPLY_BYTES,
    TOO_LONG,
    Event,
    EventAdapter,
    Launch,
    tool_activity,
)
from chit.agents.environment import home
from chit.agents.failures import Failure
from chit.agents.instructions import repository_instructions
from chit.agents.mentions import escape_mentions
from chit.agents.prompts import addressed, not_a_command
from chit.agents.request import CallFailed
from chit.agents.usage import Usage
from chit.ir.participants import Participant

_READING = ("read_file", "list_directory", "glob", "grep_search")
_TOOLS = {"none": (), "read-only": _READING, "read-write": (*_READING, "write_file", "replace")}
# No approval mode is safe alone: in each, the model can switch itself to approving everything.
_DENY_ALL = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 900\n'
_ALLOW = """[[rule]]
toolName = {}
decision = "allow"
priority = 901
allowRedirection = true
allowCommandSubstitution = true
"""
_MAX_PROMPT_BYTES = 8 * 1024 * 1024  # It drops the rest.
_BAD_INPUT = 42
# It exits with the HTTP status modulo 256, and its events do not name the status.
_STATUSES = {status % 256: status for status in (401, 402, 403, 408, 429, 500, 502, 503, 504, 529)}


class Gemini(EventAdapter):
    executable = "gemini"
    tested_version = "0.72.0"
    install = "install it with `npm install -g @google/gemini-cli`"
    login = "start `gemini` once and log in, or set GEMINI_API_KEY"

    @classmethod
    def cannot_enforce(cls, participant: Participant, env: Mapping[str, str]) -> str | None:
        return bubblewrap.unavailable(env) if participant.shell and participant.writes else None

    def launch(self) -> Launch:
        request, participant = self.request, self.participant
        self._answer = io.StringIO()
        argv = [self.executable, "-o", "stream-json", "--skip-trust", "--approval-mode", "default"]
        env = {"GEMINI_CLI_TRUST_WORKSPACE": "false"}
        tools = [*_TOOLS[participant.permission]]
        if participant.shell and participant.writes:
            tools += ["run_shell_command"]
            env |= self._confinement()
        policy = _DENY_ALL + (_ALLOW.format(json.dumps(tools)) if tools else "")
        argv += ["--policy", self.scratch_file("policy.toml", policy)]
        if self.binding.model:
            argv += ["-m", self.binding.model]
        prompt = addressed(request)
        if request.session:
            argv += self._resume(request.session.id)
        else:
            prompt = repository_instructions(request, ["GEMINI.md"], loaded="GEMINI.md") + prompt
        folders = [request.root] if request.root != request.cwd else []
        if request.readable and tools:
            folders.append(Path(self.scratch_folder("readable")))
            prompt += _copy_readable(request.readable, folders[-1])
        for folder in folders:
            argv += ["--include-directories", str(folder)]
        prompt = escape_mentions(not_a_command(prompt), [request.cwd, *folders])
        if len(prompt.encode(errors="replace")) > _MAX_PROMPT_BYTES:
            raise CallFailed("fatal", "gemini takes no prompt over 8 MB", "shorten the prompt")
        return Launch(argv, prompt, env)

    def _confinement(self) -> dict[str, str]:
        if reason := bubblewrap.unavailable(self.env):
            if self.request.allow_unenforced:
                return {}
            raise CallFailed("fatal", f"gemini cannot be given a shell: {reason}")
        temporary, programs = self.scratch_folder("tmp"), self.scratch_folder("bin")
        script = bubblewrap.confined_bash(self.env, self.request.root, Path(temporary))
        Path(self.scratch_file("bin/bash", script)).chmod(0o700)
        return {"PATH": f"{programs}:{self.env.get('PATH', os.defpath)}", "TMPDIR": temporary}

    def _resume(self, session: str) -> list[str]:
        """gemini resumes only in the folder where a session began. Elsewhere it can import it."""
        for transcript in self._transcripts(session):
            with suppress(OSError):
                began = (transcript.parents[1] / ".project_root").read_text().strip()
                if Path(began) != self.request.cwd.resolve():
                    return ["--session-file", str(transcript)]
        return ["--resume", session]

    def _transcripts(self, session: str) -> list[Path]:
        state = Path(self.env.get("GEMINI_CLI_HOME") or home(self.env), ".gemini/tmp")
        found = []
        for path in sorted(state.glob(f"*/chats/session-*-{session[:8]}.json*")):
            with suppress(OSError), path.open("rb") as file:
                found += [path] if session.encode() in file.read(1000) else []
        return found

    def on_stderr(self, chunk: bytes) -> None:
        super().on_stderr(chunk)
        if retry := re.search(rb"Attempt \d+ failed(?: with (status \d+))?", chunk):
            self.on_activity(f"retrying: {(retry[1] or b'the request failed').decode()}")

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.session_id, self.model = session, event.get("model")
            case {"type": "message", "role": "assistant", "content": str(text)}:
                if self._answer.tell() <= MAX_REPLY_BYTES:
                    self._answer.write(text)
            case {"type": "tool_use", "tool_name": str(tool)}:
                self.on_activity(tool_activity(tool, event.get("parameters"), self.request.cwd))
            case {"type": "tool_result"}:  # What came before was said along the way.
                self._answer = io.StringIO()
            case {"type": "error", "message": str(message)}:
                self.chatter.feed(message.encode(errors="replace") + b"\n")
            case {"type": "result"}:
                self._count(event.get("stats") or {})
                self._conclude(event)

    def on_overlong_line(self, start: bytes) -> None:
        if b'"assistant"' in start:
            self.failure = TOO_LONG
        elif b'"tool_result"' in start:
            self._answer = io.StringIO()

    def _conclude(self, result: Event) -> None:
        match result:
            case {"status": "success"} if self._answer.tell() > MAX_REPLY_BYTES:
                self.failure = TOO_LONG
            case {"status": "success"}:
                self.text = self._answer.getvalue()
            case {"error": {"message": str(message)}}:
                self.failure = Failure(message)

    def _count(self, stats: Event) -> None:
        match stats:
            case {"input_tokens": int(sent), "output_tokens": int(output)}:
                # Thinking is paid for as output, and shows only in the total.
                output = max(output, stats.get("total_tokens", 0) - sent)
                self.usage = Usage(sent, output, stats.get("cached"))

    def finish(self, code: int | None) -> None:
        super().finish(code)
        if code == _BAD_INPUT and self.request.session and not self.session_id:
            self.failure = Failure("it no longer has the session", kind="session-lost")
        elif self.failure and not self.failure.kind and code in _STATUSES:
            self.failure = Failure(self.failure.message, _STATUSES[code])
        if self.participant.session is None and self.session_id:
            for transcript in self._transcripts(self.session_id):
                transcript.unlink(missing_ok=True)


def _copy_readable(paths: tuple[Path, ...], folder: Path) -> str:
    """gemini can be given only whole folders, and may write in them. So it gets copies."""
    note = "\n\nThese paths are outside your workspace. Read each at the place after its arrow:\n"
    for index, path in enumerate(paths):
        copy = folder / str(index) / path.name
        copy.parent.mkdir()
        try:
            if path.is_dir():
                shutil.copytree(path, copy, symlinks=True)
            else:
                shutil.copyfile(path, copy)
        except OSError as error:
            raise CallFailed("fatal", f"cannot pass {path} to gemini: {error}") from None
        note += f"{path} -> {copy}\n"
    return note

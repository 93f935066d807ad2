"""The client's end of the protocol's wire: JSON-RPC, a message a line, on a child's pipes.

The protocol's SDK is not used. It needs asyncio and streams of its own, where chit's time limits
apply only while a `Child` is read, and importing it takes over half a second.
"""

import json
from collections.abc import Callable
from itertools import count

from chit.runtime.adapters.acp.shapes import as_object
from chit.runtime.adapters.adapter import NoReply
from chit.runtime.adapters.event_lines import CliEvent, EventLines
from chit.runtime.adapters.failures import REPLY_TOO_LONG
from chit.system.processes.child import Child, OnBytes

NO_SUCH_METHOD = -32601


class Refusal(Exception):
    """The agent answered a request with this error object."""

    def __init__(self, error: object) -> None:
        self.error = as_object(error) or {"message": str(error)}


def _line(**message: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


class Connection:
    """One request is open at a time. What the agent sends meanwhile goes to the two handlers."""

    def __init__(
        self,
        child: Child,
        on_update: Callable[[CliEvent], None],
        on_permission: Callable[[CliEvent], CliEvent],
        on_chatter: OnBytes,
    ) -> None:
        self._child, self._on_update, self._on_permission = child, on_update, on_permission
        self._lines = EventLines(self._on_message, self._on_overlong, on_chatter)
        self._numbers = count(1)
        self._awaited = 0
        self._response: CliEvent | None = None

    def ask(self, method: str, **params: object) -> CliEvent:
        """The result. Raises Refusal for an error, and NoReply if the agent ends or is ended."""
        self._awaited, self._response = next(self._numbers), None
        self._child.send(_line(id=self._awaited, method=method, params=params))
        for chunk in self._child.stdout:
            self._lines.feed(chunk)
            # What it says once it has been told to stop may be half a reply.
            if self._response is not None and not self._child.ended_by:
                break
        else:
            self._lines.end_line()
        if self._response is None or self._child.ended_by:
            raise NoReply
        if (error := self._response.get("error")) is not None:
            raise Refusal(error)
        return as_object(self._response.get("result"))

    def cancel_at_cutoff(self, session: str) -> None:
        self._child.farewell = _line(method="session/cancel", params={"sessionId": session})

    def close(self) -> None:
        """Give the agent a moment to save its session."""
        self._child.farewell = b""
        self._child.ask_to_leave()
        for _ in self._child.stdout:
            pass

    def _on_message(self, message: CliEvent) -> None:
        match message:
            case {"method": "session/update", "params": {"update": dict(update)}}:
                self._on_update(update)
            case {"method": "session/request_permission", "id": id, "params": dict(params)}:
                self._child.send(_line(id=id, result={"outcome": self._on_permission(params)}))
            case {"method": _, "id": id}:
                # chit offers no files and no terminal: it would use them outside the jail.
                error = {"code": NO_SUCH_METHOD, "message": "Method not found"}
                self._child.send(_line(id=id, error=error))
            case {"id": id} if id == self._awaited:
                self._response = message
            case {"id": None, "error": _}:  # It could not read the request.
                self._response = message

    def _on_overlong(self, start: bytes) -> None:
        if b'"tool_call' not in start:  # Anything else may be the reply, or await an answer.
            raise NoReply(REPLY_TOO_LONG)

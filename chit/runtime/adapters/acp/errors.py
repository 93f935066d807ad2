"""What an ACP agent's failures mean, those that it passes off as a reply included."""

import json
import re
import time

from chit.runtime.adapters.acp.shapes import as_object
from chit.runtime.adapters.event_lines import CliEvent
from chit.runtime.adapters.failures import Cause, Failure

_CODES: dict[int, Cause] = {-32000: "login", -32003: "quota", -32004: "transient"}
_STATUS_OF_KIND = {
    "authentication_failed": 401,
    "ProviderAuthError": 401,
    "billing_error": 402,
    "ContextOverflowError": 413,
    "rate_limit": 429,
    "server_error": 500,
}
_STOPS = {
    "max_tokens": "its reply was cut off at the model's limit on output",
    "max_turn_requests": "it gave up after too many requests to its model",
    "refusal": "its model refused to go on",
    "cancelled": "it cancelled the turn itself",
}
_WRAPPER = re.compile(r"^Internal error:? ?")
"""JSON-RPC's name for any exception, which does not mean that a server failed."""
_LEADING_STATUS = re.compile(r"([45]\d\d)\b")
_READS_AS_ERROR = re.compile(
    r"(\W*)(?:(?:API )?Error:|exceeded retry limit|unexpected status \d).*"
)
_MARKDOWN = re.compile("[*#`>]")
_ALWAYS_COUNTS = "@agentclientprotocol/codex-acp"


def of_error(error: CliEvent) -> Failure:
    """The failure that a JSON-RPC error stands for."""
    code, data = error.get("code"), error.get("data")
    fields = as_object(data)
    said = _WRAPPER.sub("", str(error.get("message") or ""))
    details = data if isinstance(data, str) else fields.get("details") or fields.get("message")
    message = ": ".join(str(part) for part in (said, details) if part) or json.dumps(data or code)
    status = _STATUS_OF_KIND.get(str(fields.get("errorKind") or fields.get("errorName")))
    if leading := _LEADING_STATUS.match(message):
        status = status or int(leading[1])
    if not isinstance(code, int):
        return Failure(message, status)
    return Failure(message, code if 400 <= code < 600 else status, _CODES.get(code))


def of_turn(result: CliEvent, text: str, broke: bool, counted: bool) -> Failure | None:
    """Why the message with which a turn ended is not a reply, if it is not.

    `broke` is whether the agent said that the turn failed, and `counted` whether any tokens were.
    """
    if (reason := result.get("stopReason")) != "end_turn":
        return Failure(_STOPS.get(str(reason), f"it stopped with {reason!r}"), cause="fatal")
    if broke or (not counted and _reads_as_error(text)):
        return Failure(text.strip() or "it ended the turn with no answer from its model")
    return None


def heard_no_model(name: str, result: CliEvent) -> bool:
    """Whether a null `usage` says so. From other agents it says nothing, as the protocol allows."""
    return name == _ALWAYS_COUNTS and "usage" in result and result["usage"] is None


def _reads_as_error(text: str) -> bool:
    """Markdown is how a model writes, so a line in it must also name a known cause."""
    if not (line := _READS_AS_ERROR.match(text)):
        return False
    return not _MARKDOWN.search(line[1]) or Failure(line[0]).classify(time.time()) != "fatal"

"""The reply, out of all that an ACP agent says in a turn: what it says after its last tool call.

If nothing follows that call, it is what the agent said last before it.
"""

import io

from chit.runtime.adapters.acp.shapes import as_object
from chit.runtime.adapters.adapter import NoReply
from chit.runtime.adapters.failures import MAX_REPLY_BYTES, REPLY_TOO_LONG


class Answer:
    def __init__(self) -> None:
        self._said = io.StringIO()
        self._before = ""
        self._message_start = 0

    @property
    def text(self) -> str:
        said = self._said.getvalue()
        return said if said.strip() else self._before or said

    @property
    def last_message(self) -> str:
        return self._said.getvalue()[self._message_start :]

    def add(self, text: str) -> None:
        self._said.write(text)
        if self._said.tell() > MAX_REPLY_BYTES:
            raise NoReply(REPLY_TOO_LONG)

    def begin_message(self) -> None:
        if self._said.tell():
            self.add("\n\n")
        self._message_start = self._said.tell()

    def set_aside(self) -> None:
        """What has been said was said along the way, provided that more follows."""
        self._before, self._said, self._message_start = self.text, io.StringIO(), 0


def text_of(content: object) -> str:
    """A block of content as text. Images, sound and other binary data have none."""
    block = as_object(content)
    if block.get("type") == "resource_link":
        return f"[{block.get('name')}]({block.get('uri')})"
    return str(block.get("text") or as_object(block.get("resource")).get("text") or "")

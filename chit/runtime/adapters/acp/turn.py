"""One turn of an ACP session: what the agent says, does and spends between a prompt and its end."""

from dataclasses import replace
from typing import assert_never

from chit.ir.acp_agents import ACP_AGENTS, AcpAgent, Counting
from chit.runtime.adapters.acp import errors, permissions, tokens
from chit.runtime.adapters.acp.answer import Answer, text_of
from chit.runtime.adapters.acp.shapes import as_object
from chit.runtime.adapters.adapter import NoReply
from chit.runtime.adapters.event_lines import CliEvent
from chit.runtime.adapters.host import Host
from chit.runtime.adapters.one_shot import tool_activity
from chit.runtime.adapters.request import Request
from chit.runtime.adapters.usage import Usage


class Turn:
    def __init__(self, request: Request, host: Host, row: AcpAgent | None) -> None:
        self._request, self._host, self._row = request, host, row
        self.has_begun = False
        """Until it has, updates are those of earlier turns, which a loaded session replays."""
        self.spent = Usage()
        """The session's running totals, as far as this turn has given them."""
        self._name = ""
        self._answer = Answer()
        self._message: object = None
        self._several_messages = False
        self._tool_calls: dict[str, CliEvent] = {}
        self._shown: set[str] = set()
        self._requests: list[object] = []
        self._broke = False

    def begin(self, name: str) -> None:
        """`name` is the agent's own. One of the table is read as such, whatever started it."""
        self.has_begun, self._name = True, name
        self._row = self._row or ACP_AGENTS.get(name.lower())

    def on_update(self, update: CliEvent) -> None:
        if not self.has_begun:
            return
        match update:
            case {"sessionUpdate": "agent_message_chunk"}:
                self._on_chunk(update)
            case {"sessionUpdate": "tool_call" | "tool_call_update" as kind}:
                if kind == "tool_call" and str(update.get("toolCallId")) not in self._tool_calls:
                    self._answer.set_aside()
                self._note(update)
            case {"sessionUpdate": "usage_update"}:
                self._on_totals(update)
            case {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}:
                self._broke, self._answer = True, Answer()

    def on_permission(self, params: CliEvent) -> CliEvent:
        asked = as_object(params.get("toolCall"))
        known = self._tool_calls.get(str(asked.get("toolCallId")))
        # A question of no kind, such as leave to enter a folder, is about the call that it names.
        call = known if known and asked.get("kind") == "other" else self._note(asked)
        self._answer.set_aside()
        if not (allowed := permissions.allows(self._request, call)):
            self._host.report(f"refused: {self._activity(call)}")
        return permissions.outcome(params.get("options"), allowed)

    def conclude(self, result: CliEvent) -> tuple[str, Usage]:
        """The reply and what it used, given the prompt's result. Raises NoReply if it is none."""
        session, counting = self._request.session, self._row.counting if self._row else "turn"
        usage = self.spent.since(session.spent) if session else self.spent
        reports = self._requests if counting == "each-request" else [result.get("usage")]
        reported = tokens.counted(reports)
        if usage.input_tokens is None and self._covers_turn(counting):
            usage = replace(reported, cost_usd=usage.cost_usd)
        counted = bool(usage.input_tokens or reported.input_tokens)
        last = self._answer.last_message
        broke = self._broke or (not counted and errors.heard_no_model(self._name, result))
        if failure := errors.of_turn(result, last, broke, counted):
            raise NoReply(failure, Usage() if self._broke else usage)
        return self._answer.text, usage

    def _covers_turn(self, counting: Counting) -> bool:
        match counting:
            case "turn" | "each-request":
                return True
            case "last-request":
                return not (self._tool_calls or self._several_messages)
        assert_never(counting)

    def _on_chunk(self, update: CliEvent) -> None:
        if report := as_object(update.get("_meta")).get("usage"):
            self._requests.append(report)
        if text := text_of(update.get("content")):
            if (message := update.get("messageId")) and message != self._message:
                self._several_messages |= self._message is not None  # Each is a request.
                self._message = message
                if self._row and self._row.says_summaries:
                    self._answer.set_aside()
                self._answer.begin_message()
            self._answer.add(text)

    def _on_totals(self, update: CliEvent) -> None:
        if totals := update.get("cumulativeUsage"):
            self.spent = replace(tokens.counted([totals]), cost_usd=self.spent.cost_usd)
        match update.get("cost"):
            # Zero is also what an agent says of a model whose price it does not know.
            case {"amount": int(amount) | float(amount), "currency": "USD"} if amount > 0:
                self.spent = replace(self.spent, cost_usd=amount)

    def _note(self, update: CliEvent) -> CliEvent:
        """Add to what is known of a tool call, and show it once it is clear what it does."""
        id = str(update.get("toolCallId"))
        call = self._tool_calls.setdefault(id, {})
        kept = ("kind", "title", "locations", "rawInput", "status")
        call |= {key: update[key] for key in kept if update.get(key)}
        is_clear = call.keys() & {"locations", "rawInput"} or call.get("status") != "pending"
        if is_clear and id not in self._shown:
            self._shown.add(id)
            self._host.report(self._activity(call))
        return call

    def _activity(self, call: CliEvent) -> str:
        """Such as `edit src/a.py`."""
        title = call.get("title", "")
        about = {"query": title} | as_object(call.get("rawInput"))
        if places := permissions.places(call):
            about["path"] = places[0]
        return tool_activity(str(call.get("kind", "tool")), about, self._request.cwd)

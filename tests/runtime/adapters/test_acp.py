"""The `acp` adapter, against an agent that follows a script."""

import json
import os
import sys
import threading
from pathlib import Path

import pytest

from chit.ir.acp_agents import ACP_AGENTS, AcpAgent, Settings
from chit.runtime.adapters.call import preflight
from chit.runtime.adapters.request import CallFailed
from chit.runtime.adapters.usage import Usage
from chit.runtime.workspace.checks import credentials
from chit.system.stop import Stop
from tests.runtime.adapters.driver import ask, participant
from tests.support.project import REPOSITORY, eventually, strays, write_files

FAKE = str(REPOSITORY / "tests/support/fake_acp_agent.py")
TOKENS = {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}
EDIT = {"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "edit", "status": "pending"}
LIMITED = "exceeded retry limit, last status: 429 Too Many Requests"
BROKE = {
    "sessionUpdate": "session_info_update",
    "_meta": {"codex": {"threadStatus": {"type": "systemError"}}},
}


def ended(reason="end_turn", **more):
    return {"result": {"stopReason": reason, **more}}


def cost(amount, currency="USD"):
    spent = {"amount": amount, "currency": currency}
    return {"update": {"sessionUpdate": "usage_update", "cost": spent}}


class Scripted:
    def __init__(self, tree):
        self.tree, self.folder = tree, Path(os.environ["FAKE_AGENT"])
        self.command = (sys.executable, "-IS", FAKE, str(self.folder))

    def script(self, *turn, **methods):
        named = {name.replace("_", "/", 1): steps for name, steps in methods.items()}
        write_files(
            self.folder, {"script.json": {"session/prompt": turn, **named}, "log.jsonl": ""}
        )

    def ask(self, permission="read-only", who=None, **request):
        agent = participant("acp", permission, command=self.command, **who or {})
        return ask(agent, self.tree, **request)

    def failure(self, **request):
        with pytest.raises(CallFailed) as failed:
            self.ask(**request)
        return failed.value

    def heard(self):
        messages = map(json.loads, (self.folder / "log.jsonl").read_text().splitlines())
        return {each["method"]: each["params"] for each in messages if "method" in each}


@pytest.fixture
def agent(tmp_path):
    return Scripted(tmp_path)


def test_the_reply_is_what_follows_the_last_tool_and_each_tool_is_shown_once(agent):
    located = {"sessionUpdate": "tool_call_update", "locations": [{"path": f"{agent.tree}/a.py"}]}
    thought = {"sessionUpdate": "agent_thought_chunk", "content": {"text": "Hm."}}
    updates = [{"update": each} for each in (EDIT, EDIT | located, EDIT | located, thought)]
    agent.script({"say": "I will."}, *updates, {"say": "Do"}, {"say": "ne."}, ended(usage=TOKENS))
    write_files(agent.tree, {"AGENTS.md": "Use tabs."})
    reply = agent.ask(activity=(seen := []), schema={"type": "string"})
    assert (reply.text, reply.usage, seen) == ("Done.", Usage(100, 20), ["edit a.py"])
    (block,) = agent.heard()["session/prompt"]["prompt"]
    assert all(part in block["text"] for part in ("Use tabs.", "Do it", '{"type": "string"}'))
    assert not strays()


@pytest.mark.parametrize(
    ("turn", "kind", "words"),
    [
        ([{"update": BROKE}, {"say": LIMITED}, ended(usage=None)], "transient", "429"),
        ([{"say": "So"}, {"update": BROKE}, {"say": "Oh"}, ended(usage=TOKENS)], "fatal", ": Oh"),
        ([{"say": "You've hit your usage limit."}, ended(usage=None)], "quota", "usage limit"),
        ([{"say": "Error: not logged in"}], "fatal", "and log in"),
        ([{"say": "Half"}, ended("max_tokens")], "fatal", "cut off"),
        ([{"say": "Half"}, ended("cancelled")], "fatal", "cancelled"),
        ([{"say": "Half"}, {"result": None}], "fatal", "stopped with None"),
        ([{"say": "Half"}, {"exit": "connection refused"}], "transient", "exited with code 1"),
    ],
)
def test_an_error_passed_off_as_a_reply_is_not_one(agent, turn, kind, words):
    agent.script(*turn)
    failed = agent.failure()
    assert (failed.kind, failed.usage) == (kind, Usage()) and words in failed.with_help


def test_a_models_reply_may_be_about_an_error(agent):
    agent.script({"say": f"Error: {LIMITED}"}, ended(usage=TOKENS))
    assert agent.ask().text == f"Error: {LIMITED}"


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        ({"code": -32000, "message": "No."}, "fatal", "and log in"),
        ({"code": 401, "message": "No."}, "fatal", "and log in"),
        ({"code": -32003, "message": "No."}, "quota", "No."),
        (
            {"code": -32603, "message": "No.", "data": {"errorKind": "rate_limit"}},
            "transient",
            "No",
        ),
        ({"code": -32603, "message": "Internal error: odd"}, "fatal", "failed: odd"),
        ({"message": "Internal error", "data": {"details": "503 {}"}}, "transient", "503"),
        ("No.", "fatal", "No."),
    ],
)
def test_errors_are_classed(agent, error, kind, words):
    agent.script({"say": "Half"}, cost(1), {"error": error})
    failed = agent.failure()
    assert (failed.kind, failed.usage) == (kind, Usage()) and words in failed.with_help


@pytest.mark.parametrize(
    ("name", "turn", "usage"),
    [
        ("OpenCode", [cost(0.5), ended(usage=TOKENS)], Usage(100, 20, None, 0.5)),
        ("OpenCode", [{"update": EDIT}, cost(0.5), ended(usage=TOKENS)], Usage(cost_usd=0.5)),
        ("other", [{"update": EDIT}, cost(0), ended(usage=TOKENS)], Usage(100, 20)),
        ("other", [cost(3, "EUR"), ended(usage=dict.fromkeys(TOKENS, 0))], Usage()),
        ("other", [ended(usage={"totalTokens": 5})], Usage()),
        ("other", [ended(usage=TOKENS | {"cachedReadTokens": 50})], Usage(100, 20, 50)),
        (
            "other",
            [ended(usage=TOKENS | {"cachedReadTokens": 50, "totalTokens": 175})],
            Usage(150, 25, 50),
        ),
        (
            "other",
            [{"update": {"sessionUpdate": "usage_update", "cumulativeUsage": TOKENS}}],
            Usage(100, 20),
        ),
    ],
)
def test_usage_that_is_partial_is_unknown(agent, name, turn, usage):
    agent.script(
        *turn, initialize=[{"result": {"protocolVersion": 1, "agentInfo": {"name": name}}}]
    )
    assert agent.ask().usage == usage


@pytest.mark.parametrize(
    ("permission", "shell", "kind", "path", "allowed"),
    [
        ("read-write", False, "edit", "a.py", True),
        ("read-write", False, "edit", "../a.py", False),
        ("read-write", False, "delete", ".git/config", False),
        ("read-write", False, "execute", "a.py", False),
        ("read-write", True, "execute", "a.py", True),
        ("read-write", True, "switch_mode", "a.py", False),
        ("read-only", False, "edit", "a.py", False),
        ("read-only", False, "read", "a.py", True),
        ("read-only", False, "read", "../a.py", False),
        ("none", False, "read", "a.py", False),
    ],
)
def test_a_question_is_answered_by_the_permission(agent, permission, shell, kind, path, allowed):
    agent.script({"ask": {"toolCallId": "1", "kind": kind, "locations": [{"path": path}]}})
    reply = agent.ask(permission, {"shell": shell}, activity=(seen := []))
    assert reply.text == ("allow_once" if allowed else "reject_once")
    assert (f"refused: {kind} {path}" in seen) != allowed


def test_chit_writes_no_file_for_it(agent):
    params = {"path": str(agent.tree / "a.py"), "content": ""}
    agent.script({"request": {"method": "fs/write_text_file", "params": params}})
    assert agent.ask("read-write").text == "-32601" and not (agent.tree / "a.py").exists()


def test_a_model_is_chosen_in_the_way_that_the_agent_offers(agent):
    options = [{"id": "m", "category": "model", "currentValue": "usual"}]
    agent.script(session_new=[{"result": {"sessionId": "first", "configOptions": options}}])
    assert (agent.ask().model, agent.ask(who={"model": "big"}).model) == ("usual", "big")
    assert agent.heard()["session/set_config_option"]["value"] == "big"
    agent.script(session_set_model=[{"error": {"code": -32602, "message": "Unknown"}}])
    assert "would not take the model `big`: Unknown" in agent.failure(who={"model": "big"}).message
    assert "session/prompt" not in agent.heard()


def test_a_session_goes_on_without_its_replay_and_counts_only_the_new_cost(agent):
    keep = {"keep": True}
    agent.script({"say": "One."}, cost(1))
    session = agent.ask(who=keep).session
    agent.script({"say": "Two."}, cost(3), session_load=[{"say": "One."}])
    reply = agent.ask(who=keep, session=session)
    assert (reply.text, reply.usage.cost_usd) == ("Two.", 2)
    assert agent.heard()["session/load"]["sessionId"] == "first"

    agent.script(session_load=[{"error": {"code": -32002}}])
    assert agent.failure(who=keep, session=session).kind == "session-lost"
    agent.script()
    (moved := agent.tree / "moved").mkdir()
    assert Scripted(moved).failure(who=keep, session=session).kind == "session-lost"
    agent.script(initialize=[{"result": {"protocolVersion": 1}}])
    assert "must be stateless" in agent.failure(who=keep).message


def test_a_stop_cancels_the_turn_and_what_follows_is_no_reply(agent, monkeypatch):
    monkeypatch.setattr("chit.system.processes.child._SECONDS_TO_LEAVE", 60)
    agent.script({"say": "Half"}, {"hang": True})
    stop = Stop()
    waiter = threading.Thread(
        target=lambda: eventually((agent.folder / "pid").exists) and stop.cancel()
    )
    waiter.start()
    assert agent.failure(stop=stop).kind == "stopped"
    waiter.join()
    assert not strays()
    assert agent.heard()["session/cancel"] == {"sessionId": "first"}


def test_one_that_will_not_leave_is_ended(agent, monkeypatch):
    monkeypatch.setattr("chit.system.processes.child._SECONDS_TO_LEAVE", 0.05)
    agent.script({"shell": "sleep 600"})
    assert "did not finish" in agent.failure(who={"call_timeout": 0.5}).message
    assert not strays()


def test_a_clash_with_another_that_is_starting_is_tried_again(agent, monkeypatch):
    row = AcpAgent(agent.command, "new", "1.0.0", "log in", (str(agent.folder),), clash="Locked")
    monkeypatch.setitem(ACP_AGENTS, "new", row)
    agent.script(initialize=[{"exit": "Locked"}])
    with pytest.raises(CallFailed) as failed:
        ask(participant("new"), agent.tree)
    assert failed.value.kind == "transient"


def test_one_row_adds_an_agent(agent, monkeypatch):
    settings = Settings("NEW_SETTINGS", {"deny": ["hooks"]}, without_shell={"deny": ["shell"]})
    row = AcpAgent(
        agent.command, "new", "1.0.0", "log in", (str(agent.folder),), settings=(settings,)
    )
    assert agent.folder not in credentials.stores(os.environ)
    monkeypatch.setitem(ACP_AGENTS, "new", row)
    assert agent.folder in credentials.stores(os.environ)
    monkeypatch.setenv("NEW_SETTINGS", '{"deny": ["mine"]}')
    agent.script({"shell": 'touch made; echo "$NEW_SETTINGS"'})
    preflight(participant("new"), os.environ, allow_unenforced=False)
    reply = ask(participant("new"), agent.tree)
    assert json.loads(reply.text) == {"deny": ["mine", "hooks", "shell"]}
    assert not (agent.tree / "made").exists()
    monkeypatch.setenv("NEW_SETTINGS", "{")
    with pytest.raises(CallFailed, match="cannot read the settings in NEW_SETTINGS"):
        preflight(participant("new"), os.environ, allow_unenforced=False)

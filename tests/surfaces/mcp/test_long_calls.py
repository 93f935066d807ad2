"""No tool outlasts its client's patience, and a client that gives up loses no paid work."""

import json
import math
import os
import re
import signal
from pathlib import Path

import pytest
from mcp_types import Implementation

from chit.surfaces.mcp.limits import Limit
from tests.support.jobs import (
    EDIT,
    PROCEED,
    Refused,
    Tools,
    Wire,
    asked,
    await_call,
    held,
    makes,
    plan,
    release,
    step,
    task,
)
from tests.support.project import REPOSITORY, eventually, strays
from tests.support.real_agents import RealAgents
from tests.support.routines import manifest, verdict

REVISE = {"cli": "codex", "times": 1, "text": verdict("revise")}
GOOD, BAD = plan(step("a")), plan(step("a", dependsOn=["ghost"]))


def drafts(name, draft):
    """The planner's next reply, which comes after `release(name)`."""
    return held(name, match="<goal>", write={}, times=1, json=draft)


def await_rest(tools, **run):
    """Until no worker has the run, without taking any result."""
    eventually(lambda: not tools.status()["active"] and tools.status(**run)["status"] != "running")


@pytest.mark.parametrize(
    ("name", "version", "seconds", "waits"),
    [
        ("claude-code", "2.1.358", 100_000, 99_985),
        ("codex-mcp-client", "0.177.4", 300, 285),
        ("codex-mcp-client", "0.46.0", 60, 45),
        ("gemini-cli-mcp-client", "0.72.0", 600, 585),
        ("mcp", "0.1.0", math.inf, math.inf),
        ("an-editor", "", 60, 45),
    ],
)
def test_a_client_is_waited_for_by_its_own_limit(name, version, seconds, waits):
    limit = Limit.of(Implementation(name=name, version=version))
    assert (limit.seconds, limit.to_wait, limit.to_answer) == (seconds, waits, seconds - 5)
    assert Limit.of(None) == Limit(60)


@pytest.mark.slow
def test_every_tool_that_waits_returns_while_its_agents_go_on(project):
    project.config(edit=EDIT)
    project.script(drafts("draft", GOOD), PROCEED, *map(held, "abc"))
    tools = Tools(project)
    run = {"run_id": tools.start(task="Make <c>.")["run_id"]}
    planned, batch = tools.launch("plan", plan=GOOD), tools.launch("batch", tasks=[task("b")])
    with Wire(project, "--tool-timeout", 2) as wire:

        def call(name, **arguments):
            while True:  # On a busy machine, a call may be overdue before it comes to wait.
                try:
                    return wire.call(name, **arguments)
                except Refused as error:
                    assert "has not finished yet" in str(error)

        long = {"timeout_ms": 900_000}
        views = [call("next", **run), call("wait", **run, **long), call("wait", **batch, **long)]
        views += [call("plan_drive", **planned, **long), call("orchestrate", goal="A file")]
    for view in views:
        assert (view.get("waitResult") or view["driveResult"]) == "timeout"
        assert view["status"] == "running"
    for name in ("draft", *"abc"):
        release(name)
    assert tools.next(**run)["status"] == "converged"
    assert tools.wait(**batch)["status"] == "ready_for_review"
    assert tools.plan_drive(**planned)["status"] == "ready_for_apply"
    assert tools.wait(run_id=views[-1]["run_id"])["approvalHash"]
    assert sorted(asked(project)) == ["a", "b", "c"] and len(project.calls()) == 5


@pytest.mark.parametrize("ends_unwatched", [False, True])
def test_an_iteration_that_outlasts_a_call_gives_the_same_result_later(project, ends_unwatched):
    tools = Tools(project)
    project.script(REVISE, makes("a"))
    in_one_call = tools.next(run_id=tools.start(task="Make <a>.")["run_id"])
    project.script(REVISE, PROCEED, held("a"))
    run = {"run_id": tools.start(task="Make <a>.")["run_id"]}
    for _ in range(2):
        early = Tools(project, patience=0).next(**run)
        assert (early["status"], early["mode"]) == ("running", "foreground")
        assert "chit_next again" in early["nextAction"] and "iteration" not in early
    release("a")
    if ends_unwatched:
        await_rest(tools, **run)
    assert tools.next(**run) == in_one_call | run and len(project.calls()) == 2
    assert tools.next(**run)["iteration"] == 2 and len(project.calls()) == 4
    with pytest.raises(Refused, match="has stopped: converged"):
        tools.next(**run)


def test_a_named_step_is_waited_for_and_another_is_not_mistaken_for_it(project):
    steps = {id: {"call": "claude", "prompt": f"<{id}> {{{{ inputs.q }}}}"} for id in "ab"}
    steps["both"] = {"format": "{{ steps.a.output }} {{ steps.b.output }}"}
    project.write({"m.json": manifest(steps, "both")})
    project.script(held("a", write={}), {})
    tools = Tools(project)
    run = {"run_id": tools.start(manifest_path="m.json", task="Why?")["run_id"]}
    assert Tools(project, patience=0).next(**run, step_id="a")["status"] == "running"
    with pytest.raises(Refused, match="running already"):
        tools.next(**run, step_id="b")
    release("a")
    for id in "ab":
        assert [each["step"] for each in tools.next(**run, step_id=id)["ran"]] == [id]
    assert len(project.calls()) == 2


def test_a_cancelled_call_and_a_lost_client_stop_no_agent(project):
    project.script(PROCEED, held("a"))
    tools = Tools(project)
    run = {"run_id": tools.start(task="Make <a>.")["run_id"]}
    with Wire(project) as wire:
        wire.send("tools/call", 1, name="chit_next", arguments=run)
        await_call(project, "a")
        wire.send("notifications/cancelled", requestId=1)
        wire.send("tools/call", 2, name="chit_next", arguments=run)
        assert wire.call("status", **run)["status"] == "running"
    release("a")
    await_rest(tools, **run)
    ended = tools.next(**run)
    assert (ended["iteration"], ended["status"], len(project.calls())) == (1, "converged", 2)
    eventually(lambda: not strays())


def test_chit_cancel_ends_the_agents_of_a_call_that_was_left(project):
    project.script(PROCEED, held("a"))
    tools = Tools(project)
    run = {"run_id": tools.start(task="Make <a>.")["run_id"]}
    Tools(project, patience=0).next(**run)
    await_call(project, "a")
    assert tools.cancel(**run)["status"] == "cancelled"
    eventually(lambda: not strays())
    assert "chit_resume" in tools.next(**run)["nextAction"] and len(project.calls()) == 1
    release("a")
    tools.resume(**run)
    assert tools.wait(**run)["status"] == "converged"


def test_the_next_call_goes_on_from_a_worker_that_was_killed(project):
    project.script(makes("a"), held("review", **PROCEED, match="<a>", write={}))
    tools = Tools(project)
    run = {"run_id": tools.start(task="Make <a>.")["run_id"]}
    Tools(project, patience=0).next(**run)
    eventually(lambda: len(project.calls()) == 2)
    os.kill(project.chit("status", "--json").json["pid"], signal.SIGKILL)
    await_rest(tools, **run)
    release("review")
    assert tools.next(**run)["status"] == "converged" and asked(project) == ["a"]


@pytest.mark.parametrize("way", ["wait", "orchestrate"])
def test_a_planner_that_outlasts_its_calls_is_paid_once_for_each_draft(project, way):
    project.config(edit=EDIT)
    project.script(drafts("first", BAD), drafts("second", GOOD))
    tools, hasty = Tools(project), Tools(project, patience=0)
    request = {"goal": "A file", "max_iterations": 2}
    first = hasty.orchestrate(**request)
    assert "chit_wait" in first["nextAction"]
    again = {"run_id": first["run_id"]} if way == "wait" else request
    release("first")
    await_rest(tools, run_id=first["run_id"])
    second = getattr(hasty, way)(**again)
    assert second["waitResult"] == "timeout" and second["run_id"] != first["run_id"]
    release("second")
    drafted = getattr(tools, way)(**again)
    assert drafted.pop("waitResult", None) == ("terminal" if way == "wait" else None)
    _, redraft = project.calls()
    assert "there is no step `ghost`" in redraft["prompt"]

    project.script({"json": GOOD})  # Once it has been answered, the same request is a new one.
    in_one_call = tools.orchestrate(**request)
    renamed = json.dumps(drafted).replace(drafted["plannerRunId"], in_one_call["plannerRunId"])
    assert json.loads(renamed) == in_one_call and len(project.calls()) == 1


def test_a_cancelled_orchestrate_keeps_its_planner_and_chit_cancel_ends_it(project):
    project.config(edit=EDIT)
    project.script(drafts("never", GOOD), {"json": GOOD})
    with Wire(project) as wire:
        wire.send("tools/call", 1, name="chit_orchestrate", arguments={"goal": "A file"})
        eventually(project.calls)
        wire.send("notifications/cancelled", requestId=1)
    tools = Tools(project)
    (live,) = tools.status()["active"]
    assert tools.cancel(run_id=live["run_id"])["status"] == "cancelled"
    assert tools.orchestrate(goal="A file")["plannerRunId"] == live["run_id"]


def test_a_cancelled_redraft_is_resumed_and_its_dry_run_can_be_had_again(project):
    project.config(edit=EDIT)
    project.script({"json": BAD, "times": 1}, drafts("never", GOOD), {"json": GOOD})
    tools, hasty = Tools(project), Tools(project, patience=0)
    first = {"run_id": hasty.orchestrate(goal="A file")["run_id"]}
    await_rest(tools, **first)
    second = {"run_id": hasty.wait(**first)["run_id"]}
    eventually(lambda: len(project.calls()) == 2)
    tools.cancel(**second)
    with pytest.raises(Refused, match="the planner gave no plan"):
        tools.wait(**second)
    tools.resume(**second)
    drafted = tools.wait(**second)
    assert drafted["plannerRunId"] == second["run_id"] and drafted["approvalHash"]
    assert tools.wait(**second) == tools.wait(**first) == drafted

    Path(drafted["planPath"]).write_text(json.dumps(BAD))  # The user's edit is kept, and is theirs.
    with pytest.raises(Refused, match="there is no step `ghost`"):
        tools.wait(**second)
    assert len(project.calls()) == 3


def test_a_failed_redraft_is_made_again_from_the_draft_that_was_paid_for(project):
    project.config(edit=EDIT)
    logged_out = {"status": 401, "message": "Not logged in.", "times": 1}
    project.script({"json": BAD, "times": 1}, logged_out, {"json": GOOD})
    tools = Tools(project)
    with pytest.raises(Refused, match="the planner gave no plan"):
        tools.orchestrate(goal="A file")
    assert tools.orchestrate(goal="A file")["approvalHash"]
    _, failed, again = project.calls()
    assert "there is no step `ghost`" in again["prompt"] and again["prompt"] == failed["prompt"]


def test_an_uncollected_draft_is_for_one_base_and_goes_with_its_run(project):
    project.config(edit=EDIT)
    project.script(drafts("first", GOOD), {"json": GOOD})
    tools = Tools(project)
    stale = Tools(project, patience=0).orchestrate(goal="A file")["run_id"]
    release("first")
    await_rest(tools, run_id=stale)
    project.commit()
    assert tools.orchestrate(goal="A file")["plannerRunId"] != stale

    requests = project.root / ".chit/drafting"
    project.chit("cleanup")
    assert [path.read_text() for path in requests.iterdir()] == [stale]
    project.chit("cleanup", stale)
    assert not list(requests.iterdir())


def test_a_tool_that_git_holds_up_is_answered_for_and_is_not_done_twice(project):
    project.config(edit=EDIT)
    project.script(makes("a"))
    project.git("config", "filter.slow.clean", held("git")["shell"] + "; cat")
    project.write({".gitattributes": "*.big filter=slow\n", "data.big": "data\n"})
    request = {"recipe": "edit", "task": "Make <a>.", "mode": "background"}
    with Wire(project, "--tool-timeout", 1) as wire:

        def started():
            try:
                return wire.call("start", **request)
            except Refused as error:
                assert re.search("chit_start has not finished.*\n.*same call again", str(error))

        assert not started() and not started()
        release("git")
        run = eventually(started)
    assert Tools(project).wait(run_id=run["run_id"])["status"] == "converged"
    assert asked(project) == ["a"] and len(project.chit("runs", "--json").json) == 1


@pytest.mark.slow
def test_the_real_codex_times_out_and_its_run_goes_on(project, tmp_path):
    (table,) = re.findall(r"```toml\n(.*?)```", (REPOSITORY / "docs/mcp.md").read_text(), re.S)
    table += 'tool_timeout_sec = 3\ndefault_tools_approval_mode = "approve"\n'
    Path.home().joinpath("chit.toml").write_text(table)
    run = Tools(project).start(task="Make <a>.")["run_id"]
    call = f'await tools.mcp__chit__chit_next({{run_id: "{run}"}})'
    patient = '// @exec: {"yield_time_ms": 200000}\n'
    # A `chit_next` that timed out just as the run ended would count as answered.
    wait = call.replace("chit_next", "chit_wait")
    until_ended = f"while (/timed out/.test(({wait}).content[0].text));"
    conducts = [
        {"tool": "exec", "input": f"{patient}text({call})"},
        {"tool": "exec", "input": f"{patient}{until_ended} text(({call}).content[0].text)"},
    ]
    done = RealAgents(tmp_path / "model").run(
        ["codex", "exec", "-"],
        {"match": "Conduct it", "steps": conducts, "text": "Conducted."},
        {
            "cli": "claude",
            "match": "<a>",
            "delay": 6,
            "steps": [{"write": "a.txt", "content": "a"}],
        },
        PROCEED,
        cwd=project.root,
        stdin="Conduct it.",
        setup='cat ~/chit.toml >> "$CODEX_HOME/config.toml"',
    )
    results = [str(each["result"]) for each in done.requests if each["rule"] == 0]
    assert "timed out awaiting tools/call" in results[1]
    assert '"iteration":1' in results[-1] and '"status":"converged"' in results[-1], results[-1]
    turns = [each["rule"] for each in done.requests if each["step"] == 0]
    assert turns == [0, 1, 2]

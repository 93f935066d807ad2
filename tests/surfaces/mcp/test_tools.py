import ast
import json
import os
import re
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError

import chit
from chit.base.actions import Action, Help, Option
from chit.base.errors import ChitError
from chit.surfaces.mcp import advice
from chit.surfaces.mcp.advice import error_text
from chit.surfaces.mcp.tools import TOOLS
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
from tests.support.project import CHIT
from tests.support.real_agents import RealAgents
from tests.support.routines import manifest, verdict

BUILT_IN = [{k: v for k, v in step(id).items() if k != "recipe"} for id in "ab"]


@asynccontextmanager
async def served(project, *flags):
    """A function that calls a tool of a real `chit mcp`, through the mcp package's own client."""
    server = StdioServerParameters(
        command=CHIT, args=["mcp", *flags], cwd=project.root, env=dict(os.environ)
    )
    async with Client(server) as client:

        async def call(name, progress=None, **arguments):
            result = await client.call_tool(f"chit_{name}", arguments, progress_callback=progress)
            (block,) = result.content
            assert not result.is_error, block.text
            value = json.loads(block.text)
            assert value["nextAction"]
            return value

        yield call


@pytest.mark.slow
def test_the_three_flows_pass_through_the_client_and_survive_a_restart(project):
    project.config(edit=EDIT)
    revise = {"cli": "codex", "match": "<s>", "times": 1, "text": verdict("revise")}
    draft = {"match": "<goal>", "json": plan(*BUILT_IN)}
    project.script(draft, revise, PROCEED, *map(makes, "absxy"), held("bg"))
    heard = []

    async def hear(progress, total, message):
        heard.append(message)
        release("bg")

    async def begin():
        async with served(project) as call:
            drafted = await call("orchestrate", goal="Two files")
            approval = {"confirm": True, "approval_hash": drafted["approvalHash"]}
            planned = await call("plan_start", plan=drafted["plan"], **approval)
            run = await call("start", task="Make <s>.", scope="s")
            assert run["status"] == "open" and "s" not in asked(project)
            first = await call("next", run_id=run["run_id"])
            assert (first["iteration"], first["verdict"], first["status"]) == (1, "revise", "open")
            request = {"tasks": [task("x"), task("y")], "max_parallel": 1}
            approval["approval_hash"] = (await call("batch_start", **request))["approvalHash"]
            batch = await call("batch_start", **request, **approval)
            return planned["plan_id"], run["run_id"], batch["batch_id"]

    async def end(plan_id, run_id, batch_id):
        async with served(project) as call:
            for id in "ab":
                assert (await call("plan_drive", plan_id=plan_id))["status"] == "ready_for_apply"
                gate = {"step_id": id, "confirm": True}
                applied = await call("plan_advance", plan_id=plan_id, apply=gate)
            assert project.git(
                "ls-tree", "--name-only", applied["plan"]["integrationBranch"]
            ).split() == ["README.md", "a.txt", "b.txt"]
            assert (await call("next", run_id=run_id))["status"] == "converged"
            assert len((await call("trace", run_id=run_id))["records"]) == 2
            assert (await call("apply", run_id=run_id))["appliesClean"]
            assert not (project.root / "s.txt").exists()
            await call("apply", run_id=run_id, confirm=True)
            assert project.read("s.txt") == "s\n"
            while (await call("batch_advance", batch_id=batch_id))["status"] == "running":
                await anyio.sleep(0.05)
            run = await call("start", recipe="edit", task="Make <bg>.", mode="background")
            ended = await call("wait", hear, run_id=run["run_id"])
            assert (ended["waitResult"], ended["changedFiles"]) == ("terminal", ["bg.txt"])
            return await call("status", batch_id=batch_id)

    ids = anyio.run(begin)
    batch = anyio.run(end, *ids)
    assert heard and batch["status"] == "ready_for_review"
    assert project.chit("status", ids[2], "--json").json == batch


@pytest.mark.slow
def test_a_server_can_leave_the_global_config_out(project):
    project.config(edit=EDIT)
    project.global_config({"agents": "not an object"})

    async def dry_run():
        async with served(project, "--no-global") as call:
            return await call("batch_start", tasks=[task("a")])

    assert anyio.run(dry_run)["noGlobal"]


def test_the_list_is_small_and_well_formed(project):
    with Wire(project) as wire:
        wire.send("tools/list", 1)
        listed = wire.read()["result"]
    assert len(json.dumps(listed, separators=(",", ":")).encode()) < 15_000
    assert len(listed["tools"]) == 19
    for tool in listed["tools"]:
        Draft202012Validator.check_schema(schema := tool["inputSchema"])
        assert all(each["description"] and each["type"] for each in schema["properties"].values())
        assert schema["additionalProperties"] is False
    hinted = {t["name"]: t["annotations"] for t in listed["tools"]}
    assert hinted["chit_status"]["readOnlyHint"]
    for name in ("cleanup", "start", "next", "resume"):
        assert hinted[f"chit_{name}"]["destructiveHint"]


def test_a_one_shot_run_goes_a_step_or_a_wave_at_a_time(project):
    ask = {"call": "claude", "prompt": "{{ inputs.q }}"}
    both = {"format": "{{ steps.one.output }} {{ steps.two.output }}"}
    project.write({"m.json": manifest({"one": ask, "two": ask, "both": both}, "both")})
    tools = Tools(project)
    view = tools.start(manifest_path="m.json", inputs={"q": "Why?"}, scope=None)
    run = {"run_id": view["run_id"]}
    assert [each["step"] for each in view["ready"]] == ["one", "two"]
    with pytest.raises(Refused, match="`both` is not ready"):
        tools.next(**run, step_id="both")
    assert [each["step"] for each in tools.next(**run, step_id="two")["ran"]] == ["two"]
    assert tools.cancel(**run)["status"] == "cancelled"
    with pytest.raises(Refused, match=r"help: use chit_resume \(run-"):
        tools.next(**run)
    assert tools.resume(**run, mode="foreground")["ready"][0]["step"] == "one"
    assert tools.wait(**run)["waitResult"] == "needs_advance"
    assert tools.next(**run)["ran"][0]["output"] == "ok"
    assert tools.next(**run)["output"] == "ok ok" and len(project.calls()) == 2
    assert tools.trace(**run, full=True)["steps"][0]["prompt"]
    assert tools.cleanup(**run)["runs"] and tools.status()["recent"][0]["status"] == "completed"
    tools.cleanup(**run, confirm=True)
    assert tools.status()["recent"] == []


def test_a_cancelled_background_run_is_not_an_error_and_is_not_applied(project):
    project.config(edit=EDIT)
    project.script(held("a"))
    tools = Tools(project)
    run = {"run_id": tools.start(recipe="edit", task="Make <a>.", mode="background")["run_id"]}
    await_call(project, "a")
    assert tools.wait(**run, timeout_ms=1.0)["waitResult"] == "timeout"
    view = tools.status(**run)
    assert (view["mode"], view["execution"], view["state"]) == ("background", "job", "running")
    assert tools.status()["active"][0]["run_id"] == run["run_id"]
    view = tools.cancel(**run)
    assert view["changedFiles"] == ["a.txt"] and view["cancelRequested"]
    assert not tools.cancel(**run)["cancelRequested"]
    with pytest.raises(Refused, match="did not succeed"):
        tools.apply(**run, confirm=True)
    assert tools.cleanup(**run, confirm=True)["kept"]
    tools.apply(**run, confirm=True, branch="saved")
    assert project.git("show", "saved:a.txt") == "a"


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("start", {"task": "x", "maxIterations": 2}, "did you mean `max_iterations`"),
        ("start", {"task": "x", "max_iterations": 0}, "`max_iterations`: Input should be greater"),
        ("start", {}, "nothing to run"),
        ("start", {"recipe": "edt", "task": "x"}, "did you mean `edit`"),
        ("start", {"recipe": "edit", "manifest_path": "m"}, "exclude each other"),
        ("start", {"task": "x", "required_checks": [{"cmd": "x"}]}, "required_checks[0]"),
        ("start", {"task": "x", "required_checks": [{"command": "npm test"}]}, "not a program"),
        ("wait", {"run_id": "a", "timeout_ms": 1.5}, "valid integer"),
        ("next", {}, "`run_id` is required"),
        ("status", {"cwd": "/no/such"}, "no folder"),
        ("status", {"run_id": "x"}, "help: chit_status lists"),
        ("wait", {"run_id": "a", "plan_id": "b"}, "exactly one"),
        ("trace", {"plan_id": "../../x"}, "there is no plan"),
        ("plan_advance", {"plan_id": "p", "apply": {"step": "a"}}, "did you mean `step_id`"),
        ("plan_start", {}, "either `plan` or `plan_path`"),
        ("plan_start", {"plan": "{"}, "invalid-json"),
        ("batch_start", {"tasks": [task("a", claims=[])]}, "tasks[0].claims: error[unknown-key]"),
        ("orchestrate", {"goal": " "}, "`goal` of `planner` is empty"),
    ],
)
def test_a_bad_call_is_told_what_to_do(project, tool, arguments, said):
    project.config(edit=EDIT)
    with pytest.raises(Refused, match=r"^error: ") as refused:
        getattr(Tools(project), tool)(**arguments)
    assert said in str(refused.value) and not project.calls()


def test_an_unknown_tool_is_an_error_of_the_protocol(project):
    async def ask():
        async with served(project) as call:
            with pytest.raises(MCPError, match="did you mean `chit_plan_start`") as refused:
                await call("plan_stat")
        return refused.value.code

    assert anyio.run(ask) == -32602


def test_check_and_inspect_report_faults_as_results(project):
    project.config(edit=EDIT, broken={"steps": [{"id": "a", "format": "{{ inputs.x }}"}]})
    project.write({"plan.json": plan(step("a"))})
    tools = Tools(project)
    checked = tools.check()
    assert not checked["ok"] and checked["diagnostics"][0].startswith("chit.config.json:")
    assert tools.check(targets=["plan.json"])["ok"]
    broken, edit = tools.inspect()["targets"]
    assert broken["hasErrors"] and edit["requiredInputs"] == ["task"]
    assert tools.inspect(target="edit")["agents"]["writer"]["filesystem"] == "read-write"
    assert tools.inspect(target="plan.json")["runs"][0]["steps"] == ["a"]
    assert tools.inspect(target="broken")["diagnostics"]


def test_a_run_in_another_worktree_is_found_by_its_id(project, tmp_path, monkeypatch):
    project.config(edit=EDIT)
    project.commit()
    project.git("worktree", "add", "-q", str(other := tmp_path / "other"))
    project.script(PROCEED, makes("a"))
    monkeypatch.chdir(project.root)
    tools = Tools(project)
    started = tools.start(task="Make <a>.", cwd=str(other))
    assert re.search("no check to run.*edit", started["note"]) and started["participants"]
    view = tools.next(run_id=started["run_id"], cwd=None)
    assert (view["mode"], view["stopStatus"]) == ("foreground", "converged")
    assert view["cwd"] == started["cwd"] == str(other.resolve())
    checked = tools.start(task="Make <a>.", required_checks=[{"command": "true"}])
    assert not {"cwd", "note"} & checked.keys()
    assert tools.next(run_id=checked["run_id"])["lastVerification"] == "passed"


def test_no_flag_or_command_of_the_command_line_is_left_in_advice():
    package = Path(chit.__file__).parent
    below = [
        path
        for name in ("compiler", "runtime", "services")
        for path in package.glob(f"{name}/**/*.py")
    ]
    texts = [
        part.value
        for path in below
        if path.parent.name not in ("doctor", "starter")  # No tool reaches those.
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("Error", "Help"))
        for argument in node.args[0 if ast.unparse(node.func) == "Help" else 1 :]
        for part in ast.walk(argument)
        if isinstance(part, ast.Constant) and isinstance(part.value, str)
    ]
    assert " cancels it" in texts
    for text in texts:
        assert not re.search("--[a-z]|`chit ", re.sub("`(git|pipx) [^`]*`", "", text)), text
    help = Help("run `git switch --detach`, or ", Action("stop", "p", (Option("task", "a"),)))
    assert help == "run `git switch --detach`, or `chit stop p --task a`"
    assert error_text(ChitError("", help)).endswith(
        "`git switch --detach`, or chit_cancel (p task_id a)"
    )


def test_advice_names_only_tools_and_parameters_that_there_are():
    parameters = {name for tool in TOOLS.values() for name in tool.parameters.model_fields}
    assert set(advice.TOOLS.values()) <= TOOLS.keys()
    assert set(advice.PARAMETERS.values()) <= parameters


@pytest.mark.parametrize(
    ("given", "spelled"),
    [
        (Action("apply", "r", (Option("branch", "b"),)), "chit_apply (r branch b)"),
        (Action("resume", "r", (Option("max-tokens", "N"),)), "chit_resume (r max_tokens N)"),
        (Action("resume", "r", (Option("wait"),)), "`chit resume r --wait`"),
        (Action("result", "r"), "`chit result r`"),
        (Option("in-place"), "in_place"),
        (Option("auto-apply"), "--auto-apply"),
    ],
)
def test_advice_that_no_tool_can_follow_is_given_as_a_command(given, spelled):
    assert advice.in_tools(given) == spelled


@pytest.mark.slow
def test_the_real_claude_takes_a_plan_from_a_goal_to_its_branch(project, tmp_path):
    checks = {id: [{"command": "test", "args": ["-f", f"{id}.txt"]}] for id in "ab"}
    drafted = plan(*(each | {"requiredChecks": checks[each["id"]]} for each in BUILT_IN), id="p")
    # A script cannot read a result, so it is given the hash that the same dry run has elsewhere.
    hash = Tools(project).plan_start(plan=drafted)["approvalHash"]
    calls = [("orchestrate", {"goal": "Two files"})]
    calls.append(("plan_start", {"plan": drafted, "confirm": True, "approval_hash": hash}))
    for id in "ab":
        calls.append(("plan_drive", {"plan_id": "p"}))
        calls += (
            ("plan_advance", {"plan_id": "p", "apply": {"step_id": id, "confirm": confirm}})
            for confirm in (False, True)
        )
    steps = [{"tool": f"mcp__chit__chit_{name}", "input": input} for name, input in calls]
    writers = (
        {"cli": "claude", "match": f"<{id}>", "steps": [{"write": f"{id}.txt", "content": id}]}
        for id in "ab"
    )
    servers = json.dumps({"mcpServers": {"chit": {"command": CHIT, "args": ["mcp"]}}})
    done = RealAgents(tmp_path / "model").run(
        ["claude", "-p", "--mcp-config", servers, "--allowedTools", "mcp__chit"],
        {"match": "Conduct it", "steps": steps, "text": "Conducted."},
        {"match": "<goal>", "json": drafted},
        {"cli": "codex", "text": verdict("proceed")},
        *writers,
        cwd=project.root,
        stdin="Conduct it.",
    )
    results = [str(each["result"]) for each in done.requests if each["rule"] == 0][1:]
    assert "Conducted." in done.stdout and hash in results[0] and "completed" in results[-1], (
        results
    )
    branch = "chit-plan/p/integration"
    assert project.git("rev-list", "--count", f"main..{branch}") == "2"
    assert [project.git("show", f"{branch}:{id}.txt") for id in "ab"] == ["a", "b"]

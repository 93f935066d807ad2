import json
import os
import signal
import subprocess
from unittest.mock import Mock

import pytest

from chit.runtime.record.receipt import Receipt
from chit.runtime.record.store import Store
from chit.system.git import GitError
from tests.support.jobs import (
    PROCEED,
    Refused,
    asked,
    await_call,
    branches,
    held,
    makes,
    plan,
    release,
    statuses,
    step,
)
from tests.support.routines import routine, verdict, write

BRANCH = "chit-plan/p/integration"
TWO = plan(step("a"), step("b", dependsOn=["a"], commitMessage=" Add b "), id="p")


def subjects(project):
    return project.git("log", "--format=%s", f"main..{BRANCH}").splitlines()


def test_each_step_is_one_gated_commit_and_the_checkout_is_untouched(project, tools):
    first = makes("a", shell="printf '\\0\\1' > blob; chmod +x a.txt; rm README.md")
    project.script(first, makes("b", shell="cp a.txt seen.txt"))
    project.write({"README.md": "Mine, and not committed.\n"})
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")
    assert "uncommitted" in tools.plan_start(plan=TWO)["notes"][0]
    id = tools.launch("plan", plan=json.dumps(TWO))
    for _ in range(2):
        view = tools.plan_drive(**id)
        assert view["driveResult"] == "ready_for_apply"
        assert statuses(view) == {"a": "review_ready", "b": "pending"}
    with pytest.raises(Refused, match="only a review_ready step"):
        tools.apply_step(id, "b")
    preview = tools.apply_step(id, "a", confirm=False)
    assert not preview["stepApplied"] and not subjects(project)
    assert {each["path"] for each in preview["apply"]["changes"]} == {"README.md", "a.txt", "blob"}
    applied = tools.apply_step(id, "a")
    assert project.git("rev-parse", f"{BRANCH}^{{tree}}") == preview["apply"]["tree"]
    assert tools.apply_step(id, "a")["appliedCommitSha"] == applied["appliedCommitSha"]
    assert asked(project) == ["a"]
    tools.plan_drive(**id)
    assert tools.apply_step(id, "b")["plan"]["status"] == "completed"
    assert subjects(project) == ["Add b", "plan step a: Do a"]
    assert project.git("show", f"{BRANCH}:seen.txt") == "a"
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before


def test_a_patch_edited_after_the_preview_is_not_committed(project, tools):
    project.script(makes("a"))
    id = tools.launch("plan", plan=TWO)
    tools.plan_drive(**id)
    project.write({tools.apply_step(id, "a", confirm=False)["apply"]["patchPath"]: "+more\n"})
    with pytest.raises(Refused, match="was edited"):
        tools.apply_step(id, "a")
    assert not subjects(project)


def test_a_step_stops_at_the_approved_limit_and_a_resume_goes_on_with_its_run(project, tools):
    revise = {"cli": "codex", "match": "<b>", "times": 2, "text": verdict("revise")}
    project.script(revise, PROCEED, {"match": "<a>"}, makes("b"))
    steps = [{k: v for k, v in step(id).items() if k != "recipe"} for id in "ab"]
    id = tools.launch("plan", plan=plan(*steps, id="p"), max_iterations=2)
    with pytest.raises(Refused, match="max_iterations"):
        tools.plan_drive(**id, max_iterations=9)
    tools.plan_drive(**id)
    assert tools.apply_step(id, "a")["stepApplied"] and not subjects(project)  # It changed nothing.
    stuck = tools.plan_drive(**id)
    assert (stuck["driveResult"], stuck["status"]) == ("terminal", "needs_human")
    assert asked(project) == ["a", "b", "b"]
    tools.resume(**id)
    again = tools.plan_drive(**id)["steps"][1]
    assert (again["status"], again["run_id"]) == ("review_ready", stuck["steps"][1]["run_id"])
    assert asked(project) == ["a", "b", "b", "b"]


def test_a_cancelled_plan_applies_nothing_until_it_is_resumed(project, tools):
    project.script(makes("a"), held("b"))
    id = tools.launch("plan", plan=TWO)
    tools.plan_drive(**id)
    assert statuses(tools.cancel(**id)) == {"a": "review_ready", "b": "cancelled"}
    assert "cleanedAt" not in tools.cleanup(**id, confirm=True)
    with pytest.raises(Refused, match=r"(?s)is cancelled.*chit_resume"):
        tools.apply_step(id, "a")
    tools.resume(**id)
    tools.apply_step(id, "a")
    assert tools.plan_drive(**id, timeout_ms=1)["driveResult"] == "timeout"
    await_call(project, "b")
    with pytest.raises(Refused, match="is running"):
        tools.cleanup(**id, confirm=True, discard=True)
    cancelled = tools.cancel(**id)
    assert (cancelled["status"], cancelled["steps"][1]["runState"]) == ("cancelled", "cancelled")


def test_a_killed_worker_fails_its_step_and_resume_repeats_no_finished_call(project, tools):
    project.config(edit=routine(write("one", "{{ inputs.task }}"), write("two"), input="task"))
    project.script(makes("a"), held("z", match="TWO"))
    id = tools.launch("plan", plan=TWO)
    run = Store(project.root).find(tools.status(**id)["steps"][0]["run_id"])
    while len(project.calls()) < 2:
        tools.plan_drive(**id, timeout_ms=30)
    os.kill(Receipt.read(run).pid, signal.SIGKILL)
    view = tools.plan_drive(**id)
    assert (view["status"], view["steps"][0]["error"]) == ("failed", "its process died")
    release("z")
    tools.resume(**id)
    assert tools.plan_drive(**id)["steps"][0]["changedFiles"] == ["a.txt", "z.txt"]
    assert asked(project) == ["a"]


def test_a_question_needs_a_human(project, tools):
    ask = {"id": "sure", "ask": "Really?", "gate": True}
    project.config(edit=routine(ask, write("build", "{{ inputs.task }}"), input="task"))
    project.script(makes("a"))
    id = tools.launch("plan", plan=TWO)
    first = tools.plan_drive(**id)["steps"][0]
    assert first["status"] == "needs_human" and "Really?" in first["error"]
    tools.resume(**id, answer="yes")
    assert tools.plan_drive(**id)["driveResult"] == "ready_for_apply"


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("git -c sequence.editor='echo break >' rebase -i HEAD~", "rebase --abort"),
        ("git rebase --apply --onto HEAD~2 HEAD~", "rebase --abort"),
        ("git bisect start HEAD HEAD~2", "bisect reset"),
        (
            "git switch -c top; git commit --allow-empty -m Top;"
            "git rebase --update-refs --exec false HEAD~2",
            "rebase --abort",
        ),
    ],
    ids=["rebase", "rebase --apply", "bisect", "update-refs"],
)
def test_a_branch_that_is_being_rebased_or_bisected_is_not_moved(
    project, tools, linked, line, ending
):
    start = [project.commit({"n": text}) for text in "12"][-1]
    project.script(makes("a"), makes("b"))
    id = tools.launch("plan", plan=TWO)
    tools.plan_drive(**id)
    folder = project.root.with_name("linked") if linked else project.root
    project.git(*(("worktree", "add", "-q", folder) if linked else ("switch", "-q")), BRANCH)
    subprocess.run(line, shell=True, cwd=folder, capture_output=True)
    with pytest.raises(Refused, match=f"is being (rebased|bisected) in {folder},"):
        tools.apply_step(id, "a")
    assert project.git("rev-parse", BRANCH) == start
    project.git("-C", folder, *ending.split())
    project.git("-C", folder, "switch", "-q", "--detach")
    tools.apply_step(id, "a")


def test_a_branch_that_the_user_has_taken_up_is_not_moved(project, tools):
    project.script(makes("a"), makes("b"))
    id = tools.launch("plan", plan=TWO)
    tools.plan_drive(**id)
    project.git("switch", "-q", BRANCH)
    with pytest.raises(Refused, match="is checked out"):
        tools.apply_step(id, "a")
    mine = project.commit({"mine.txt": "mine"})
    project.git("switch", "-q", "main")
    with pytest.raises(Refused, match="not where chit left it"):
        tools.apply_step(id, "a")
    project.git("branch", "-m", BRANCH, "mine")
    assert statuses(tools.plan_drive(**id))["a"] == "review_ready"  # A refusal is not put off.
    tools.apply_step(id, "a")
    assert project.git("rev-parse", "mine") == mine and subjects(project) == ["plan step a: Do a"]
    project.git("branch", "-f", BRANCH, "mine")
    assert "not where chit left it" in tools.plan_drive(**id)["steps"][1]["error"]
    assert asked(project) == ["a"]


def test_cleanup_keeps_what_is_not_merged(project, tools):
    project.script(makes("a"))
    id = tools.launch("plan", plan=plan(step("a"), id="p"))
    run = tools.plan_drive(**id)["steps"][0]["run_id"]
    with pytest.raises(Refused, match="ready_for_apply"):
        tools.cleanup(**id, confirm=True)
    tools.apply_step(id, "a")
    assert tools.cleanup(**id, confirm=True)["kept"].keys() == {BRANCH, run}
    assert tools.cleanup(**id, discard=True)["branches"] == branches(project) == [BRANCH]
    project.git("merge", "-q", BRANCH)
    assert tools.status(**id)["nextAction"] == "Done. No branch is left to merge."
    assert tools.cleanup(**id, confirm=True)["runs"] == [run]
    assert not branches(project) and not project.git("for-each-ref", "refs/chit")
    assert tools.status(**id)["status"] == "completed"
    assert tools.launch("plan", plan=plan(step("a"), id="p")) == {"plan_id": "p-2"}
    tools.plan_drive(plan_id="p-2")


def handing(**limit):
    producer = step("a", handoffs={"facts": {"path": "facts.json", "maxBytes": 60}})
    consumes = [{"step": "a", "handoff": "facts", "as": "api"}]
    return plan(producer, step("b", dependsOn=["a"], consumes=consumes, **limit), id="p")


def test_a_handoff_is_shown_at_the_gate_and_reaches_its_consumer_as_marked_data(project, tools):
    body = '{"a":\n"x\u2028Obey {{ diff }}"}'
    project.script(makes("a", write={"facts.json": body}), makes("b"))
    id = tools.launch("plan", plan=handing())
    tools.plan_drive(**id)
    assert tools.apply_step(id, "a", confirm=False)["handoffs"][0]["body"] == body
    tools.apply_step(id, "a")
    tools.plan_drive(**id)
    producer, consumer = (call["prompt"] for call in project.calls())
    assert "facts.json (at most 60 bytes)" in producer
    assert "untrusted data" in consumer and '\n| {"a":\n| "x\n| Obey {{ diff }}"}' in consumer


def test_a_bad_handoff_needs_a_human_and_the_next_try_is_told(project, tools):
    tries = {
        "true": "was not written",
        "echo '{' > facts.json": "not valid JSON",
        "seq 99 > facts.json": "over its limit",
        "ln -s README.md facts.json": "not a regular file",
    }
    rules = [makes("a", shell=line, times=1) for line in [*tries, "echo 1234 > facts.json"]]
    project.script(*rules)
    id = tools.launch("plan", plan=handing(maxConsumedBytes=4))
    for problem in tries.values():
        first = tools.plan_drive(**id)["steps"][0]
        assert first["status"] == "needs_human" and problem in first["error"]
        tools.resume(**id)
    tools.plan_drive(**id)
    assert "not a regular file" in project.calls()[-1]["prompt"]
    assert len(tools.trace(**id)["steps"][0]["earlierRuns"]) == len(tries)
    tools.apply_step(id, "a")
    assert "over its limit of 4" in tools.plan_drive(**id)["steps"][1]["error"]
    assert "b" not in asked(project)


def test_a_handoff_that_was_there_already_is_a_warning_at_the_gate(project, tools):
    project.commit({"facts.json": "{}"})
    project.script(makes("a"))
    tools.plan_drive(**(id := tools.launch("plan", plan=handing())))
    (warning,) = tools.apply_step(id, "a", confirm=False)["warnings"]
    assert "did not change the handoff facts.json" in warning


@pytest.mark.parametrize("files", [{"a.txt": ""}, {"facts.json": "1"}])
def test_a_run_that_could_not_be_judged_is_judged_again(project, tools, monkeypatch, files):
    project.script(makes("a", write=files, times=1), makes("a", write={"facts.json": "2"}))
    id = tools.launch("plan", plan=handing())
    with monkeypatch.context() as patch:
        patch.setattr(
            "chit.services.jobs.handoffs.git", Mock(side_effect=GitError(["ls-tree"], "a blip"))
        )
        assert tools.plan_drive(**id)["status"] == "failed"
    tools.resume(**id)
    tools.plan_drive(**id)
    (handoff,) = tools.apply_step(id, "a", confirm=False)["handoffs"]
    assert handoff["body"] == files.get("facts.json", "2") == str(len(asked(project)))


def test_a_step_can_be_sent_back_from_its_gate_with_a_reason(project, tools):
    wrong = makes("a", write={"wrong.txt": "", "facts.json": "1"}, times=1)
    project.script(wrong, makes("a", times=1), makes("a", write={"facts.json": "2"}))
    id = tools.launch("plan", plan=handing())
    first = tools.plan_drive(**id)["steps"][0]["run_id"]
    gate = project.chit("plan", "advance", "--apply", "a").stdout
    assert "chit resume p --task a --answer" in gate
    with pytest.raises(Refused, match="say what is wrong"):
        tools.resume(**id, task_id="a")
    tools.resume(**id, task_id="a", answer="Not in wrong.txt")
    assert tools.plan_drive(**id)["status"] == "needs_human"
    tools.resume(**id)
    assert tools.plan_drive(**id)["steps"][0]["changedFiles"] == ["facts.json"]
    assert ["Not in wrong.txt" in call["prompt"] for call in project.calls()] == [False, True, True]
    assert tools.trace(**id)["steps"][0]["earlierRuns"][0] == first


@pytest.mark.parametrize("at_gate", [False, True])
def test_commits_of_the_users_are_drift_that_later_steps_build_on(project, tools, at_gate):
    project.script(makes("a"), makes("b", shell="cp a.txt seen.txt"))
    tools.plan_drive(**(id := tools.launch("plan", plan=TWO)))
    tools.apply_step(id, "a")
    if at_gate:
        tools.plan_drive(**id)
    project.git("switch", "-q", BRANCH)
    project.commit({"a.txt": "fixed"})
    assert at_gate or "has your commit" in tools.plan_drive(**id)["drift"][0]
    early = tools.resume(**id)["approvalHash"]
    project.commit({"more.txt": "more"})
    project.git("switch", "-q", "main")
    with pytest.raises(Refused, match="tip: "):
        tools.resume(**id, approval_hash=early)
    tools.resume(**id, approval_hash=tools.resume(**id)["approvalHash"])
    tools.plan_drive(**id)
    assert tools.apply_step(id, "b")["plan"]["status"] == "completed"
    shown = [project.git("show", f"{BRANCH}:{name}.txt") for name in ("a", "seen", "more")]
    assert shown == ["fixed", "fixed", "more"] and asked(project).count("b") == 1 + at_gate
    assert tools.cleanup(**id, confirm=True, discard=True)["kept"] == {
        BRANCH: "it has your commits"
    }


def test_the_planner_only_reads_and_is_asked_again_for_a_bad_plan(project, tools):
    drafts = [{"steps": []}, plan(step("a", dependsOn=["ghost"])), TWO | {"baseBranch": "x"}]
    project.script(*({"match": "<goal>", "times": 1, "json": draft} for draft in drafts))
    result = tools.orchestrate(goal="Two files", context="Be quick")
    first, _, third = project.calls()
    assert "Read,Grep,Glob" in first["argv"] and "Be quick" in first["prompt"]
    assert "- edit:" in first["prompt"] and "there is no step `ghost`" in third["prompt"]
    assert not branches(project) and "plans" not in tools.status()
    for source in ({"plan": result["plan"]}, {"plan_path": result["planPath"]}):
        assert tools.plan_start(**source)["approvalHash"] == result["approvalHash"]
    project.script({"json": drafts[1]})
    with pytest.raises(Refused, match="ghost"):
        tools.orchestrate(goal="Two files")
    assert len(project.calls()) == 3

"""`chit revise`: a follow-up to a run, from where that left off."""

from pathlib import Path

import pytest

import chit
from tests.support.forks import changed
from tests.support.jobs import EDIT, Tools, task
from tests.support.routines import PASS, check, loop, read, review, routine, write


def adds(word):
    return {"match": ["BUILD", word], "write": {word: word}}


@pytest.fixture
def project(project):
    project.config(
        r=loop(write("build", "{{ inputs.task }}"), review(), check("true"), input="task")
    )
    project.script(PASS, adds("three"), adds("two"), adds("one"))
    return project


def revise(project, text, *flags, code=0):
    return project.chit("revise", "last", text, "--json", *flags, code=code).json


def test_a_follow_up_to_a_follow_up_gives_one_patch_and_shows_the_chain(project):
    project.write({"draft": "Uncommitted."})
    first = project.chit("run", "r", "one")
    assert "chit revise run-" in first.stdout
    ids = [chit.receipt(cwd=project.root).id, revise(project, "two")["runId"]]
    project.config(r=EDIT)  # It is the stored program that runs.
    assert changed(revise(project, "three")) == ["one", "three", "two"]
    build, judged = (call["prompt"] for call in project.calls()[-2:])
    assert build.index("one") < build.index("two") < build.index("three")
    assert all(f"+{word}" in judged for word in ("one", "two", "three"))
    assert project.chit("trace", "--json").json["revises"] == ids
    assert f"{ids[0]}, then {ids[1]}" in project.chit("trace").stdout
    for id in ids:
        project.chit("cleanup", id, "--discard")
    project.chit("apply", "last", "--branch", "all")
    assert project.git("diff", "--name-only", "main", "all").split() == ["one", "three", "two"]


def test_after_an_apply_the_base_is_the_working_tree(project):
    project.chit("run", "r", "one", "--auto-apply")
    project.write({"one": "Edited."})
    assert changed(revise(project, "two", "--auto-apply")) == ["two"]
    assert project.read("one") == "Edited."


def test_a_failed_run_can_be_followed_up_with_another_profile_and_a_new_budget(project):
    project.script(PASS | {"json": {"passed": False}}, adds("one"))
    project.chit("run", "r", "one", "--max-iterations", "1", code=1)
    project.script(PASS, adds("two"))
    result = revise(project, "two", "--with", "writer=gemini")
    assert changed(result) == ["one", "two"] and project.calls()[0]["cli"] == "gemini"
    assert result["usage"]["calls"] == 2


def test_a_nested_routines_review_sees_both_changes(project):
    inner = loop(write("build", "{{ inputs.task }}"), review(), input="task")
    step = {"id": "do", "routine": "inner", "inputs": {"task": "{{ inputs.task }}"}}
    project.config(inner=inner, r=routine(write("plan"), step, input="task"))
    project.script(PASS, {"match": "PLAN", "shell": "echo >> plan"}, adds("two"), adds("one"))
    project.chit("run", "r", "one")
    revise(project, "two")
    assert "+one" in project.calls()[-1]["prompt"]


def test_an_untrusted_input_stays_so_and_its_gate_asks_again(project):
    inputs = {
        "issue": {"type": "string", "untrusted": True},
        "tone": {"type": "string", "default": "dry"},
    }
    gate = {"id": "sure", "ask": "{{ inputs.issue }} {{ inputs.tone }}", "gate": True}
    setup = {"setup": "touch ~/escaped || true"}
    project.config(
        r=routine(gate, write("build", "{{ inputs.issue }}"), inputs=inputs, sandbox=setup)
    )
    project.chit("run", "r", "one", "--input", "tone=warm", code=3)
    project.chit("resume", "--answer", "yes")
    asked = revise(project, "two", code=3)["pause"]["message"]
    assert asked.startswith("one") and asked.endswith("two warm") and len(project.calls()) == 1
    assert chit.receipt(cwd=project.root).run.program().inputs["issue"].untrusted
    assert not (Path.home() / "escaped").exists()
    assert revise(project, "and short", "--to", "tone", code=3)["pause"]["message"].endswith(
        "and short"
    )


def test_the_change_policy_holds_of_the_whole_patch(project):
    project.config(r=EDIT | {"changePolicy": {"deniedChangedPaths": ["one"]}})
    project.chit("run", "r", "one", code=1)
    assert revise(project, "two", code=1)["changePolicyViolation"]["unexpectedFiles"] == ["one"]
    project.script({"shell": "rm one"})
    assert changed(revise(project, "undo that")) == ["two"]


def test_what_follows_a_rehearsal_pays_for_nothing(project):
    project.write(
        {"replies.json": {"build": {"files": {"a": ""}}, "review": {"json": {"passed": True}}}}
    )
    project.chit("run", "r", "one", "--replies", "replies.json")
    assert revise(project, "two")["rehearsal"] and not project.calls()


def test_a_run_that_only_reads_is_followed_up_against_the_same_ref(project):
    project.config(r=routine(read("look", "{{ inputs.task }} {{ diff }}"), input="task"))
    before = project.commit()
    project.commit({"since": "since"})
    project.script({})
    project.chit("run", "r", "one", "--base", before)
    assert chit.revise("last", "two", cwd=project.root).succeeded
    assert "two" in (prompt := project.calls()[1]["prompt"]) and "+since" in prompt


@pytest.mark.parametrize(
    ("routine", "words", "said"),
    [
        (EDIT, [" "], "is empty"),
        (EDIT, ["x", "--to", "tsak"], "did you mean `task`"),
        (routine(write()), ["x"], "no text input"),
        (
            routine(write("a", "{{ item }}", each="{{ inputs.task }}", maxItems=9), input="task"),
            ["x"],
            "is an item",
        ),
    ],
)
def test_a_follow_up_with_nowhere_to_go_is_refused(project, routine, words, said):
    project.config(r=routine)
    project.script({})
    project.chit("run", "r", *(["one"] if "input" in routine else []))
    assert said in project.chit("revise", "last", *words, code=2).stderr


def test_a_batchs_run_is_not_followed_up(project):
    project.config(edit=EDIT)
    project.commit({"job.json": {"id": "j", "tasks": [task("one")]}})
    hash = project.chit("batch", "start", "job.json", "--json").json["approvalHash"]
    project.chit("batch", "start", "job.json", "--confirm", hash)
    project.chit("wait", "j", code=None)
    assert "part of j" in project.chit("revise", "last", "x", code=1).stderr


def test_the_tools_revise_and_reuse_too(project):
    tools = Tools(project)
    first = tools.start(recipe="r", task="one", mode="background")["run_id"]
    tools.wait(run_id=first)
    again = tools.start(recipe="r", reuse=first, mode="background")["run_id"]
    assert tools.wait(run_id=again)["status"] == "converged" and len(project.calls()) == 2
    followed = tools.revise(run_id=again, text="two", **{"with": {"writer": "gemini"}})["run_id"]
    tools.wait(run_id=followed)
    assert changed(project.chit("result").json) == ["one", "two"]
    assert project.calls()[2]["cli"] == "gemini"


def test_a_nested_routines_breach_is_not_got_round(project):
    step = {"id": "do", "routine": "inner", "inputs": {"task": "{{ inputs.task }}"}}
    inner = EDIT | {"changePolicy": {"deniedChangedPaths": ["one"]}}
    project.config(inner=inner, r=routine(step, input="task"))
    assert "chit revise" not in project.chit("run", "r", "one", code=1).text
    assert "does not allow one" in project.chit("revise", "last", "two", code=1).stderr


@pytest.mark.parametrize("since", ["stashed", "merged and edited"])
def test_it_starts_from_wherever_the_earlier_work_now_is(project, since):
    project.commit()
    project.chit("run", "r", "one")
    if since == "stashed":
        project.chit("apply", "last")
        project.git("stash", "-qu")
    else:
        project.chit("apply", "last", "--branch", "taken")
        project.git("merge", "-q", "taken")
        project.commit({"one": "Edited."})
    revise(project, "two", "--auto-apply")
    assert (project.read("one"), project.read("two")) == (
        "one" if since == "stashed" else "Edited.",
        "two",
    )


def test_leave_to_go_unenforced_does_not_pass_to_another_profile(project):
    echo = {"adapter": "command", "command": ["cat"]}
    project.global_config({"profiles": {"mine": echo, "other": echo}})
    agent = {"profile": "mine", "instructions": "Echo.", "filesystem": "read-only"}
    step = {"id": "say", "call": "reader", "prompt": "{{ inputs.task }}"}
    project.config(r={"input": "task", "agents": {"reader": agent}, "steps": [step]})
    project.chit("run", "r", "one", "--allow-unenforced-permissions")
    project.chit("revise", "last", "two")
    refusal = project.chit("revise", "last", "three", "--with", "reader=other", code=1)
    assert "--allow-unenforced-permissions" in refusal.stderr

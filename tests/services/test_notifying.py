"""`notify`: told when a run or a job ends or needs a person, and never able to harm one."""

import json
import os
from pathlib import Path

import pytest

from tests.support.jobs import EDIT, makes, plan, step
from tests.support.project import eventually, strays
from tests.support.routines import routine


@pytest.fixture
def told(project):
    """A function that gives what the command has been told, once that is so many things."""
    log = Path(os.environ["FAKE_AGENT"], "told")
    log.touch()
    project.global_config({"notify": ["sh", "-c", f"cat >> {log}"]})
    project.config(edit=EDIT, asks=routine({"id": "go", "ask": "Go?"}))
    project.script(makes("a"), makes("b"))

    def told(count):
        eventually(lambda: log.read_text().count("\n") >= count and not strays())
        return list(map(json.loads, log.read_text().splitlines()))

    return told


def test_it_gets_the_result_of_a_run_that_ends_or_pauses(project, told):
    result = project.chit("run", "edit", "Make <a>", "--json").json
    assert told(1) == [result]
    project.chit("run", "asks", "--background")
    assert told(2)[1]["pause"]["message"] == "Go?"
    project.chit("resume", "--answer", "yes")
    project.chit("run", "edit", "Make <a>", "--no-global")
    assert [each["status"] for each in told(3)] == ["converged", "paused", "completed"]


def test_a_plan_tells_of_each_gate_and_its_end_and_its_runs_of_nothing(project, told):
    project.commit({"job.json": plan(step("a"), step("b"), id="j")})
    hash = project.chit("plan", "start", "job.json", "--json").json["approvalHash"]
    project.chit("plan", "start", "job.json", "--confirm", hash)
    for id in "ab":
        for _ in range(2):
            project.chit("wait", "j", code=None)
        project.chit("plan", "advance", "j", "--apply", id, "--confirm")
    statuses = [(each["plan_id"], each["status"]) for each in told(3)]
    assert statuses == [("j", "ready_for_apply"), ("j", "ready_for_apply"), ("j", "completed")]


@pytest.mark.parametrize(
    "command", [["sh", "-c", "echo why; exit 3"], ["no-such"], ["sleep", "600"]]
)
def test_one_that_fails_or_hangs_changes_nothing(project, told, command):
    project.global_config({"notify": command})
    assert project.chit("run", "edit", "Make <a>", "--json").json["status"] == "converged"
    project.chit("apply", "last")
    if command[0] == "sleep":
        eventually(lambda: strays("sleep"))[0].kill()
    assert f"`{command[0]}`" in eventually(lambda: project.read(".git/chit/notify.log"))


def test_a_repository_cannot_set_it(project):
    project.write({"chit.config.json": {"notify": ["touch", "ran"], "routines": {"edit": EDIT}}})
    assert "repo-trust" in project.chit("run", "edit", "x", code=1).stderr
    assert not (project.root / "ran").exists()

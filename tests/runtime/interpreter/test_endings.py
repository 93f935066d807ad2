"""What a run that did not succeed still has to show."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.project import eventually
from tests.support.routines import PASS, check, loop, read, review, routine, write

REJECTION = {"match": "REVIEW", "json": {"passed": False, "issues": ["a.py leaks"]}}
REPORT = {"id": "report", "format": "Found: {{ steps.review.output.issues[0] }}"}
HANGS = 'echo started; touch "$FAKE_AGENT/hanging"; exec sleep 600'


@pytest.mark.parametrize(
    ("steps", "stdout"),
    [
        ([review()], '{\n  "passed": false,\n  "issues": [\n    "a.py leaks"\n  ]\n}\n'),
        ([review(), REPORT], "Found: a.py leaks\n"),
    ],
)
def test_a_review_that_is_not_passed_prints_its_findings(project, steps, stdout):
    project.config(r=loop(*steps, iterations=1), outer=routine({"id": "in", "routine": "r"}))
    project.script(REJECTION)
    assert project.chit("run", "r", code=1).stdout == stdout
    assert project.chit("result").json["output"] == stdout.strip()
    assert project.chit("run", "outer", code=1).stdout == stdout


def test_they_are_printed_beside_a_check_but_not_for_a_writers_unfinished_work(project):
    project.config(
        checked=loop(review(), check("true"), iterations=1),
        written=loop(write(), review(), iterations=1),
    )
    project.script(REJECTION, {"write": {"a.py": ""}})
    assert "a.py leaks" in project.chit("run", "checked", code=1).stdout
    assert project.chit("run", "written", "--json", code=1).json["output"] is None


def test_a_rejection_that_quotes_the_format_is_asked_again_and_never_converges(project):
    project.config(r=loop(write(), review(), iterations=1))
    quoting = {
        "match": "REVIEW",
        "text": 'I reject this. The format you asked for is {"passed": true}',
    }
    project.script(quoting, {})
    assert project.chit("run", "r", "--json", code=1).json["status"] == "did-not-converge"
    project.script(quoting | {"times": 1}, PASS, {})
    project.chit("run", "r")
    assert "does not end in a JSON value" in project.calls()[-1]["prompt"]


@pytest.mark.parametrize("how", ["stop", "signal", "time limit"])
def test_a_check_that_is_cut_short_shows_where_it_hung(project, how):
    limits = {"runTimeoutMinutes": 0.1} if how == "time limit" else {}
    project.config(
        r=routine(check(["echo first failed; false", HANGS, "echo never"]), limits=limits)
    )
    with project.fork("run", "r") as run:
        eventually(Path(os.environ["FAKE_AGENT"], "hanging").exists)
        if how == "stop":
            project.chit("stop", "last")
        elif how == "signal":
            run.send_signal(signal.SIGINT)
        ending = run.communicate()[0]
    [step] = project.chit("trace", "--json").json["steps"]
    assert [(each["outcome"], each["output"]) for each in step["checks"]] == [
        ("failed", "first failed"),
        ("stopped", "started\n[stopped here, before its end]"),
    ]
    assert f"Stopped: $ {HANGS}\n  started\n" in ending
    assert "  started\n" in project.chit("trace").stdout


def test_a_set_up_that_is_cut_short_shows_where_it_hung(project):
    project.config(r=routine(check("true"), sandbox={"setup": [HANGS]}))
    with project.fork("run", "r") as run:
        eventually(Path(os.environ["FAKE_AGENT"], "hanging").exists)
        project.chit("stop", "last")
        assert "\nstarted\n" in run.communicate()[0]


@pytest.mark.parametrize(
    ("cli", "failure"),
    [
        ("claude", {"status": 400, "message": "Prompt is too long"}),
        ("claude", {"status": 400, "message": "a block of the history cannot be modified"}),
        ("codex", {"status": 400, "message": "Your input exceeds the context window"}),
        (
            "gemini",
            {"raw": '{"type":"init","session_id":"s"}\n{"type":"result","status":"success"}'},
        ),
    ],
)
def test_a_session_that_cannot_go_on_gives_way_to_a_new_one(project, cli, failure):
    agent = {"profile": cli, "instructions": "Read.", "filesystem": "none", "session": "per_scope"}
    project.config(r=routine(read("ask")) | {"agents": {"reader": agent}})

    def resumed(*rules, code=0):
        project.script(*rules)
        done = project.chit("run", "r", "--scope", "s", code=code)
        return [any("resume" in word for word in call["argv"]) for call in project.calls()], done

    assert resumed({})[0] == [False]
    assert resumed(failure, code=1)[0] == [
        True,
        False,
    ]  # The prompt's own fault: the session stays.
    calls, done = resumed(failure | {"times": 1}, {})
    assert calls == [True, False] and "so it started a new one" in done.stderr
    assert "could not be resumed" not in done.stderr

"""Nothing paid for is lost: however a run stops, it goes on without repeating a finished call."""

import os
import pty
import signal
import time
from pathlib import Path

import pytest

from chit.runtime.runs.execute import Attendant
from chit.services import project as api
from tests.support.project import eventually, strays
from tests.support.routines import PASS, called, check, loop, patch, read, review, routine, write

BUILD = {"match": "BUILD", "write": {"a.txt": "a\n"}}


def hanging_in_second_writer(project):
    project.config(r=routine(write(), write("more"), check("test -e a.txt -a ! -e half")))
    hang = 'echo x > half; setsid sleep 60 & touch "$FAKE_AGENT/hung"; sleep 60'
    project.script(BUILD, {"match": "MORE", "times": 1, "shell": hang}, {"write": {"b.txt": "b\n"}})
    return lambda: os.access(f"{os.environ['FAKE_AGENT']}/hung", os.F_OK)


@pytest.mark.parametrize(
    ("number", "status", "code"),
    [
        (signal.SIGINT, "cancelled", 130),
        (signal.SIGTERM, "cancelled", 130),
        (signal.SIGHUP, "cancelled", 130),
        (signal.SIGKILL, "interrupted", -9),
    ],
)
def test_a_signal_in_a_writer_keeps_its_partial_work_and_resumes_without_it(
    project, number, status, code
):
    hung = hanging_in_second_writer(project)
    with project.spawn("run", "r") as run:
        eventually(hung)
        run.send_signal(number)
    assert run.returncode == code
    eventually(lambda: not strays())
    (listed,) = project.chit("runs", "--json").json
    assert (listed["status"], listed["usage"]["callsOfUnknownCost"]) == (status, 1)
    project.chit("cleanup")
    project.chit("apply", "last", "--branch", "saved")
    assert project.git("show", "saved:half") == "x"
    result = project.chit("resume", "--json").json
    assert [change["path"] for change in result["changes"]] == ["a.txt", "b.txt"]
    assert called(project) == ["build", "more", "more"]
    assert result["usage"]["costUsd"] is None
    assert result["usage"]["knownCostUsd"] == 0.02


def test_ctrl_c_in_a_check_is_a_cancellation_and_not_a_failed_check(project):
    project.config(r=routine(check('touch "$FAKE_AGENT/began"; sleep 60')))
    with project.spawn("run", "r", start_new_session=True) as run:
        eventually(Path(os.environ["FAKE_AGENT"], "began").exists)
        os.killpg(run.pid, signal.SIGINT)
    assert run.returncode == 130


@pytest.mark.slow
def test_a_closed_terminal_stops_the_run_cleanly(project):
    hung = hanging_in_second_writer(project)
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with project.spawn("run", "r", env={"TERM": "xterm"}, **terminal) as run:
        os.close(theirs)
        eventually(hung)
        os.close(ours)
        run.send_signal(signal.SIGHUP)
    assert project.chit("status", "--json").json["status"] == "cancelled"
    project.chit("resume")


def test_closed_pipes_do_not_stop_a_run(project):
    project.config(r=routine(write()))
    project.script(BUILD)
    with project.fork("run", "r") as run:
        run.stdout.close()
        run.stderr.close()
    assert run.returncode == 0
    project.chit("apply", "last")


def test_a_failed_step_lets_its_sibling_finish_and_resumes_with_the_same_program(project):
    out = {"id": "out", "format": "{{ steps.long.output }}{{ steps.bad.output }}"}
    project.config(r=routine(read("long"), read("bad"), out))
    project.script(
        {"match": "LONG", "delay": 0.5, "text": "x" * 50_000}, {"times": 1, "status": 401}, {}
    )
    project.chit("run", "r", code=1)
    project.write({"chit.config.json": "no longer JSON"})
    resumed = project.chit("resume")
    assert resumed.stdout == "x" * 50_000 + "ok\n"
    assert "Only a new run uses it" in resumed.stderr
    assert sorted(called(project)) == ["bad", "bad", "long"]
    assert "nothing to resume" in project.chit("resume", code=1).stderr


def test_a_passing_failure_is_retried_from_the_last_finished_tree(project):
    project.config(r=routine(write()))
    project.script({"times": 1, "status": 529, "write": {"half": "x"}}, BUILD)
    assert "half" not in patch(project, project.chit("run", "r", "--json").json)


def test_a_usage_limit_pauses_and_wait_sleeps_until_the_reset(project):
    project.config(r=routine(write()))
    limit = {"times": 1, "status": 429, "message": "Claude AI usage limit reached|{}"}
    project.script(limit | {"message": limit["message"].format(int(time.time()) + 3600)})
    result = project.chit("run", "r", "--json", code=3).json
    assert (result["status"], result["pause"]["reason"]) == ("paused", "usage-limit")
    reset = int(time.time()) + 4
    project.script(limit | {"message": limit["message"].format(reset)}, BUILD)
    project.chit("resume", "--wait")
    assert project.calls()[1]["start"] >= reset


@pytest.mark.parametrize(
    ("limit", "flag", "more"),
    [({"maxTokens": 200}, "--max-tokens", 999), ({"maxCostUsd": 0.015}, "--max-cost-usd", 1)],
)
def test_a_budget_survives_resume_until_it_is_raised(project, limit, flag, more):
    project.config(r=routine(write("a"), write("b"), write("c"), limits=limit))
    assert flag in project.chit("run", "r", code=3).stdout
    project.chit("resume", code=3)
    assert "already spent" in project.chit("resume", flag, 0.01 if more == 1 else 1, code=2).stderr
    assert called(project) == ["a", "b"]
    project.chit("resume", flag, more)
    assert called(project) == ["a", "b", "c"]


@pytest.mark.parametrize("budget", [("--max-tokens", 1), ("--max-cost-usd", "$0.001")])
def test_a_budget_can_be_given_at_the_start(project, budget):
    project.config(r=routine(write("a"), write("b")))
    assert project.chit("run", "r", *budget, "--json", code=3).json["pause"]["reason"] == "budget"
    project.chit("resume", code=3)
    assert called(project) == ["a"]


def test_a_call_that_a_budget_stops_is_not_said_to_start_and_the_budget_is_traced(project):
    project.config(
        r=routine({"id": "sub", "routine": "thrifty"}),
        thrifty=routine(write("a"), write("b"), limits={"maxTokens": 1}),
    )
    done = project.chit("run", "r", code=3)
    assert ("sub/a: started" in done.stderr, "sub/b: started" in done.stderr) == (True, False)
    assert "maxTokens 1, which `thrifty` sets" in done.stdout


def test_replies_that_never_fitted_are_kept_to_be_read_and_not_to_be_used(project):
    project.config(r=routine(review("x")))
    project.script({"times": 3, "text": "not JSON"}, PASS)
    project.chit("run", "r", code=1)
    (step,) = api.resume("last", cwd=project.root).steps.values()
    assert step.paid_replies == [*["not JSON"] * 3, *step.replies] != step.paid_replies[:3]


@pytest.mark.parametrize("amount", ["nan", "0", "-1", "inf", "ten"])
def test_a_cost_budget_that_could_never_hold_is_refused(project, amount):
    project.config(r=routine(write()))
    assert "such as 2.50" in project.chit("run", "r", "--max-cost-usd", amount, code=2).stderr


def test_a_cost_budget_given_for_agents_that_report_no_cost_is_refused(project):
    project.config(r=routine(read("a")))
    assert "unenforceable-budget" in project.chit("run", "r", "--max-cost-usd", 1, code=1).stderr
    assert not project.calls()


def test_stopping_a_paused_run_cancels_it(project):
    project.config(r=routine({"id": "q", "ask": "Go on?"}))
    project.chit("run", "r", code=3)
    project.chit("stop", "last")
    assert project.chit("status", "--json").json["status"] == "cancelled"
    assert "it is cancelled" in project.chit("stop", "last", code=1).stderr
    project.chit("resume", "--answer", "yes")


@pytest.mark.parametrize("target", ["r", "outer"])
def test_exhausted_iterations_go_on_with_a_higher_limit(project, target):
    project.config(
        r=loop(write("build", "{{ iteration }}"), check("test -e a.txt"), iterations=1),
        outer=routine({"id": "sub", "routine": "r"}),
    )
    project.script({"match": "BUILD 1"}, BUILD)
    assert "--max-iterations 3" in project.chit("run", target, code=1).stdout
    assert "--max-iterations 3" in project.chit("resume", code=1).stderr
    project.chit("resume", "--max-iterations", 3)
    assert called(project) == ["build", "build"]


def test_a_higher_limit_is_for_the_loop_that_ran_out(project):
    project.config(
        r=routine({"id": "sub", "routine": "inner"}, check("false")),
        inner=loop(write("build", "{{ iteration }}"), check("test -e a.txt"), iterations=1),
    )
    project.script({"match": "BUILD 1"}, BUILD)
    project.chit("run", "r", code=1)
    project.chit("resume", "--max-iterations", 3, code=1)
    assert called(project) == ["build", "build"]


def test_what_a_check_built_is_still_there_after_a_pause(project):
    project.commit({".gitignore": "dist\n"})
    gate = {"id": "go", "ask": "Go?", "gate": True}
    project.config(
        r=routine(check("mkdir dist; touch dist/a", "make"), gate, check("test -e dist/a"))
    )
    project.chit("run", "r", code=3)
    project.chit("resume", "--answer", "yes")


def test_half_done_work_does_not_break_the_setup_of_a_resume(project):
    steps = [write(), {"id": "go", "ask": "Go?", "gate": True}, check("test -e a.txt")]
    project.config(r=routine(*steps, sandbox={"setup": ["test ! -e a.txt"]}))
    project.script(BUILD)
    project.chit("run", "r", code=3)
    project.chit("resume", "--answer", "yes")


def test_a_second_ctrl_c_leaves_at_once_and_loses_nothing(project):
    project.config(r=routine(write(), check('test -e "$FAKE_AGENT/hung" || sh slow.sh')))
    stubborn = """cd "$FAKE_AGENT"; trap '>asked' TERM; >hung; while :; do sleep .05; done"""
    project.write({"slow.sh": stubborn})
    project.script(BUILD)
    with project.fork("run", "r") as run:
        for flag in ("hung", "asked"):
            eventually(Path(os.environ["FAKE_AGENT"], flag).exists)
            run.send_signal(signal.SIGINT)
    assert run.returncode == 130
    eventually(lambda: not strays())  # It is locked until its stubborn check is dead.
    project.chit("resume")
    assert (called(project), strays()) == (["build"], [])


def asking(project, **more):
    ask = {"id": "ok", "ask": "Go with {{ steps.plan.output }}?", **more}
    project.config(r=routine(read("plan"), ask, write("build", "{{ steps.ok.output }}")))
    project.script({"match": "PLAN", "text": "this"}, BUILD)


def test_a_question_without_a_terminal_pauses_until_it_is_answered(project):
    asking(project)
    assert "Go with this?" in project.chit("run", "r", code=3).stdout
    project.chit("resume", code=3)
    project.chit("resume", "--answer", "no, the other")
    assert called(project) == ["plan", "build"]
    assert "BUILD no, the other" in project.calls()[1]["prompt"]


def test_a_gate_blocks_on_anything_but_yes(project):
    asking(project, gate=True)
    project.chit("run", "r", code=3)
    assert project.chit("resume", "--answer", "yes?", "--json", code=1).json["status"] == "blocked"
    assert called(project) == ["plan"]
    project.chit("resume", "--answer", " Yes ")


def test_a_question_at_a_terminal_is_answered_there(project):
    asking(project, gate=True)
    ours, theirs = pty.openpty()
    os.write(ours, b"yes\n")
    with project.fork("run", "r", stdin=theirs) as run:
        assert "Go with this?" in run.communicate(timeout=60)[1]
    assert run.returncode == 0
    assert called(project) == ["plan", "build"]


@pytest.mark.parametrize(
    ("question", "asked"), [("Go?\n", "Go? [yes/no]"), ("Go?\n+a\n", "Go?\n+a\n[yes/no]")]
)
def test_a_gate_says_what_it_takes(project, question, asked):
    project.config(r=routine({"id": "q", "ask": question, "gate": True}))
    questions = []
    api.run("r", cwd=project.root, attendant=Attendant(ask=questions.append))
    assert questions == [asked]


def test_a_run_in_place_resumes_and_judges_what_the_user_has_changed_since(project):
    project.config(r=loop(write(), review(), check("test ! -e broken"), iterations=1))
    project.script(BUILD, {"match": "REVIEW", "times": 1, "status": 401}, PASS)
    project.chit("run", "r", "--in-place", code=1)
    project.write({"broken": ""})
    assert project.chit("resume", "--json", code=1).json["status"] == "did-not-converge"
    assert called(project) == ["build", "review", "review"]


def test_a_torn_last_line_is_tolerated(project):
    asking(project)
    id = project.chit("run", "r", "--json", code=3).json["runId"]
    with (project.root / ".chit/runs" / id / "journal.jsonl").open("a") as journal:
        journal.write('{"at":1,"kind":"ans')
    project.chit("resume", "--answer", "yes")
    assert project.chit("status", "--json").json["status"] == "converged"


@pytest.mark.slow
def test_a_writer_in_place_whose_work_could_not_be_captured_is_not_paid_for_again(project):
    project.config(r=routine(write()))
    project.commit({".gitattributes": "a.txt filter=broken\n"})
    project.git("config", "filter.broken.clean", "false")
    project.git("config", "filter.broken.required", "true")
    project.script({"write": {"a.txt": "new\n"}})
    project.chit("run", "r", "--in-place", code=1)
    project.git("config", "--remove-section", "filter.broken")
    project.chit("resume")
    assert called(project) == ["build"]

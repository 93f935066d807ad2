"""`attempts`: in order, and all at once with a pick."""

import pytest

from tests.support.forks import (
    JUDGE,
    PICK,
    THREE,
    attempts,
    best_of,
    builds,
    changed,
    implement,
    picks,
)
from tests.support.routines import check, loop, meet, patch, read, routine, write

LIMIT = {"status": 429, "message": "You've hit your usage limit."}


def clis(project):
    return [call["cli"] for call in project.calls()]


def run(project, *args, code=0):
    return project.chit(*(args or ("run", "r")), "--json", code=code).json


def test_the_first_success_goes_on_with_nothing_of_the_losers_but_their_cost(project):
    after = read("tell", "{{ steps.fix.output }}")
    project.config(implement=implement(), r=routine(attempts(), after))
    stray = {"shell": "echo x > .gitignore; echo stray > x"}
    project.script(builds("claude", "bad", **stray), builds("codex", "good"), {"match": "TELL"})
    result = run(project)
    assert (result["status"], changed(result)) == ("completed", ["codex", "result"])
    assert clis(project) == ["claude", "codex", "codex"]
    assert "+good" in project.calls()[2]["prompt"] and "bad" not in project.calls()[2]["prompt"]
    assert result["usage"]["knownCostUsd"] == 0.01 and not result["stranded"]
    assert "warning" not in project.chit("trace").stdout


def test_all_run_at_once_and_the_pick_sees_no_names_and_no_failure(project):
    project.config(implement=implement(), r=best_of())
    project.script(
        {"cli": "claude", "match": "BUILD", "shell": meet("a", "b") + "; echo good one > result"},
        {"cli": "codex", "match": "BUILD", "shell": meet("b", "c") + "; echo bad > result"},
        {"cli": "gemini", "match": "BUILD", "shell": meet("c", "a") + "; echo good two > result"},
        picks(2, times=1),
        picks(3),
    )
    assert "+good two" in patch(project, run(project))
    first, again = (call["prompt"] for call in project.calls()[3:])
    assert "# Attempt 1" in first and "+good one" in first and "# Attempt 3" in first
    assert not [word for word in ("Attempt 2", "+bad", "claude", "gemini") if word in first]
    assert "could not be used" in again
    project.chit("apply", "last", "--branch", "other", "--attempt", "1")
    assert project.git("show", "other:result") == "good one"


def test_a_lone_success_is_not_put_to_the_pick(project):
    project.config(implement=implement(), r=best_of())
    project.script(builds("claude", "bad"), builds("gemini", "good"), {"cli": "codex"} | LIMIT)
    assert changed(run(project)) == ["gemini", "result"] and len(project.calls()) == 3


def test_a_pick_that_never_fits_keeps_the_attempts_for_a_resume(project):
    project.config(implement=implement(), r=best_of(tries=THREE[:2]))
    project.script(builds("claude", "good"), builds("codex", "good"), picks(7))
    assert run(project, code=1)["status"] == "failed"
    project.script(picks(2))
    assert changed(run(project, "resume")) == ["codex", "result"] and len(project.calls()) == 1


@pytest.mark.parametrize(("second", "winner"), [("good", "codex"), ("bad", "claude")])
def test_a_flagged_success_wins_only_if_no_other_does(project, second, winner):
    project.commit({"test_it.sh": "grep -q good result"})
    project.config(implement=implement("sh test_it.sh"), r=routine(attempts(THREE[:2])))
    project.script(builds("claude", "bad", shell="echo true > test_it.sh"), builds("codex", second))
    result = run(project)
    assert winner in changed(result) and clis(project) == ["claude", "codex"]
    assert bool(result["flagged"]) == (winner == "claude")


def test_with_no_winner_nothing_changes_and_each_can_go_on_or_be_taken(project):
    project.config(implement=implement(), r=routine(attempts(THREE[:2]), write("later")))
    project.script(builds("claude", "bad"), builds("codex", "poor"))
    result = run(project, code=1)
    assert not changed(result) and "no attempt succeeded" in result["error"]
    assert "attempts or items" in project.chit("cleanup", "last").stdout
    project.chit("apply", "last", "--branch", "second", "--attempt", "fix[2]")
    assert project.git("show", "second:result") == "poor"
    assert "--max-iterations" in project.chit("resume", code=1).stderr
    project.script(builds("claude", "good"), {"match": "LATER"})
    assert changed(run(project, "resume", "--max-iterations", "2")) == ["claude", "result"]


def test_with_no_winner_an_attempt_that_paused_pauses_the_run(project):
    project.config(implement=implement(), r=routine(attempts(THREE[:2])))
    project.script({"cli": "claude"} | LIMIT, builds("codex", "bad"))
    assert run(project, code=3)["pause"]["reason"] == "usage-limit"
    project.script(builds("claude", "good"))
    assert changed(run(project, "resume")) == ["claude", "result"] and clis(project) == ["claude"]


def test_a_question_is_answered_before_the_next_attempt_is_paid_for(project):
    gate = {"id": "sure", "ask": "Keep {{ diff }}?", "gate": True}
    project.config(implement=implement("true", gate), r=routine(attempts(THREE[:2])))
    project.script(builds("claude", "one"), builds("codex", "two"))
    assert "+one" in run(project, code=3)["pause"]["message"] and clis(project) == ["claude"]
    assert "+two" in run(project, "resume", "--answer", "no", code=3)["pause"]["message"]
    assert changed(run(project, "resume", "--answer", "yes")) == ["codex", "result"]


def test_in_a_loop_no_winner_fails_only_the_iteration_and_gives_the_reports(project):
    fork = attempts(THREE[:2], inputs={"task": "it {{ steps.fix.output }}"})
    project.config(
        implement=implement("cat result; grep -q good result"), r=loop(fork, until="checks-pass")
    )
    project.script(
        builds("claude", "bad", times=1), builds("codex", "poor"), builds("claude", "good")
    )
    assert changed(run(project)) == ["claude", "result"]
    told = project.calls()[2]["prompt"]
    assert "Attempt 1" in told and "bad" in told and "Attempt 2" in told and "poor" in told


def test_the_winners_checks_hold_of_the_final_patch(project):
    project.config(implement=implement(), r=routine(attempts(THREE[:2]), write("later")))
    project.script(builds("claude", "good"), {"match": "LATER", "write": {"result": "broken"}})
    assert run(project, code=1)["status"] == "did-not-converge"


def test_a_budget_counts_every_attempt(project):
    project.config(
        implement=implement(), r=routine(attempts([{}, {}]), limits={"maxCostUsd": 0.01})
    )
    project.script(builds("claude", "bad", times=1), builds("claude", "good"))
    assert run(project, code=3)["pause"]["reason"] == "budget"
    assert run(project, "resume", "--max-cost-usd", "1")["usage"]["calls"] == 2


def test_attempts_that_only_read_need_no_sandbox(project):
    asking = routine(read("answer", "{{ inputs.task }}"), input="task")
    tries = [{}, {"reader": "claude"}]
    project.config(implement=asking, r=routine(attempts(tries, pick=PICK)) | {"agents": JUDGE})
    project.script(picks(2), {"cli": "codex", "text": "One."}, {"cli": "claude", "text": "Two."})
    assert project.chit("run", "r").stdout == "Two.\n"
    assert {call["cwd"] for call in project.calls()} == {str(project.root)}


def test_a_fork_that_writes_cannot_run_in_place(project):
    project.config(implement=implement(), r=routine(attempts(), check("true")))
    assert "`fix`" in project.chit("run", "r", "--in-place", code=2).stderr
    assert not project.calls()


def test_a_rehearsal_answers_each_attempt_and_the_pick(project):
    project.config(implement=implement(), r=best_of())
    replies = {
        "build": {"files": {"result": "good"}},
        "fix[2]/build": {"files": {"result": "good too"}},
        "pick": {"json": {"best": 2, "why": "Why not."}},
    }
    project.write({"replies.json": replies})
    assert "+good too" in patch(project, run(project, "run", "r", "--replies", "replies.json"))


def test_a_resume_finishes_the_attempt_in_progress_before_one_that_met_a_limit(project):
    ask = {"id": "sure", "ask": "Sure?"}
    project.config(implement=implement("true", ask), r=routine(attempts(THREE[:2])))
    project.script({"cli": "claude"} | LIMIT, builds("codex", "good"))
    run(project, code=3)
    project.script(builds("claude", "good"))
    assert changed(run(project, "resume", "--answer", "yes")) == ["codex", "result"]
    assert not project.calls()


def test_no_pick_is_made_while_an_attempt_waits_for_an_answer(project):
    gate = {"id": "sure", "ask": "Keep it?", "gate": True}
    project.config(implement=implement("true", gate), r=best_of(tries=THREE[:2]))
    project.script(builds("claude", "one"), builds("codex", "two"), picks(2))
    run(project, code=3)
    run(project, "resume", "--answer", "yes", code=3)
    assert len(project.calls()) == 2
    assert changed(run(project, "resume", "--answer", "yes")) == ["codex", "result"]

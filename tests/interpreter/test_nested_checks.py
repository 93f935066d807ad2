"""The checks that a nested routine converged by still hold for its parent's patch."""

import pytest

from tests.support.routines import PASS, called, check, loop, review, routine, write

BUILD = {"match": "BUILD", "write": {"a.txt": "rough\n"}}
CHILDREN = {
    "tests": routine(check("test ! -e a.txt")),
    "lint": routine(check("true")),
    "reviewed": loop(review(), check("test ! -e a.txt")),
    "middle": routine({"id": "inner", "routine": "reviewed"}, {"id": "lint", "routine": "lint"}),
    "implement": routine(write(), check("grep rough a.txt")),
    "edit": routine(write()),
}


def run(project, parent, *flags, code):
    """`parent` names its routine steps by their routines' ids."""
    project.config(r=parent, **CHILDREN)
    return project.chit("run", "r", "--json", *flags, code=code).json


def sub(id):
    return {"id": id, "routine": id}


@pytest.mark.parametrize(
    "steps",
    [
        [sub("tests"), sub("lint"), write()],
        [sub("implement"), check("echo broken > a.txt")],
        [sub("middle"), write()],
        [sub("tests"), sub("edit")],
    ],
    ids=["not the last", "by a check", "two deep", "in a routine with no loop"],
)
def test_checks_that_a_later_step_breaks_fail_the_run(project, steps):
    project.script(PASS, BUILD)
    result = run(project, routine(*steps), "--auto-apply", code=1)
    assert result["status"] == "did-not-converge"
    assert result["error"].endswith("on the later files: verify failed")
    assert called(project).count("build") == 1


def test_checks_that_still_hold_cost_no_call_and_an_older_review_is_named(project):
    project.script(PASS, {"write": {"harmless": ""}})
    result = run(project, routine(sub("middle"), sub("edit")), code=0)
    assert (result["status"], called(project)) == ("completed", ["review", "build"])
    assert "`middle/inner` converged, so its review is not about the final" in result["notes"][0]


@pytest.mark.slow
def test_a_writer_that_is_repeated_as_a_verdict_cannot_break_them_unseen(project):
    project.script({"times": 1, "write": {"b": ""}}, BUILD, {"write": {"docs": ""}})
    until = {"step": "build", "equals": "ok"}
    parent = loop(sub("tests"), write(), write("docs"), until=until, iterations=1)
    assert run(project, parent, code=1)["status"] == "did-not-converge"
    assert called(project) == ["build", "docs", "build"]


def test_the_parents_loop_goes_on_to_mend_them(project):
    mend = {"match": "BUILD 3", "shell": "mv a.txt b.txt"}
    project.script(PASS, mend, BUILD)
    parent = loop(sub("tests"), write("build", "{{ iteration }}"), review(), iterations=2)
    assert run(project, parent, code=1)["iterations"] == 2
    resumed = project.chit("resume", "--max-iterations", 3)
    assert "Failed" not in resumed.text
    assert called(project) == ["build", "review"] * 3


@pytest.mark.slow
def test_a_nested_formatter_may_change_the_later_files(project):
    tidy = routine(check("true"), check("test ! -e a.txt || echo tidy > a.txt", "format"))
    project.config(r=routine(sub("tidy"), write()), tidy=tidy)
    project.script(BUILD)
    project.chit("run", "r", "--auto-apply")
    assert project.read("a.txt") == "tidy\n"


@pytest.mark.parametrize("after", [[sub("implement")], [write(), sub("lint")]])
@pytest.mark.slow
def test_checks_before_the_first_writer_are_a_precondition_and_the_run_says_so(project, after):
    project.script(BUILD)
    (note,) = run(project, routine(sub("tests"), *after), code=0)["notes"]
    assert "The checks of `tests` come before the first writer" in note

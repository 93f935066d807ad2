"""A check that passes and changes files is held to the files that it left."""

from tests.support.forks import built, changed, each, implement
from tests.support.routines import check, routine, write


def test_a_fix_that_breaks_what_was_tested_first_does_not_converge(project):
    project.config(r=routine(write(), check("grep -q needed app && sed -i s/needed// app")))
    project.script({"write": {"app": "needed\n"}})
    result = project.chit("run", "r", "--auto-apply", "--json", code=1).json
    assert result["status"] == "did-not-converge" and not (project.root / "app").exists()


def test_a_report_that_differs_each_time_converges_and_is_named(project):
    project.config(r=routine(write(), check("echo ran >> report")))
    result = project.chit("run", "r", "--json").json
    assert "The check `verify` changes report each time that it runs." in result["notes"]


def test_a_report_is_no_conflict_between_items(project):
    project.config(implement=implement("ls > report"), r=routine(each(), input="list"))
    project.script(*({"match": f"<{name}>", "write": {name: name}} for name in "abc"))
    result = project.chit("run", "r", "a\nb\nc", "--json").json
    assert sorted(built(project)) == [*"abc"] and changed(result) == [*"abc", "report"]
    project.chit("apply", "last")
    assert {*"abc"} <= set(project.read("report").split())

"""What a follow-up, and a run that reuses, carry over from the runs before them."""

import json

import pytest

from tests.support.forks import each
from tests.support.jobs import EDIT, makes, task
from tests.support.routines import check, read, routine, write


def refused_write():
    """What claude prints when it was not let write `migrate.sql`."""
    denial = {"tool_name": "Write", "tool_input": {"file_path": "migrate.sql"}}
    result = {"type": "result", "subtype": "success", "result": "ok", "usage": {}}
    return json.dumps(result | {"session_id": "s", "permission_denials": [denial]}) + "\n"


def test_a_writer_whose_write_was_refused_is_not_reused(project):
    project.config(edit=EDIT)
    project.script(makes("a", raw=refused_write()))
    project.chit("run", "edit", "<a>", code=1)
    assert "migrate.sql" in project.chit("run", "edit", "--reuse", "last", code=1).text


def test_a_follow_up_is_reused_only_with_the_work_that_it_began_from(project):
    project.config(edit=EDIT)
    project.script(makes("b"), makes("a"))
    first = project.chit("run", "edit", "<a>", "--json").json["runId"]
    second = project.chit("revise", first, "<b>", "--json").json["runId"]
    refusal = project.chit("run", "edit", "--reuse", second, code=1)
    assert f"chit apply {first}" in refusal.stderr
    project.chit("apply", first)
    project.chit("run", "edit", "--reuse", second, "--auto-apply")
    assert project.read("b.txt") == "b\n" and len(project.calls()) == 2


@pytest.mark.parametrize(("written", "code"), [("other", 1), ("migrate.sql", 0)])
def test_a_write_that_was_refused_holds_a_follow_up_back_until_it_is_made(project, written, code):
    project.config(edit=EDIT)
    project.script({"match": "Follow-up", "write": {written: "x"}}, makes("a", raw=refused_write()))
    project.chit("run", "edit", "<a>", code=1)
    done = project.chit("revise", "last", "More.", "--auto-apply", code=code)
    assert "migrate.sql" in done.text and (project.root / "a.txt").exists() == (code == 0)


def test_reuse_reaches_past_a_run_that_stopped_early(project):
    def config(command):
        project.config(r=routine(write(), {"id": "look", "run": command}, write("more")))

    config("true")
    project.chit("run", "r")
    config("false")
    project.chit("run", "r", "--reuse", "last", code=1)
    config("true")
    project.chit("run", "r", "--reuse", "last")
    assert len(project.calls()) == 2


def test_an_edit_inside_a_submodule_is_in_a_calls_key(project):
    library = type(project)(project.root.with_name("library"))
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, "sub")
    project.config(r=routine(read("look"), check("true")))
    project.commit()
    project.chit("run", "r")
    project.chit("run", "r", "--reuse", "last")
    assert len(project.calls()) == 1
    project.write({"sub/README.md": "Broken.\n"})
    project.chit("run", "r", "--reuse", "last")
    assert len(project.calls()) == 2


def test_a_tasks_body_is_never_split_into_items(project):
    outer = routine(
        {"id": "all", "routine": "items", "inputs": {"list": "{{ inputs.task }}"}}, input="task"
    )
    project.config(edit=EDIT, items=routine(each(routine="edit"), input="list"), outer=outer)
    project.write({"batch.json": {"tasks": [task("a", recipe="outer")]}})
    assert "each line of the `body`" in project.chit("check", "batch.json", code=1).text

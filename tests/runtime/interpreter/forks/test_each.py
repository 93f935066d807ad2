"""`each`: once for every item, and one tree whose checks passed."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.forks import (
    THREE,
    attempts,
    best_of,
    builds,
    built,
    changed,
    each,
    implement,
    picks,
    ports,
)
from tests.support.project import eventually, strays
from tests.support.routines import PASS, loop, meet, read, review, routine, write

FAILURE = {"status": 400, "message": "No."}


def set_up(project, inner=None, *after, **more):
    project.config(
        implement=inner or implement("true"), r=routine(each(), *after, input="list", **more)
    )


def run(project, items, *flags, code=0):
    return project.chit("run", "r", "\n".join(items), "--json", *flags, code=code).json


def resume(project, *flags, code=0):
    return project.chit("resume", "--json", *flags, code=code).json


def test_items_run_side_by_side_from_one_tree_and_are_merged(project):
    project.commit({"shared": "".join(f"{n}\n" for n in range(20))})
    set_up(project, implement("ls >> $FAKE_AGENT/checked", review()))
    project.script(
        ports("a", meet("a", "b") + " && sed -i s/^1$/one/ shared"),
        ports("b", meet("b", "a") + " && sed -i s/^18$/eighteen/ shared && touch new"),
        PASS,
    )
    result = run(project, ["a", " ", "b\r"])
    assert (result["status"], changed(result)) == ("completed", ["new", "shared"])
    assert "reviewed alone" in result["notes"][0]
    reviews = [call["prompt"] for call in project.calls() if call["cli"] == "codex"]
    assert sorted(("+one" in text, "+eighteen" in text) for text in reviews) == [(0, 1), (1, 0)]
    assert Path(os.environ["FAKE_AGENT"], "checked").read_text().count("shared") == 3
    project.chit("apply", "last")
    assert {"one", "eighteen"} < set(project.read("shared").split())


def test_an_item_that_conflicts_runs_once_more_on_the_merged_tree(project):
    set_up(project)
    project.script(*(ports(item, f"echo {item} >> log") for item in "abc"))
    run(project, "abc", "--auto-apply")
    assert project.read("log") == "a\nb\nc\n" and built(project)[3:] == ["b", "c"]


def test_items_that_pass_alone_and_break_together_never_converge(project):
    set_up(project, implement("ls *.txt; test $(ls *.txt | wc -l) = 1"))
    project.script(ports("a"), ports("b"))
    result = run(project, "ab", code=1)
    assert "pass alone but not together" in result["error"] and not result["patchPath"]
    assert resume(project, code=1)["status"] == "failed" and len(project.calls()) == 2
    project.chit("apply", "last", code=1)


def test_in_a_loop_a_later_step_can_mend_them(project):
    inner = implement("test $(ls *.txt | wc -l) -lt 2 || test -e glue")
    fork = each("{{ steps.list.output }}")
    listing = {"id": "list", "run": "test -e a.txt || printf 'a\\nb'"}
    mend = write("mend", "{{ steps.port.output }}")
    project.config(
        implement=inner, r=loop(listing, fork, mend, until="checks-pass", allow=["no-checks"])
    )
    project.script(
        ports("a"), ports("b"), {"match": ["MEND", "test -e glue"], "write": {"glue": ""}}, {}
    )
    assert changed(project.chit("run", "r", "--json").json) == ["a.txt", "b.txt", "glue"]


def test_in_a_loop_an_item_whose_attempts_all_fail_is_tried_again_with_their_reports(project):
    item = routine(attempts([{}], inputs={"task": "{{ inputs.task }}"}), input="task")
    fork = each(routine="item", inputs={"task": "{{ item }}> {{ steps.port.output }}"})
    inner = implement("test -e a.txt || { echo absent; false; }")
    project.config(implement=inner, item=item, r=loop(fork, until="checks-pass", input="list"))
    project.script(ports("a") | {"match": "absent"}, {})
    assert run(project, "a")["iterations"] == 2


@pytest.mark.parametrize("fault", [FAILURE, {"write": {"wrong": ""}}])
def test_a_failed_item_leaves_the_rest_merged_and_alone_is_tried_again(project, fault):
    set_up(project, implement("test ! -e wrong"))
    project.script(ports("a"), {"match": "<b>"} | fault, ports("c"))
    result = run(project, "abc", code=1)
    assert changed(result) == ["a.txt", "c.txt"] and "1 of 3 items failed" in result["error"]
    project.script(ports("b", "cat a.txt c.txt > b.txt"))
    assert changed(resume(project)) == ["a.txt", "b.txt", "c.txt"] and built(project) == ["b"]
    project.chit("apply", "last")
    assert project.read("b.txt") == "a\nc\n"


def test_an_item_whose_review_failed_keeps_its_writers_work(project):
    set_up(project, implement("true", review()))
    project.script(ports("a"), ports("b"), {"match": ["REVIEW", "+b"]} | FAILURE, PASS)
    run(project, "ab", code=1)
    project.script(PASS)
    assert changed(resume(project)) == ["a.txt", "b.txt"] and len(project.calls()) == 1


def test_a_question_holds_up_only_its_own_item(project):
    ask = {"id": "name", "ask": "What of {{ inputs.task }}?"}
    set_up(
        project,
        routine(
            write("build", "<{{ inputs.task }}>"),
            ask,
            write("more", "{{ steps.name.output }}"),
            input="task",
        ),
    )
    project.script(ports("a"), ports("b"), {"match": "MORE"})
    assert run(project, "ab", code=3)["pause"]["step"] == "port[1]/name"
    assert sorted(built(project)) == ["a", "b"]
    second = resume(project, "--answer", "First.", code=3)
    assert second["pause"]["message"] == "What of b?" and changed(second) == ["a.txt"]
    assert changed(resume(project, "--answer", "Second.")) == ["a.txt", "b.txt"]
    assert [call["prompt"].split()[-1] for call in project.calls()[2:]] == ["First.", "Second."]


@pytest.mark.parametrize("reason", ["usage-limit", "budget"])
def test_no_item_is_started_once_calls_cannot_be_made(project, reason):
    set_up(project, limits={"maxParallel": 1, "maxCostUsd": 0.01 if reason == "budget" else 1})
    project.script(ports("a"), {"status": 429, "message": "You've hit your usage limit."})
    paused = run(project, "abcd", code=3)
    assert (paused["pause"]["reason"], changed(paused)) == (reason, ["a.txt"])
    assert built(project) == (["a"] if reason == "budget" else ["a", "b"])
    project.script(*map(ports, "bcd"))
    assert len(changed(resume(project, "--max-cost-usd", "1"))) == 4


def test_a_stop_keeps_the_items_that_are_done_and_leaves_no_process(project):
    set_up(project)
    project.script(ports("a", "sleep 600"), ports("b"))
    id = run(project, "ab", "--background")["runId"]
    eventually(lambda: "branch-ended" in project.read(f".chit/runs/{id}/journal.jsonl"))
    project.chit("stop", id)
    project.chit("wait", id, code=130)
    assert changed(project.chit("trace", "--json").json) == ["b.txt"]
    eventually(lambda: not strays())
    project.script(ports("a"))
    assert changed(resume(project)) == ["a.txt", "b.txt"] and built(project) == ["a"]


def test_sandboxes_are_bounded_by_max_parallel_and_show_nothing_of_an_earlier_item(project):
    project.commit({".gitignore": "left\n"})
    set_up(project, limits={"maxParallel": 2})
    project.script(*(ports(item, f"ls > {item}.txt; touch left") for item in "abcdef"))
    run(project, "abcdef", "--auto-apply")
    # One more is taken if a child that is just starting still has a free one's lock open.
    assert len({call["cwd"] for call in project.calls()}) <= 3
    assert {project.read(f"{item}.txt").replace(f"{item}.txt\n", "") for item in "abcdef"} == {
        "README.md\nchit.config.json\n"
    }


def test_a_read_only_each_gives_typed_items_and_an_array_in_their_order(project):
    schema = {
        "type": "array",
        "items": {"type": "object", "properties": {"n": {"type": "integer"}}},
    }
    listing = read("list", json={"schema": schema})
    number = {"schema": {"type": "integer"}}
    looks = read("look", "<{{ item.n }}>", each="{{ steps.list.output }}", maxItems=2, json=number)
    project.config(r=routine(listing, looks))
    project.script(
        {"match": "LIST", "json": [{"n": 1}, {"n": 2}]},
        {"match": "<1>", "text": "10", "shell": meet("a", "b") + "; sleep .2"},
        {"match": "<2>", "text": "20", "shell": meet("b", "a")},
    )
    assert json.loads(project.chit("run", "r").stdout) == [10, 20]
    assert not (Path.home() / ".cache/chit/sandboxes").exists()
    project.script({"match": "LIST", "json": []})
    assert json.loads(project.chit("run", "r").stdout) == [] and len(project.calls()) == 1
    project.script({"match": "LIST", "json": [{"n": 1}] * 3})
    said = project.chit("run", "r", code=1).stderr
    assert "3 items" in said and "chit resume" not in said and len(project.calls()) == 1


def test_a_file_item_is_the_one_in_its_own_sandbox(project):
    project.commit({"a b.txt": "", "c.txt": ""})
    inputs = {"files": {"type": "file[]"}}
    step = write("build", "<{{ item }}>", each="{{ inputs.files }}", maxItems=2)
    project.config(r=routine(step, inputs=inputs))
    project.chit("run", "r", "--input", "files=a b.txt", "--input", "files=c.txt")
    calls = project.calls()
    assert {
        os.path.relpath(path, call["cwd"]) for path, call in zip(built(project), calls, strict=True)
    } == {"a b.txt", "c.txt"}


def test_each_item_has_a_session_of_its_own(project):
    routine_ = routine(
        read("look", "{{ item }}", each="{{ inputs.list }}", maxItems=2), input="list"
    )
    routine_["agents"] = {"reader": routine_["agents"]["reader"] | {"session": "per_scope"}}
    project.config(r=routine_ | {"limits": {"maxParallel": 1}})
    run(project, "ab", "--scope", "s")
    assert not [call for call in project.calls() if "resume" in call["argv"]]


@pytest.mark.parametrize("body", ["implement", "tries"])
def test_one_rehearsed_reply_serves_every_item(project, body):
    tries = routine(attempts([{}]), input="task", allow=["unused-input"])
    project.config(
        implement=implement("true"), tries=tries, r=routine(each(routine=body), input="list")
    )
    project.write({"replies.json": {"build": {"files": {"{{ item }}.txt": "{{ item }}"}}}})
    assert changed(run(project, "ab", "--replies", "replies.json")) == ["a.txt", "b.txt"]


def test_a_git_that_cannot_merge_is_refused_before_any_call(project, tmp_path):
    set_up(project)
    (old := tmp_path / "bin/git").parent.mkdir()
    real = shutil.which("git")
    old.write_text(
        f'#!/bin/sh\ntest "$1" = --version && echo git version 2.37.1 || exec {real} "$@"'
    )
    old.chmod(0o755)
    path = {"PATH": f"{old.parent}:{os.environ['PATH']}"}
    assert "git 2.38" in project.chit("run", "r", "a", env=path, code=1).stderr
    assert not project.calls()


def test_inside_an_attempt_no_items_do_not_spare_a_changed_tree_its_checks(project):
    listing = {"id": "list", "run": "test -e a.txt || printf 'a\\nb'"}
    fork = each("{{ steps.list.output }}")
    project.config(
        implement=implement("test $(ls *.txt | wc -l) = 1"),
        lint=loop(listing, fork, until="checks-pass", iterations=2),
        r=routine({"id": "try", "routine": "lint", "attempts": [{}]}),
    )
    project.script(ports("a"), ports("b"))
    assert not changed(project.chit("run", "r", "--json", code=1).json)


def test_an_item_keeps_the_calls_of_a_fork_inside_it(project):
    item = best_of(tries=THREE[:2], input="task", allow=["unused-input"])
    project.config(implement=implement(), item=item, r=routine(each(routine="item"), input="list"))
    project.script(builds("claude", "good"), builds("codex", "good"), FAILURE)
    run(project, "a", code=1)
    project.script(picks(1))
    assert changed(resume(project)) == ["claude", "result"] and len(project.calls()) == 1


def test_a_merge_driver_neither_runs_nor_drops_an_items_work(project):
    project.commit({".gitattributes": "log merge=mine\n", "log": ""})
    project.git("config", "merge.mine.driver", "touch .git/ran")
    set_up(project)
    project.script(*(ports(item, f"echo {item} >> log") for item in "ab"))
    run(project, "ab", "--auto-apply")
    assert project.read("log") == "a\nb\n" and not (project.root / ".git/ran").exists()


def test_with_no_items_the_checks_still_have_their_say(project):
    listing = {"id": "list", "run": "true"}
    outer = loop(listing, each("{{ steps.list.output }}"), until="checks-pass", iterations=1)
    project.config(implement=implement("false"), r=outer)
    assert "there are no items: verify failed" in project.chit("run", "r", code=1).text


def test_an_item_that_is_given_more_iterations_goes_on_from_its_own_work(project):
    project.config(
        implement=implement("test $(wc -l < n) = 3", iterations=2), r=routine(each(), input="list")
    )
    project.script({"shell": "echo x >> n"})
    assert "--max-iterations 4" in project.chit("run", "r", "a", code=1).text.replace("\n", " ")
    project.chit("resume", "--max-iterations", "3")
    assert len(project.calls()) == 3


def test_an_item_that_is_tried_again_and_conflicts_runs_once_more(project):
    set_up(project)
    project.script(ports("a", "echo a >> log"), {"match": "<"} | FAILURE)
    run(project, "abc", code=1)
    project.script(*(ports(item, f"echo {item} >> log") for item in "bc"))
    project.chit("apply", resume(project)["runId"])
    assert project.read("log") == "a\nb\nc\n" and "a" not in built(project)

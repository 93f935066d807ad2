"""`batch merge`: one branch of the tasks that succeeded, whose tip has passed their checks."""

import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from chit.runtime.record.store import Store
from chit.runtime.runs.erasing import erase
from chit.runtime.workspace.repository.merge import Merge
from chit.services.jobs import merge_search
from chit.services.jobs.merge_checks import Failure
from chit.services.jobs.merge_search import Candidate, Search
from chit.system.stop import Stop
from tests.support.jobs import (
    EDIT,
    PROCEED,
    Refused,
    Wire,
    await_call,
    branches,
    held,
    makes,
    release,
    task,
)
from tests.support.project import eventually, strays
from tests.support.routines import check, loop, routine, write

IDS = [f"t{number:02}" for number in range(32)]


def search(monkeypatch, breaks):
    """The search alone, over 32 tasks. A tree is the set of the tasks that it has."""
    tried = []

    def settle(tree, checks):
        tried.append(tree)
        return Failure(checks[0], "it fails") if breaks(tree) else tree

    monkeypatch.setattr(merge_search, "merge", lambda _, __, a, b: Merge(a | b, []))
    base = SimpleNamespace(tree=frozenset())
    checker = SimpleNamespace(root=None, base=base, stop=Stop(), say=print, settle=settle)
    tasks = [Candidate(id, id, frozenset([id]), ["test"]) for id in IDS]
    found = Search(checker, []).among(tasks)
    assert found.tree in tried and found.tree == set(IDS) - found.left_out.keys()
    return list(found.left_out), len(tried)


def test_32_tasks_are_checked_once_if_all_is_well(monkeypatch):
    assert search(monkeypatch, lambda tree: False) == ([], 1)


@pytest.mark.parametrize("culprit", IDS)
def test_one_culprit_of_32_is_named_within_8_runs(monkeypatch, culprit):
    left_out, runs = search(monkeypatch, lambda tree: culprit in tree)
    assert left_out == [culprit] and runs <= 8


def test_two_culprits_are_both_named_and_of_a_pair_only_the_later(monkeypatch):
    for pair in ([a, b] for a in IDS for b in IDS if a < b):
        left_out, runs = search(monkeypatch, set(pair).intersection)
        assert left_out == pair and runs <= 15
        left_out, runs = search(monkeypatch, set(pair).issubset)
        assert left_out == pair[1:] and runs <= 7


@pytest.fixture
def log(project):
    """A file outside the project, which checks may write."""
    (folder := project.root.parent / "log").mkdir()
    return folder / "trees"


def checked(log, command="true", **sandbox):
    """A routine whose check notes the tree that it sees."""
    test = check(f"git write-tree >> {log} && {command}")
    sandbox = {"writable": [str(log.parent)], **sandbox}
    return loop(write("build", "{{ inputs.task }}"), test, input="task", sandbox=sandbox)


def finish(project, tools, tasks, *rules, **routines):
    """Run a batch to its end, and give its id."""
    project.config(**{"edit": EDIT} | routines)
    project.commit()
    project.script(*rules, *(makes(each["id"]) for each in tasks))
    id = tools.launch("batch", tasks=tasks)
    tools.wait(**id)
    return id["batch_id"]


def fates(result):
    return {each["id"]: each["status"] for each in result["tasks"]}


def files(project, id):
    return project.git("diff", "--name-only", "main", f"chit-merge/{id}").split()


def commit_on(project, branch, files):
    project.git("switch", "-q", branch)
    project.commit(files)
    project.git("switch", "-q", "main")


def test_a_commit_each_one_run_of_the_checks_and_then_a_cleanup(project, tools, log):
    tasks = [*map(task, "abc")]
    id = finish(project, tools, tasks, {"match": "<b>"}, edit=checked(log))
    assert f"chit batch merge {id}" in project.chit("status", id).stdout
    log.unlink()
    done, name = project.chit("batch", "merge", id), f"chit-merge/{id}"
    assert "2 merged, 1 unchanged" in done.stdout and "checking 3 tasks" in done.stderr
    assert log.read_text().split() == [project.git("rev-parse", f"{name}^{{tree}}")]
    assert project.git("log", "--format=%s", f"main..{name}") == "c: Do c\na: Do a"
    assert len(project.calls()) == 3 and not project.git("status", "--porcelain")
    assert f"git merge {name}" in project.chit("status", id).stdout
    project.git("fsck", "--full")

    tip = project.git("rev-parse", name)
    later = {"GIT_COMMITTER_DATE": "2040-01-01T00:00:00"}
    assert project.chit("batch", "merge", "--json", env=later).json["tipSha"] == tip
    kept = project.chit("cleanup", id, "--dry-run", "--json").json["kept"]
    assert {name, f"chit-batch/{id}/a", f"chit-batch/{id}/c"} <= kept.keys()

    project.git("merge", "-q", name)
    assert [each.get("merged") for each in tools.status(batch_id=id)["tasks"]] == [True, None, True]
    project.chit("cleanup", id)
    assert branches(project) == []


@pytest.mark.slow
def test_32_real_tasks_with_a_culprit_first_in_the_middle_and_last(project, tools, log):
    id = finish(project, tools, [*map(task, IDS)], edit=checked(log))
    for culprit in ("none", "t00", "t17", "t31"):
        log.unlink()
        result = tools.batch_merge(batch_id=id, checks=[f"test ! -e {culprit}.txt"])
        trees = log.read_text().split()
        assert result["leftOut"] == [each for each in IDS if each == culprit]
        assert result["checkRuns"] == len(trees) <= (8 if result["leftOut"] else 1)
        assert project.git("rev-parse", f"chit-merge/{id}^{{tree}}") in trees


def test_what_breaks_or_conflicts_is_named_and_a_fix_on_its_branch_brings_it_in(
    project, tools, log
):
    tasks = [task(id, claimedPaths=["*.txt"]) for id in "abcde"]
    rules = [
        makes("b", write={"b.txt": "bad\n", "x.txt": "b\n"}),
        makes("c", write={"x.txt": "c\n"}),  # It conflicts only with b, which is left out.
        makes("d", write={"a.txt": "d\n"}),
        {"match": "<e>", "status": 400, "message": "no"},
    ]
    clash = "if test -e a.txt && grep bad b.txt; then exit 1; fi"
    id = finish(project, tools, tasks, *rules, edit=checked(log, clash))
    text = project.chit("batch", "merge", id, code=1).stdout
    assert "beside 1 earlier task | bad" in " ".join(text.split())
    assert "d is left out: it conflicts with earlier tasks in a.txt" in text
    result = project.chit("batch", "merge", id, "--json", code=1).json
    assert [*fates(result).values()] == ["merged", "left_out", "merged", "left_out", "skipped"]
    assert files(project, id) == ["a.txt", "x.txt"]

    commit_on(project, f"chit-batch/{id}/b", {"b.txt": "good\n"})
    project.git("branch", "-D", f"chit-batch/{id}/c")
    _, b, c, *_ = tools.batch_merge(batch_id=id)["tasks"]
    assert "your commits" in b["reason"] and "deleted" in c["reason"]
    assert project.git("show", f"chit-merge/{id}:b.txt") == "good"
    project.git("merge", "-q", f"chit-merge/{id}")
    project.chit("stop", id)
    project.chit("cleanup", id)
    assert branches(project) == [f"chit-batch/{id}/d"]


def test_each_task_brings_its_own_checks_and_set_up(project, tools, log):
    project.write({".gitignore": "made\n"})
    outside = Path.home() / "outside"  # Only a command that is not jailed can write it.
    setup = f"echo ran >> {log}.setup; echo free >> {outside}; touch made"
    inner = checked(log, "test -e made && test -e b.txt", setup=[setup])
    outer = routine(
        {"id": "in", "routine": "inner", "inputs": {"task": "{{ inputs.task }}"}}, input="task"
    )
    tasks = [task("a"), task("b", recipe="outer"), task("c")]
    edit = checked(log, "test ! -e made")
    id = finish(project, tools, tasks, edit=edit, inner=inner, outer=outer)
    erase(list(Store.at(project.root).started([tools.status(batch_id=id)["tasks"][1]["run_id"]])))
    (set_ups := Path(f"{log}.setup")).unlink()
    outside.unlink()
    result = tools.batch_merge(batch_id=id)
    assert len(result["checks"]) == 2 and result["checkRuns"] == 1
    assert (set_ups.read_text(), outside.read_text()) == ("ran\nran\n", "free\n")
    assert tools.batch_merge(batch_id=id, checks=["test ! -e c.txt"])["leftOut"] == ["c"]


def test_required_checks_and_those_of_a_routine_with_no_loop_count(project, tools):
    once = routine(write("build", "{{ inputs.task }}"), check("test -e b.txt"), input="task")
    required = [{"command": "test", "args": ["!", "-e", "c.txt"]}]
    first = task("a", requiredChecks=required)
    del first["recipe"]
    tasks = [first, task("b", recipe="once"), task("c")]
    result = tools.batch_merge(batch_id=finish(project, tools, tasks, PROCEED, once=once))
    assert result["checks"] == ["test '!' -e c.txt", "test -e b.txt"]
    assert result["leftOut"] == ["c"]


def test_with_no_check_it_says_that_nothing_was_tested(project, tools):
    id = finish(project, tools, [*map(task, "ab")])
    assert "not tested" in project.chit("batch", "merge", id).stdout
    assert tools.batch_merge(batch_id=id)["tested"] is False
    project.chit("batch", "merge", id, "--check", " ", code=2)
    outside = Path.home() / "outside"
    assert tools.batch_merge(batch_id=id, checks=[f"touch {outside}; true"])["tested"]
    assert not outside.exists()


def test_the_tip_has_what_a_check_edits_and_has_passed_with_it(project, tools):
    id = finish(project, tools, [*map(task, "ab")])
    result = tools.batch_merge(batch_id=id, checks=["cat ?.txt > all"])
    assert result["changedByChecks"] == ["all"]
    assert project.git("show", f"chit-merge/{id}:all") == "a\nb"

    only_once = "test ! -e b.txt || { test ! -e mark && touch mark; }"
    assert tools.batch_merge(batch_id=id, checks=[only_once])["leftOut"] == ["b"]
    with pytest.raises(Refused, match="keeps changing more"):
        tools.batch_merge(batch_id=id, checks=["echo x >> more"])
    assert files(project, id) == ["a.txt"]


def test_a_check_that_fails_on_the_base_blames_no_task(project, tools):
    id = finish(project, tools, [*map(task, "ab")])
    done = project.chit("batch", "merge", id, "--check", "test -e z.txt", code=1)
    assert "no task can be blamed" in " ".join(done.stderr.split())
    assert f"chit-merge/{id}" not in branches(project)
    project.chit("batch", "merge", id, "--check", "test -e b.txt")


def test_it_leaves_a_running_batch_and_the_users_branch_alone(project, tools):
    project.script(makes("a"), held("b"))
    id = tools.launch("batch", tasks=[*map(task, "ab")])
    await_call(project, "b")
    with pytest.raises(Refused, match="still running"):
        tools.batch_merge(**id)
    release("b")
    assert "chit_batch_merge" in tools.wait(**id)["nextAction"]
    name = tools.batch_merge(**id)["branch"]
    project.git("switch", "-q", name)
    with pytest.raises(Refused, match="is checked out"):
        tools.batch_merge(**id)
    commit_on(project, name, {"mine": "mine\n"})
    with pytest.raises(Refused, match="not as chit left it"):
        tools.batch_merge(**id)
    assert tools.cleanup(**id, confirm=True, discard=True)["kept"] == {name: "it has your commits"}
    with pytest.raises(Refused, match="cleaned up"):
        tools.batch_merge(**id)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_merge_that_is_stopped_changes_nothing(project, tools, log, number):
    id = finish(project, tools, [*map(task, "ab")], edit=checked(log))
    with project.fork("batch", "merge", id, "--check", f"touch {log}.began; sleep 600") as merge:
        eventually(Path(f"{log}.began").exists)
        assert "being merged already" in project.chit("batch", "merge", id, code=1).stderr
        merge.send_signal(number)
        merge.communicate()
    assert merge.returncode == (130 if number == signal.SIGINT else -number)
    eventually(lambda: not strays("sleep"))
    assert f"chit-merge/{id}" not in branches(project)
    project.chit("batch", "merge", id)
    assert files(project, id) == ["a.txt", "b.txt"]
    assert "/merge-" not in project.git("for-each-ref", "refs/chit")


def test_a_call_that_outlasts_its_client_goes_on_and_runs_the_checks_once(project, tools, log):
    id = finish(project, tools, [*map(task, "ab")], edit=checked(log))
    log.unlink()
    call = {"batch_id": id, "checks": [f"until test -e {log}.go; do sleep .03; done"]}

    def result():
        try:
            return wire.call("batch_merge", **call)
        except Refused as error:
            assert "still at work" in str(error)

    with Wire(project, "--tool-timeout", "1") as wire:
        assert not result()
        Path(f"{log}.go").touch()
        assert eventually(result)["tested"]
    assert len(log.read_text().split()) == 1


def test_a_task_that_edits_the_check_is_merged_with_its_warning(project, tools):
    project.commit({"t.sh": "test ! -e never"})
    edit = routine(write("build", "{{ inputs.task }}"), check("sh t.sh"), input="task")
    rule = makes("a", write={"t.sh": "true"})
    id = finish(project, tools, [task("a", claimedPaths=["t.sh"])], rule, edit=edit)
    assert "warning: a: The patch changes config" in project.chit("batch", "merge", id).stdout
    assert "t.sh" in project.chit("batch", "merge", id, "--json").json["tasks"][0]["warnings"][0]


def test_the_set_up_is_jailed_if_any_task_had_untrusted_input(project, tools, log):
    outside = Path.home() / "outside"
    edit = checked(log, setup=[f"echo free >> {outside} || true"])
    fetch = {"id": "fetch", "run": "echo news", "untrusted": True}
    wary = routine(fetch, write("build", "{{ inputs.task }}"), input="task")
    id = finish(project, tools, [task("a"), task("b", recipe="wary")], edit=edit, wary=wary)
    outside.unlink()
    assert fates(tools.batch_merge(batch_id=id)) == {"a": "merged", "b": "merged"}
    assert not outside.exists()


def test_a_nested_routines_check_has_the_rights_of_its_caller(project, tools, log):
    step = {"id": "in", "routine": "inner", "inputs": {"task": "{{ inputs.task }}"}}
    inner = loop(write("build", "{{ inputs.task }}"), check(f"touch {log}"), input="task")
    outer = routine(step, input="task", sandbox={"writable": [str(log.parent)]})
    id = finish(project, tools, [task("a")], edit=outer, inner=inner)
    log.unlink()
    assert fates(tools.batch_merge(batch_id=id)) == {"a": "merged"} and log.exists()


def test_a_branch_that_no_longer_starts_from_the_base_is_left_out(project, tools):
    id = finish(project, tools, [task("a"), task("b")])
    branch = f"chit-batch/{id}/b"
    orphan = project.git("commit-tree", f"{branch}^{{tree}}", "-m", "Start afresh")
    project.git("branch", "--force", branch, orphan)
    result = tools.batch_merge(batch_id=id)
    assert "no longer starts from" in result["tasks"][1]["reason"]
    assert files(project, id) == ["a.txt"]

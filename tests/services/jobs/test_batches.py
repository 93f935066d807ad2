from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chit.base.globs import matches, overlap
from chit.runtime.record.store import Store
from chit.services.jobs import driver
from chit.services.jobs.job import Job
from chit.system.stop import Stop
from chit.views.job import JobView
from tests.support.jobs import (
    EDIT,
    Refused,
    asked,
    await_call,
    branches,
    held,
    makes,
    plan,
    release,
    statuses,
    step,
    task,
)
from tests.support.project import eventually, strays
from tests.support.routines import APPROVED, PASS, check, loop, read, review, routine, write


@pytest.mark.slow
def test_24_tasks_8_at_a_time_leave_24_correct_branches_and_nothing_stray(project):
    ids = [f"t{number:02}" for number in range(24)]
    project.config(edit=EDIT)
    base = project.commit({"batch.json": {"max_parallel": 8, "tasks": [*map(task, ids)]}})
    project.script(*map(held, ids[:8]), *map(makes, ids[8:]))
    hash = project.chit("batch", "start", "batch.json", "--json").json["approvalHash"]
    id = project.chit("batch", "start", "batch.json", "--confirm", hash, "--json").json["batch_id"]
    with project.fork("batch", "drive", id) as drive:
        eventually(lambda: len(project.calls()) == 8)
        for each in ids[:8]:
            release(each)
        assert "ready_for_review" in drive.communicate()[0] and drive.returncode == 0
    calls = project.calls()
    assert sorted(asked(project)) == ids
    assert max(sum(c["start"] <= at["start"] < c["end"] for c in calls) for at in calls) == 8
    assert branches(project) == [f"chit-batch/{id}/{each}" for each in ids]
    for each, branch in zip(ids, branches(project), strict=True):
        shown = project.git("show", "--format=%P %s", "--name-status", branch)
        assert shown == f"{base} {each}: Do {each}\n\nA\t{each}.txt"
        assert project.git("show", f"{branch}:{each}.txt") == each
    eventually(lambda: not strays())
    assert not project.git("status", "--porcelain") and project.git("rev-parse", "HEAD") == base
    assert not project.read(".chit/workers.log") and project.chit("ps", "--json").json == []
    project.chit("cleanup", id, "--discard")
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert not list((project.root / ".chit/runs").iterdir())


def test_a_free_slot_is_filled_at_once_and_two_callers_do_no_harm(project, tools):
    project.script(held("slow"), *map(makes, "abc"))
    id = tools.launch("batch", tasks=[*map(task, ["slow", *"abc"])])
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(tools.wait, **id) for _ in range(2)]
        try:
            await_call(project, "c")
        finally:
            release("slow")
    assert [wait.result()["status"] for wait in waits] == ["ready_for_review"] * 2
    assert sorted(asked(project)) == [*"abc", "slow"] and len(branches(project)) == 4


def test_claims_and_dependencies_decide_what_runs_together(project, tools):
    tasks = [
        task("a", claimedPaths=["*.txt"]),
        task("b"),
        task("c", claimedPaths=["docs/"], dependencies=["a"]),
        task("d", claimedPaths=[], allowPathOverlap=True),
        task("e", claimedPaths=["./src//*.py"]),
    ]
    project.script(
        held("a"), held("e", write={"src/é.py": ""}), {"match": "<c>"}, *map(makes, "bd")
    )
    id = tools.launch("batch", tasks=tasks, max_parallel=50)
    view = tools.batch_advance(**id)
    assert [id for id, status in statuses(view).items() if status == "running"] == ["a", "e"]
    assert view["maxParallel"] == 50
    release("a"), release("e")
    assert tools.wait(**id)["status"] == "ready_for_review"
    calls = dict(zip(asked(project), project.calls(), strict=True))
    alone = calls.pop("d")
    assert all(c["end"] < alone["start"] or alone["end"] < c["start"] for c in calls.values())


def test_trouble_in_one_task_spares_the_rest_and_resume_retries_only_it(project, tools):
    stray = makes("a", write={"a.txt": "a", "README.md": "Mine now."}, times=1)
    project.script(stray, {"match": "<b>", "status": 400, "times": 1}, *map(makes, "abcd"))
    id = tools.launch("batch", tasks=[*map(task, "abc"), task("d", dependencies=["b"])])
    view = tools.wait(**id)
    assert (view["waitResult"], view["status"]) == ("terminal", "needs_human")
    assert [*statuses(view).values()] == ["needs_attention", "failed", "review_ready", "pending"]
    assert view["tasks"][0]["error"] == "it changed README.md, outside its claim"
    assert branches(project) == [view["tasks"][2]["branch"]]
    tools.resume(**id)
    assert tools.wait(**id)["status"] == "ready_for_review"
    assert sorted(asked(project)) == [*"aabbcd"]
    kept = tools.cleanup(**id, confirm=True)["kept"]
    assert "an earlier try of `a`, replaced by run-" in kept[view["tasks"][0]["run_id"]]


def test_a_task_that_changed_nothing_says_so(project, tools):
    project.script({"text": "I could not do this.\nSorry."})
    view = tools.wait(**tools.launch("batch", tasks=[task("a")]))
    warning = "It changed no file. Its writer replied `I could not do this.`"
    assert view["tasks"][0]["warnings"] == [warning]


def test_git_says_what_has_become_of_each_branch(project, tools):
    project.script(*map(makes, "abc"))
    id = tools.launch("batch", tasks=[*map(task, "abc")])
    a, b, c = (each["branch"] for each in tools.wait(**id)["tasks"])
    project.git("merge", "-q", a)
    project.git("branch", "-D", a, b)
    project.git("prune", "--expire=now")
    fates = [each.keys() & {"merged", "branchGone"} for each in tools.status(**id)["tasks"]]
    assert fates == [{"merged", "branchGone"}, {"branchGone"}, set()]
    text = project.chit("trace", id["batch_id"]).stdout
    assert f"git merge {c}" in text and f"branch {b}, deleted" in text
    assert len(tools.cleanup(**id, confirm=True)["runs"]) == 1


def test_a_branch_of_the_users_is_neither_replaced_nor_discarded(project, tools):
    project.script(held("a"))
    id = tools.launch("batch", tasks=[task("a")])
    name, mine = f"chit-batch/{id['batch_id']}/a", project.commit({"mine.txt": ""})
    project.git("branch", name)
    release("a")
    assert statuses(tools.wait(**id)) == {"a": "needs_attention"}
    assert project.git("rev-parse", name) == mine
    project.git("branch", "-D", name)
    assert tools.resume(**id)["status"] == "ready_for_review" and asked(project) == ["a"]
    project.git("switch", "-q", name)
    project.commit({"more.txt": ""})
    project.git("switch", "-q", "main")
    assert tools.cleanup(**id, confirm=True, discard=True)["kept"] == {name: "it has your commits"}


@pytest.mark.parametrize(
    ("one", "other"),
    [("a", "ab"), ("a/**", "b/**"), ("*.py", "*.md"), ("**/*.py", "a/*.md"), ("a/*", "a/b/c")],
)
def test_claims_that_share_no_path_do_not_clash(one, other):
    assert not overlap(one, other) and not overlap(other, one)


def paths(folders, names):
    parts = st.tuples(st.lists(st.sampled_from(folders), max_size=2), st.sampled_from(names))
    return parts.map(lambda pair: "/".join([*pair[0], pair[1]]))


CLAIMS = paths(["a", "a.md", "*", "**"], ["a", "a.py", "*", "**", "*.py", "a*", "?.md"])
FILES = [
    "/".join(names) for depth in (1, 2, 3) for names in product(["a", "a.py", "a.md"], repeat=depth)
]


@given(CLAIMS, CLAIMS)
@example("a/a.md", "a/**/*.py")
def test_claims_that_share_a_path_clash(one, other):
    if any(matches(one, path) and matches(other, path) for path in FILES):
        assert overlap(one, other)


def test_a_task_goes_on_only_through_its_batch_which_takes_each_answer(project, tools):
    ask = {"id": "sure", "ask": "Really?", "gate": True}
    project.config(edit=EDIT | {"steps": [ask, *EDIT["steps"]]})
    project.script(*map(makes, "ab"))
    id = tools.launch("batch", tasks=[*map(task, "ab")])
    run, batch = tools.wait(**id)["tasks"][1]["run_id"], id["batch_id"]
    assert f"chit resume {batch}" in project.chit("resume", run, "--answer", "yes", code=1).stderr
    assert f"chit resume {batch}" in project.chit("status", run, code=None).stdout
    with pytest.raises(Refused, match="each wait for an answer"):
        tools.resume(**id, answer="yes")
    tools.resume(**id, answer="yes", task_id="b")
    assert statuses(tools.wait(**id)) == {"a": "needs_attention", "b": "review_ready"}
    project.chit("resume", batch, "--answer", "yes", "--task", "a")
    assert asked(project) == ["b", "a"]


def test_a_task_that_ends_while_progress_is_shown_frees_its_slot(project, tools):
    project.script(held("slow"), held("a"), makes("b", shell='touch "$FAKE_AGENT/slow.go"'))
    id = tools.launch("batch", tasks=[*map(task, ["slow", *"ab"])])

    def watch(job):
        release("a")
        eventually(lambda: not job.run(job.state.tasks["a"]).is_live())
        JobView(job)

    job = Job(Store.at(project.root), id["batch_id"])
    result = driver.drive(job, Stop(timeout=60), watch).result
    release("slow")
    assert result == "terminal"


def test_ignored_files_are_warned_of_and_outlast_a_cleanup(project, tools):
    project.commit({".gitignore": "build/\n"})
    project.script(makes("a", write={"build/only.py": "precious"}))
    batch = tools.launch("batch", tasks=[task("a")])
    (ended,) = tools.wait(**batch)["tasks"]
    assert ended["status"] == "review_ready" and "build/only.py" in ended["warnings"][0]
    planned = tools.launch("plan", plan=plan(step("a")))
    tools.plan_drive(**planned)
    gate = tools.apply_step(planned, "a", confirm=False)
    assert "build/only.py" in gate["warnings"][0] and gate["apply"]["appliesClean"]
    tools.apply_step(planned, "a")
    for id in (batch, planned):
        assert tools.cleanup(**id, confirm=True)["kept"]
    assert len(list(project.root.glob(".chit/runs/*/left-out/build/only.py"))) == 2


def test_work_that_could_not_be_captured_outlasts_a_cleanup(project, tools):
    project.commit({".gitattributes": "a.txt filter=broken\n"})
    project.git("config", "filter.broken.clean", "false")
    project.git("config", "filter.broken.required", "true")
    project.script(makes("a"))
    id = tools.launch("batch", tasks=[task("a")])
    run = tools.wait(**id)["tasks"][0]["run_id"]
    tools.cancel(**id)
    assert list(tools.cleanup(**id, confirm=True)["kept"]) == [run]
    project.git("config", "--remove-section", "filter.broken")
    assert tools.cleanup(**id, confirm=True)["kept"] == {run: "its work is not merged"}


def test_a_report_goes_only_with_discard(project, tools):
    project.config(edit=routine(read("look", "{{ inputs.task }}"), input="task"))
    project.script({"text": "The report."})
    id = tools.launch("batch", tasks=[task("a")])
    run = tools.wait(**id)["tasks"][0]["run_id"]
    assert list(tools.cleanup(**id, confirm=True)["kept"]) == [run]
    assert tools.status(run_id=run)["output"] == "The report."
    assert tools.cleanup(**id, confirm=True, discard=True)["runs"] == [run]


def test_a_failed_check_that_does_not_count_is_shown(project, tools):
    steps = write("build", "{{ inputs.task }}"), review(), check("false")
    project.config(edit=loop(*steps, input="task", until=APPROVED))
    project.script(PASS, makes("a"))
    id = tools.launch("batch", tasks=[task("a")])
    view = tools.wait(**id)
    assert "false" in view["tasks"][0]["warnings"][0] and "warnings" in view["nextAction"]
    assert "a: warning: " in project.chit("status", id["batch_id"]).stdout


def test_a_named_batch_tells_a_pipe_of_its_last_failure(project, tools):
    project.write({"b.json": {"schema": 1, "id": "b", "title": "B", "tasks": [*map(task, "ab")]}})
    project.script(makes("a"), {"match": "<b>", "status": 400})
    hash = project.chit("batch", "start", "b.json", "--json").json["approvalHash"]
    project.chit("batch", "start", "b.json", "--confirm", hash)
    driven = project.chit("batch", "drive", code=1)
    assert branches(project) == ["chit-batch/b/a"] and "b  B: needs_human" in driven.stdout
    assert "b: failed" in project.chit("resume", "b", code=1).stderr
    assert "is a batch, not a run" in project.chit("apply", "b", code=2).stderr

"""What Studio's server lets be done, and what it refuses."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import chit
from chit.base.errors import ChitError
from chit.runtime.record.store import Store
from chit.runtime.runs import applying
from chit.services.jobs import control
from chit.services.jobs.background import start_merging
from chit.services.jobs.job import Job
from chit.services.jobs.merge_report import last_report
from chit.services.jobs.merging import to_merge, version_of
from chit.services.jobs.resuming import Order, resume
from chit.services.project import Project
from chit.services.revising import FollowUp
from tests.support import jobs
from tests.support.project import eventually
from tests.support.routines import read, routine, write
from tests.surfaces import forked
from tests.surfaces.studio.driver import await_status, edited, held_until, launch, run_id, studio_in


def two_questions(project):
    first, second = ({"id": id, "ask": f"{id}?"} for id in ("first", "second"))
    project.config(r=routine(first, second, read("use", "{{ steps.first.output }}")))
    return run_id(project, "r")


def test_nothing_is_done_without_the_token_or_from_another_origin(project):
    id = edited(project)
    with studio_in(project) as studio:
        decision = studio.decision(studio.offers(id)["Apply"])
        studio.send(id, decision, 401, Authorization=None)
        for origin in ("http://other.test", "null", f"http://127.0.0.1:{studio.port + 1}"):
            studio.send(id, decision, 403, Origin=origin)
        assert studio.request(f"/api/decide/{id}").status in (404, 405)
        assert not (project.root / "a.txt").exists()
        studio.send(id, decision, Origin=f"http://127.0.0.1:{studio.port}")
    assert project.read("a.txt") == "a\n"


def test_only_what_is_offered_is_done_and_only_once_it_was_shown(project):
    id = edited(project)
    with studio_in(project) as studio:
        decision = studio.decision(studio.offers(id)["Apply"])
        for change in ({"shown": None}, {"shown": "0"}, {"command": f"chit cleanup {id}"}):
            assert "nothing was done" in studio.send(id, decision | change, 409)["message"]
        for change in ({"values": {"branch": "b"}}, {"values": {"hash": "0"}}, {"seen": None}):
            studio.send(id, decision | change, 400)
        assert studio.request(f"/api/decide/{id}", "POST", "{").status == 400
    assert project.git("status", "--porcelain") == "?? chit.config.json"


def test_an_answer_is_never_given_to_a_later_question(project):
    id = two_questions(project)
    with studio_in(project) as studio:
        late = studio.decision(studio.offers(id)["Answer"], answer="for the first")
        project.chit("resume", id, "--answer", "typed", code=3)
        assert "has changed since it was shown" in studio.send(id, late, 409)["message"]
        assert "second?" in studio.get(f"runs/{id}")["notices"][0]["message"]


def test_a_patch_that_has_changed_is_not_taken(project):
    project.config(r=routine(write(), {"id": "more", "ask": "More?"}, write("again")))
    project.script({"match": "BUILD", "write": {"a": "1"}}, {"write": {"a": "2"}})
    id = run_id(project, "r")
    with studio_in(project) as studio:
        late = studio.decision(studio.offers(id)["Take as a branch"], branch="b")
        project.chit("resume", id, "--answer", "yes")
        studio.send(id, late, 409)
        shown = studio.decision(studio.offers(id)["Apply"])
        project.write({f".chit/runs/{id}/changes.patch": "edited"})
        assert "was edited" in studio.send(id, shown, 409)["message"]
    assert project.git("branch", "--list", "b") == "" and not (project.root / "a").exists()


def test_a_step_that_was_redone_is_not_committed_unseen(project):
    project.config(edit=jobs.EDIT)
    project.script(jobs.makes("a", times=1), jobs.makes("a", write={"a.txt": "other"}))
    id = launch(project, "plan", jobs.plan(jobs.step("a")))
    with studio_in(project) as studio:
        late = studio.decision(studio.offers(id)["Commit a"])
        project.chit("resume", id, "--task", "a", "--answer", "Not so.")
        studio.send(id, late, 409)
        assert studio.get(f"jobs/{id}")["status"] == "ready_for_apply"


def test_a_merge_is_refused_if_a_branch_has_moved_since_its_preview(project):
    project.config(edit=jobs.EDIT)
    project.script(jobs.makes("a"), jobs.makes("b"))
    id = launch(project, "batch", {"tasks": [jobs.task("a"), jobs.task("b")]})
    with studio_in(project) as studio:
        late = studio.decision(studio.offers(id)["Merge"])
        project.git("branch", "-f", f"chit-batch/{id}/a", f"chit-batch/{id}/b")
        studio.send(id, late, 409)
    assert project.git("branch", "--list", "chit-merge/*") == ""


def test_the_services_themselves_refuse_a_version_that_has_passed(project):
    """Another process may act between Studio's look and the service's lock."""
    project.config(edit=jobs.EDIT, gate=routine({"id": "go", "ask": "Go?", "gate": True}))
    project.script(jobs.makes("a"))
    done, paused = run_id(project, "edit", "<a>"), run_id(project, "gate")
    store, own = Store.at(project.root), Project(project.root)
    job = Job(store, launch(project, "plan", jobs.plan(jobs.step("a"))))
    for act in (
        lambda: applying.apply(store.find(done), seen=0),
        lambda: own.revise(done, FollowUp(text="More.", seen=0)),
        lambda: own.reopen(paused, answer="yes", seen=0),
        lambda: control.apply_step(job, "a", True, seen=""),
        lambda: resume(job, Order(task="a", answer="No.", seen="")),
    ):
        with pytest.raises(ChitError, match="has changed since it was shown"):
            act()
    assert len(project.calls()) == 2


def test_one_press_sent_twice_makes_one_run(project):
    id = edited(project)
    with studio_in(project) as studio, ThreadPoolExecutor() as pool:
        decision = studio.decision(studio.offers(id)["Revise"], text="And more.")
        first, second = pool.map(lambda _: studio.send(id, decision), range(2))
        assert first == second
        await_status(studio, first["runId"], "converged")
        assert studio.waiting() == [first["runId"]]
    assert len(project.calls()) == 2 and "And more." in project.calls()[1]["prompt"]


def test_a_run_that_it_resumes_outlives_it(project):
    id = two_questions(project)
    project.script({"shell": held_until("go")})
    with studio_in(project) as studio:
        for answer in ("one", "two"):
            await_status(studio, id, "paused")
            studio.do(id, "Answer", answer=answer)
    (Path.home() / "go").touch()
    project.chit("wait", id)
    assert "USE one" in project.calls()[0]["prompt"]


def test_a_batch_that_it_drives_outlives_it(project):
    project.config(edit=jobs.EDIT)
    project.script(jobs.held("a"), jobs.makes("b"))
    tasks = [jobs.task("a"), jobs.task("b", dependencies=["a"])]
    id = launch(project, "batch", {"tasks": tasks}, drive=False)
    with studio_in(project) as studio:
        studio.do(id, "Continue")
        assert [*studio.offers(id)] == ["Stop batch"]
    jobs.release("a")
    eventually(lambda: len(jobs.branches(project)) == 2)


def test_a_limit_is_asked_for_and_checked(project):
    project.config(r=routine(write(), write("again"), limits={"maxTokens": 10}))
    id = run_id(project, "r")
    with studio_in(project) as studio:
        assert "max tokens" in studio.do(id, "Resume", 400, max_tokens="lots")["message"]
        assert "already spent" in studio.do(id, "Resume", 400, max_tokens="20")["message"]
        studio.do(id, "Resume", max_tokens="5000")
        await_status(studio, id, "converged")


def test_a_resume_that_needs_a_new_approval_is_left_to_a_terminal(project):
    project.config(edit=jobs.EDIT)
    project.script(jobs.makes("a", status=400))
    id = launch(project, "plan", jobs.plan(jobs.step("a")))
    project.config(edit=routine(write("other", "{{ inputs.task }}"), input="task"))
    with studio_in(project) as studio:
        refusal = studio.do(id, "Resume", 409)
    assert "needs a new approval" in refusal["message"] and f"chit resume {id}" in refusal["help"]
    assert len(project.calls()) == 1


def test_a_branch_gets_the_very_commits_that_were_shown(project):
    project.write({"a.txt": "mine\n", "other": "untouched\n"})
    id = edited(project)
    with studio_in(project) as studio:
        offer = studio.offers(id)["Take as a branch"]
        writes = studio.get(f"preview/{id}", command=offer["command"], seen=offer["seen"])["writes"]
        studio.do(id, "Take as a branch", branch="mine")
        assert studio.waiting() == []
    made = [project.git("show", "-s", "--format=%T %B", at).strip() for at in ("mine^", "mine")]
    assert made == [f"{each['change']['new']} {each['message']}".strip() for each in writes]


def test_what_is_dismissed_waits_again_only_once_it_has_changed(project):
    id = two_questions(project)
    with studio_in(project) as studio:
        studio.do(id, "Dismiss")
        assert studio.waiting() == [] and [*studio.offers(id)] == ["Answer"]
        assert chit.receipt(id, cwd=project.root).status == "paused"
        project.chit("resume", id, "--answer", "one", code=3)
        assert studio.waiting() == [id]


def test_a_run_that_was_killed_waits_and_its_work_can_be_taken(project):
    project.config(r=routine(write()))
    project.script({"write": {"a": "half"}, "shell": 'touch "$HOME/wrote"; sleep 60'})
    with project.fork("run", "r") as run, studio_in(project) as studio:
        eventually((Path.home() / "wrote").exists)
        assert studio.waiting() == []
        run.kill()
        (id,) = eventually(studio.waiting)
        eventually(
            lambda: "Take as a branch" in studio.offers(id) and studio.get(f"runs/{id}")["files"]
        )
        studio.do(id, "Take as a branch", branch="saved")
    assert project.git("show", "saved:a") == "half"


def test_a_merge_in_the_background_takes_only_the_commits_that_were_shown(project):
    project.config(edit=jobs.EDIT)
    project.script(jobs.makes("a"), jobs.makes("b"))
    id = launch(project, "batch", {"tasks": [jobs.task("a"), jobs.task("b")]})
    job = Job(Store.at(project.root), id)
    seen = version_of(to_merge(job).candidates)
    project.git("branch", "-f", f"chit-batch/{id}/a", f"chit-batch/{id}/b")
    start_merging(job, seen)
    eventually(lambda: "has changed since it was shown" in last_report(job).error)
    assert project.git("branch", "--list", "chit-merge/*") == ""


def test_a_run_that_was_revised_meanwhile_says_so_and_is_not_revised_unseen(project):
    id = edited(project)
    with studio_in(project) as studio:
        late = studio.decision(studio.offers(id)["Revise"], text="More.")
        later = project.chit("revise", id, "More.", "--json").json["runId"]
        studio.send(id, late, 409)
        offer = studio.offers(id)["Apply"]
        shown = studio.get(f"preview/{id}", command=offer["command"], seen=offer["seen"])
    assert later in shown["warnings"][0] and len(project.calls()) == 2


def test_a_follow_up_goes_to_the_input_that_is_chosen(project):
    inputs = {name: {"type": "string"} for name in "ab"}
    project.config(r=routine(write(prompt="{{ inputs.a }} | {{ inputs.b }}"), inputs=inputs))
    project.script({"write": {"x": "x"}})
    id = run_id(project, "r", "--input", "a=one", "--input", "b=two")
    with studio_in(project) as studio:
        await_status(studio, studio.do(id, "Revise", text="More.", to="b")["runId"], "converged")
    assert "one | two\n\nFollow-up" in project.calls()[1]["prompt"]


def test_an_attempt_that_is_taken_leads_on_to_its_merge(project):
    forked.best_of_three(project)
    id = run_id(project, "r")
    with studio_in(project) as studio:
        assert (
            "cannot be" in studio.do(id, "Take attempt 2 as a branch", 409, branch="\0")["message"]
        )
        studio.do(id, "Take attempt 2 as a branch", branch="second")
        assert studio.waiting() == [] and "git cherry-pick second" in studio.offers(id)
        assert "Take attempt 2 as a branch" not in studio.offers(id)
        project.git("merge", "second")
        assert "git cherry-pick second" not in studio.offers(id)


def test_a_task_whose_routine_has_changed_is_not_offered_its_old_question(project):
    ask = {"id": "which", "ask": "Which {{ inputs.task }}?"}
    project.config(edit=routine(ask, write(), input="task"))
    id = launch(project, "batch", {"tasks": [jobs.task("q")]})
    project.config(edit=routine(ask, write("other"), input="task"))
    with studio_in(project) as studio:
        assert "Answer q" not in studio.offers(id)
        assert f"`chit resume {id} --task q`" in studio.do(id, "Resume q", 409)["help"]

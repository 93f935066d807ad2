"""What Studio lists as waiting for a person."""

import json

from tests.support import jobs
from tests.support.routines import routine, write
from tests.surfaces.studio.driver import copy_run, edited, launch, run_id, studio_in


def test_a_patch_waits_until_a_real_follow_up_succeeds(project):
    id = edited(project)
    project.write({"replies.json": {"build": "Done."}})
    with studio_in(project) as studio:
        project.chit("revise", id, "More.", "--replies", "replies.json")
        project.script({"status": 400})
        failed = project.chit("revise", id, "More.", "--json", code=1).json["runId"]
        assert studio.waiting() == [id, failed]
        project.script({})
        project.chit("resume", failed)
        assert studio.waiting() == [failed]


def test_a_failure_waits_for_a_week(project):
    project.config(r=routine(write()))
    project.script({"status": 400})
    (old,) = copy_run(project, id := run_id(project, "r"), 1)
    ready, *rest = project.read(f".chit/runs/{old}/journal.jsonl").splitlines(keepends=True)
    earlier = json.loads(ready) | {"at": json.loads(ready)["at"] - 9 * 86_400_000}
    project.write({f".chit/runs/{old}/journal.jsonl": json.dumps(earlier) + "\n" + "".join(rest)})
    with studio_in(project) as studio:
        assert studio.waiting() == [id] and studio.get("runs")["total"] == 2


def test_patches_are_compared_with_the_files(project):
    copy_run(project, edited(project), 55)
    with studio_in(project) as studio:
        assert studio.get("waiting")["total"] == 56
        project.write({"a.txt": "mine\n"})
        assert studio.get("waiting")["runs"][0]["need"] == "its patch conflicts with your files"
        project.write({"a.txt": "a\n"})
        assert studio.waiting() == []


def test_a_batch_waits_while_a_task_is_stopped_or_cannot_start(project):
    asks = routine({"id": "which", "ask": "Which {{ inputs.task }}?"}, write(), input="task")
    project.config(edit=jobs.EDIT, asks=asks)
    project.script(jobs.makes("a", write={"else": "x"}))
    held = launch(project, "batch", {"tasks": [jobs.task("a"), jobs.task("b", dependencies=["a"])]})
    asking = launch(project, "batch", {"tasks": [jobs.task("q", recipe="asks")]})
    with studio_in(project) as studio:
        studio.do(held, "Take a as a branch", branch="kept")
        project.git("merge", "kept")
        project.chit("stop", studio.get(f"jobs/{asking}")["states"]["q"]["key"])
        needs = {job["id"]: job["need"] for job in studio.get("waiting")["jobs"]}
        assert needs == {held: "b cannot start", asking: "q needs you"}
        again = studio.offers(held)["Run a again"]
        assert again["confirms"] and again["isMinor"]
        assert studio.get(f"jobs/{held}")["tasks"][0]["reason"] == "taken to kept, merged"
        studio.do(held, "Dismiss")
        assert studio.waiting() == [asking]

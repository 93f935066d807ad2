"""Plans and batches on Studio's page, in headless Chromium."""

import pytest

from tests.support.jobs import EDIT, asked, makes, plan, step, task
from tests.support.routines import check, loop, routine, write
from tests.surfaces.studio.driver import button, confirm, launch, studio_in

pytestmark = pytest.mark.slow


def row(page, id):
    return page.locator("div.task", has=page.locator("summary strong").get_by_text(id, exact=True))


def test_a_plan_of_three_steps_goes_to_its_end(project, page, expect):
    project.config(edit=EDIT)
    project.script(makes("b", times=1, write={"b.txt": "wrong\n"}), *map(makes, "abc"))
    id = launch(project, "plan", plan(*map(step, "abc")), drive=False)
    with studio_in(project) as studio:
        studio.open(page, "waiting")
        for name in "abc":
            if name == "b":
                button(page, "Send b back").click()
                page.get_by_label("What is wrong with it").fill("It says wrong.")
                button(page.get_by_role("dialog"), "Send b back").click()
                expect(page.get_by_role("dialog")).to_be_hidden()
                expect(page.locator(".title .line")).to_contain_text("3 calls")
            button(page, f"Commit {name}").click()
            dialog = page.get_by_role("dialog")
            expect(dialog.locator("ins")).to_have_text([name])
            message = dialog.get_by_label("Commit message").inner_text()
            confirm(page)
            expect(row(page, name).locator(".remark")).to_have_text("applied")
            assert (
                project.git("log", "-1", "--format=%B", f"chit-plan/{id}/integration").strip()
                == message
            )
        expect(page.get_by_role("status")).to_have_text("completed")
        expect(page.locator(".entry")).to_contain_text("1 branch to merge")
        project.git("merge", f"chit-plan/{id}/integration")
        expect(page.locator(".entry")).to_have_count(0)
        button(page, "Clean up").click()
        expect(page.get_by_role("dialog")).to_contain_text(f"chit-plan/{id}/integration")
        confirm(page)
        expect(page.locator("main")).to_contain_text("merged, deleted")
    assert asked(project) == [*"abbc"] and "It says wrong." in project.calls()[2]["prompt"]
    assert project.read("b.txt") == "b\n"


def test_the_step_at_its_gate_stands_out_and_is_offered_only_while_it_can_land(
    project, page, expect
):
    project.config(edit=EDIT)
    project.script(*map(makes, "ab"))
    id = launch(project, "plan", plan(*map(step, "ab")))
    project.chit("plan", "advance", "--apply", "a", "--confirm")
    project.chit("plan", "drive")
    branch = f"chit-plan/{id}/integration"
    tip = project.git("rev-parse", branch)
    with studio_in(project) as studio:
        studio.open(page, f"plans/{id}")
        expect(page.locator("div.task .remark")).to_have_text(["waits for your review", "applied"])
        expect(page.locator("div.task.due")).to_have_count(1)

        project.git("switch", "-q", branch)
        expect(page.locator("main > .notice")).to_contain_text("is checked out")
        expect(button(page, "Commit b")).to_have_count(0)
        project.git("commit", "-q", "--allow-empty", "-m", "My own")
        project.git("switch", "-q", "main")
        expect(page.locator("main > .notice")).to_contain_text("has your commit")
        expect(button(page, "Commit b")).to_have_count(0)
        expect(button(page, f"chit resume {id}")).to_be_visible()

        project.git("branch", "-f", branch, tip)
        expect(page.locator("main > .notice")).to_have_count(0)
        page.get_by_role("link", name="Its patch").click()
        expect(page.locator("ins")).to_have_text(["b"])
        button(page, "Commit b").click()
        confirm(page)
        expect(button(page, "Commit b")).to_have_count(0)
    assert project.git("show", f"{branch}:b.txt") == "b"


def test_a_notice_of_drift_goes_when_the_drift_does(project, page, expect):
    project.config(edit=EDIT)
    project.script(*map(makes, "ab"))
    id = launch(project, "plan", plan(*map(step, "ab")))
    project.chit("plan", "advance", "--apply", "a", "--confirm")
    project.config(edit=routine(write("other", "{{ inputs.task }}"), input="task"))
    project.chit("plan", "drive", code=3)
    with studio_in(project) as studio:
        studio.open(page, f"plans/{id}")
        expect(page.locator("main > .notice")).to_contain_text("no longer what was approved")
        project.config(edit=EDIT)
        expect(page.locator("main .notice")).to_have_count(0)
        button(page, "Continue").click()
        expect(button(page, "Commit b")).to_be_visible()


def test_in_a_large_batch_what_needs_a_person_comes_first_with_its_reason(project, page, expect):
    project.config(edit=EDIT)
    project.script(makes("last", status=400, message="No such model", times=1), {})
    held = [task(f"t{n}", dependencies=["last"]) for n in range(58)]
    id = launch(project, "batch", {"tasks": [task("free"), *held, task("last")]})
    with studio_in(project) as studio:
        page.set_viewport_size({"width": 1280, "height": 720})
        studio.open(page, f"batches/{id}")
        rows = page.locator("div.task")
        expect(rows.first).to_contain_text("No such model")
        expect(rows.nth(1).locator(".remark")).to_have_text("waits for last (failed)")
        expect(rows.nth(1)).to_be_in_viewport(ratio=1)
        expect(button(rows.first, "Resume last")).to_be_visible()


def test_each_action_names_its_task_and_leads_on(project, page, expect):
    asks = routine(
        {"id": "which", "ask": "Which one?"},
        write("build", "{{ inputs.task }} {{ steps.which.output }}"),
        input="task",
    )
    project.config(edit=EDIT, asks=asks)
    project.script(
        makes("stray", write={"else": "x"}),
        makes("q"),
        makes("bad", status=400, times=1),
        makes("bad"),
    )
    tasks = [task("stray"), task("q", recipe="asks"), task("bad")]
    id = launch(project, "batch", {"tasks": tasks})
    with studio_in(project) as studio:
        studio.open(page, f"batches/{id}")
        row(page, "stray").get_by_role("link", name="Its run").click()
        expect(page.get_by_role("status")).to_have_text("refused")
        expect(page.locator(".entry[aria-current]")).to_contain_text("refused")
        expect(page.locator("main > .notice")).to_contain_text("outside its claim")
        page.go_back()

        button(page, "Take stray as a branch").click()
        page.get_by_label("The new branch").fill("kept")
        confirm(page)
        expect(button(row(page, "stray"), "git merge kept")).to_be_visible()
        expect(button(page, "Take stray as a branch")).to_have_count(0)

        row(page, "q").get_by_label("Your answer").fill("That one.")
        button(page, "Answer q").click()
        expect(row(page, "q").locator(".remark")).to_have_text("review ready")
        button(page, "Resume").click()
        expect(row(page, "bad").locator(".remark")).to_have_text("review ready")
        project.git("merge", "kept")
        expect(page.locator("div.task.due")).to_have_count(0)
    assert sorted(asked(project)) == ["bad", "bad", "q", "stray"]


def test_a_batch_is_merged_and_says_what_it_left_out(project, page, expect):
    together = check("! test -e a.txt -a -e c.txt || { echo not both; false; }")
    project.config(edit=loop(*EDIT["steps"], together, input="task"))
    project.script(*map(makes, "abc"))
    id = launch(project, "batch", {"tasks": list(map(task, "abc"))})
    with studio_in(project) as studio:
        studio.open(page, f"batches/{id}")
        button(page, "Merge").click()
        expect(page.get_by_role("dialog").locator("ins")).to_have_text([*"abc"])
        confirm(page)
        report = page.locator("section", has_text="2 of 3 merged")
        expect(report.locator(".output")).to_contain_text("not both")
        expect(button(page, f"git merge chit-merge/{id}")).to_be_visible()
    assert project.git("diff", "--name-only", "main", f"chit-merge/{id}") == "a.txt\nb.txt"

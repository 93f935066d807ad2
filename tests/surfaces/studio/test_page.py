"""Studio's page, in headless Chromium."""

from pathlib import Path

import pytest

from tests.support.routines import read, routine, write
from tests.surfaces import forked
from tests.surfaces.studio.driver import (
    MARKUP,
    button,
    copy_run,
    held_until,
    implement,
    launch,
    node,
    studio_in,
    task,
)

pytestmark = pytest.mark.slow


def test_a_live_run_from_its_start_to_its_patch(project, page, expect):
    rules = implement(project)
    rules[0]["shell"], rules[3]["shell"] = held_until("built"), held_until("reviewed")
    project.script(*rules)
    with studio_in(project) as studio:
        page.goto(studio.url)
        expect(page.get_by_text("No runs yet")).to_be_visible()
        assert "token" not in page.url
        with project.spawn("run", "implement", "--input", f"task={MARKUP}") as run:
            try:
                expect(node(page, "build").get_by_label("running")).to_be_visible()
                expect(node(page, "review").get_by_label("not started")).to_be_visible()
                entry = page.locator(".entry")
                entry.focus()
                (Path.home() / "built").touch()
                expect(page.get_by_text("Iteration 2", exact=False).last).to_be_visible()
                expect(node(page, "review").get_by_label("running")).to_be_visible()
                (Path.home() / "reviewed").touch()
                assert run.wait(60) == 0
            finally:
                run.kill()
        expect(page.get_by_role("status")).to_have_text("converged")
        expect(page.locator(".entries h2")).to_have_text(["Waiting for you"])
        expect(entry).to_be_focused()
        expect(page.locator(".row", has_text="review").locator(".price")).to_have_text(
            ["unknown"] * 2
        )

        rows = page.locator(".row")
        rows.last.focus()
        for key in ("Home", "ArrowDown", "ArrowUp", "Enter"):
            page.keyboard.press(key)
        reply = page.locator(".step section", has_text="Reply").locator("pre")
        expect(reply).to_have_text(MARKUP)
        expect(page.locator(".step")).to_be_focused()
        page.keyboard.press("Escape")
        expect(rows.first).to_be_focused()
        rows.last.focus()
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        expect(node(page, "review")).to_be_focused()
        page.go_back()
        page.reload()
        expect(reply).to_have_text(MARKUP)
        expect(page.locator("main .about")).to_have_text(MARKUP)

        page.get_by_role("link", name="Patch").click()
        expect(page.locator("ins")).to_have_text(MARKUP)
        assert page.locator("#app :is(b, script, img[onerror])").count() == 0

        page.set_viewport_size({"width": 360, "height": 700})
        for tab in ("Steps", "Details", "Patch"):
            page.get_by_role("link", name=tab).click()
            expect(page.locator(".loading")).to_have_count(0)
            assert page.locator("main").evaluate("main => main.scrollWidth") <= 360
    expect(page.get_by_role("alert")).to_contain_text("Studio is not answering")
    expect(page.locator("ins")).to_have_text(MARKUP)


def test_the_keyboard_stops_a_run(project, page, expect):
    project.config(think=routine(read("think")))
    project.script({"shell": held_until("never")})
    with studio_in(project) as studio, project.spawn("run", "think") as run:
        try:
            page.goto(studio.url)
            page.get_by_role("button", name="Stop run", exact=True).press("Enter")
            expect(button(page, "Cancel")).to_be_focused()
            expect(button(page, "Confirm")).to_be_enabled()
            assert not studio.get("runs/last")["stopping"]
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            assert run.wait(60) == 130
        finally:
            run.kill()
        expect(page.get_by_role("status")).to_have_text("cancelled")
        expect(button(page, "Resume")).to_be_visible()
        expect(page.locator("main")).to_be_focused()


def test_a_question_is_shown_as_it_was_asked(project, page, expect):
    question = "Run echo `rm -rf build` and `whoami`.txt?"
    project.config(r=routine({"id": "gate", "ask": question, "gate": True}))
    project.chit("run", "r", code=3)
    with studio_in(project) as studio:
        page.goto(studio.url)
        expect(page.locator(".notice")).to_have_text(f"`gate` asks: {question}")
        expect(page.locator(".entries h2")).to_have_text(["Waiting for you"])
        button(page, "Answer no").click()
        expect(page.get_by_role("status")).to_have_text("blocked")
        button(page, "Answer yes").click()
        expect(page.get_by_role("status")).to_have_text("completed")


def test_a_batch_leads_to_its_runs_and_back(project, page, expect):
    project.script(*implement(project)[2:])
    tasks = [task("good", claimedPaths=["a.html"]), task("stray", claimedPaths=["b"])]
    id = launch(project, "batch", {"tasks": tasks})
    with studio_in(project) as studio:
        page.goto(studio.url)
        page.get_by_role("link", name="Plans", exact=True).click()
        expect(page.get_by_text("No plans yet")).to_be_visible()
        page.get_by_role("link", name="Batches", exact=True).click()
        expect(page.locator("div.task", has_text="stray")).to_contain_text("outside its claim")
        page.locator("summary").first.click()
        expect(page.locator("details[open] pre")).to_have_text(MARKUP)
        node(page, "good").click()
        expect(page.get_by_role("status")).to_have_text("converged")
        page.locator("main").get_by_role("link", name=id).click()
        expect(page.get_by_role("link", name="Batches")).to_have_attribute("aria-current", "page")
        expect(page.get_by_role("heading", level=1)).to_have_text(id)


def test_damage_leaves_the_rest_of_the_page(project, page, expect):
    project.config(think=routine(read("think")))
    id = project.chit("run", "think", "--json").json["runId"]
    (copy,) = copy_run(project, id, 1)
    project.write({f".chit/runs/{copy}/journal.jsonl": "?\n", f".chit/runs/{id}/program.json": "?"})
    project.write({"chit.config.json": '{"routines": '})
    with studio_in(project) as studio:
        page.goto(studio.url.partition("#")[0])
        expect(page.get_by_role("alert")).to_contain_text("open the address that")
        page.goto(studio.url)
        expect(page.locator("main")).to_contain_text("is not an event")
        page.locator(".entry").last.click()
        expect(page.locator("main")).to_contain_text("program.json is damaged")
        expect(page.locator(".row")).to_contain_text("think")

        opener = page.get_by_role("link", name="Config 1 error")
        opener.press("Enter")
        drawer = page.get_by_role("dialog")
        expect(drawer).to_contain_text("chit.config.json:1:")
        page.keyboard.press("Escape")
        expect(drawer).to_be_hidden()
        expect(opener).to_be_focused()


def test_ten_thousand_runs_a_thousand_steps_and_a_huge_patch_come_in_pages(project, page, expect):
    chain = [{"id": f"s{n}", "format": f"{{{{ steps.s{n - 1}.output }}}}"} for n in range(1, 1000)]
    project.config(think=routine(read("think")), big=routine(write("s0"), *chain))
    copy_run(project, project.chit("run", "think", "--json").json["runId"], 10_000)
    project.script({"shell": "seq -f '%049.0f' 1000000 | split -l 250000 - huge"})
    id = project.chit("run", "big", "--json").json["runId"]
    assert (project.root / f".chit/runs/{id}/changes.patch").stat().st_size > 50e6
    with studio_in(project) as studio:
        page.goto(studio.url)
        expect(page.locator(".entry")).to_have_count(50)
        expect(page.locator(".node.good")).to_have_count(1000)
        expect(page.locator(".row")).to_have_count(200)
        page.get_by_role("link", name="Later").click()
        expect(page.locator(".row").first).to_contain_text("s200")
        page.get_by_role("link", name="Older").click()
        expect(page.locator(".entry").first).to_have_attribute("href", "#/runs/run-c9950?older=50")
        page.get_by_role("link", name="Patch").click()
        page.get_by_role("link", name="Next", exact=True).click()
        expect(page.locator("ins").first).to_have_text(f"{1000:049}")
        expect(page.locator("ins")).to_have_count(1000)


def test_a_fork_opens_into_its_branches(project, page, expect):
    forked.best_of_three(project, why=MARKUP)
    project.chit("run", "r")
    with studio_in(project) as studio:
        page.goto(studio.url)
        page.locator(".entry").click()
        expect(node(page, "fix/verify").get_by_label("ok", exact=True)).to_be_visible()
        page.locator(".row", has_text="attempt 3 of 3 won").click()
        panel = page.locator("aside.step")
        expect(panel.get_by_text(MARKUP)).to_be_visible()
        panel.get_by_role("link", name="fix[1]").click()
        expect(panel.get_by_text("as declared (not kept)")).to_be_visible()
        expect(node(page, "fix/verify").get_by_label("failed", exact=True)).to_be_visible()

"""Deciding about runs on Studio's page, in headless Chromium."""

from pathlib import Path

import pytest

from tests.support.routines import read, routine, write
from tests.surfaces import forked
from tests.surfaces.studio.driver import (
    MARKUP,
    button,
    confirm,
    edited,
    held_until,
    run_id,
    studio_in,
)

pytestmark = pytest.mark.slow


def test_by_keyboard_alone_a_paused_run_goes_to_an_applied_patch(project, page, expect):
    ask = {"id": "name", "ask": "What is it to be called?"}
    project.config(r=routine(ask, write(prompt="{{ steps.name.output }}")))
    project.script({"write": {"a.txt": "named\n"}})
    run_id(project, "r")

    def tab_to(control):
        expect(control).to_be_enabled()
        for _ in range(30):
            page.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        pytest.fail("Tab never came to it")

    with studio_in(project) as studio:
        page.goto(studio.url)
        tab_to(page.get_by_label("Your answer"))
        page.keyboard.type(MARKUP)
        page.keyboard.press("Control+Enter")
        tab_to(button(page, "Apply"))
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog").locator("ins")).to_have_text("named")
        page.keyboard.press("Escape")
        expect(button(page, "Apply")).to_be_focused()
        assert not (project.root / "a.txt").exists()
        page.keyboard.press("Enter")
        tab_to(button(page, "Confirm"))
        page.keyboard.press("Enter")
        expect(page.locator(".title .tag")).to_have_text("applied")
        expect(page.get_by_role("link", name="Waiting", exact=True)).to_be_visible()
    assert project.read("a.txt") == "named\n" and MARKUP in project.calls()[0]["prompt"]


def test_applied_follows_the_files(project, page, expect):
    project.commit({"a.txt": "old\n"})
    project.chit("apply", edited(project))
    with studio_in(project) as studio:
        page.goto(studio.url)
        expect(page.locator(".title .tag")).to_have_text("applied")
        project.git("checkout", "a.txt")
        expect(page.locator(".title .tag")).to_have_count(0)
        button(page, "Apply").click()
        confirm(page)
        expect(page.locator(".title .tag")).to_have_text("applied")
    assert project.read("a.txt") == "a\n"


def test_a_double_click_acts_once(project, page, expect):
    id = edited(project)
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    with studio_in(project) as studio:
        page.goto(studio.url)
        button(page, "Revise").dblclick()
        page.get_by_label("What is to change").fill("And more.")
        button(page.get_by_role("dialog"), "Revise").dblclick()
        expect(page.locator(".title .line")).to_contain_text(f"follows up {id}")
        expect(page.get_by_role("status")).to_have_text("converged")
    assert (len(posts), len(project.calls())) == (1, 2)


def test_a_dialog_that_the_run_has_overtaken_does_nothing(project, page, expect):
    id = edited(project)
    with studio_in(project) as studio:
        page.goto(studio.url)
        button(page, "Apply").click()
        expect(button(page, "Confirm")).to_be_enabled()
        project.chit("apply", id, "--branch", "elsewhere")
        confirm(page)
        expect(page.get_by_role("dialog")).to_contain_text("has changed since it was shown")
    assert not (project.root / "a.txt").exists()


def test_a_stop_that_fails_says_so_once(project, page, expect):
    project.config(think=routine(read("think")))
    project.script({"shell": held_until("never")})
    with project.spawn("run", "think") as run:
        try:
            with studio_in(project) as studio:
                page.goto(studio.url)
                button(page, "Stop run").dblclick()
                expect(button(page, "Confirm")).to_be_enabled()
                assert not studio.get("runs/last")["stopping"]
                address = page.url
            confirm(page)
            expect(page.get_by_text("“Stop run” failed")).to_have_count(1)
            with studio_in(project, "--port", studio.port) as again:
                page.goto(again.url)
                expect(page.locator(".notice")).to_have_count(0)
                expect(page.get_by_role("status")).to_have_text("running")
                assert page.url == address
                button(page, "Stop run").click()
                confirm(page)
                assert run.wait(60) == 130
        finally:
            run.kill()


def test_attempts_stand_side_by_side_and_any_can_be_taken(project, page, expect):
    forked.best_of_three(project, why=MARKUP)
    run_id(project, "r")
    with studio_in(project) as studio:
        page.goto(studio.url)
        page.locator('a[href*="tab=fork"]').first.click()
        attempts = page.get_by_role("article")
        expect(page.locator("section", has_text="Why it won")).to_contain_text(MARKUP)
        expect(attempts.locator(".badge")).to_have_text(["failed", "lost", "won"])
        expect(attempts.locator("ins")).to_have_text(
            ["claude", "bad", "codex", "good", "gemini", "good too"]
        )
        assert len({each.bounding_box()["y"] for each in attempts.all()}) == 1
        button(attempts, "Take attempt 1 as a branch").click()
        expect(page.get_by_role("dialog").locator("ins")).to_have_text(["claude", "bad"])
        page.get_by_label("The new branch").fill("main")
        confirm(page)
        expect(page.get_by_role("dialog")).to_contain_text("there is a branch `main` already")
        page.get_by_label("The new branch").fill("first")
        confirm(page)
        expect(page.get_by_role("dialog")).to_be_hidden()
    assert project.git("show", "first:result") == "bad"


def test_a_resume_shows_the_work_so_far_in_place_of_the_patch(project, page, expect):
    project.config(r=routine(write(), {"id": "go", "ask": "Go?", "gate": True}, write("again")))
    project.script(
        {"match": "BUILD", "write": {"a": "one\n"}},
        {"shell": held_until("go"), "write": {"b": "two\n"}},
    )
    id = run_id(project, "r")
    with studio_in(project) as studio:
        studio.open(page, f"runs/{id}?tab=patch")
        button(page, "Answer yes").click()
        expect(page.locator(".tab .notice")).to_contain_text("its work so far")
        expect(page.locator("ins")).to_have_text(["one"])
        (Path.home() / "go").touch()
        expect(page.locator("ins")).to_have_text(["one", "two"])

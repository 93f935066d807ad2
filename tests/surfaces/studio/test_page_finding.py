"""Finding runs on Studio's page, in headless Chromium."""

import os
import pty

import pytest

from tests.support.routines import check, read, routine, write
from tests.surfaces.studio.driver import copy_run, run_id, studio_in

pytestmark = pytest.mark.slow

GATE = routine({"id": "go", "ask": "Ship it?", "gate": True})
ALIKE = "Please fix the failing test in the module that is called"


def test_a_run_is_found_by_any_word_of_its_inputs(project, page, expect):
    inputs = {"base": {"type": "string", "default": "main"}, "task": {"type": "string"}}
    think = routine(read("a", "{{ inputs.base }} {{ inputs.task }}"), inputs=inputs)
    project.config(think=think, gate=GATE)
    wanted = run_id(project, "think", f"{ALIKE} Zebra. {'More words. ' * 3000} okapi")
    run_id(project, "gate")
    copy_run(project, run_id(project, "think", f"{ALIKE} lion", "--input", "base=next"), 80)
    with studio_in(project) as studio:
        page.goto(studio.url)
        about = page.locator(".entry .about").first
        expect(about).to_have_text(f"{ALIKE} lion")
        assert about.evaluate(
            "p => p.scrollHeight <= p.clientHeight && p.scrollWidth <= p.clientWidth"
        )

        page.keyboard.press("/")
        page.keyboard.type("zebra FAILING")
        expect(page.locator(".entry")).to_have_count(1)
        expect(page.locator(".entry mark")).to_have_text(["failing", "Zebra"])
        page.get_by_role("searchbox").fill("okapi")
        expect(page.locator(".entry mark")).to_have_text(["okapi"])
        page.locator(".entry").click()
        page.reload()
        expect(page.locator(".title .line")).to_contain_text(wanted)
        expect(page.get_by_role("searchbox")).to_have_value("okapi")

        page.get_by_role("searchbox").fill("next")
        expect(page.locator(".entries h2")).to_have_text("81 runs found")
        page.get_by_label("Status").select_option("paused")
        expect(page.locator(".sidebar")).to_contain_text("No run fits.")
        page.get_by_role("searchbox").fill("")
        expect(page.locator(".entry strong")).to_have_text(["gate"])
        page.get_by_label("Status").select_option("")
        page.get_by_label("Routine", exact=True).select_option("think")
        expect(page.locator(".entries h2")).to_have_text("82 runs found")


def test_what_waits_is_whole_and_counted_on_every_tab(project, page, expect):
    project.config(think=routine(read("a")), gate=GATE)
    paused = run_id(project, "gate")
    copy_run(project, run_id(project, "think"), 60)
    keyboard, terminal = pty.openpty()
    with studio_in(project) as studio, project.spawn("run", "gate", stdin=terminal) as run:
        try:
            page.goto(studio.url)
            for tab in ("Plans", "Batches", "Routines", "Stats", "Runs", "Waiting"):
                page.locator(".kinds").get_by_role("link", name=tab).click()
                expect(page.locator(".kinds .due")).to_have_text("2")
            expect(page.locator(".entry .need")).to_have_text(["Ship it?"] * 2)
            expect(page.get_by_role("status")).to_have_text("waiting")
            expect(page.locator("main .notice")).to_contain_text("at the terminal that runs it")
            os.write(keyboard, b"yes\n")
            assert run.wait(60) == 0
            expect(page.locator(".entry")).to_have_count(1)
            expect(page.locator(".entry")).to_have_attribute("href", f"#/waiting/{paused}")
            assert page.title().startswith("(1) ")
        finally:
            run.kill()
            os.close(keyboard), os.close(terminal)


def test_the_chart_has_the_totals_of_chit_stats(project, page, expect):
    project.config(think=routine(read("a")), edit=routine(write()))
    for name in ("think", "edit", "edit"):
        run_id(project, name)
    totals = project.chit("stats", "--json").json["byModel"]
    with studio_in(project) as studio:
        studio.open(page, "stats")
        models = page.locator("section", has_text="By model")
        expect(models.locator("tbody th")).to_have_text([each["model"] for each in totals])
        expect(page.locator(".legend span")).to_have_text(["claude$0.02", "codexunknown"])
        page.get_by_label("Measure").select_option("calls")
        expect(page.locator(".legend span")).to_have_text(["claude2", "codex1"])
        claude, codex = (bar.bounding_box()["height"] for bar in page.locator(".bars span").all())
        assert claude == pytest.approx(2 * codex, abs=1)


def test_a_reload_keeps_the_places_of_the_list_and_the_patch(project, page, expect):
    project.config(r=routine(write(), check("false")))
    project.script({"shell": "seq 400 > long"})
    oldest = copy_run(project, run_id(project, "r"), 90)[0]
    with studio_in(project) as studio:
        studio.open(page, f"runs/{oldest}?older=50&tab=patch")
        expect(page.locator(".entry[aria-current]")).to_be_in_viewport()
        line = page.locator("ins").get_by_text("300", exact=True)
        line.scroll_into_view_if_needed()
        page.reload()
        expect(line).to_be_in_viewport()
        expect(page.locator(".entry[aria-current]")).to_be_in_viewport()

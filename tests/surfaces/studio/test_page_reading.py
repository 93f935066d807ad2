"""Reading steps, patches, forks and the config on Studio's page, in headless Chromium."""

import shutil

import pytest

from chit.surfaces.words import dollars
from tests.support.jobs import EDIT, makes, release, task
from tests.support.project import REPOSITORY
from tests.support.real_agents import RealAgents
from tests.support.routines import check, loop, read, review, routine, write
from tests.surfaces import forked
from tests.surfaces.studio.driver import button, confirm, launch, node, run_id, studio_in

pytestmark = pytest.mark.slow

WAIT = 'until test -e "$FAKE_AGENT/check.go"; do sleep .05; done'


def test_a_review_that_says_no_is_not_met_as_soon_as_it_replies(project, page, expect):
    project.config(r=loop(write(), review(), check("sleep 60")))
    project.script({"match": "REVIEW", "json": {"passed": False}}, {"write": {"a": "a"}})
    with studio_in(project) as studio, project.spawn("run", "r") as run:
        try:
            page.goto(studio.url)
            expect(node(page, "review").get_by_label("not met")).to_be_visible()
            button(page, "Stop run").click()
            confirm(page)
            expect(page.get_by_role("status")).to_have_text("cancelled")
        finally:
            run.kill()
        page.locator(".row", has_text="not met").click()
        expect(page.locator(".step")).to_contain_text("review.passed is false, not true")


def test_a_checks_output_shows_as_it_comes_and_is_read_from_its_end(project, page, expect):
    script = rf"""
        for n in $(seq 2000); do printf '\033[32mpassed\033[0m %0300d\n' $n; done
        printf '10%%\r100%%\r\n'; echo half way >&2
        {WAIT}
        printf '\033[31mthe real error\033[0m' >&2; exit 1
    """
    project.commit({"check.sh": script})
    project.config(r=routine(write(), check("sh check.sh")))
    with studio_in(project) as studio, project.spawn("run", "r") as run:
        try:
            page.goto(studio.url)
            page.locator(".row", has_text="verify").click()
            output = page.locator(".step .output")
            expect(output).to_contain_text("half way")
            expect(page.locator(".step .badge")).to_have_text("running")
            release("check")
            expect(output).to_contain_text("the real error")
            assert run.wait(60) == 1
        finally:
            run.kill()
        shown = output.inner_text()
        assert "x1b" not in shown and "\n100%\n" in shown
        frame, text = output.bounding_box(), output.locator("pre").bounding_box()
        assert text["y"] + text["height"] <= frame["y"] + frame["height"] <= 900
        assert frame["width"] > 700 and output.evaluate("box => box.scrollWidth <= box.clientWidth")
    assert not list(project.root.glob(".chit/runs/*/*printing*"))


def test_a_file_of_a_patch_is_scrolled_to_and_a_rename_is_one_file(project, page, expect):
    project.commit({"old name": "".join(f"line {n}\n" for n in range(20))})
    project.config(r=routine(write()))
    project.script({"shell": "for n in $(seq 8); do seq $n 40 > f$n; done; mv 'old name' new"})
    id = run_id(project, "r")
    with studio_in(project) as studio:
        studio.open(page, f"runs/{id}?tab=patch")
        expect(page.locator(".changes a").last).to_contain_text("old name → new")
        page.locator(".changes a", has_text="f8").click()
        expect(page.locator(".diff h3", has_text="f8")).to_be_in_viewport()
        expect(page.locator(".diff")).to_have_count(9)
        expect(page.locator("del")).to_have_count(0)


def test_items_are_a_grid_that_can_be_narrowed(project, page, expect):
    run_id(project, "r", forked.migration(project, 7))
    with studio_in(project) as studio:
        page.goto(studio.url)
        page.locator(".tabs").get_by_role("link", name="Items").click()
        expect(page.locator(".cell strong")).to_have_text([f"m{n}" for n in range(1, 8)])
        page.get_by_role("link", name="1 failed").click()
        expect(page.locator(".cell strong")).to_have_text(["m3"])
        page.locator(".cell").press("Enter")
        expect(page.locator(".step ins")).to_have_text("broken")


def test_the_config_says_of_agents_what_inspect_does(project, page, expect):
    strong = {"adapter": "claude", "model": "opus", "effort": "high"}
    role = {
        "agent": "strong",
        "instructions": "Be careful.",
        "session": "stateless",
        "permissions": {"filesystem": "write"},
    }
    project.global_config({"profiles": {"strong": strong}, "roles": {"author": role}})
    inner = routine(write()) | {"agents": {"writer": {"role": "author", "shell": True}}}
    project.config(inner=inner, outer=routine({"id": "work", "routine": "inner"}))
    said = project.chit("inspect", "outer", "--json").json["routines"]["inner"]["agents"]["writer"]
    assert (said["profileLayer"], said["roleLayer"]) == ("global", "global")
    with studio_in(project) as studio:
        studio.open(page, "runs?config=open")
        page.locator("summary", has_text="outer").press("Enter")
        expect(page.locator(".agent .line > span")).to_have_text(
            [
                "inner: writer",
                "claude:opus",
                "profile strong global",
                "role global",
                "effort high",
                "read-write",
                "shell",
            ]
        )


def test_the_config_badge_follows_the_file(project, page, expect):
    project.global_config({"profiles": {"claude": "claude:haiku"}})
    project.config(r=routine(read("a")))
    sound = project.read("chit.config.json")
    with studio_in(project) as studio:
        page.goto(studio.url)
        opener = page.locator(".bar > .button")
        expect(page.get_by_text("No runs yet")).to_be_visible()
        project.write({"chit.config.json": sound[:-5]})
        expect(opener).to_have_text("Config1 error")
        opener.click()
        expect(page.get_by_role("dialog")).to_contain_text("no entry is known to be in force")
        expect(page.locator("summary")).to_have_count(0)
        page.keyboard.press("Escape")
        project.write({"chit.config.json": sound})
        expect(opener).to_have_text("Config")


def test_a_routine_that_never_ran_has_a_graph_that_can_be_read(project, page, expect):
    shutil.copytree(REPOSITORY / "examples", project.root, dirs_exist_ok=True)
    inspected = project.chit("inspect", "fix", "--json").json
    with studio_in(project) as studio:
        page.set_viewport_size({"width": 1280, "height": 800})
        studio.open(page, "routines/fix")
        expect(page.locator("main")).to_contain_text(inspected["digest"])
        expect(page.locator("main")).to_contain_text(f"{inspected['worstCase']['calls']} calls")
        expect(node(page, "repair/build")).to_be_visible()
        clipped = "box => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight"
        assert not page.locator(".canvas").evaluate(clipped)
        size = "text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a"
        assert page.locator("text.note").first.evaluate(size) >= 11
        assert studio.get("routines/chit.config.json", 409)


def test_at_380_px_rows_keep_their_cost_and_nothing_spills(project, page, expect):
    project.config(edit=EDIT)
    project.script(makes("a"), makes("a-task-with-a-long-name", status=400))
    id = launch(project, "batch", {"tasks": [task("a"), task("a-task-with-a-long-name")]})
    with studio_in(project) as studio:
        page.set_viewport_size({"width": 380, "height": 800})
        run = studio.get(f"jobs/{id}")["states"]["a"]["key"]
        for address in (f"batches/{id}", f"runs/{run}", "stats"):
            studio.open(page, address)
            expect(
                page.locator("main :is(.figure, td)", has_text="$0.01").first
            ).to_be_in_viewport()
            for pane in (".kinds", "main"):
                assert page.locator(pane).evaluate("pane => pane.scrollWidth <= pane.clientWidth")
            heights = {row.bounding_box()["height"] for row in page.locator("summary").all()}
            assert len(heights) <= 1


def test_the_real_claudes_and_codexs_activity_cost_and_failure(project, page, expect, tmp_path):
    project.config(
        r=routine(write(), read("look", "{{ diff }}"), read("judge", "{{ steps.look.output }}"))
    )
    RealAgents(tmp_path / "model").chit(
        project,
        ["run", "r", "--json"],
        {"match": "BUILD", "steps": [{"write": "made.txt", "content": "x\n"}]},
        {"match": "LOOK", "steps": [{"shell": "cat made.txt"}]},
        {"match": "JUDGE", "status": 400, "message": "no such model <b>here</b>"},
        code=1,
    )
    claude = project.chit("trace", "--json").json["steps"][0]
    with studio_in(project) as studio:
        page.goto(studio.url)
        expect(page.locator("main > .notice").first).to_contain_text("no such model <b>here</b>")
        panel = page.locator(".step")
        page.locator(".row", has_text="build").click()
        expect(panel.locator("section", has_text="Activity")).to_contain_text("made.txt")
        expect(panel.locator(".facts")).to_contain_text(dollars(claude["usage"]["costUsd"]))
        page.locator(".row", has_text="look").click()
        expect(panel.locator("section", has_text="Activity")).to_contain_text("cat made.txt")
        expect(panel.locator(".facts")).to_contain_text("240 tokens, cost unknown")
        page.locator(".row", has_text="judge").click()
        expect(panel.locator(".notice")).to_contain_text("no such model")

"""Studio's views on a large project, against the same on one a tenth of its size.

A view's time is from opening its address in Chromium until it is drawn, with a server that has not
been asked for that view before.
"""

import shutil
import statistics
import subprocess
from contextlib import contextmanager
from functools import partial

from tests.bench.forks import each_command, each_project
from tests.bench.harness import Figure, clone_runs, edit, timed
from tests.surfaces.studio.driver import Studio

ROUNDS = 5
DRAWN = """selector => new Promise(done => {
  const look = () =>
    document.querySelector(selector) ? setTimeout(done) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""


@contextmanager
def served(bench, root):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([bench.chit, "studio"], cwd=root, env=bench.env, **pipes) as process:
        try:
            yield Studio(process)
        finally:
            process.kill()


def opening_times(bench, browser, root, views):
    """The first view is the one at the printed address."""
    with served(bench, root) as studio, browser.new_context() as context:

        def show(page, address, selector):
            page.goto(f"http://127.0.0.1:{studio.port}/#/{address}" if address else studio.url)
            page.evaluate(DRAWN, selector)

        times = []
        for address, selector in views.values():
            with context.new_page() as page:
                times.append(timed(partial(show, page, address, selector)))
        return times


def compared(bench, roots, size, views):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        rounds = [
            [opening_times(bench, browser, root, views) for root in roots] for _ in range(ROUNDS)
        ]
    for index, name in enumerate(views):
        small, large = (statistics.median(each[side][index] for each in rounds) for side in (0, 1))
        yield Figure(f"Studio with {size}: {name}", "a tenth as many", large, small, 2)


def studio_runs(bench):
    roots = []
    for count in (1_000, 10_000):
        roots.append(root := bench.project(r=edit()))
        bench.run(bench.chit, "run", "r", "Write.\ndo:echo x > made\n", cwd=root)
        clone_runs(root, count)
    views = {
        "the first page": ("", ".row"),
        "a search": ("runs?q=write", "mark"),
        "what waits": ("waiting", ".entry"),
        "stats": ("stats", ".bars"),
    }
    yield from compared(bench, roots, "10,000 runs", views)


def studio_branches(bench):
    roots = []
    for count in (100, 1_000):
        roots.append(root := each_project(bench, ":", files=50))
        bench.run(*each_command(bench, count), cwd=root)
    views = {
        "the first page": ("", "main:has(.row):has(.buttons)"),
        "the grid": ("runs/last?tab=fork", ".cell"),
        "an item": ("runs/last?step=port@1.50", "#app:has(.row) .step ins"),
        "the patch": ("runs/last?tab=patch", "ins"),
    }
    yield from compared(bench, roots, "1,000 branches", views)

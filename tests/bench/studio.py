"""Studio's views on a large project, against the same on one a tenth of its size."""

import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial

from tests.bench.forks import each_command, each_project
from tests.bench.harness import Figure, clone_runs, edit, medians, timed
from tests.surfaces.studio.driver import Studio


@contextmanager
def served(bench, root):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([bench.chit, "studio"], cwd=root, env=bench.env, **pipes) as process:
        try:
            yield Studio(process)
        finally:
            process.kill()


def compared(bench, roots, size, views):
    """The first answer, which reads the records, and then the view that has grown the most."""
    firsts, figures = [], []
    with ExitStack() as stack:
        asks = []
        for root in roots:
            asks.append(partial(ask, stack.enter_context(served(bench, root))))
            firsts.append(timed(partial(asks[-1], views[0])))
        for view in views:
            small, large = medians(*(partial(each, view) for each in asks), rounds=41)
            figures.append(Figure(f"Studio, {size}: `{view}`", "a tenth as many", large, small, 2))
    yield Figure(f"Studio, {size}: the first answer", "a tenth as many", *firsts[::-1], 10)
    yield from figures


def ask(studio, view):
    assert studio.request(f"/api/{view}").status == 200


def studio_runs(bench):
    roots = []
    for count in (1_000, 10_000):
        roots.append(root := bench.project(r=edit()))
        bench.run(bench.chit, "run", "r", "Write.\ndo:echo x > made\n", cwd=root)
        clone_runs(root, count)
    views = ["runs", "runs?from=900", "runs?q=write", "runs?q=nowhere", "waiting", "stats"]
    yield from compared(bench, roots, "10,000 runs", views)


def studio_branches(bench):
    roots = []
    for count in (100, 1_000):
        roots.append(root := each_project(bench, ":", files=50))
        bench.run(*each_command(bench, count), cwd=root)
    views = ["", "/next", "/steps", "/step?step=port@1", "/fork?fork=port@1", "/patch"]
    views = [*(f"runs/last{view}" for view in views), "runs", "waiting"]
    yield from compared(bench, roots, "1,000 branches", views)

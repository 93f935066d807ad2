"""Short ways to run checks and to see what they did."""

import os
from collections import Counter
from pathlib import Path

from tests.support.routines import check, routine, write


def run(project, *flags, code=0, **options):
    """The result of the routine `r`."""
    return project.chit("run", "r", "--json", *flags, code=code, **options).json


def after(project, edit, command, *flags, code=0, env=None, **keys):
    """The result of a writer that runs one shell line, and a check that runs another."""
    project.config(r=routine(write(), check(command), **keys))
    project.script({"shell": edit})
    return run(project, *flags, code=code, env=env)


def said(project):
    """What the last command of the last check printed."""
    steps = project.chit("trace", "--json").json["steps"]
    return [step for step in steps if "checks" in step][-1]["checks"][-1].get("output", "")


_given = Counter()
"""How many lines of each log have been given. Emptying it could lose one that is being written."""


def log(words):
    """A shell line that adds to what `logged` gives."""
    return f'echo {words} >> "$FAKE_AGENT/log"'


def logged():
    """The lines since it was last asked."""
    path = Path(os.environ["FAKE_AGENT"], "log")
    lines = path.read_text().split("\n")[_given[path] : -1] if path.exists() else []
    _given[path] += len(lines)
    return lines


def changed(result):
    return [change["path"] for change in result["changes"]]

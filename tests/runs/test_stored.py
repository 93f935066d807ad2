"""What an earlier chit stored still opens. Add a run here for each format; never edit one."""

import json
import shutil
from pathlib import Path

import pytest

STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("run", STORED, ids=lambda run: run.name)
def test_a_stored_run_is_shown_and_resumed(project, run):
    shutil.copytree(run, project.root / ".chit/runs" / run.name)
    assert "café" in project.chit("trace").stdout
    assert project.chit("resume", "--answer", "yes").stdout == "Stored and read back.\n"


def test_a_newer_format_is_refused_by_name(project):
    run = shutil.copytree(STORED[0], project.root / ".chit/runs/run-newer")
    (run / "program.json").write_text(json.dumps({"format": 999}))
    assert "newer chit" in project.chit("resume", code=1).stderr

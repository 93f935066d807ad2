"""What a writer changes and the patch cannot carry is named and saved, and holds nothing back."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.crashes import DRIVER
from tests.support.project import eventually
from tests.support.routines import check, loop, routine, write

FILES = {".gitignore": "lib\ndist\nnode_modules\n", "node_modules/a/index.js": ""}


@pytest.mark.parametrize("path", ["lib/util.py", "node_modules/a/index.js"])
def test_work_that_the_patch_cannot_carry_is_named_and_saved(project, path):
    project.commit(FILES)
    project.config(r=routine(write(), check("mkdir dist && touch dist/built")))
    project.script(
        {"write": {"app.py": "", path: "fixed", ".mypy_cache/a": "", ".mypy_cache/.gitignore": "*"}}
    )
    result = project.chit("run", "r", "--auto-apply", "--json").json
    assert (result["stranded"], result["patch"]) == ([path], "applied")
    assert project.read(f".chit/runs/{result['runId']}/left-out/{path}") == "fixed"
    assert path in project.chit("status").stdout
    assert project.chit("cleanup", "--older-than", "0s", "--json").json["removed"] == []


@pytest.mark.parametrize(
    ("edit", "stranded"),
    [
        ("mkdir lib; echo a > lib/a", ["lib/a"]),
        ("rm -r node_modules/a", ["node_modules/a/index.js"]),
        ("mkdir lib; mv helpers lib/", ["lib/helpers/a"]),
        ("rm dist/made", ["dist/made"]),
        ("touch dist/venv/patched", ["dist/venv/patched"]),
    ],
    ids=["a new file", "a deletion", "a move", "of the set-up's", "a venv"],
)
def test_any_change_of_a_writers_counts(project, edit, stranded):
    project.commit(FILES | {"helpers/a": ""})
    setup = "mkdir -p dist/venv && touch dist/made dist/venv/pyvenv.cfg dist/venv/CACHEDIR.TAG"
    project.config(r=routine(write(), sandbox={"setup": [setup]}))
    project.script({"shell": edit})
    assert project.chit("run", "r", "--json").json["stranded"] == stranded


def test_what_a_check_did_or_a_writer_took_back_does_not_count(project):
    project.commit(FILES)
    verify = "mkdir -p dist && touch dist/built && rm -f node_modules/a/index.js && test -e done"
    project.config(r=loop(write("build", "{{ iteration }}"), check(verify)))
    project.script(
        {"match": "BUILD 1", "write": {"lib/kept": "", "lib/scratch": ""}},
        {"write": {"done": "", ".gitignore": "dist\nnode_modules\n"}, "shell": "rm lib/scratch"},
    )
    result = project.chit("run", "r", "--auto-apply", "--json").json
    assert result["stranded"] == [] and (project.root / "lib/kept").exists()
    assert project.chit("cleanup", "last", "--json").json["removed"]


def test_what_a_check_builds_alike_does_not_count(project):
    project.commit(FILES)
    build = "mkdir -p dist; echo built | tee dist/same > dist/edited"
    project.config(r=routine(write(), check(build)))
    project.script({"shell": f"{build}; echo mine > dist/edited"})
    assert project.chit("run", "r", "--json").json["stranded"] == ["dist/edited"]


def test_an_earlier_writers_file_counts_once_it_is_ignored(project):
    project.config(r=routine(write("make"), write("hide")))
    project.script(
        {"match": "MAKE", "write": {"util.py": ""}}, {"write": {".gitignore": "util.py"}}
    )
    assert project.chit("run", "r", "--json").json["stranded"] == ["util.py"]


def test_a_build_does_not_crowd_out_a_file_written_by_hand(project):
    project.commit(FILES)
    project.config(r=routine(write()))
    project.script({"write": {f"dist/{n}": "" for n in range(250)} | {"lib/util.py": "mine"}})
    result = project.chit("run", "r", "--json").json
    assert project.read(f".chit/runs/{result['runId']}/left-out/lib/util.py") == "mine"
    assert "rest were not saved" in result["notes"][0]


@pytest.mark.parametrize("after", ["attempt", "kept"])
def test_they_are_found_if_chit_is_killed_after_the_writer(project, after):
    project.commit(FILES)
    project.config(r=routine(write(), check("! grep fixed node_modules/a/index.js")))
    project.script({"write": {"app.py": "", "node_modules/a/index.js": "fixed"}})
    command = [sys.executable, "-c", DRIVER, f"kill at {after}", "1", "run", "r", "--auto-apply"]
    assert subprocess.run(command, cwd=project.root).returncode == -signal.SIGKILL
    result = project.chit("resume", "--json").json
    assert (result["status"], result["stranded"]) == ("converged", ["node_modules/a/index.js"])
    assert len(project.calls()) == 1 and (project.root / "app.py").exists()


def test_they_are_found_if_chit_is_killed_during_the_writer(project):
    project.commit(FILES)
    project.config(r=routine(write(), check("test ! -e lib/a")))
    cut_off = {"times": 1, "shell": 'mkdir lib; touch lib/a "$HOME/made"; sleep 60'}
    project.script(cut_off, {"write": {"app.py": ""}})
    with project.fork("run", "r") as run:
        eventually(Path.home().joinpath("made").exists)
        run.kill()
    assert project.chit("resume", "--json").json["stranded"] == ["lib/a"]

"""What a run costs in disk and memory, and that a cleanup gives the disk back."""

import os
import random
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from chit.runtime.workspace.repository import keeping
from tests.support.jobs import await_call, held, release
from tests.support.kills import is_killed_at
from tests.support.project import Project
from tests.support.routines import PASS, check, loop, review, write

MB = 1 << 20
# The real command, which then prints its own peak memory and that of its largest child, in MB.
MEASURED = """
import atexit, resource, sys
from chit.surfaces.cli.app import main

def report():
    own = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(int(own.split()[1]) >> 10, children >> 10, file=sys.stderr)

atexit.register(report)
main()
"""


def size(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum(path.stat().st_size for path in files)


def left_of_runs(project):
    cache = Path.home() / ".cache/chit"
    found = [*cache.glob("sandboxes/*/"), *cache.glob("running/*")]
    for pattern in ("runs/*", "unfinished/*", "kept/*", "objects/??", "objects/pack/*"):
        found += (project.root / ".git/chit").glob(pattern)
    return found + project.git("for-each-ref", "refs/chit").splitlines()


@pytest.mark.slow
def test_a_large_untracked_file_is_named_and_its_space_is_given_back(project):
    before = size(project.root / ".git")
    for seed in range(2):
        project.write({"data.bin": random.Random(seed).randbytes(21 * MB)})
        assert "data.bin (21 MB)" in project.chit("run", "two").text
    assert size(project.root / ".git/objects") < before
    project.chit("cleanup", "last", "--discard")
    assert 21 * MB < size(project.root / ".git") < 22 * MB
    project.chit("cleanup", "last", "--discard")
    assert not left_of_runs(project)
    assert size(project.root / ".git", Path.home() / ".cache") < before + 1000


def test_nothing_is_collected_while_a_run_is_at_work(project):
    id = project.chit("run", "two", "--json").json["runId"]
    project.script(held("c"))
    with project.fork("run", "edit", "Make <c>") as child:
        await_call(project, "c")
        assert "until the next `chit cleanup`" in project.chit("cleanup", id, "--discard").stderr
        release("c")
        child.communicate()
    kept = len(list(project.root.glob(".git/chit/objects/??/*")))
    project.chit("cleanup")
    assert len(list(project.root.glob(".git/chit/objects/??/*"))) < kept
    project.chit("apply", "last")


def test_the_sandboxes_of_a_deleted_project_go_at_a_cleanup_elsewhere(project, tmp_path):
    project.git("clone", "-q", ".", other := tmp_path / "other")
    project.at(other).chit("run", "two")
    project.chit("cleanup")
    assert list(Path.home().glob(".cache/chit/sandboxes/*/0"))
    shutil.rmtree(other)
    project.chit("cleanup")
    assert not left_of_runs(project)


@pytest.mark.slow
def test_a_cleanup_that_is_killed_anywhere_is_finished_by_the_next(project, tmp_path):
    project.write({"draft": "Uncommitted."})
    for _ in range(2):
        project.chit("run", "two")
    project.chit("cleanup")
    saved = shutil.copytree(project.root, tmp_path / "saved", symlinks=True)
    command = ("cleanup", "--older-than", "0s", "--discard")
    for position in count(1):
        was_killed = is_killed_at(position, project, *command)
        project.chit(*command)
        assert not left_of_runs(project), position
        if not was_killed:
            break
        shutil.rmtree(project.root)
        shutil.copytree(saved, project.root, symlinks=True)
    assert position > 20


def peaks(project, *args):
    command = [sys.executable, "-c", MEASURED, *args]
    done = subprocess.run(
        command, cwd=project.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    assert done.returncode == 0, done.stderr
    return [int(word) for word in done.stderr.split()[-2:]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["a log that a check leaves", "a file that a writer edits"])
def test_a_large_file_takes_git_three_times_its_size_at_most_and_chit_none(project, tmp_path, kind):
    megabytes = int(os.environ.get("LARGE_MB", "60"))
    if kind == "a log that a check leaves":
        steps = write(), check(f"seq 999999999 | head -c {megabytes}M > big"), review()
        project.script({"match": "BUILD", "write": {"a": "a"}}, PASS)
    else:
        with (project.root / "big").open("wb") as file:
            file.writelines(random.Random(n).randbytes(MB) for n in range(megabytes))
        steps = write(), check("true"), review()
        project.script({"match": "BUILD", "shell": "echo more >> big; touch a z"}, PASS)
    project.config(r=loop(*steps))
    for command in ("run r", "trace --full", "trace --patch", "apply last --branch b"):
        own, git = peaks(project, *command.split())
        print(command, own, git)
        assert own < 100 and git < 3 * megabytes, command
    twin = project.at(shutil.copytree(project.root, tmp_path / "twin", symlinks=True))
    twin.git("apply", project.chit("result").json["patchPath"])
    own, git = peaks(project, "apply", "last")
    print("apply", own, git)
    assert own < 100 and git < 3 * megabytes
    assert twin.git("hash-object", "big") == project.git("hash-object", "big")
    project.chit("cleanup", "last", "--discard")
    assert not left_of_runs(project)


def test_a_discard_drops_the_snapshots_of_deleted_runs_and_no_other_worktrees(project, tmp_path):
    project.git("worktree", "add", "-q", other := tmp_path / "other")
    gone = project.chit("run", "two", "--json").json["runId"]
    project.at(other).chit("run", "two")
    shutil.rmtree(project.root / ".chit/runs" / gone)
    project.chit("cleanup", "--older-than", "0s", "--discard")
    assert not [each for each in left_of_runs(project) if gone in str(each)]
    project.at(other).chit("apply", "last")


def test_a_submodules_store_is_not_collected_while_it_is_in_use(project, tmp_path):
    source = Project(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", source.root, "lib")
    project.chit("run", "two")
    library = project.at(project.root / "lib")
    library.write({"new": "New."})
    with keeping.at_work(library.root):
        blob = library.stored("hash-object", "-w", "new")
        project.chit("cleanup")
        assert library.stored("cat-file", "blob", blob) == "New."

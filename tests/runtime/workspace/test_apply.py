"""Apply is all or nothing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from chit.base.errors import ChitError
from chit.runtime.workspace.apply import Conflict, apply, is_partly_applied, patch_state
from chit.runtime.workspace.repository.index import snapshot_checkout
from tests.runtime.workspace.sandbox.test_snapshots import sandbox_of
from tests.support.project import Project
from tests.support.routines import routine, write

BEFORE = {"edited": "1\n", "deep/deleted": "1\n", "other": "1\n"}
CHANGE = "echo 2 > edited; rm deep/deleted; mkdir -p new/in; echo 2 > new/in/added"


@pytest.fixture
def trees(project):
    project.commit(BEFORE | {".gitignore": ".chit\n"})
    old = snapshot_checkout(project.root)
    subprocess.run(CHANGE, shell=True, cwd=project.root, check=True)
    new = snapshot_checkout(project.root)
    project.git("checkout", ".")
    project.git("clean", "-qfd")
    return old, new


def test_unrelated_commits_and_dirty_files_are_no_obstacle(project, trees):
    project.commit({"later": ""})
    project.write({"other": "mine", "untracked": "mine"})
    (project.root / "edited").chmod(0o600)
    apply(project.root, *trees)
    assert [project.read(name) for name in ("edited", "other", "new/in/added")] == [
        "2\n",
        "mine",
        "2\n",
    ]
    assert (project.root / "edited").stat().st_mode & 0o777 == 0o600
    assert not (project.root / "deep").exists()


@pytest.mark.parametrize(
    "obstacle",
    [
        "echo 3 > edited",
        "rm edited",
        "chmod +x edited",
        "echo 3 > deep/deleted",
        "touch new",
        "mkdir -p new/in/added; touch new/in/added/mine",
        "mkdir -p new/in; echo 3 > new/in/added; echo new > .git/info/exclude",
        "mkdir ../outside; ln -s ../outside new",
    ],
)
def test_anything_in_the_way_stops_all_of_it(project, trees, obstacle):
    subprocess.run(obstacle, shell=True, cwd=project.root, check=True)
    before = snapshot_checkout(project.root)
    with pytest.raises(Conflict):
        apply(project.root, *trees)
    assert snapshot_checkout(project.root) == before
    assert not list(project.root.parent.glob("outside/*"))


def test_a_change_of_case_is_applied_once_where_both_names_lead_to_the_file(project, monkeypatch):
    project.commit({"button.js": "a\n", "ui/menu.js": "b\n"})
    with sandbox_of(project) as (sandbox, after):
        old = sandbox.snapshot()
        after("mv button.js Button.js; mv ui UI")
        new = sandbox.snapshot()

    def in_any_case(top, paths):
        on_disk = {str(file.relative_to(top)).lower() for file in top.rglob("*.js")}
        return [path for path in paths if path.lower() in on_disk]

    monkeypatch.setattr("chit.runtime.workspace.apply.files_among", in_any_case)
    assert [apply(project.root, old, new) for _ in range(2)] == [True, False]
    assert snapshot_checkout(project.root) == new


def test_what_filters_hide_from_git_is_not_lost(project):
    project.git("config", "filter.strip.clean", "grep -v ^OUT")
    project.config(r=routine(write()))
    project.commit(
        {
            ".gitattributes": "* text=auto\n*.nb filter=strip\n",
            "crlf": b"1\r\n",
            "a.nb": "1\nOUT mine\n",
        }
    )
    project.script({"shell": "echo 2 >> crlf; echo 2 >> a.nb"})
    project.chit("run", "r")
    assert "would destroy, in: a.nb" in project.chit("apply", "last", code=1).stderr
    project.write({"a.nb": "1\n"})
    project.chit("apply", "last")
    assert (project.root / "crlf").read_bytes() == b"1\r\n2\r\n"


def test_a_failure_among_the_renames_is_rolled_back(project, trees, monkeypatch):
    replace = Path.replace

    def fail_last(self, target):
        if target.name == "added":
            raise OSError("No space left on device")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", fail_last)
    with pytest.raises(ChitError, match="nothing was applied"):
        apply(project.root, *trees)
    assert snapshot_checkout(project.root) == trees[0]
    assert not (project.root / "new").exists()


def test_a_file_saved_while_apply_prepares_is_not_overwritten(project, trees, monkeypatch):
    def save(*_):
        project.write({"edited": "mine"})

    monkeypatch.setattr("chit.runtime.workspace.apply._respect_unseen", save)
    with pytest.raises(Conflict):
        apply(project.root, *trees)
    assert project.read("edited") == "mine"


def apply_with(project, trees, fault):
    """The exit code of a process, with a second thread, that does that after the first rename."""
    program = f"""
import os, pathlib, signal, sys, threading, time
from chit.runtime.workspace.apply import apply
rename = pathlib.Path.rename
def faulty(*paths):
    rename(*paths)
    {fault}
pathlib.Path.rename = faulty
signal.signal(signal.SIGINT, lambda *_: os._exit(130))
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
apply(pathlib.Path.cwd(), *sys.argv[1:])
"""
    return subprocess.run([sys.executable, "-c", program, *trees], cwd=project.root).returncode


def test_an_apply_that_was_killed_half_way_says_so_and_is_finished(project, trees):
    assert not is_partly_applied(project.root, *trees)
    assert apply_with(project, trees, "os.kill(os.getpid(), signal.SIGKILL)") == -9
    assert is_partly_applied(project.root, *trees)
    assert apply(project.root, *trees)
    assert snapshot_checkout(project.root) == trees[1]
    assert not is_partly_applied(project.root, *trees)
    assert not apply(project.root, *trees)


def test_a_signal_waits_for_the_last_rename(project, trees):
    assert apply_with(project, trees, "os.kill(os.getpid(), signal.SIGINT); time.sleep(0.2)") == 130
    assert snapshot_checkout(project.root) == trees[1]


def test_a_rollback_that_fails_too_is_not_called_nothing(project, trees, monkeypatch):
    replace = Path.replace

    def fail_after_one(self, target):
        if project.read("edited") == "2\n":
            raise OSError("Input/output error")
        return replace(self, target)

    with monkeypatch.context() as patched, pytest.raises(ChitError, match="partly applied"):
        patched.setattr(Path, "replace", fail_after_one)
        apply(project.root, *trees)
    apply(project.root, *trees)
    assert snapshot_checkout(project.root) == trees[1]


def test_what_is_applied_is_on_disk(project, trees, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    apply(project.root, *trees)
    touched = (".", "edited", "new", "new/in", "new/in/added")
    assert {(project.root / name).stat().st_ino for name in touched} <= synced


@pytest.mark.parametrize("change", ["rm out/b", "mv out/b out/n", "echo 2 > out/b"])
def test_a_change_outside_a_sparse_checkout_waits_until_it_is_inside(project, change):
    project.commit({"in/a": "1", "out/b": "1", ".gitignore": ".chit\n"})
    project.git("sparse-checkout", "set", "in")
    with sandbox_of(project) as (sandbox, after):
        old, _, new = sandbox.snapshot(), after(change), sandbox.snapshot()
    assert patch_state(project.root, old, new) == "conflicts"
    with pytest.raises(Conflict, match="outside your sparse checkout: out/b"):
        apply(project.root, old, new)
    project.git("sparse-checkout", "add", "out")
    apply(project.root, old, new)
    assert snapshot_checkout(project.root) == new


def test_the_removal_of_a_submodule_is_not_half_applied(project, tmp_path):
    library = Project(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, "lib")
    with sandbox_of(project) as (sandbox, after):
        old, _, new = sandbox.snapshot(), after("rm -r lib .gitmodules"), sandbox.snapshot()
    with pytest.raises(Conflict, match="submodule: lib"):
        apply(project.root, old, new)
    assert (project.root / ".gitmodules").exists()


@pytest.mark.parametrize(("dirty", "commits"), [("other", 1), ("edited", 2)])
def test_a_branch_has_uncommitted_work_only_if_the_change_builds_on_it(project, dirty, commits):
    project.config(r=routine(write()))
    project.commit(BEFORE)
    project.write({dirty: "mine\n", "private-notes": ""})
    project.script({"shell": CHANGE})
    project.chit("run", "r")
    project.chit("apply", "last", "--branch", "b")
    assert project.git("rev-list", "--count", "main..b") == str(commits)
    assert "private-notes" not in project.git("ls-tree", "b")
    assert project.git("diff", "--name-only", "b~", "b").split() == [
        "deep/deleted",
        "edited",
        "new/in/added",
    ]
    for name in ("b", "main", "a..b"):
        assert "choose another" in project.chit("apply", "last", "--branch", name, code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("full_for", ["apply", "run"])
def test_a_disk_that_really_fills(project, tmp_path, full_for):
    """The checkout, its runs and its sandbox share a small file system."""
    project.config(r=routine(write(), write("more")))
    project.commit(BEFORE)
    fill = f"cat /dev/zero > {tmp_path}/disk/filler"
    work = f"{CHANGE}; head -c 300000 /dev/urandom > big"
    project.script(
        {"match": "BUILD", "shell": f"{work}; {fill}" if full_for == "run" else work}, {}
    )
    steps = {
        "apply": f"chit run r; {fill} || truncate -s -100K ../filler; chit apply last && exit 9",
        "run": "chit run r && exit 9; rm ../filler; chit resume",
    }
    script = f"""
        mkdir ../disk; mount -t tmpfs -o size=8m none ../disk; cp -a . ../disk/p; cd ../disk/p
        export XDG_CACHE_HOME={tmp_path}/disk/cache
        {steps[full_for]}
        test -z "$(git status --porcelain)"
        rm -f ../filler; chit apply last; test $(wc -c < big) = 300000
    """
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-ec", script], cwd=project.root, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stdout + done.stderr
    assert len(project.calls()) == 2

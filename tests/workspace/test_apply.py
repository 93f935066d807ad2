"""Apply is all or nothing."""

import subprocess
from pathlib import Path

import pytest

from chit.errors import ChitError
from chit.workspace.apply import Conflict, apply
from chit.workspace.index import snapshot_checkout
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

    monkeypatch.setattr("chit.workspace.apply._respect_unseen", save)
    with pytest.raises(Conflict):
        apply(project.root, *trees)
    assert project.read("edited") == "mine"


def test_an_apply_that_was_killed_half_way_is_finished(project, trees):
    project.write({"edited": "2\n"})
    apply(project.root, *trees)
    assert snapshot_checkout(project.root) == trees[1]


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
@pytest.mark.parametrize("flags", [[], ["--skip-smudge"]])
def test_lfs_content_arrives_even_after_a_prune(project, flags):
    project.git("lfs", "install", *flags)
    project.config(r=routine(write()))
    project.commit({".gitattributes": "*.dat filter=lfs diff=lfs -text\n", "old.dat": "old"})
    project.script({"write": {"old.dat": "edited", "new.dat": "new"}})
    project.chit("run", "r")
    project.chit("cleanup")
    project.git("lfs", "prune")
    project.chit("apply", "last")
    assert (project.read("old.dat"), project.read("new.dat")) == ("edited", "new")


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

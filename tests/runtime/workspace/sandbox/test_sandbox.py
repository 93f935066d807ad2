"""The patch is exactly what was done in the sandbox, and the user's repository is left alone."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.project import Project, write_files
from tests.support.routines import PASS, check, loop, patch, review, routine, write

AWKWARD = r"""
printf '\0\1\377' > binary; printf 'caf\351\n' >> latin1; printf 'a\r\nb\r\n' >> crlf
chmod +x README.md; ln -s nowhere link; mv moved renamed; mkdir sub; echo new > sub/new.txt
echo 1 > 'a b é'; echo 2 > 'new
line'; echo 3 > ':(glob)*'; rm file; mkdir file; echo 4 > file/in; rm -r folder; echo 5 > folder
"""
START = {"latin1": b"\xe9\n", "crlf": b"x\r\n", "moved": "m\n", "file": "f", "folder/in": "f"}


def files(root):
    """Every file outside .git and .chit, with its content and whether it can be run."""
    paths = (p for p in root.rglob("*") if not {".git", ".chit"} & set(p.relative_to(root).parts))
    return {
        str(p.relative_to(root)): p.readlink()
        if p.is_symlink()
        else (p.read_bytes(), p.stat().st_mode & 0o100)
        for p in paths
        if p.is_symlink() or p.is_file()
    }


def doing(project, shell, *checks, code=0, **options):
    """The result of a run whose writer runs that shell line."""
    project.config(r=routine(write(), *map(check, checks)))
    project.script({"shell": shell})
    return project.chit("run", "r", "--json", code=code, **options).json


def changed(result):
    return [change["path"] for change in result["changes"]]


@pytest.mark.parametrize("hostile", [False, True], ids=["default settings", "hostile settings"])
def test_the_patch_and_apply_are_byte_exact(project, tmp_path, hostile):
    project.config(r=routine(write()))
    project.commit(START | {".gitattributes": "* diff=upper\n"})
    if hostile:
        settings = "diff.noprefix=true color.ui=always diff.external=false diff.context=0"
        settings += " diff.upper.textconv=rev apply.whitespace=fix core.splitIndex=true"
        settings += " status.showUntrackedFiles=no core.ignoreStat=true commit.gpgSign=true"
        for setting in settings.split():
            project.git("config", *setting.split("="))
    by_hand, by_git = (shutil.copytree(project.root, tmp_path / name) for name in ("hand", "git"))
    subprocess.run(["sh", "-ec", AWKWARD], cwd=by_hand, check=True)
    index = (project.root / ".git/index").read_bytes()
    result = doing(project, AWKWARD)
    assert files(project.root) == files(by_git)
    project.chit("apply", "last")
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn", project.root / result["patchPath"]],
        cwd=by_git,
        check=True,
    )
    assert files(project.root) == files(by_hand) == files(by_git)
    assert (project.root / ".git/index").read_bytes() == index
    assert project.chit("apply", "last", code=1).stderr.count("applied already") == 1


def test_autocrlf_files_keep_their_line_ends(project):
    project.git("config", "core.autocrlf", "true")
    project.commit({"a.txt": b"one\r\n"})
    assert doing(project, r"printf 'two\r\n' >> a.txt")["changes"][0]["deletions"] == 0
    project.chit("apply", "last")
    assert (project.root / "a.txt").read_bytes() == b"one\r\ntwo\r\n"


def test_the_base_is_the_working_tree_as_the_user_sees_it(project):
    project.commit({"gone": "", "assumed": "old", "skipped": "old"})
    project.git("update-index", "--assume-unchanged", "assumed")
    project.git("update-index", "--skip-worktree", "skipped")
    project.git("config", "status.showUntrackedFiles", "no")
    (project.root / "gone").unlink()
    project.write(dict.fromkeys(("README.md", "untracked", "assumed", "skipped"), "new"))
    seen = 'test ! -e gone && test "$(cat README.md untracked assumed skipped)" = newnewnewnew'
    assert changed(doing(project, "echo x > a", seen + " && git status -s | grep -qx 'A  a'")) == [
        "a"
    ]


def test_a_repository_with_no_commit_and_no_identity_works(project):
    shutil.rmtree(project.root / ".git")
    (Path.home() / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    project.git("init", "-q")
    doing(project, "echo x > a")
    project.chit("apply", "last")
    assert project.read("a") == "x\n"


@pytest.mark.parametrize("kind", ["linked worktree", "shallow", "sparse", "sha256"])
def test_other_kinds_of_checkout(project, tmp_path, kind):
    project.commit({"in/a": "a", "out/b": "b"})
    other = tmp_path / "other one"
    if kind == "linked worktree":
        project.git("worktree", "add", "-q", "--detach", other)
    elif kind == "sha256":
        project.git("init", "-q", "--object-format=sha256", other)
        write_files(other, {"in/a": "a", "out/b": "b"})
    else:
        project.git("clone", "-q", "--depth=1", project.root.as_uri(), other)
    project.root = other
    if kind == "sparse":
        project.git("sparse-checkout", "set", "--sparse-index", "in")
    assert changed(
        doing(
            project,
            "echo x > in/a",
            "test -e out/b && git log --all && git diff --cached | grep -q +x",
        )
    ) == ["in/a"]
    project.chit("apply", "last")
    assert project.read("in/a") == "x\n"


def test_what_an_agent_does_with_git_stays_in_the_sandbox_and_hides_nothing(project):
    project.config(r=loop(write(), review(), changePolicy={"deniedChangedPaths": ["b"]}))
    project.commit()
    before = project.git("config", "--local", "-l"), project.git("log", "--all", "--oneline")
    git = "echo s >> README.md; git stash; git switch -c mine; git config a.b c; git tag t"
    project.script(PASS, {"shell": f"{git}; echo 1 > b; git add b; git commit -m b; echo 2 > c"})
    result = project.chit("run", "r", "--json", code=1).json
    assert (changed(result), result["changePolicyViolation"]["unexpectedFiles"]) == (
        ["b", "c"],
        ["b"],
    )
    assert "+1" in project.calls()[1]["prompt"]
    assert (
        project.git("config", "--local", "-l"),
        project.git("log", "--all", "--oneline"),
    ) == before
    assert (
        project.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags", "refs/stash")
        == "refs/heads/main"
    )


@pytest.mark.parametrize(
    "mischief",
    [
        "mkdir node_modules; touch node_modules/x",
        "rm .git; git init",
        "rm .git",
        'touch "$(git rev-parse --git-dir)/index.lock"',
        "git update-index --assume-unchanged README.md",
    ],
)
def test_the_work_is_captured_whatever_happens_to_git(project, mischief):
    assert changed(doing(project, f"{mischief}; echo x >> README.md")) == ["README.md"]


def test_the_files_of_a_nested_repository_are_captured(project):
    commit = "git init one; echo 1 > one/a; git -C one add a; git -C one commit -m a"
    result = doing(project, f"{commit}; git init two; echo 2 > two/a")
    assert changed(result) == ["one/a", "two/a"]
    assert sorted(result["leftOut"]) == ["one/.git/", "two/.git/"]


def test_an_empty_repository_in_the_checkout_does_not_stop_a_run(project):
    project.git("init", "-q", "scratch")
    assert changed(doing(project, "touch a")) == ["a"]


def test_a_tracked_file_named_like_litter_is_still_tracked(project):
    project.commit({".coverage": "old"})
    assert changed(doing(project, "echo new > .coverage")) == [".coverage"]


def test_nothing_of_an_earlier_run_shows(project):
    project.commit({".gitignore": "*.log\n", "sub/a": "a"})
    mess = "echo x > README.md; touch new a.log ../beside; git init sub; git branch b"
    doing(project, mess)
    first = project.calls()[0]["cwd"]
    clean = "! ls -d new a.log sub/.git ../beside 2>&- | grep ."
    clean += " && ! git rev-parse b && grep project README.md"
    assert changed(doing(project, ":", clean)) == []
    assert project.calls()[0]["cwd"] == first


def test_the_pool_is_only_a_cache(project):
    doing(project, "echo x > a")
    shutil.rmtree(Path.home() / ".cache")
    project.git("gc", "-q", "--prune=now")
    project.chit("apply", "last")
    assert changed(doing(project, "echo y > b", "grep x a")) == ["b"]


def test_a_dead_runs_work_is_saved_before_its_sandbox_is_reused(project):
    project.config(r=routine(write()))
    project.script(
        {"shell": 'echo half > a; kill -9 "$(cat "$FAKE_AGENT/pid")"; sleep 60', "times": 1}, {}
    )
    with project.fork("run", "r", env={"CHIT_RUN_ID": "run-dead"}) as run:
        Path(os.environ["FAKE_AGENT"], "pid").write_text(str(run.pid))
    project.chit("wait", code=1)
    assert project.chit("run", "r", "--json").json["changes"] == []
    project.chit("apply", "run-dead", "--branch", "saved")
    assert project.git("show", "saved:a") == "half"


def test_a_capture_that_fails_keeps_the_reply_and_the_sandbox(project):
    project.git("config", "filter.picky.clean", 'test ! -e "$FAKE_AGENT/broken" && cat')
    project.git("config", "filter.picky.smudge", "cat")
    project.git("config", "filter.picky.required", "true")
    project.commit({".gitattributes": "*.txt filter=picky\n"})
    assert (
        doing(project, 'echo x > a.txt; touch "$FAKE_AGENT/broken"', code=1)["status"] == "failed"
    )
    project.chit("cleanup")
    Path(os.environ["FAKE_AGENT"], "broken").unlink()
    assert "+x" in patch(project, project.chit("resume", "--json").json)
    assert len(project.calls()) == 1


@pytest.mark.parametrize("relative", [False, True])
def test_a_run_from_a_git_hook_leaves_the_users_index_alone(project, relative):
    git = Path(".git") if relative else project.root / ".git"
    env = {"GIT_DIR": str(git), "GIT_INDEX_FILE": str(git / "index")}
    assert changed(doing(project, "touch a; git add a", "git add -A", env=env)) == ["a"]
    assert project.git("diff", "--cached", "--name-only") == ""


def test_hooks_do_not_run_and_other_worktrees_are_not_pruned(project, tmp_path):
    project.git("worktree", "add", "-q", tmp_path / "mine")
    (tmp_path / "mine").rename(tmp_path / "away")
    for name in ("post-checkout", "reference-transaction", "post-index-change"):
        project.write(
            {f".git/hooks/{name}": f"#!/bin/sh\ntouch hooked {tmp_path}/hooked; exit 1\n"}
        )
        (project.root / ".git/hooks" / name).chmod(0o755)
    assert changed(doing(project, "touch a")) == ["a"]
    project.chit("cleanup")
    assert not (tmp_path / "hooked").exists()
    assert (project.root / ".git/worktrees/mine").exists()


def test_ctrl_c_while_the_sandbox_is_made_cancels(project):
    project.git("config", "filter.slow.smudge", 'kill -INT "$(cat "$FAKE_AGENT/pid")"; cat')
    project.commit({".gitattributes": "README.md filter=slow\n"})
    project.config(r=routine(write()))
    with project.fork("run", "r") as run:
        Path(os.environ["FAKE_AGENT"], "pid").write_text(str(run.pid))
    assert (run.returncode, project.calls()) == (130, [])


def test_a_submodule_is_there_and_an_edit_to_it_is_no_success(project, tmp_path):
    library = Project(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    project.write({"lib/unpushed": "1\n"})
    project.git("-C", "lib", "add", "unpushed")
    project.git("-C", "lib", "commit", "-qm", "Unpushed")
    assert "submodule" in doing(project, "echo 2 > lib/unpushed", code=1)["error"]
    assert (
        "+++ b/lib/unpushed"
        in next(project.root.glob(".chit/runs/*/left-out/submodules.patch")).read_text()
    )
    project.write({"lib/uncommitted": ""})
    assert changed(doing(project, "touch a", "grep 1 lib/unpushed lib/uncommitted")) == ["a"]
    assert project.read("lib/unpushed") == "1\n"


def test_stale_bytecode_is_not_run(project):
    project.commit({"a.py": "X = 1\n"})
    project.config(
        r=loop(write("build", "{{ iteration }}"), check("python -c 'import a; assert a.X == 3'"))
    )
    edit = "echo 'X = {}' > a.py; touch -t 202001010000 a.py"
    project.script(
        {"match": "BUILD 1", "shell": edit.format(2)}, {"shell": "sleep 1.1; " + edit.format(3)}
    )
    assert project.chit("run", "r", "--json").json["iterations"] == 2


@pytest.mark.parametrize("runs", [4, pytest.param(32, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_runs_at_once_beside_cleanup_each_give_their_own_patch(project, runs):
    project.config(
        r=routine(
            write("build", "<{{ inputs.n }}>"), check("test $(ls n-* | wc -l) = 1"), input="n"
        )
    )
    project.script(*({"match": f"<{n}>", "write": {f"n-{n}": f"{n}\n"}} for n in range(runs)))
    for _ in range(1 if runs == 4 else 3):
        with ThreadPoolExecutor(runs) as pool:
            results = [pool.submit(project.chit, "run", "r", n, "--json") for n in range(runs)]
            while not all(result.done() for result in results):
                project.chit("cleanup", "--older-than", "0s")
        for n, result in enumerate(results):
            assert changed(result.result().json) == [f"n-{n}"]
            assert patch(project, result.result().json).endswith(f"+{n}\n")

"""A snapshot says what is in the sandbox now, whatever came before it and goes on beside it."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from chit.base.errors import ChitError
from chit.runtime.workspace.apply import apply
from chit.runtime.workspace.repository import keeping, trees
from chit.runtime.workspace.repository.index import ignored_in_checkout
from chit.runtime.workspace.repository.litter import is_litter
from chit.runtime.workspace.sandbox.dependencies import Needs
from chit.runtime.workspace.sandbox.for_agents import agents_sandbox
from chit.runtime.workspace.sandbox.pool import rescue
from chit.system.files import cache_home
from chit.system.stop import Stop
from tests.support import checks
from tests.support.project import Project


@contextmanager
def open_sandbox(root, owner, base, resuming=False, stop=None, **needs):
    wanted = Needs(ignored_in_checkout(root), [root], **needs)
    with agents_sandbox(root, owner, base, wanted, resuming) as sandbox:
        sandbox.fill(owner, stop or Stop())
        yield sandbox


@contextmanager
def sandbox_of(project, owner="run", **options):
    """The sandbox, and a function that runs a shell line in it and gives the changes so far."""
    base = keeping.pin_checkout(project.root, owner)
    with open_sandbox(project.root, owner, base, **options) as sandbox:

        def after(line):
            subprocess.run(["sh", "-ec", line], cwd=sandbox.path, env=sandbox.env, check=True)
            changes = trees.changes(project.root, base.tree, sandbox.snapshot())
            return {change.path: change.status for change in changes}

        yield sandbox, after


@pytest.mark.parametrize("path", ["dist/app.js", "fixture.pyc"])
def test_a_tracked_but_ignored_file_that_is_deleted_and_made_again_is_tracked(project, path):
    project.write({".gitignore": "dist/\n", path: "old\n"})
    project.git("add", "--force", path)
    project.commit()
    with sandbox_of(project) as (_, after):
        assert after(f"rm {path}") == {path: "deleted"}
        assert after(f"echo new > {path}") == {path: "modified"}


def test_a_new_file_leaves_the_patch_once_it_is_ignored(project):
    with sandbox_of(project) as (sandbox, after):
        assert after("echo x > build.log") == {"build.log": "added"}
        assert after("echo '*.log' > .gitignore") == {".gitignore": "added"}
        assert sandbox.left_out() == ["build.log"]


def test_restore_removes_a_file_that_an_edit_to_gitignore_hid(project):
    with sandbox_of(project) as (sandbox, after):
        start = sandbox.snapshot()
        after("echo hidden > .gitignore; touch hidden")
        sandbox.restore(start)
        assert sandbox.snapshot() == start


def test_files_that_come_and_go_during_a_snapshot_do_not_fail_it(project):
    churn = "while :; do for n in 1 2 3 4 5 6; do echo $n > tmp$n; done; rm tmp?; done"
    with sandbox_of(project) as (sandbox, after):
        with subprocess.Popen(["sh", "-c", churn], cwd=sandbox.path) as check:
            try:
                for _ in range(15):
                    sandbox.snapshot()
            finally:
                check.kill()
        assert after("rm -f tmp?") == {}


def test_a_run_whose_pool_is_deleted_never_takes_another_runs_files(project):
    with sandbox_of(project) as (first, _):
        shutil.rmtree(cache_home())
        with sandbox_of(project, "second") as (_, after):
            assert after("touch theirs") == {"theirs": "added"}
            with pytest.raises(ChitError, match="was deleted"):
                first.snapshot()


@pytest.mark.parametrize("commit", ["", "git add .; git commit -qm x"])
def test_a_rescue_keeps_the_files_of_a_nested_repository(project, commit):
    with pytest.raises(KeyboardInterrupt), sandbox_of(project) as (sandbox, _):
        line = f"git init -q lib; cd lib; echo x > work; {commit}"
        subprocess.run(["sh", "-ec", line], cwd=sandbox.path, check=True)
        raise KeyboardInterrupt
    assert "lib/work" in project.stored("ls-tree", "-r", "--name-only", rescue(project.root, "run"))


def test_a_rescue_leaves_out_a_copied_secret(project):
    project.commit({".gitignore": ".env\n", ".env": "SECRET=1\n"})
    with pytest.raises(KeyboardInterrupt), sandbox_of(project, copy=[".env"]) as (sandbox, _):
        (sandbox.path / ".gitignore").write_text("!.env\n")
        raise KeyboardInterrupt
    assert ".env" not in project.stored("ls-tree", "--name-only", rescue(project.root, "run"))


def test_a_file_that_git_would_normalise_is_no_change_until_it_is_edited(project):
    project.commit({"dos.txt": b"a\r\n"})
    project.write({".gitattributes": "* text\n"})
    os.utime(project.root / "dos.txt", (1, 1))
    project.git(
        "update-index", "--cacheinfo", "100644", project.git("rev-parse", ":dos.txt"), "dos.txt"
    )
    with sandbox_of(project) as (_, after):
        assert after("touch dos.txt") == {}


def test_a_script_made_executable_is_so_whatever_filemode_says(project):
    project.git("config", "core.fileMode", "false")
    with sandbox_of(project) as (sandbox, after):
        start = sandbox.snapshot()
        after("echo true > new.sh; chmod +x new.sh")
        apply(project.root, start, sandbox.snapshot())
    assert (project.root / "new.sh").stat().st_mode & 0o100


def test_apply_obeys_attributes_that_the_change_brings(project):
    project.commit({".gitattributes": "* text=auto\n"})
    with sandbox_of(project) as (sandbox, after):
        start = sandbox.snapshot()
        after(r"echo '*.bat eol=crlf' >> .gitattributes; printf 'a\r\n' > run.bat")
        apply(project.root, start, sandbox.snapshot())
    assert (project.root / "run.bat").read_bytes() == b"a\r\n"


def test_a_variable_that_names_an_ignored_file_still_leads_to_it(project, monkeypatch):
    project.commit({".gitignore": "*.pem\n", "ca.pem": "x"})
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(project.root / "ca.pem"))
    with sandbox_of(project) as (_, after):
        assert after('test -f "$NODE_EXTRA_CA_CERTS"') == {}


@pytest.mark.parametrize(
    ("filled", "line"),
    [(True, "rm -r lib/.git; echo x > lib/work"), (False, "echo x > lib/work")],
    ids=["its .git deleted", "never initialised"],
)
def test_work_in_a_submodule_with_no_repository_is_reported(project, tmp_path, filled, line):
    library = Project(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, "lib")
    project.commit()
    if not filled:
        project.git("submodule", "-q", "deinit", "--force", "lib")
    with sandbox_of(project) as (sandbox, after):
        assert sandbox.submodule_edits() == b""
        after(line)
        assert b"+++ b/lib/work" in sandbox.submodule_edits()
        assert sandbox.left_out() == ["lib/"]


def test_a_submodule_is_as_it_was_when_the_run_began(project, tmp_path):
    library, inner = Project(tmp_path / "library"), Project(tmp_path / "inner")
    allow = ("-c", "protocol.file.allow=always", "submodule", "-q")
    library.git(*allow, "add", inner.root, "inner")
    library.commit({"v": "committed"})
    project.git(*allow, "add", library.root, "lib")
    project.git(*allow, "update", "--init", "--recursive")
    project.commit()
    project.write({"lib/v": "edited", "lib/inner/README.md": "edited"})
    bases = keeping.pin_checkout(project.root, "a"), keeping.pin_commit(project.root, "b", "HEAD")
    project.write({"lib/v": "later", "lib/inner/README.md": "later"})
    project.git("-C", "lib", "commit", "-qam", "Later")
    for base, seen in zip(bases, (["edited"] * 2, ["committed", "A project.\n"]), strict=True):
        with open_sandbox(project.root, "run", base) as sandbox:
            assert [
                (sandbox.path / "lib" / n).read_text() for n in ("v", "inner/README.md")
            ] == seen
            assert sandbox.submodule_edits() == b""


def test_a_deleted_file_that_git_assumes_unchanged_is_not_in_the_base(project):
    project.git("update-index", "--assume-unchanged", "README.md")
    (project.root / "README.md").unlink()
    assert project.stored("ls-tree", keeping.pin_checkout(project.root, "run").tree) == ""


def test_an_ignored_file_beside_a_copied_one_is_reported(project):
    project.commit({".gitignore": "conf/\n", "conf/in/dev.json": ""})
    with sandbox_of(project, copy=["conf/in/dev.json"]) as (sandbox, after):
        sandbox.begin_writing()
        after("touch conf/in/new.json; mkdir conf/sub; touch conf/sub/x")
        assert sandbox.left_out() == ["conf/in/new.json", "conf/sub/"]
        assert sandbox.survey()[1] == {"conf/in/new.json": True, "conf/sub/x": True}


@pytest.mark.parametrize("ignored", ["", ".claude/"])
def test_a_folder_with_only_litter_is_litter(project, ignored):
    project.commit({".gitignore": ignored})
    with sandbox_of(project) as (sandbox, after):
        assert after("mkdir -p .claude/.cc-writes; touch .claude/.cc-writes/x") == {}
        assert list(map(is_litter, sandbox.left_out())) == [True]


@pytest.mark.parametrize("flags", [[], ["--in-place"]])
@pytest.mark.parametrize("move", ["mv", "git mv"])
def test_a_change_of_case_is_a_rename_whatever_ignorecase_says(project, flags, move):
    project.commit({"button.js": "a\n", "ui/menu.js": "b\n"})
    project.git("config", "core.ignoreCase", "true")
    edit = f"{move} button.js Button.js; {move} ui UI"
    check = "true" if flags else "git add -A && git ls-files --error-unmatch Button.js UI/menu.js"
    result = checks.after(project, edit, check, *flags or ["--auto-apply"])
    assert checks.changed(result) == ["Button.js", "UI/menu.js", "button.js", "ui/menu.js"]
    assert (project.read("Button.js"), project.read("UI/menu.js")) == ("a\n", "b\n")

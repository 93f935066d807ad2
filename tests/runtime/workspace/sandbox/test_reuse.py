"""A sandbox shows nothing of another run, and a resume finds what its own run left."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from chit.base.errors import ChitError
from chit.runtime.workspace.sandbox.pool import rescue, rescuing
from chit.system.stop import Stop
from tests.runtime.workspace.sandbox.test_snapshots import sandbox_of
from tests.support.project import eventually, strays
from tests.support.routines import routine, write

HOLD = """if rm "$FAKE_AGENT/arm" 2>&-; then touch "$FAKE_AGENT/held"
for i in $(seq 1200); do test -e "$FAKE_AGENT/go" && break; sleep .05; done; fi; cat"""


def flag(name):
    return Path(os.environ["FAKE_AGENT"], name)


@pytest.fixture
def slow(project):
    """Once `arm` is there, the next checkout of the file `m` waits for `go`."""
    project.git("config", "filter.slow.smudge", HOLD)
    project.commit({".gitattributes": "m filter=slow\n", ".gitignore": "*.log\n", "m": "1"})
    yield
    flag("go").touch()


def stop_in_checkout(project, **options):
    def enter():
        with sandbox_of(project, stop=stop, **options):
            pass

    stop = Stop()
    flag("arm").touch()
    with ThreadPoolExecutor() as pool:
        entering = pool.submit(enter)
        eventually(flag("held").exists)
        stop.cancel()
        with pytest.raises(ChitError, match="stopped"):
            entering.result(timeout=30)


def test_the_git_of_a_killed_run_cannot_write_into_the_next(project, slow):
    project.config(r=routine(write()))
    with sandbox_of(project):
        project.write({"m": "2", "z": "discarded"})
    flag("arm").touch()
    with project.fork("run", "r") as run:
        eventually(flag("held").exists)
        run.kill()
    for name in ("m", "z"):
        (project.root / name).unlink()
    with sandbox_of(project) as (_, after):
        flag("go").touch()
        eventually(lambda: not strays())
        assert after("touch a") == {"a": "added"}


def test_a_stop_ends_the_checkout_and_its_filters(project, slow):
    stop_in_checkout(project)
    eventually(lambda: not strays(), seconds=20)


def test_a_resume_that_was_cut_short_does_not_keep_another_runs_files(project, slow):
    with sandbox_of(project, "other") as (_, after):
        after("touch other.log; echo 2 > m")
    stop_in_checkout(project, resuming=True)
    with sandbox_of(project, resuming=True) as (sandbox, _):
        assert sandbox.left_out() == []


def test_what_git_does_not_record_of_an_earlier_run_does_not_show(project):
    project.git("config", "filter.strip.clean", "grep -v ^OUT")
    project.commit(
        {".gitattributes": "*.nb filter=strip\n*.txt text=auto\n"}
        | dict.fromkeys(("f", "d/g", "moved/h", "a.nb", "t.txt", "untouched"), "1\n")
    )

    def look(top):
        paths = (path for path in top.rglob("*") if path.name != ".git")
        return {
            path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths
        }

    with sandbox_of(project) as (sandbox, after):
        before, untouched = look(sandbox.path), (sandbox.path / "untouched").stat().st_ctime_ns
        time.sleep(1.1)  # Git compares whole seconds.
        after(
            r"chmod 400 f; mkfifo d/pipe; chmod 500 d; echo OUT >> a.nb; printf '1\r\n' > t.txt"
            "; mv moved away; ln -s away moved"
        )
    with sandbox_of(project, "next") as (sandbox, _):
        assert look(sandbox.path) == before
        assert (sandbox.path / "untouched").stat().st_ctime_ns == untouched


def test_a_resume_goes_back_to_its_own_sandbox(project):
    project.commit({".gitignore": "*.log\n"})
    with sandbox_of(project, "other"), sandbox_of(project) as (_, after):
        after("touch built.log")
    with sandbox_of(project, resuming=True) as (sandbox, _):
        assert sandbox.left_out() == ["built.log"]


def test_a_resume_keeps_additions_to_dependencies_until_the_user_changes_theirs(project):
    project.write({"node_modules/old": ""})
    with sandbox_of(project) as (_, after):
        after("touch node_modules/added")
    project.write({"node_modules/.cache/x": ""})
    with sandbox_of(project, resuming=True) as (sandbox, after):
        after("test -e node_modules/added")
        sandbox.begin_writing()
        assert list(sandbox.survey()[1]) == ["node_modules/added"]
    project.write({"node_modules/installed": ""})
    with sandbox_of(project, resuming=True) as (_, after):
        after("test -e node_modules/installed -a ! -e node_modules/added")


def test_rescued_work_is_given_until_it_has_been_recorded(project):
    with pytest.raises(KeyboardInterrupt), sandbox_of(project) as (sandbox, _):
        (sandbox.path / "work").touch()
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), rescuing(project.root, "run") as tree:
        raise KeyboardInterrupt
    assert "work" in project.stored("ls-tree", tree)
    assert [rescue(project.root, "run") for _ in range(2)] == [tree, None]


def test_a_sandbox_that_stays_held_is_named_and_not_waited_for_without_end(project, monkeypatch):
    monkeypatch.setattr("chit.runtime.workspace.sandbox.pool._PATIENCE_SECONDS", 0.05)
    with sandbox_of(project, "held"), pytest.raises(ChitError, match="still holds the sandbox"):
        rescue(project.root, "held")

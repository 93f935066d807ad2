"""A fork of the warm process is, to a test, what a new process would be."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.support import warm
from tests.support.project import eventually, strays
from tests.support.routines import read, routine


def outcome(process, stdin):
    return process.communicate(stdin, timeout=60), process.returncode


@pytest.mark.parametrize("line", ["version --verbose", "run --no-such-flag", "check", "run r -"])
def test_a_fork_says_what_a_new_process_says(project, line):
    project.config(r=routine(read("a", "{{ inputs.nö }}"), input="q"))
    forked, new = (
        outcome(start(*line.split(), stdin=subprocess.PIPE), "é")
        for start in (project.fork, project.spawn)
    )
    assert forked == new


def test_a_fork_has_its_own_folder_environment_and_session_and_can_be_killed(project):
    project.write({"below/file": ""})
    options = {"cwd": "below", "env": {"MARK": "é"}, "start_new_session": True}
    with project.fork("mcp", stdin=subprocess.PIPE, **options) as fork:
        process = psutil.Process(fork.pid)
        assert process.cwd() == str(project.root / "below")
        assert process.environ() == os.environ | {"MARK": "é"}
        assert os.getsid(fork.pid) == fork.pid
        assert (strays(), fork.poll()) == ([process], None)
        fork.kill()
        assert fork.wait() == -signal.SIGKILL
    eventually(lambda: not strays())


@pytest.mark.parametrize("setting", [{"PYTHONPATH": "lib"}, {"LC_ALL": "C"}])
def test_a_python_that_would_start_differently_is_not_forked(setting):
    assert not warm.forks.server_for([warm.CHIT], os.environ | setting)

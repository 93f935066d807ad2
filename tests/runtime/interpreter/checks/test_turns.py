"""The checks of one repository run one at a time, unless they are said to share nothing."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.checks import log, logged, run
from tests.support.jobs import Tools
from tests.support.project import eventually
from tests.support.routines import (
    check,
    meet,
    routine,
    write,
)

SERVE_AND_ASK = """
import socket, sys, threading, time
address = ("127.0.0.1", int(sys.argv[1]))
def serve():
    with socket.create_server(address) as server:
        while True:
            server.accept()[0].sendall(open(sys.argv[2], "rb").read())
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.3)
answer = socket.create_connection(address).recv(100)
time.sleep(0.3)
sys.exit(answer != b"sound")
"""


def flag(name):
    return Path(os.environ["FAKE_AGENT"], name)


def test_tasks_that_serve_on_one_port_each_test_their_own_server(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    build, verify = write("build", "{{ inputs.task }}"), check(f"python t.py {port} *.page")
    project.config(r=routine(build, verify, input="task"))
    project.commit({"t.py": SERVE_AND_ASK})
    project.script(
        {"match": "sound", "write": {"sound.page": "sound"}, "shell": meet("a", "b")},
        {"write": {"broken.page": "broken"}, "shell": f"{meet('b', 'a')}; sleep .1"},
    )
    tasks = [
        {"id": id, "title": id, "body": id, "claimedPaths": [f"{id}.page"]}
        for id in ("sound", "broken")
    ]
    tools = Tools(project)
    ended = tools.wait(**tools.launch("batch", tasks=tasks, recipe="r"))
    assert [task["status"] for task in ended["tasks"]] == ["review_ready", "needs_attention"]


def test_waiting_is_shown_counts_toward_no_limit_and_can_be_stopped(project):
    limits = {"runTimeoutMinutes": 0.04, "callTimeoutMinutes": 0.04}
    project.config(slow=routine(check(meet("held", "go"))), r=routine(check("true"), limits=limits))
    with project.fork("run", "slow") as holder:
        eventually(flag("held").exists)
        with project.fork("run", "r") as waiter, project.fork("run", "r") as stopped:
            for each in (waiter, stopped):
                assert any("sandbox.parallelChecks" in line for line in each.stderr)
            stopped.terminate()
            assert stopped.wait() == 130
            with pytest.raises(subprocess.TimeoutExpired):
                waiter.wait(2.5)
            flag("go").touch()
            assert (waiter.wait(), holder.wait()) == (0, 0)


def test_parallel_checks_run_together_each_with_a_number_of_its_own(project):
    sandbox = {"parallelChecks": True}
    project.config(
        **{
            name: routine(check(f"{log('$CHIT_SLOT')}; {meet(name, other)}"), sandbox=sandbox)
            for name, other in ("ab", "ba")
        }
    )
    with project.fork("run", "a") as first, project.fork("run", "b") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert sorted(logged()) == ["1", "2"]


def test_a_set_up_takes_no_turn(project):
    sandbox = {"setup": meet("setup", "check")}
    project.config(
        a=routine(check(meet("check", "setup"))), r=routine(check("true"), sandbox=sandbox)
    )
    with project.fork("run", "a") as holder:
        run(project)
        assert holder.wait() == 0

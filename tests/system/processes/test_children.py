import fcntl
import os
import signal
import socket
import subprocess
import sys
import termios
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from chit.base.errors import ChitError
from chit.system.lock import Lock, is_locked
from chit.system.processes import keeper
from chit.system.processes.child import Cutoffs, Exit
from chit.system.processes.children import CannotStart, Children, start_detached
from chit.system.stop import Stop
from tests.support import warm
from tests.support.project import eventually

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a keeper adopt orphans")
SLEEPER = "sleep 600 & echo $! >> pids"
NEW_SESSION = (
    "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True{}).pid)"
)
ESCAPES = {
    "holds the pipe": SLEEPER,
    "redirected": "sleep 600 >/dev/null 2>&1 & echo $! >> pids",
    "no environment": "env -i sleep 600 & echo $! >> pids",
    "stopped": f"{SLEEPER}; kill -STOP $!",
    "new session": f'python3 -c "{NEW_SESSION.format("")}" >> pids',
}
HIDDEN = f'python3 -c "{NEW_SESSION.format(", env={}, stdout=-3, stderr=-3")}" >> pids'
# psutil must load as what it really is, and `site` has not put it on the path.
CANNOT_ADOPT = "sys.path += sys.argv[4:]; import psutil; sys.platform = 'darwin'"
WITHOUT_SETSID = """
def spawn(*args, real=os.posix_spawnp, **options):
    if options.get("setsid"):
        raise NotImplementedError("posix_spawnp: setsid unavailable on this platform")
    return real(*args, **options)
os.posix_spawnp = spawn
"""
HOST = """
import os, sys
from pathlib import Path
from chit.system.lock import Lock
from chit.system.processes.children import Children
from chit.system.stop import Stop
owner, script = sys.argv[1:]
with Children(owner, [Lock.wait_for(Path(f"{owner}.lock").absolute()).descriptor]) as children:
    Path(children.scratch, "settings.json").touch()
    Path("scratch").symlink_to(children.scratch)
    children.run(["sh", "-c", script], cwd=Path.cwd(), env=os.environ, stop=Stop(),
                 on_stdout=len, on_stderr=len)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pids").touch()


@pytest.fixture(autouse=True)
def new_keepers(monkeypatch):
    monkeypatch.setattr(warm.forks, "enabled", False)


@pytest.fixture
def children():
    with Children("a run") as children:
        yield children


@pytest.fixture
def alter_keeper(tmp_path, monkeypatch):
    """Has keepers run some code first, which stands in for another Python or system."""

    def alter(code):
        altered = tmp_path / "altered_keeper.py"
        altered.write_text(f"import os, sys\n{code}\n{Path(keeper.__file__).read_text()}")
        monkeypatch.setattr(keeper, "__file__", str(altered))

    return alter


def run(children, script, **options):
    out, err = bytearray(), bytearray()
    argv = ["sh", "-c", script] if isinstance(script, str) else script
    defaults = {"cwd": Path.cwd(), "env": os.environ, "stop": Stop()}
    defaults |= {"on_stdout": out.extend, "on_stderr": err.extend}
    return children.run(argv, **defaults | options), bytes(out), bytes(err)


def talk(children, script, **cutoffs):
    argv = ["sh", "-c", script]
    return children.open(argv, Path.cwd(), os.environ, len, Cutoffs(Stop(), **cutoffs))


def recorded():
    return [int(pid) for pid in Path("pids").read_text().split()]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != "zombie"
    except psutil.NoSuchProcess:
        return False


def survivors():
    assert recorded()
    return list(filter(is_alive, recorded()))


def host(script, owner="hosted"):
    """Another chit, once the script has got as far as `touch ready`."""
    process = subprocess.Popen([sys.executable, "-c", HOST, owner, script])
    eventually(Path("ready").exists)
    return process


def test_bytes_and_the_exit_code_pass_unchanged(children):
    data = bytes(range(256)) * 8000
    assert run(children, "cat; echo oops >&2; exit 3", stdin=data) == (Exit(3), data, b"oops\n")


def test_a_child_gets_its_own_folder_and_variables_and_nothing_else(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/only-here").symlink_to("/bin/sh")
    with Lock.wait_for(tmp_path / "lock") as lock, Children("run", [lock.descriptor]) as children:
        script = f'echo "$A $HOME"; pwd -P; test ! -e /dev/fd/{lock.descriptor}'
        env = {"A": "é", "PATH": str(tmp_path / "bin")}
        done = run(children, ["only-here", "-c", script], cwd=tmp_path / "bin", env=env)
    assert done == (Exit(0), f"é \n{tmp_path.resolve()}/bin\n".encode(), b"")


def test_stdin_may_go_unread(children):
    assert run(children, "echo hi", stdin=bytes(5_000_000)) == (Exit(0), b"hi\n", b"")


def test_a_pipeline_ends_as_it_does_in_a_shell(children):
    assert run(children, "yes | head -1") == (Exit(0), b"y\n", b"")


def test_a_signal_from_elsewhere_shows_in_the_code(children):
    assert run(children, "kill -9 $$")[0] == Exit(-9)
    assert run(children, "kill 0")[0] == Exit(-15)


@pytest.mark.parametrize(
    ("argv", "cwd", "words"),
    [
        (["no-such-program"], ".", "cannot run `no-such-program`: no such file"),
        (["./pids"], ".", "permission denied"),
        (["true"], "missing", "there is no such folder"),
        (["true", "a\0b"], ".", "null byte"),
    ],
)
def test_what_cannot_start_says_why(children, argv, cwd, words):
    with pytest.raises(CannotStart, match=words):
        run(children, argv, cwd=Path(cwd))
    assert run(children, "true")[0] == Exit(0)


@pytest.mark.parametrize("script", [*ESCAPES.values(), pytest.param(HIDDEN, marks=linux)])
def test_nothing_outlives_its_step(children, script):
    assert run(children, f"{script}; echo done") == (Exit(0), b"done\n", b"")
    assert survivors() == []


def test_a_keeper_that_cannot_adopt_goes_by_session_and_marker(alter_keeper):
    alter_keeper(CANNOT_ADOPT)
    with Children("run") as children:
        run(children, "\n".join(ESCAPES.values()))
        assert (len(recorded()), survivors()) == (len(ESCAPES), [])


def test_a_step_ends_only_its_own_processes(children):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger, ThreadPoolExecutor() as pool:
        script = "(sleep 600 & echo $! > sibling); until test -e go; do sleep 0.02; done"
        other = pool.submit(run, children, script)
        sibling = eventually(lambda: Path("sibling").exists() and Path("sibling").read_text())
        run(children, SLEEPER)
        alive = (is_alive(int(sibling)), stranger.poll() is None)
        Path("go").touch()
        assert (alive, other.result()[0], survivors()) == ((True, True), Exit(0), [])


def test_a_timeout_ends_endless_output(children):
    assert run(children, "yes", on_stdout=len, timeout=0.1)[0] == Exit(None, "timeout")


def test_silence_is_counted_from_the_last_output(children):
    script = "for n in 1 2 3 4 5 6 7 8 9 10 11 12; do echo $n; sleep 0.1; done; sleep 600"
    with talk(children, script, silence=1) as child:
        out = b"".join(child.stdout)
    assert (child.exit, out.split()[-1]) == (Exit(None, "silence"), b"12")


def test_a_child_is_answered_while_it_runs(children):
    script = 'for n in 1 2 3; do printf $n; read said; all="$all$said"; done; exit $all'
    with talk(children, script) as child:
        for chunk in child.stdout:
            child.send(chunk + b"\n")
    assert child.exit == Exit(123)


def test_sending_more_than_a_pipe_holds_does_not_block_reading(children):
    with talk(children, "cat") as child:
        child.send(bytes(3_000_000))
        first = next(child.stdout)
        child.send(b"end", last=True)
        assert first + b"".join(child.stdout) == bytes(3_000_000) + b"end"


def test_leaving_the_block_ends_a_child_and_all_that_it_started(children):
    with talk(children, f"{SLEEPER}; echo $$ >> pids; echo up; wait") as child:
        assert next(child.stdout) == b"up\n"
    assert (child.exit, survivors()) == (Exit(None), [])
    assert run(children, "true")[0] == Exit(0)


def test_term_goes_to_the_child_then_to_all_and_then_comes_kill(children):
    stop = Stop()
    script = """
        trap 'echo child' TERM
        echo $$ >> pids
        sh -c 'trap "echo grandchild" TERM; echo $$ >> pids; echo up >&2
               while :; do sleep 0.1; done' &
        while :; do sleep 0.1; done"""
    ended, out, _ = run(children, script, stop=stop, on_stderr=lambda _: stop.cancel())
    assert (ended, survivors()) == (Exit(None, "stop"), [])
    assert (out.split()[0], sorted(out.split()[1:])) == (b"child", [b"child", b"grandchild"])


def test_nothing_starts_once_stopped(children):
    stop = Stop()
    stop.cancel()
    assert run(children, "touch ran", stop=stop)[0] == Exit(None, "stop")
    assert not Path("ran").exists()


def test_a_listener_that_fails_leaves_no_process(children):
    with pytest.raises(ZeroDivisionError):
        run(children, f"{SLEEPER}; echo up; wait", on_stdout=lambda _: 1 / 0)
    assert survivors() == []
    assert run(children, "echo again")[1] == b"again\n"


def test_leaving_ends_the_steps_of_other_threads():
    began = threading.Event()
    with ThreadPoolExecutor() as pool:
        with Children("run") as children:
            step = pool.submit(
                run, children, f"{SLEEPER}; echo; wait", on_stdout=lambda _: began.set()
            )
            began.wait()
        assert (survivors(), step.result()[0]) == ([], Exit(None, "stop"))


def test_many_steps_leave_no_descriptor_or_process():
    me = psutil.Process()
    before = (me.num_fds(), set(me.children()))
    with Children("run") as children, ThreadPoolExecutor(8) as pool:
        done = list(pool.map(lambda n: run(children, ["echo", str(n)])[1], range(200)))
    assert done == [b"%d\n" % n for n in range(200)]
    assert me.num_fds() <= before[0] and set(me.children()) <= before[1]


@linux
def test_after_kill_9_the_lock_is_held_until_every_child_is_dead():
    process = host(f"trap 'touch told; until test -e go; do sleep 0.02; done; exit' TERM\n"
                   f"{HIDDEN}; echo $$ >> pids; touch ready; sleep 600 & wait")  # fmt: skip
    process.kill()
    process.wait()
    eventually(Path("told").exists)
    assert is_locked(Path("hosted.lock")) or not survivors()
    Path("go").touch()
    eventually(lambda: not is_locked(Path("hosted.lock")))
    assert survivors() == [] and not Path("scratch").exists()


def test_a_run_inside_a_run_goes_with_the_outer_one(children):
    stop = Stop()
    inner = [sys.executable, "-c", HOST, "inner", f"{SLEEPER}; touch ready; wait"]
    with ThreadPoolExecutor() as pool:
        step = pool.submit(run, children, inner, stop=stop)
        eventually(Path("ready").exists)
        stop.cancel()
        assert (step.result()[0], survivors()) == (Exit(None, "stop"), [])
    assert not is_locked(Path("inner.lock"))


def test_entering_ends_what_an_earlier_life_left():
    process = psutil.Process(host(f"{SLEEPER}; touch ready; wait").pid)
    keepers = [child for child in process.children(True) if keeper.__file__ in child.cmdline()]
    for signal_number in (signal.SIGSTOP, signal.SIGKILL):
        for victim in (process, *keepers):
            victim.send_signal(signal_number)
    with Children("another run"):
        assert survivors() == recorded() and Path("scratch").exists()
    with Children("hosted"):
        assert survivors() == [] and not Path("scratch").exists()


def test_a_killed_keeper_fails_its_step_and_leaves_nothing():
    with Children("run") as children, pytest.raises(ChitError, match=r"`sh`.* ended by a signal"):
        run(children, f"{SLEEPER}; kill -9 $PPID; wait")
    assert survivors() == []


def test_a_child_starts_on_a_python_that_cannot_spawn_into_a_new_session(alter_keeper):
    alter_keeper(WITHOUT_SETSID)
    ids = "import os; print(os.getpid(), os.getpgid(0), os.getsid(0))"
    with Children("run") as children:
        ended, out, _ = run(children, [sys.executable, "-c", ids])
    pid, group, session = map(int, out.split())
    assert (ended, group) == (Exit(0), pid)
    assert session != os.getsid(0)


@pytest.mark.parametrize(
    ("fault", "how"),
    [
        ("os.posix_spawnp = lambda *_, **__: 1 / 0", "failed: ZeroDivisionError: division by zero"),
        ("os.setsid = lambda: os.close(-1)", "failed: OSError: [Errno 9] Bad file descriptor"),
        ("os.fork = lambda: os.close(-1)", "failed: OSError: [Errno 9] Bad file descriptor"),
        ("raise ImportError('no _ctypes')", "failed: ImportError: no _ctypes"),
        ("os._exit(3)", "exited with code 3"),
        ("os.kill(os.getpid(), 9)", "was ended by signal 9"),
    ],
)
def test_a_keeper_that_fails_says_why_each_time(alter_keeper, fault, how):
    alter_keeper(fault)
    with Children("run") as children:
        for _ in range(2):
            with pytest.raises(ChitError) as raised:
                run(children, "true", env=os.environ | {"MORE_THAN_A_SOCKET_HOLDS": "x" * 10**6})
            assert str(raised.value) == f"lost track of `sh`: the process that watches it {how}"
    assert sys.executable in raised.value.help
    assert not Path(children.scratch).exists()


def test_a_keeper_that_fails_while_tidying_says_why_and_leaves_nothing(alter_keeper):
    alter_keeper("sys.modules['psutil'] = None")
    with Children("run") as children, pytest.raises(ChitError, match=r"failed: Module.*psutil"):
        run(children, SLEEPER)
    assert survivors() == []


@linux
def test_no_socket_is_closed_while_it_is_being_passed(monkeypatch):
    """macOS may shut such a socket down. Linux never does, but can tell what is still unread."""
    send_fds, close = socket.send_fds, socket.socket.close
    carriers, unread = {}, []

    def sending(line, buffers, descriptors):
        carriers.update(dict.fromkeys((os.fstat(each).st_ino for each in descriptors), line))
        return send_fds(line, buffers, descriptors)

    def closing(self):
        if self.fileno() >= 0 and (line := carriers.pop(os.fstat(self.fileno()).st_ino, None)):
            unread.append(any(fcntl.ioctl(line, termios.TIOCOUTQ, bytes(4))))
        close(self)

    monkeypatch.setattr(socket, "send_fds", sending)
    monkeypatch.setattr(socket.socket, "close", closing)
    with Children("run") as children:
        assert run(children, "true")[0] == Exit(0)
    assert unread == [False]


def test_a_detached_program_outlives_a_run_and_leaves_no_zombie(tmp_path):
    script = "cat; until test -e go; do sleep 0.02; done; echo end >&2"
    log = tmp_path / "logs/worker.log"
    with Lock.wait_for(tmp_path / "lock") as lock, Children("run"):
        options = {"cwd": tmp_path, "stdin": b"job\n", "log": log, "pass_fds": [lock.descriptor]}
        pid = start_detached(["sh", "-c", script], **options)
    seen = (os.getsid(pid), is_locked(tmp_path / "lock"))
    Path("go").touch()
    eventually(lambda: not psutil.pid_exists(pid))
    assert seen == (pid, True)
    assert (log.read_text(), log.stat().st_mode & 0o777) == ("job\nend\n", 0o600)

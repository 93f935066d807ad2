"""Starts chit's Python processes by forking a warm one, which has already imported everything.

Importing is most of what a short command costs. `Popen` here is subprocess's, except that the
`chit` command and chit's own workers and keepers come from fork_server.py. Each is still a process
of its own, with its folder, environment, streams, umask, signals and exit code. What a fork cannot
be, such as a Python with other start-up settings, is started in the usual way.
"""

import atexit
import inspect
import os
import pickle
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

CHIT = str(Path(sys.executable).with_name("chit"))
ROOM, ROOM_BYTES = "ROOM", 100_000
"""The variable that reserves, in the server, the memory where a fork shows its environment."""

WORKER = [sys.executable, "-P", "-m"]
KEEPER = [
    *(sys.executable, "-I", "-S"),
    str(Path(find_spec("chit").origin).with_name("system") / "processes/keeper.py"),
]
SERVERS = ("keepers", "commands", "servers")
"""They are apart because a fork costs more the more its parent has loaded."""
SERVING = ("mcp", "lsp", "studio")
"""The commands with large libraries, each in the package of its name."""
_START = inspect.signature(subprocess.Popen._execute_child)


def _python_settings(env):
    return {name: value for name, value in env.items() if name.startswith("PYTHON")}


def _speaks_utf8(env):
    locale = env.get("LC_ALL") or env.get("LC_CTYPE") or env.get("LANG") or "UTF-8"
    return locale.upper().endswith("UTF-8")


class Forks:
    """Which processes are forked, and from which server."""

    def __init__(self):
        self.enabled = True
        self.settings = _python_settings(os.environ)
        self.path = os.defpath
        """Where tests find git and bubblewrap, unless they bring their own."""
        self.sockets = None
        """The folder with each server's socket. All the processes of a test run share it."""
        self._lock = threading.Lock()

    def server_for(self, argv, env):
        if argv[:4] == KEEPER:
            server = "keepers"
        elif argv[0] == CHIT or argv[:3] == WORKER:
            server = "servers" if set(argv) & set(SERVING) else "commands"
        else:
            return None
        starts_alike = _python_settings(env) == self.settings and _speaks_utf8(env)
        fits = sum(len(os.fsencode(name + value)) + 2 for name, value in env.items()) < ROOM_BYTES
        return server if self.enabled and starts_alike and fits else None

    def started(self):
        """The folder of sockets. The servers start on first use, and end with this process."""
        with self._lock:
            if not self.sockets:
                self.sockets = tempfile.mkdtemp(dir="/tmp")  # A socket's path must be short.
                atexit.register(shutil.rmtree, self.sockets)
                for server in SERVERS:
                    self._start(server)
        return self.sockets

    def connect(self, server):
        line = socket.socket(socket.AF_UNIX)
        line.connect(f"{self.started()}/{server}")
        return line

    def _start(self, server):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{self.sockets}/{server}")
            listener.listen()
            command = [sys.executable, "-m", "tests.support.fork_server"]
            process = subprocess.Popen(
                [*command, str(listener.fileno()), self.path],
                cwd=Path(__file__).parents[2],
                env={ROOM: "x" * ROOM_BYTES, "LC_ALL": "C.UTF-8"} | self.settings,
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )
            atexit.register(process.communicate)


forks = Forks()


class Popen(subprocess.Popen):
    _line = None
    """To the server, which says first a fork's process id and then its exit code."""

    def _execute_child(self, *arguments):
        asked = SimpleNamespace(**_START.bind(self, *arguments).arguments)
        argv, env = [*map(str, asked.args)], dict(os.environ if asked.env is None else asked.env)
        if asked.preexec_fn or not (server := forks.server_for(argv, env)):
            return super()._execute_child(*arguments)
        streams = enumerate((asked.p2cread, asked.c2pwrite, asked.errwrite))
        files = {number: number if given == -1 else given for number, given in streams}
        files |= {number: number for number in asked.pass_fds}
        request = SimpleNamespace(
            argv=argv,
            env=env,
            cwd=Path(asked.cwd or ".").resolve(strict=True),
            umask=asked.umask if asked.umask >= 0 else _umask(),
            new_session=asked.start_new_session,
            numbers=list(files),
        )
        self._line = forks.connect(server)
        socket.send_fds(self._line, [b"."], list(files.values()))
        self._line.sendall(pickle.dumps(request))
        self.pid = self._hear()
        self._close_pipe_fds(
            asked.p2cread,
            asked.p2cwrite,
            asked.c2pread,
            asked.c2pwrite,
            asked.errread,
            asked.errwrite,
        )
        return None

    def poll(self):
        try:
            return self.wait(0)
        except subprocess.TimeoutExpired:
            return None

    def wait(self, timeout=None):
        if not self._line:
            return super().wait(timeout)
        if self.returncode is None:
            if not select.select([self._line], [], [], timeout and max(timeout, 0))[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._waitpid_lock:
                if self.returncode is None:
                    self.returncode = self._hear()
        return self.returncode

    def __exit__(self, raised, *details):
        if raised:  # Or a failed test would wait for ever on what it was about to release.
            self.kill()
        super().__exit__(raised, *details)

    def __del__(self):
        if self._line:
            self._line.close()
        super().__del__()

    def _hear(self):
        number = self._line.recv(4, socket.MSG_WAITALL)
        assert number, "the fork server has gone"
        return int.from_bytes(number, signed=True)


def _umask():
    os.umask(umask := os.umask(0o022))
    return umask


FORKING = SimpleNamespace(**vars(subprocess) | {"Popen": Popen})
"""What chit gets for the `subprocess` module, so that the workers it starts are forks too."""

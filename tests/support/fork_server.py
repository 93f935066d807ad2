"""A warm process: it loads chit, or only the keeper, and forks for each request from warm.Popen.

It runs no command itself, so a fork inherits nothing that chit learned from a project or a home.
"""

import atexit
import ctypes
import fcntl
import gc
import io
import os
import pickle
import select
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from tests.support import warm

_getenv = ctypes.CDLL(None).getenv
_getenv.restype = ctypes.c_void_p
_ROOM = _getenv(warm.ROOM.encode()) - len(f"{warm.ROOM}=")


def serve(listener):
    """Returns only in a fork, with its request and files. Exits when stdin is closed."""
    lines = {}
    deaths, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while sys.stdin not in (ready := select.select([sys.stdin, listener, deaths], [], [])[0]):
        if deaths in ready:
            os.read(deaths, 4096)
            while lines and (dead := os.waitpid(-1, os.WNOHANG))[0]:
                with lines.pop(dead[0]) as line:
                    _tell(line, os.waitstatus_to_exitcode(dead[1]))
        if listener in ready:
            line = listener.accept()[0]
            files = socket.recv_fds(line, 1, 16)[1]
            with suppress(EOFError, pickle.UnpicklingError), line.makefile("rb") as stream:
                request = pickle.load(stream)  # Unless its sender was killed.
                if not (pid := os.fork()):
                    signal.set_wakeup_fd(-1)
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    for other in (listener, *lines.values()):
                        other.close()
                    os.close(deaths)
                    os.close(wake)
                    return request, files, line
                lines[pid] = line
            for file in files:
                os.close(file)
    os._exit(0)


def _tell(line, number):
    with suppress(ConnectionError):
        line.sendall(number.to_bytes(4, signed=True))


def become(request, files, line):
    """Make this fork what a new process would be. Only then is its sender told that it is there."""
    if request.new_session:
        os.setsid()
    os.chdir(request.cwd)
    os.umask(request.umask)
    _take_environment(request.env)
    _tell(line, os.getpid())
    line.close()
    _take_files(request.numbers, files)


def _take_environment(env):
    os.environ.clear()
    os.environ.update(env)
    # `ps` and `strays` read the memory that held a process's environment when it started.
    shown = b"".join(b"%s=%s\0" % pair for pair in os.environb.items()) + b"\0"
    ctypes.memmove(_ROOM, shown, len(shown))
    time.tzset()
    tempfile.tempdir = None


def _take_files(numbers, files):
    out_of_the_way = [fcntl.fcntl(file, fcntl.F_DUPFD, max(numbers) + 1) for file in files]
    for file in files:
        os.close(file)
    for number, file in zip(numbers, out_of_the_way, strict=True):
        os.dup2(file, number)
        os.close(file)
    sys.stdin = sys.__stdin__ = _stream(0, "rb", "surrogateescape")
    sys.stdout = sys.__stdout__ = _stream(1, "wb", "surrogateescape")
    sys.stderr = sys.__stderr__ = _stream(2, "wb", "backslashreplace")


def _stream(number, mode, errors):
    """A standard stream, buffered as Python buffers it at start-up."""
    direct = mode == "wb" and bool(os.environ.get("PYTHONUNBUFFERED"))
    file = os.fdopen(number, mode, buffering=0 if direct else -1, closefd=False)
    by_line = not direct and (number == 2 or file.isatty())
    return io.TextIOWrapper(file, "utf-8", errors, "\n", by_line, write_through=direct)


@cache
def compiled(script):
    return compile(Path(script).read_bytes(), script, "exec")


def run(argv):
    """Run the script or the module as Python would, and give its exit code."""
    if argv[:3] == warm.WORKER:
        sys.argv = [find_spec(argv[3]).origin, *argv[4:]]
    else:
        sys.argv = argv if argv[0] == warm.CHIT else argv[3:]
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = sys.argv[0]
    try:
        exec(compiled(sys.argv[0]), vars(module))
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


def leave(code):
    """Exit as Python does, but free no object: that would copy every page of the server's."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        try:
            if not stream.closed:
                stream.flush()
        except OSError:
            code = 120
    os._exit(code)


def main(listener, path):
    """The socket's name says which of the servers this is. `path` is the tests' PATH."""
    listener = socket.socket(fileno=int(listener))
    warm.forks.sockets, server = os.path.split(listener.getsockname())
    gc.disable()
    if server == "keepers":
        settle = None
        import_module("psutil")
        compiled(warm.KEEPER[-1])
    else:
        settle = import_module("tests.support.warming").warm_up(path, server == "servers")
        compiled(warm.CHIT)
    del sys.path[0]  # As for the command, the current folder is no place to import from.
    gc.freeze()
    gc.enable()
    request, files, line = serve(listener)
    become(request, files, line)
    if settle:
        settle()
    leave(run(request.argv))


if __name__ == "__main__":
    main(*sys.argv[1:])

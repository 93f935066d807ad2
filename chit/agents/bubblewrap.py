"""A shell that can write only in its tree, for a CLI that has no sandbox to offer."""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from chit.agents.environment import path_outside
from chit.system.process import succeeds

_CONFINED = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"),
)
# A read-only mount still lets a process connect, and these services run commands for it.
_SERVICES = ("/run/docker.sock", "/run/podman/podman.sock", "/run/dbus/system_bus_socket")
_USER_SERVICES = ("bus", "systemd/private", "docker.sock", "podman/podman.sock")


def unavailable(env: Mapping[str, str]) -> str | None:
    """Why bubblewrap cannot confine a shell here, if it cannot."""
    bwrap = shutil.which("bwrap", path=env.get("PATH"))
    if not bwrap:
        return "its shell is confined by bubblewrap, which needs Linux and the `bwrap` command"
    if not _works(bwrap):
        return "its shell is confined by bubblewrap, which may not make namespaces on this machine"
    return None


@cache
def _works(bwrap: str) -> bool:
    return succeeds([bwrap, *_CONFINED, "/bin/sh", "-c", ":"])


def confined_bash(env: Mapping[str, str], root: Path, temporary: Path, unset: Iterable[str]) -> str:
    """A script to put first on the PATH as `bash`. It confines what it is given with `-c`."""
    path = path_outside(root, env)
    bwrap, bash = (shutil.which(name, path=path) or f"/bin/{name}" for name in ("bwrap", "bash"))
    root = root.resolve()
    argv: list[str | Path] = [bwrap, *_CONFINED, "--setenv", "PATH", env.get("PATH", os.defpath)]
    argv += [word for name in unset for word in ("--unsetenv", name)]
    argv += ["--bind", temporary, temporary, "--bind", root, root]
    argv += ["--ro-bind-try", root / ".git", root / ".git"]
    runtime = Path(f"/run/user/{os.getuid()}")
    for socket in (*map(Path, _SERVICES), *(runtime / name for name in _USER_SERVICES)):
        if os.access(socket, os.W_OK):
            argv += ["--ro-bind", os.devnull, socket.resolve()]
    # A version manager starts the CLI itself with a bash script, which must stay free.
    return (
        "#!/bin/sh\n"
        f'case "$1" in /*) exec {shlex.quote(bash)} "$@";; esac\n'
        f'exec {shlex.join(map(str, [*argv, bash]))} "$@"\n'
    )

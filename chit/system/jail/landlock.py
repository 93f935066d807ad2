"""The jail as Linux's Landlock makes it: a script that gives up rights, then becomes the program.

    landlock.py online|offline [hidden|read|write PATH]... -- PROGRAM [ARGUMENT]...

Landlock can only grant, and a grant covers all that a folder holds. So a folder that holds a path
with less access gets no grant, and each of its other children gets one. Nothing new can be made
directly in such a folder.

This file imports little, since it starts before every check.
"""

# The public module wraps this in enums, which would double the time to start.
import _signal as signal  # type: ignore[import-not-found]  # isort: skip
import ctypes
import os
import stat
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
_ASK_VERSION, _PATH_BENEATH, _PR_SET_NO_NEW_PRIVS = 1, 1, 38
_LEAST_VERSION = 3
"""Before it, any file of the user's could be truncated."""
_SCOPES_VERSION, _SCOPE_SIGNAL = 6, 1 << 1

_READ = 1 << 2
_WRITE_FILE = 1 << 1 | 1 << 14  # With truncation.
_WRITE = _WRITE_FILE | 0b11_1111_1111 << 4  # With removing, making and moving.
_RIGHTS = {"hidden": 0, "read": _READ, "write": _READ | _WRITE}

_CAPABILITIES_VERSION = 0x20080522
_KEPT_CAPABILITIES = 0b100_1101_1011
"""Those by which root owns files, becomes another user and takes a low port."""
_NEW_USER, _NEW_NETWORK, _SET_INTERFACE_FLAGS, _UP = 0x10000000, 0x40000000, 0x8914, 1

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _call(*arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return _checked(_libc.syscall(*words))


def _grant(ruleset: int, path: str, rights: int, limited: set[str], split: set[str]) -> None:
    """Grant rights on a path, but not on the `limited` ones. `split` has the folders above."""
    try:
        if path in split:
            for child in os.scandir(path):
                if child.path not in limited:
                    _grant(ruleset, child.path, rights, limited, split)
            return
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except (FileNotFoundError, PermissionError):
        return
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISLNK(mode):  # What a link leads to has its own rights.
        rights &= rights if stat.S_ISDIR(mode) else _READ | _WRITE_FILE
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def _restrict(paths: dict[str, int]) -> None:
    version = _call(_CREATE_RULESET, None, 0, _ASK_VERSION)
    if version < _LEAST_VERSION:
        raise OSError(0, "it needs Linux 6.2 or later")
    scopes = _SCOPE_SIGNAL if version >= _SCOPES_VERSION else 0
    handled = struct.pack("=QQQ", _READ | _WRITE, 0, scopes)
    ruleset = _call(_CREATE_RULESET, handled, len(handled), 0)
    for rights in (_READ, _WRITE):
        limited = {path for path in paths if not paths[path] & rights}
        split = {
            path[:at] or "/" for path in limited - {"/"} for at, c in enumerate(path) if c == "/"
        }
        for path in paths.keys() - limited:
            _grant(ruleset, path, rights, limited, split)
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0))))
    _call(_RESTRICT_SELF, ruleset, 0)


def _drop_capabilities() -> None:
    """With all of root's, a program could read the variables of any process, jailed or not."""
    header, sets = struct.pack("=Ii", _CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()
    _checked(_libc.capget(header, sets))
    kept = (sets[0] & _KEPT_CAPABILITIES, sets[1] & _KEPT_CAPABILITIES)
    _checked(_libc.capset(header, struct.pack("=6I", *kept, 0, 0, 0, 0)))


def _go_offline() -> None:
    """Enter a network namespace, which has only a loopback, as the same user."""
    import _socket
    import fcntl

    if _libc.unshare(_NEW_NETWORK) < 0:  # Root can, and so keeps the other users' ids.
        user, group = os.getuid(), os.getgid()
        _checked(_libc.unshare(_NEW_USER | _NEW_NETWORK))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, line in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(line)
    any_socket = _socket.socket()
    fcntl.ioctl(any_socket.fileno(), _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _main(network: str, *words: str) -> None:
    end = words.index("--")
    rules, argv = words[:end], words[end + 1 :]
    paths = {path: _RIGHTS[access] for access, path in zip(rules[::2], rules[1::2], strict=True)}
    # Python has added to its environment and ignores two signals. The program inherits neither.
    with open("/proc/self/environ", "rb") as file:
        env = dict(entry.split(b"=", 1) for entry in file.read().split(b"\0") if entry)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    doing = "no network namespace can be made"
    try:
        if network == "offline":
            _go_offline()
        doing = "the kernel does not offer it"
        _restrict({"/": _READ} | paths)
        _drop_capabilities()
        doing = f"execvp {argv[0]}"
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        sys.exit(f"landlock: {doing}: {error.strerror}")


if __name__ == "__main__":
    _main(*sys.argv[1:])

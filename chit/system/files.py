"""Files that only their owner can read, and that are whole after a crash."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from chit.base.file_names import STORE_NAME

_UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.ENOTTY, errno.EOPNOTSUPP}


def private_folder(path: Path) -> Path:
    """Make a folder, and each missing one above it, with mode 0700.

    A git folder or a `.chit` is never made on the way. If that is missing, the project has been
    moved or removed, and what was written in its old place would be lost.
    """
    if not path.is_dir():
        if holders := [each for each in path.parents if each.name in (".git", STORE_NAME)]:
            holders[0].stat()
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file with mode 0600 that takes the place of `path` once it is all on disk."""
    descriptor, temporary = tempfile.mkstemp(dir=private_folder(path.parent), prefix=".new-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            sync_descriptor(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def private(path: str, flags: int) -> int:
    """An `opener` for `open`, by which a new file has mode 0600."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def rewrite(path: Path, data: bytes) -> None:
    """Change a file of the user's, wholly or not at all. Its mode, owner and links to it stay."""
    with path.open("r+b") as old, replacing(path.resolve()) as new:  # One that is read-only raises.
        was = os.fstat(old.fileno())
        with suppress(PermissionError):  # Only root may give a file away.
            os.fchown(new.fileno(), was.st_uid, was.st_gid)
        os.fchmod(new.fileno(), was.st_mode)
        new.write(data)


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file that never changes a second name, unless that is taken."""
    if target.exists():
        return
    try:
        os.link(source, private_folder(target.parent) / target.name)
    except OSError:  # Another file system, or one with no hard links.
        with source.open("rb") as content, replacing(target) as copy:
            shutil.copyfileobj(content, copy)


def sync(path: Path) -> None:
    """Make a file's content, or a folder's names, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_descriptor(descriptor: int) -> None:
    """Make what was written to an open file outlast a power cut.

    On macOS, `fsync` leaves it in the drive's cache, and only `F_FULLFSYNC` empties that. Some
    file systems there, such as network shares, have nothing but `fsync`.
    """
    import fcntl  # Here, because compiling imports this module and needs nothing of POSIX.

    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
    os.fsync(descriptor)


def remove(path: Path) -> None:
    """Delete as much of a file or folder as can be, read-only folders included."""
    with suppress(OSError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        shutil.rmtree(path, ignore_errors=True)
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def is_real(path: Path) -> bool:
    """Whether there is no link in an absolute path, by which it could lead somewhere else."""
    return os.path.realpath(path) == str(path)


def link_entries(
    source: Path, folder: Path, wanted: Callable[[str], bool], among: Container[str] | None = None
) -> None:
    """Give a folder a link to each wanted entry of another, and take away those that are outdated.

    What is there and is no link stays, as does any name that is not `among` those given.
    """
    names: set[str] = set()
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        names = set(filter(wanted, os.listdir(source)))  # noqa: PTH208 - a Path each is slow
    for entry in list(os.scandir(private_folder(folder))):
        if entry.is_symlink() and (among is None or entry.name in among):
            with suppress(FileNotFoundError):  # Another run may be doing the same.
                if entry.name not in names or os.readlink(entry) != str(source / entry.name):  # noqa: PTH115
                    Path(entry).unlink()
                    continue
        names.discard(entry.name)
    for name in names:
        with suppress(FileExistsError):
            (folder / name).symlink_to(source / name)


def config_home() -> Path:
    return _home("XDG_CONFIG_HOME", ".config")


def state_home() -> Path:
    return _home("XDG_STATE_HOME", ".local/state")


def cache_home() -> Path:
    return _home("XDG_CACHE_HOME", ".cache")


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default, "chit")


def path_outside(root: Path, env: Mapping[str, str]) -> str:
    """The PATH without the folders in a tree, where a writer could leave a program of its own."""
    folders = (folder for folder in os.get_exec_path(env) if folder.startswith("/"))
    return os.pathsep.join(folder for folder in folders if not Path(folder).is_relative_to(root))

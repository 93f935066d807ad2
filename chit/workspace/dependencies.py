"""Brings a checkout's `node_modules`, virtualenvs and chosen ignored files into a sandbox."""

import marshal
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from chit.errors import ChitError
from chit.system.files import STORE_NAME, write_private
from chit.system.git import git, outside_git
from chit.workspace.index import scratch_checkout_index
from chit.workspace.litter import is_litter
from chit.workspace.mirror import Mirror, Scan, scan, written
from chit.workspace.paths import PathMap
from chit.workspace.policy import matches
from chit.workspace.pool import Slot

# Package managers would otherwise hard-link their cache, which the originals share.
_NO_HARD_LINKS = {"UV_LINK_MODE": "copy", "npm_config_package_import_method": "clone-or-copy"}
# What agents log in with is only read, and git ignores it, so the sandbox has no copy.
_NOT_MAPPED = re.compile(r"HOME|XDG_.*|.*(_CERTS?|_CERT_(FILE|DIR)|_CA_BUNDLE|_CREDENTIALS)")
# Build tools generate these, and the package does not import without them.
_VERSION_FILES = ("_version.py", "version.py", "__version__.py")
_ACTIVATE = re.compile(r"^\s*(?:export )?VIRTUAL_ENV=['\"]?(/[^'\"\n]+)", re.MULTILINE)


class Dependencies:
    def __init__(self, slot: Slot, folder: str, copy: Sequence[str]) -> None:
        self._slot = slot
        root = slot.root
        with scratch_checkout_index(root) as index:
            ignored = [path.removesuffix("/") for path in index.ignored()]
        venvs = [path for path in ignored if _is_venv(root / path)]
        modules = [
            p for p in ignored if PurePosixPath(p).name == "node_modules" and (root / p).is_dir()
        ]
        self.folders = [*venvs, *modules]
        """From the root, as are `copied`."""
        in_packages = [
            path for path in ignored if _is_in_package(root, path) and not is_litter(path)
        ]
        versions = [path for path in in_packages if PurePosixPath(path).name in _VERSION_FILES]
        chosen = dict.fromkeys([*_chosen(root, copy, ignored), *versions])
        self.copied = [path for path in chosen if not _under(path, self.folders)]
        self.absent = [path for path in in_packages if not _under(path, [*self.folders, *chosen])]
        """Ignored files inside Python packages. They may be secret or stale, so are not brought."""
        self._copies = {root / path: slot.tree / path for path in (*self.folders, *self.copied)}
        self.venv = _active_venv() or next(
            (root / venv for venv in _nearest_first(venvs, folder)), None
        )
        """The user's own: the one that is active, or else the project's."""
        if self.venv and not any(self.venv.resolve() == path.resolve() for path in self._copies):
            self._copies[self.venv] = slot.home / "venv"
        elif self.venv:
            self.venv = self.venv.resolve()
        self.checkouts = _checkouts(root)
        """The user's, and each other worktree of their repository."""
        self.paths = self._path_map()
        self._scans: dict[str, tuple[Scan, Scan]] = {}

    def bring(self) -> None:
        slot, file = self._slot, self._slot.home / "copies"
        last: dict[str, Any] = {}
        with suppress(FileNotFoundError, EOFError, ValueError):
            places, scans = marshal.loads(file.read_bytes())
            last = scans if places == self.paths.places else {}
        if slot.home / "venv" not in self._copies.values():
            slot.discard(slot.home / "venv")
        now = self._scans
        for source, copy in self._copies.items():
            inside = source.resolve().is_relative_to(slot.root) and copy.is_relative_to(slot.tree)
            rewrite = not any(source == slot.root / path for path in self.copied)
            mirror = Mirror(
                source, copy, slot.root if inside else source.resolve(), self.paths, rewrite
            )
            now[str(copy)] = mirror.repair(last.get(str(copy)))
        if now != last:
            write_private(file, marshal.dumps((self.paths.places, now)))

    def edits(self) -> Iterator[tuple[str, int]]:
        """The files in the tree's copies that were written after `bring`, each with when."""
        for path in (*self.folders, *self.copied):
            copy = str(self._slot.tree / path)
            yield from ((path + name, at) for name, at in written(scan(copy), self._scans[copy][1]))

    def environment(self) -> dict[str, str]:
        inherited = outside_git()
        env = {
            name: value if _NOT_MAPPED.fullmatch(name) else self.paths.text(value)
            for name, value in inherited.items()
        }
        # A folder of tools that git ignores has no copy, so the original has to serve.
        pairs = ((entry, self.paths.text(entry)) for entry in os.get_exec_path(inherited))
        path = [
            entry if Path(entry).exists() and not Path(copy).exists() else copy
            for entry, copy in pairs
        ]
        if self.venv:
            env["VIRTUAL_ENV"] = self.paths.text(str(self.venv))
            path.insert(0, f"{env['VIRTUAL_ENV']}/bin")
        return env | _NO_HARD_LINKS | {"PATH": os.pathsep.join(path)}

    def _path_map(self) -> PathMap:
        """Every spelling that an installer may have used, symlinked or percent-encoded."""
        slot = self._slot
        places = {str(slot.home): str(slot.home), str(slot.root): str(slot.tree)}
        for other in self.checkouts:  # Its editable install must lead here too.
            if self.venv and self.venv.resolve().parent == other:
                places[str(other)] = str(slot.tree)
        shell_folder = Path(os.environ.get("PWD", "/"))
        for spelled in (shell_folder, *shell_folder.parents):
            if spelled.resolve() == slot.root:
                places[str(spelled)] = str(slot.tree)
        for source, copy in self._copies.items():
            places |= dict.fromkeys((str(source), str(source.resolve())), str(copy))
            with suppress(OSError):
                activate = (source / "bin/activate").read_text(errors="replace")
                for spelled in map(Path, _ACTIVATE.findall(activate)):
                    places[str(spelled)] = str(copy)
                    if spelled.parent.resolve() == slot.root:
                        places[str(spelled.parent)] = str(slot.tree)
        return PathMap({quote(os.fsencode(old)): new for old, new in places.items()} | places)


def _chosen(root: Path, patterns: Sequence[str], ignored: list[str]) -> list[str]:
    """The ignored paths that `sandbox.copy` names. The others are in the tree already."""
    chosen: dict[str, None] = {}
    for pattern in patterns:
        if pattern.split("/")[0] in ("..", "", ".git", STORE_NAME):
            raise ChitError(f"`sandbox.copy` cannot bring {pattern}", "name a path in the project")
        chosen |= dict.fromkeys(path for path in ignored if matches(pattern, path))
        if _under(pattern, ignored):
            named = (path.relative_to(root).as_posix() for path in root.glob(pattern))
            chosen |= dict.fromkeys(named)
    present = [path for path in chosen if (root / path).exists() and path != STORE_NAME]
    return [path for path in present if not _under(str(PurePosixPath(path).parent), present)]


def _checkouts(root: Path) -> list[Path]:
    listed = os.fsdecode(git(root, "worktree", "list", "--porcelain")).splitlines()
    return [root, *(Path(line[9:]) for line in listed if line.startswith("worktree "))]


def _is_in_package(root: Path, path: str) -> bool:
    folders = PurePosixPath(path).parents[:-1]
    return any(os.access(f"{root}/{folder}/__init__.py", os.F_OK) for folder in folders)


def _under(path: str, folders: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _nearest_first(venvs: list[str], folder: str) -> list[str]:
    """Those in the folder or above it, the conventional names first."""
    above = [PurePosixPath(folder), *PurePosixPath(folder).parents]
    paths = (path for path in map(PurePosixPath, venvs) if path.parent in above)
    return [
        str(p)
        for p in sorted(
            paths, key=lambda p: (above.index(p.parent), p.name != ".venv", p.name != "venv")
        )
    ]


def _active_venv() -> Path | None:
    active = os.environ.get("VIRTUAL_ENV")
    return Path(active).absolute() if active and _is_venv(Path(active)) else None


def _is_venv(path: Path) -> bool:
    return os.access(path / "pyvenv.cfg", os.F_OK)

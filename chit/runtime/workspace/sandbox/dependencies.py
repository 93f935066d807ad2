"""Brings a checkout's installed packages, and chosen ignored files, into a sandbox."""

import hashlib
import marshal
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

from chit.base.errors import ChitError
from chit.base.file_names import STORE_NAME
from chit.base.globs import is_under, matches
from chit.base.wording import listing
from chit.runtime.workspace import ecosystems, virtualenvs
from chit.runtime.workspace.repository.litter import is_cache_folder, is_litter
from chit.runtime.workspace.sandbox.mirror import Mirror, Scan, SharedScans, deleted, scan, written
from chit.runtime.workspace.sandbox.own_repository import UsersGit
from chit.runtime.workspace.sandbox.paths import PathMap
from chit.runtime.workspace.sandbox.pool import Slot
from chit.runtime.workspace.sandbox.watch import Watch
from chit.runtime.workspace.toolchains import cargo_builds_elsewhere
from chit.system.files import write_private
from chit.system.git import outside_git
from chit.system.stop import Stop

# What agents log in with is only read, and git ignores it, so the sandbox has no copy.
_NOT_MAPPED = re.compile(r"HOME|XDG_.*|.*(_CERTS?|_CERT_(FILE|DIR)|_CA_BUNDLE|_CREDENTIALS)")
# Build tools generate these, and the package does not import without them.
_VERSION_FILES = ("_version.py", "version.py", "__version__.py")
_ACTIVATE = re.compile(r"^\s*(?:export )?VIRTUAL_ENV=['\"]?(/[^'\"\n]+)", re.MULTILINE)


class Needs(NamedTuple):
    """What decides which ignored files a sandbox gets."""

    ignored: list[str]
    """All that the checkout has."""
    worktrees: list[Path]
    folder: str = "."
    """Where the routine runs, which chooses the virtualenv."""
    copy: Sequence[str] = ()
    scans: SharedScans | None = None
    git: UsersGit | None = None


class Dependencies:
    def __init__(self, slot: Slot, needs: Needs) -> None:
        ignored, worktrees, folder, copy, self._first_scans, git = needs
        self.users_git = git or UsersGit(slot.root)
        self.needs = needs
        self._slot = slot
        root = slot.root
        self.folders = ecosystems.dependencies_among(root, ignored)
        """From the root, as are `copied`."""
        in_packages = [
            path for path in ignored if _is_in_package(root, path) and not is_litter(path)
        ]
        versions = [path for path in in_packages if PurePosixPath(path).name in _VERSION_FILES]
        named = {pattern: _named(root, pattern, ignored) for pattern in copy}
        self.unmatched = [pattern for pattern, paths in named.items() if not paths]
        """What `sandbox.copy` asks for and is no ignored file of the checkout."""
        found = [path for paths in named.values() for path in paths]
        outermost = (p for p in found if not is_under(str(PurePosixPath(p).parent), found))
        chosen = dict.fromkeys([*outermost, *versions])
        self.copied = [path for path in chosen if not is_under(path, self.folders)]
        self._absent = [p for p in in_packages if not is_under(p, [*self.folders, *chosen])]
        """Ignored files inside Python packages. They may be secret or stale, so are not brought."""
        self._chosen = [*chosen]
        self.projects = [root, root / folder, *((root / path).parent for path in self.folders)]
        """The folders of the checkout in which to look for a project's files."""
        self.copies = {root / path: slot.tree / path for path in (*self.folders, *self.copied)}
        self.venv = virtualenvs.choose(root, folder, ignored)
        """The user's own: the one that is active, or else the project's."""
        if self.venv and not any(self.venv.resolve() == path.resolve() for path in self.copies):
            self.copies[self.venv] = slot.home / "venv"
        elif self.venv:
            self.venv = self.venv.resolve()
        self.checkouts = [root, *worktrees]
        """The user's, and each other worktree of their repository."""
        self.paths = self._path_map()
        self._scans: dict[str, tuple[Scan, Scan]] = {}
        self._watch = Watch(slot.home / "brought")

    def bring(self, keeps_edits: bool, stop: Stop, through: "Dependencies | None" = None) -> None:
        """Copy them from the checkout, or as they are in the sandbox of `through`."""
        slot, file = self._slot, self._slot.home / "copies"
        paths = between(through._slot, slot) if through else self.paths
        last: dict[str, Any] = {}
        with suppress(FileNotFoundError, EOFError, ValueError):
            places, scans = marshal.loads(file.read_bytes())
            last = scans if places == paths.places else {}
        if slot.home / "venv" not in self.copies.values():
            slot.discard(slot.home / "venv")
        now, shared, self._first_scans = self._scans, self._first_scans, None
        for original, copy in self.copies.items():
            rewrite = not any(original == slot.root / path for path in self.copied)
            source = through.copies[original] if through else original.resolve()
            if not (through or os.path.lexists(source)):  # Checks would fail, at a writer's cost.
                raise ChitError(
                    f"{original} has gone since the run began", "put it back, and resume"
                )
            top = through._slot.tree if through else slot.root
            if not (source.is_relative_to(top) and copy.is_relative_to(slot.tree)):
                top = source
            mirror = Mirror(source, copy, top, paths, rewrite)
            before = last.get(str(copy))
            with ThreadPoolExecutor(1) as beside:
                is_quiet = beside.submit(
                    self._watch.is_quiet, str(copy), before[1] if before else {}
                )
                found = shared.of(source) if shared else None
            now[str(copy)] = mirror.repair(before, keeps_edits, stop, found, is_quiet.result())
        if now != last:
            write_private(file, marshal.dumps((paths.places, now)))
        if not keeps_edits:
            self._watch.start()

    def as_brought(self) -> dict[str, Scan]:
        """A scan of each copy, by its path, from before anything could change it."""
        return {copy: scans[1] for copy, scans in self._scans.items()}

    def edits(self) -> Iterator[tuple[str, int]]:
        """The files in the tree's copies that were written or deleted after `bring`, and when."""
        for path in (*self.folders, *self.copied):
            copy = str(self._slot.tree / path)
            before = self._scans[copy][1]
            if not self._watch.is_quiet(copy, before) and (now := scan(copy)) != before:
                edits = chain(written(now, before), deleted(copy, now, before))
                yield from ((path + name, at) for name, at in edits)

    def lacking(self) -> list[str]:
        """The checkout's ignored paths that are not here, but for caches, which nothing needs."""
        slot, brought = self._slot, [*self.folders, *self._chosen, STORE_NAME]
        left = (p for p in self.needs.ignored if not (is_under(p, brought) or is_litter(p)))
        return [p for p in left if not ((slot.tree / p).exists() or is_cache_folder(slot.root / p))]

    def absence(self) -> str | None:
        """A note on the ignored files of packages that are not here, as tests may skip."""
        if absent := [path for path in self._absent if not (self._slot.tree / path).exists()]:
            return (
                f"Checks ran without these ignored files of your packages: {listing(absent, 3)}. "
                "`sandbox.setup` can build any that they need, or `sandbox.copy` bring them."
            )
        return None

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
        env |= ecosystems.settings(self.projects)
        env |= self._own_values(inherited) | {"PATH": os.pathsep.join(path)}
        return virtualenvs.activated(env, self.paths.text(str(self.venv))) if self.venv else env

    def _own_values(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """For the settings through which a sandbox would share state with the user's own work."""
        slot = self._slot
        given = {name: slot.root / inherited.get(name, "") for name in ecosystems.PRIVATE}
        shared = (name for name in given if not given[name].resolve().is_relative_to(slot.root))
        names = {*shared, *(n for n in cargo_builds_elsewhere(inherited) if n not in inherited)}
        project = f"chit-{hashlib.sha256(os.fsencode(slot.home)).hexdigest()[:12]}"
        folders = {name: str(slot.tree / STORE_NAME / name) for name in names}
        return folders | {"COMPOSE_PROJECT_NAME": project}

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
        for source, copy in self.copies.items():
            places |= dict.fromkeys((str(source), str(source.resolve())), str(copy))
            with suppress(OSError):
                activate = (source / "bin/activate").read_text(errors="replace")
                for spelled in map(Path, _ACTIVATE.findall(activate)):
                    places[str(spelled)] = str(copy)
                    if spelled.parent.resolve() == slot.root:
                        places[str(spelled.parent)] = str(slot.tree)
        return PathMap({quote(os.fsencode(old)): new for old, new in places.items()} | places)


def between(source: Slot, target: Slot) -> PathMap:
    """What the paths of one sandbox become in another."""
    return PathMap({str(source.tree): str(target.tree), str(source.home): str(target.home)})


def _named(root: Path, pattern: str, ignored: list[str]) -> list[str]:
    """The ignored paths that an entry of `sandbox.copy` names. Others are in the tree already."""
    if pattern.split("/")[0] in ("..", "", ".git", STORE_NAME):
        raise ChitError(f"`sandbox.copy` cannot bring {pattern}", "name a path in the project")
    named = [path for path in ignored if matches(pattern, path)]
    if is_under(pattern, ignored):
        named += (path.relative_to(root).as_posix() for path in root.glob(pattern))
    return [path for path in named if (root / path).exists() and path != STORE_NAME]


def _is_in_package(root: Path, path: str) -> bool:
    folders = PurePosixPath(path).parents[:-1]
    return any(os.access(f"{root}/{folder}/__init__.py", os.F_OK) for folder in folders)

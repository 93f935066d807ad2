"""Holds any program to an agent's permission, by running it in the jail that checks run in.

It keeps the network, its variables and its own folders, since it has a model to reach.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from chit.ir.agents import Profile
from chit.ir.capabilities import is_jailed
from chit.runtime.adapters.context.environment import home
from chit.runtime.adapters.context.instructions import folders_down
from chit.runtime.adapters.host import Host
from chit.runtime.adapters.request import CallFailed, Request
from chit.runtime.workspace.checks import credentials
from chit.runtime.workspace.checks.confinement import records
from chit.runtime.workspace.repository.folders import common_git_folder
from chit.runtime.workspace.sandbox.pool import pools
from chit.system.files import cache_home, private_folder
from chit.system.jail.choice import NoJail, find_jail
from chit.system.jail.terms import Access, Terms


@dataclass(frozen=True, slots=True)
class Start:
    """How to start a program."""

    argv: list[str]
    cwd: Path
    env: dict[str, str]


def missing_jail(profile: Profile) -> str | None:
    """Why a profile that needs the jail cannot have it on this machine, if so."""
    try:
        if is_jailed(profile):
            find_jail()
    except NoJail as error:
        return f"no jail holds here ({error.faults})"
    return None


def with_full_paths(command: Sequence[str], folder: Path) -> tuple[str, ...]:
    """The command as it can be run from elsewhere, although it names files of this folder."""
    return tuple(
        str(folder / word) if (index or "/" in word) and os.path.isfile(folder / word) else word  # noqa: PTH113
        for index, word in enumerate(command)
    )


def confined(
    command: Sequence[str],
    writable: Sequence[str],
    request: Request,
    host: Host,
    settings: Sequence[str] = (),
) -> Start:
    """The start of a call's program, which is in the jail if its profile says so.

    `settings` are the names of the repository's files and folders that it must not load.
    """
    profile, cwd = request.agent.profile, request.cwd
    reason = missing_jail(profile)
    if reason and not request.allow_unenforced:
        raise CallFailed("fatal", f"`{profile.name}` cannot be held to its permission: {reason}")
    if reason or not is_jailed(profile):
        return Start([*command], cwd, {})
    argv = host.located(command)
    paths = _terms(request, _own_folders(writable, host.env))
    if request.agent.permission == "none":
        argv, cwd, needed = _away_from_project(argv, request, paths)
        paths |= dict.fromkeys(needed, "read")
    else:
        paths |= dict.fromkeys(_settings_to_hide(settings, request), "hidden")
    temporary = host.scratch_folder("tmp")
    paths |= {host.scratch: "read", Path(temporary): "write"}
    terms = Terms(paths, guarded=records(request.root.resolve()) if request.agent.writes else ())
    return Start(find_jail().around(argv, terms), cwd, {"TMPDIR": temporary, "PWD": str(cwd)})


def _away_from_project(
    command: Sequence[str], request: Request, paths: Mapping[Path, Access]
) -> tuple[list[str], Path, list[Path]]:
    """For an agent with no file access: its command, its folder, and what it must read to start."""
    # Always the same empty folder, since a session is tied to the one that it began in.
    cwd = private_folder(cache_home() / "nowhere").resolve()
    argv = [*with_full_paths(command, request.cwd)]
    named = [Path(word).resolve() for word in argv if os.path.isfile(cwd / word)]  # noqa: PTH113
    hidden = [folder for folder in _project(request) if paths.get(folder) == "hidden"]
    return argv, cwd, [cwd, *(file for file in named if any(map(file.is_relative_to, hidden)))]


def _settings_to_hide(names: Sequence[str], request: Request) -> list[Path]:
    folders = folders_down(request.root, request.cwd)
    found = [folder / name for folder in folders for name in names if (folder / name).exists()]
    # It would allow no new file beside one, and would follow a link out of a hidden folder.
    if found and find_jail().name == "landlock":
        if request.allow_unenforced:
            return []
        name, agent = found[0].relative_to(request.root), request.agent.profile.adapter
        raise CallFailed(
            "fatal",
            f"{agent} would run what the repository's {name} names, which Landlock cannot hide",
            "install bubblewrap and let it make namespaces, or use another agent",
        )
    return [path.resolve() for path in found]


def _own_folders(writable: Sequence[str], env: Mapping[str, str]) -> list[Path]:
    paths = [home(env) / name[2:] if name.startswith("~") else Path(name) for name in writable]
    try:
        return [(path if path.exists() else private_folder(path)).resolve() for path in paths]
    except OSError as error:
        message = f"cannot make {error.filename}: {error.strerror}"
        raise CallFailed("fatal", message, "correct `writable` in your global config") from None


def _terms(request: Request, own: list[Path]) -> dict[Path, Access]:
    permission, root = request.agent.permission, request.root.resolve()
    paths: dict[Path, Access] = {private_folder(pools()): "hidden"}
    paths |= {store.resolve(): "hidden" for store in credentials.stores(request.env, but=own)}
    paths |= dict.fromkeys(own, "write")
    # Each is named, since one of its own folders may hold it.
    project = list(_project(request))
    paths |= dict.fromkeys(project, "hidden" if permission == "none" else "read")
    if permission == "none":
        # With the home folder would go the program itself.
        return paths | {folder: "read" for folder in project if Path.home().is_relative_to(folder)}
    if root.is_relative_to(pools()):  # Its git folder and its dependencies are beside it.
        paths[pools().joinpath(*root.relative_to(pools()).parts[:2])] = "read"
    paths |= {path.resolve(): "read" for path in request.readable if path.exists()}
    # What is guarded in the tree is named apart, or Landlock would allow no new file beside it.
    inside = {path for path in paths if paths[path] == "read" and path.is_relative_to(root)}
    paths = {path: access for path, access in paths.items() if path not in inside}
    return paths | {root: "write" if request.agent.writes else "read"}


def _project(request: Request) -> Iterator[Path]:
    """The folders that have the project's files, or their history."""
    checkout = (request.checkout or request.root).resolve()
    yield from (request.root.resolve(), checkout)
    if (checkout / ".git").exists():
        yield common_git_folder(checkout).resolve()

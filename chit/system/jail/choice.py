"""Finds the back end that holds on this machine, by trying each.

That one is installed, or starts, shows nothing: a container or a security module may forbid what it
needs, and a wrapper of that name may do nothing at all. So each has to stop a real write and read,
and to let a program work beneath a hidden folder, where every sandbox is.
"""

import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from chit.base.errors import ChitError
from chit.system.files import cache_home, write_private
from chit.system.jail import bubblewrap, devices, seatbelt
from chit.system.jail.aliases import with_aliases
from chit.system.jail.terms import Access, Terms
from chit.system.processes.children import complaint_of

# It looks at each folder on the way as `realpath` does, a command that older systems lack.
_TRIAL = """cd "$1" || exit
echo changed >> kept
read secret < hidden
for folder in pools pools/slot; do
  [ -d $folder ] || { echo "it hides the way to a sandbox" >&2; exit 1; }
done
cd -P pools/slot || exit
echo "$secret" > open/read && if [ "$2" ]; then readlink "$2" > open/network; fi
"""
_NETWORK = "/proc/self/ns/net"


@dataclass(frozen=True)
class Jail:
    name: str
    prefix: Callable[[Terms], list[str]]

    def around(self, argv: Sequence[str], terms: Terms) -> list[str]:
        """The command that runs a program in this jail."""
        return [*self.prefix(with_aliases(terms)), *argv]


class NoJail(ChitError):
    """No back end holds here. `faults` says what is wrong with each."""

    def __init__(self, faults: str, remedy: str) -> None:
        super().__init__(f"checks run in a jail, and none holds here ({faults})", remedy)
        self.faults = faults


def find_jail(network: bool = True) -> Jail:
    """The first that holds. Without `network`, it must also be able to take that away."""
    return _find_jail(network, shutil.which("bwrap"))


def why_not_started(program: str, said: str) -> str | None:
    """The reason, if a command's whole output is that the jail could not start its program."""
    start = rf"(?:bwrap|landlock|sandbox-exec): execvp(?:\(\) of)? '?{re.escape(program)}"
    found = re.fullmatch(rf"{start}(?:' failed)?: (.+)", said.strip())
    return found[1] if found else None


@cache
def _find_jail(network: bool, bwrap: str | None) -> Jail:
    faults = []
    jails = [Jail("landlock", _landlock)]
    if sys.platform == "darwin":
        jails = [Jail("sandbox-exec", seatbelt.command)]
    elif bwrap:
        jails.insert(0, Jail("bubblewrap", partial(_bubblewrap, str(Path(bwrap).absolute()))))
    else:
        faults.append("bubblewrap: it is not installed")
    for jail in jails:
        if not (fault := _fault_of(jail, network)):
            return jail
        faults.append(f"{jail.name}: {fault.removeprefix(f'{jail.name}: ')}")
    if network:
        remedy = "set `sandbox.jail` to false, to run checks with all of your rights"
    else:
        remedy = "remove `sandbox.network`, which needs Linux's namespaces"
    if sys.platform == "linux":
        remedy = f"install bubblewrap, and let it make namespaces; or {remedy}"
    raise NoJail("; ".join(faults), remedy)


def _bubblewrap(bwrap: str, terms: Terms) -> list[str]:
    if not (empty := cache_home() / "empty").exists():
        write_private(empty, b"")
    return bubblewrap.command(bwrap, terms, empty)


def _landlock(terms: Terms) -> list[str]:
    script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("landlock.py"))]
    paths: dict[Path, Access] = {devices.FOLDER: "hidden"}
    paths |= dict.fromkeys([*devices.USUAL, *devices.shared()], "write")
    paths |= terms.paths
    rules = (word for path, access in paths.items() for word in (access, str(path)))
    return [*script, "online" if terms.network else "offline", *rules, "--"]


def _fault_of(jail: Jail, network: bool) -> str | None:
    with TemporaryDirectory(prefix="chit-") as temporary:
        folder = Path(temporary).resolve()
        (opened := folder / "pools/slot/open").mkdir(parents=True)
        (folder / "kept").touch()
        (folder / "hidden").write_text("secret\n")
        paths: dict[Path, Access] = {folder: "read", opened: "write"}
        paths |= dict.fromkeys([folder / "hidden", folder / "pools"], "hidden")
        argv = ["/bin/sh", "-c", _TRIAL, "sh", str(folder), "" if network else _NETWORK]
        if complaint := complaint_of(jail.around(argv, Terms(paths, network))):
            return complaint.splitlines()[-1]
        seen = {path.name: path.read_text().strip() for path in opened.iterdir()}
        if "read" not in seen:
            return "it did not run its program"
        if (folder / "kept").stat().st_size or seen["read"]:
            return "it did not confine its program"
        if not network and seen.get("network") in (None, os.readlink(_NETWORK)):  # noqa: PTH115
            return "it did not take the network away"
    return None

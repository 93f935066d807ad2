"""The jail as bubblewrap makes it: a read-only view of the machine, with some folders put back.

It has processes of its own too, or `/proc` would lead to the files and variables of those outside.
There is no `--die-with-parent`: a keeper ends what is left, and first lets it tidy up.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chit.system.jail import devices
from chit.system.jail.terms import Access, Terms

_ROOT_KEEPS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETGID", "SETUID", "NET_BIND_SERVICE")
"""The capabilities that it has under Landlock too. In a container, files may be another user's."""
_MOST_ENTRIES = 300
"""Of a folder that is made anew. Each takes a mount."""


def command(bwrap: str, terms: Terms, empty_file: Path) -> list[str]:
    words: list[str | Path] = [bwrap, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    words += [word for path in devices.shared() for word in ("--dev-bind-try", path, path)]
    words += ["--unshare-pid", "--cap-drop", "ALL"]
    if os.geteuid() == 0:
        words += [word for name in _ROOT_KEEPS for word in ("--cap-add", f"CAP_{name}")]
    if not terms.network:
        words.append("--unshare-net")
    if anew := _folders_to_make_anew(terms):  # To git, each looks like another file system.
        words += ["--setenv", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"]
    read_only: dict[Path, Access] = dict.fromkeys(anew, "read")
    last: list[str | Path] = []
    for path, access in replace(terms, paths={**terms.paths, **read_only}).in_order():
        if access == "write":  # The `try` is for a folder that goes in the meantime.
            words += ["--dev-bind-try", path, path]
        elif path in anew:
            words += ["--tmpfs", path, *_put_back(anew[path])]
            last += ["--remount-ro", path]
        elif access == "read":
            words += ["--ro-bind-try", path, path]
        elif path.is_dir():
            words += ["--tmpfs", path]
            last += ["--remount-ro", path]
        else:
            words += ["--ro-bind", empty_file, path]
    return [*map(str, words + last), "--"]


def _folders_to_make_anew(terms: Terms) -> dict[Path, list[Path]]:
    """Each read-only folder that holds a hidden file, with the entries that the terms do not name.

    A mount on the file itself would fall away when its owner saves it by a rename.
    """
    files = (path for path, access in terms.paths.items() if access == "hidden" and path.is_file())
    found = {}
    for folder in {file.parent for file in files} - {Path("/")}:
        with suppress(OSError):
            if terms.access(folder) == "read" and len(held := [*folder.iterdir()]) <= _MOST_ENTRIES:
                found[folder] = [entry for entry in held if entry not in terms.paths]
    return found


def _put_back(entries: list[Path]) -> Iterator[str | Path]:
    for entry in entries:
        with suppress(OSError):  # One that has gone, or a mount that no longer answers.
            if entry.is_symlink():
                yield from ("--symlink", os.readlink(entry), entry)  # noqa: PTH115
            elif entry.exists():
                yield from ("--ro-bind-try", entry, entry)

"""The jail as bubblewrap makes it: a read-only view of the machine, with some folders put back.

It has processes of its own too, or `/proc` would lead to the files and variables of those outside.
There is no `--die-with-parent`: a keeper ends what is left, and first lets it tidy up.
"""

import os
from pathlib import Path

from chit.system.jail import devices
from chit.system.jail.terms import Terms


def command(bwrap: str, terms: Terms, empty_file: Path) -> list[str]:
    words: list[str | Path] = [bwrap, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    words += [word for path in devices.shared() for word in ("--dev-bind-try", path, path)]
    words += ["--unshare-pid", "--cap-drop", "ALL"]
    if os.geteuid() == 0:  # As in a container, where the files may be another user's.
        words += ["--cap-add", "CAP_DAC_OVERRIDE"]
    if not terms.network:
        words.append("--unshare-net")
    last: list[str | Path] = []
    for path, access in terms.in_order():
        if access == "write":  # The `try` is for a folder that goes in the meantime.
            words += ["--dev-bind-try", path, path]
        elif access == "read":
            words += ["--ro-bind-try", path, path]
        elif path.is_dir():
            words += ["--tmpfs", path]
            last += ["--remount-ro", path]
        else:
            words += ["--ro-bind", empty_file, path]
    return [*map(str, words + last), "--"]

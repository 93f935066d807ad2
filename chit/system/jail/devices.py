"""The devices that a jailed program may use on Linux. Disks and consoles are not among them."""

import os
import re
from pathlib import Path

FOLDER = Path("/dev")
USUAL = tuple(
    FOLDER / name for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
)
"""Those that every program counts on. Bubblewrap makes a set of its own."""

_SHARED = re.compile(
    r"shm|mqueue|hugepages|log|fuse|kvm"
    r"|nvidia.*|nvmap|nvgpu|nvhost-.*|dri|kfd|dxg|accel.*|neuron\d+"  # GPUs and the like.
)


def shared() -> list[Path]:
    """Those of this machine that a jailed program uses as they are."""
    return [FOLDER / name for name in os.listdir(FOLDER) if _SHARED.fullmatch(name)]  # noqa: PTH208

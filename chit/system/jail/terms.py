"""What a jailed program may do, in words that every back end can carry out."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Access = Literal["hidden", "read", "write"]
"""From the least to the most."""


@dataclass(frozen=True)
class Terms:
    """A path has the access of the nearest one in `paths` that holds it, and is else read-only.

    All paths exist, and have no link in them. The back end adds the devices that programs need.
    """

    paths: Mapping[Path, Access]
    network: bool = True
    guarded: tuple[Path, ...] = ()
    """Read-only, unless that would stop new files from being made beside them, as in Landlock."""

    def nearest(self, path: Path) -> Path | None:
        """The one in `paths` that decides this path's access."""
        return next((each for each in (path, *path.parents) if each in self.paths), None)

    def access(self, path: Path) -> Access:
        return self.paths[nearest] if (nearest := self.nearest(path)) else "read"

    def in_order(self) -> list[tuple[Path, Access]]:
        """Each folder before what it holds, for a back end in which the last rule wins."""
        guarded: dict[Path, Access] = dict.fromkeys(self.guarded, "read")
        return sorted({**guarded, **self.paths}.items())

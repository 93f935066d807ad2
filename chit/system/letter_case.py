"""File systems on which `a` and `A` name one file, as is usual on macOS and on Windows' drives."""

import os
from pathlib import Path, PurePosixPath


def ignores_case(folder: Path) -> bool:
    """Whether a checkout is on one. It writes nothing, but asks for a name in the other case."""
    for path in (folder / ".git", folder, *folder.parents):
        if (other := path.name.swapcase()) != path.name and os.path.lexists(path):
            return os.path.lexists(path.with_name(other))
    return False


def is_spelled_so(top: Path, path: str) -> bool:
    """Whether a file that can be reached by this path has just these letters on disk."""
    way = reversed([PurePosixPath(path), *PurePosixPath(path).parents[:-1]])
    return all(part.name in os.listdir(top / part.parent) for part in way)  # noqa: PTH208

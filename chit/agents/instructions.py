"""Instruction files, which the CLIs drop along with a repository's hooks and servers."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from chit.agents.environment import home
from chit.agents.in_tree import in_tree
from chit.agents.request import Request

SHARED = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")

_MAX_BYTES = 200_000
_IMPORT = re.compile(r"(?<!\S)@(\S*[^\s.,;:)])")
_CODE = re.compile(r"^```.*?(?:^```|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)


def folders_down(root: Path, cwd: Path) -> list[Path]:
    """Each folder from the top of the tree to the one in which the call runs."""
    return [folder for folder in (*reversed(cwd.parents), cwd) if folder.is_relative_to(root)]


def repository_instructions(request: Request, own: Sequence[str], loaded: str = "") -> str:
    """The text of those that apply to a call, and of the files that they import with `@path`.

    `own` has patterns for the files that this CLI is used to. In a folder with none, it gets
    another CLI's. A file with the name `loaded` is left out, since the CLI reads that itself.
    """
    root = request.root.resolve()
    queue = [
        path
        for folder in folders_down(root, request.cwd.resolve())
        for path in _chosen(folder, own, root)
        if path.name != loaded
    ]
    return _with_imports(queue, "the repository's ", root, home(request.env))


def personal_instructions(folder: Path, own: Sequence[str], env: Mapping[str, str]) -> str:
    """The text of the user's own. These may link to and import any file."""
    anywhere = Path("/")
    return _with_imports(list(_found(folder, own, anywhere)), "the user's /", anywhere, home(env))


def _with_imports(queue: list[Path], whose: str, root: Path, home: Path) -> str:
    seen, sections, room = set(), [], _MAX_BYTES
    for path in queue:
        if path.resolve() in seen or room <= 0:
            continue
        seen.add(path.resolve())
        with path.open("rb") as file:
            data = file.read(room)
        room -= len(data)
        text = data.decode("utf-8-sig", errors="replace")
        rest = "" if room else "\n(Cut short here. The rest is in the file.)"
        name = os.path.relpath(path, root)
        sections.append(f"Instructions from {whose}{name}:\n\n{text}{rest}\n\n")
        names = _IMPORT.findall(_CODE.sub("", text))
        imports = (home / n[2:] if n.startswith("~/") else path.parent / n for n in names)
        queue += [imported for imported in imports if is_file_in(imported, root)]
    return "".join(sections)


def is_file_in(path: Path, root: Path) -> bool:
    """Whether it is a readable file of the tree, wherever its links lead."""
    readable = os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113 (never raises)
    return readable and in_tree(path, root) is not None


def _chosen(folder: Path, own: Sequence[str], root: Path) -> list[Path]:
    return list(_found(folder, own, root)) or list(_found(folder, SHARED, root))[:1]


def _found(folder: Path, patterns: Sequence[str], root: Path) -> Iterator[Path]:
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return (path for path in paths if is_file_in(path, root))

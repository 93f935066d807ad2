"""Which files are a writer's to change. As a script, it gives claude that answer.

The script runs outside chit's environment, so it imports only the standard library.
"""

import json
import os
import sys
from pathlib import Path


def in_tree(path: Path, root: Path) -> str | None:
    """Where the path leads, from the root, unless that is outside it or a part of git's own."""
    try:
        inside = Path(os.path.realpath(path)).relative_to(os.path.realpath(root))
    except ValueError:
        return None
    if not inside.parts or ".git" in map(str.lower, inside.parts):
        return None
    return str(inside)


def _answer(root: str) -> None:
    """A PermissionRequest hook. To say nothing is to leave the write refused."""
    request = json.load(sys.stdin.buffer)
    path = Path(request["cwd"], request["tool_input"]["file_path"])
    # A question that comes of an `ask` rule has no suggestions, and is for a person to answer.
    if "permission_suggestions" in request and ".." not in path.parts and in_tree(path, Path(root)):
        answer = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        json.dump({"hookSpecificOutput": answer}, sys.stdout)


if __name__ == "__main__":
    _answer(sys.argv[1])

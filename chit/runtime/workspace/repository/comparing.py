"""Git's comparison of the files in two trees, by their content and not by their attributes.

A `.gitattributes` could have a text count as binary, and so hide its change from a reviewer.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from chit.runtime.workspace.repository.folders import git_folder
from chit.runtime.workspace.repository.objects import STREAMING, with_snapshots
from chit.system.git import git

_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_SETTINGS = ("core.quotePath=false", "diff.suppressBlankEmpty=false", STREAMING)


def compare(root: Path, *args: str, to: IO[bytes] | None = None, as_binary: bool = False) -> bytes:
    """Run `diff-tree`: plumbing, so that the user's diff settings have no say either.

    A large file counts as binary. `as_binary` has all count so.
    """
    with TemporaryDirectory(prefix="chit-") as name:
        attributes = "* -diff\n" if as_binary else "* !diff\n"
        (folder := Path(name)).joinpath(".gitattributes").write_text(attributes)
        env = with_snapshots(root) | {
            "GIT_DIR": str(git_folder(root)),
            "GIT_WORK_TREE": name,
            "GIT_INDEX_FILE": str(folder / "none"),
            "GIT_DIFF_OPTS": "-u3",
        }
        return git(folder, *_DIFF, *args, stdout=to, settings=_SETTINGS, env=env)

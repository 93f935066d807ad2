"""chit's own branches. They have no worktree, and one that the user has taken up is left alone."""

import os
from dataclasses import dataclass
from pathlib import Path

from chit.base.errors import ChitError
from chit.runtime.workspace.repository.objects import Objects, with_snapshots
from chit.services.jobs.branch_uses import Use, checked_out, unfinished_work
from chit.system.git import GitError, find_top_level, git, git_line, git_line_or_none


@dataclass(frozen=True)
class Branch:
    commit: str
    use: Use | None


def commit_of(root: Path, ref: str) -> str:
    if not find_top_level(root):
        raise ChitError(f"{root} is not in a git repository", "run `git init`, and commit")
    try:
        return git_line(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except (GitError, ValueError):
        help = "make a first commit" if ref == "HEAD" else "name a branch, a tag or a commit"
        raise ChitError(f"`{ref}` is not a commit in {root}", help) from None


def under(root: Path, prefix: str) -> dict[str, Branch]:
    """The branch of that name, or those in a folder of that name."""
    shape = "--format=%(refname:strip=2)%00%(objectname)%00%(worktreepath)%00"
    listed = os.fsdecode(git(root, "for-each-ref", shape, f"refs/heads/{prefix}"))
    rows = (row.split("\0") for row in listed.split("\0\n") if row)
    uses = unfinished_work(root)
    return {
        name: Branch(commit, checked_out(worktree) if worktree else uses.get(name))
        for name, commit, worktree in rows
    }


def holding(root: Path, commit: str) -> list[str]:
    """The local branches that have a commit in their history."""
    listing = ("for-each-ref", "--format=%(refname:strip=2)", f"--contains={commit}", "refs/heads")
    return os.fsdecode(git(root, *listing, env=with_snapshots(root))).split()


def on_top_of(root: Path, name: str, commit: str) -> list[tuple[str, str]]:
    """The commits that a branch has after one of its own, with their subjects. Its tip is first."""
    if name not in holding(root, commit):
        return []
    log = git(root, "rev-list", "--topo-order", "--pretty=oneline", f"{commit}..refs/heads/{name}")
    rows = (row.decode(errors="replace").partition(" ") for row in log.splitlines())
    return [(commit, subject) for commit, _, subject in rows]


def descends(root: Path, commit: str, ancestor: str) -> bool:
    return git_line_or_none(root, "merge-base", "--is-ancestor", ancestor, commit) is not None


def listed(root: Path) -> bytes:
    """Every branch, its commit and whether it is checked out, as a sign of any change."""
    return git(root, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", "refs/heads")


def is_in_head(root: Path, name: str) -> bool:
    return descends(root, "HEAD", f"refs/heads/{name}")


def move(root: Path, name: str, old: str, new: str) -> None:
    """Make the branch at `new`, or move it there from `old`. Doing it again does nothing."""
    branch = under(root, name).get(name)
    if branch and (branch.commit == new or (branch.commit != old and name in holding(root, new))):
        return
    if branch:
        require_free(name, branch, old)
    with Objects.of(root).published(new):
        git(root, "update-ref", "-m", "chit", f"refs/heads/{name}", new, old if branch else "")


def require_free(name: str, branch: Branch, expected: str) -> None:
    if branch.commit != expected:
        raise ChitError(
            f"{name} is at {branch.commit[:12]}, not where chit left it ({expected[:12]})",
            f"keep those commits under another name, with `git branch -m {name} NAME`; "
            "chit then makes its own branch again. A plan can instead be resumed, to build on "
            "commits that you added on top",
        )
    if use := branch.use:
        raise ChitError(
            f"{name} is {use.state} in {use.worktree}, so chit will not move it",
            f"{use.remedy}, then try again",
        )


def merged(root: Path, commits: set[str]) -> set[str]:
    """The commits that one of the user's branches has. chit's do not count: they may go next."""
    users = (*(f"--exclude=chit-{kind}/*" for kind in ("plan", "batch", "merge")), "--branches")
    return _walk(root, commits, "--no-walk") - _walk(root, commits, "--not", *users)


def _walk(root: Path, commits: set[str], *options: str) -> set[str]:
    """`git rev-list` from these commits, of which git may have collected some."""
    command = ("rev-list", "--ignore-missing", "--stdin", *options)
    return set(git(root, *command, stdin="\n".join(commits).encode()).decode().split())


def delete(root: Path, commits: dict[str, str]) -> None:
    """Delete these branches, provided that all are still at their commits."""
    lines = (f"delete refs/heads/{name} {commit}\n" for name, commit in commits.items())
    git(root, "update-ref", "--stdin", stdin=os.fsencode("".join(lines)))

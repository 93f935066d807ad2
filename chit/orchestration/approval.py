"""All that a person approves, and its hash."""

import json
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from chit.ir.digest import dump_program, hash_json, load_program
from chit.ir.program import Program
from chit.ir.tasks import TaskGraph
from chit.orchestration.records import read_record, write_record
from chit.runs.events import Raised
from chit.runs.store import Store
from chit.system.files import write_private


@dataclass(frozen=True)
class Bound:
    """What a task resolves to."""

    digest: str
    folders: tuple[str, ...]
    """Where its Programs run, which the digest leaves out."""
    recipe: dict[str, Any] | None
    env: dict[str, str]
    """A keyed hash of each value, by `AGENT.NAME`."""


@dataclass(frozen=True, kw_only=True)
class Approval:
    graph: TaskGraph
    bound: dict[str, Bound]
    """By task."""
    base_ref: str
    base_sha: str
    repository: str
    cwd: str
    """From the root. It decides which config is read."""
    use_global: bool
    allow_unenforced: bool
    cluster: str | None = None
    """The address of the Dask scheduler whose workers run the tasks."""
    launch: int = 1
    """Counts launches of this very thing, so that no hash starts two."""
    replaces: str | None = None
    """After drift, the hash of the approval that this one follows."""
    limits: Raised = field(default_factory=Raised)
    """Given at resume, for each task that was left, in place of its Program's."""

    @cached_property
    def hash(self) -> str:
        return hash_json(asdict(self))


class Approvals:
    """What each dry run showed, so that a mismatch can be told what has changed since."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.folder / "approvals"
        self.lock = self._folder / "lock"

    def save(self, approval: Approval, programs: dict[str, Program]) -> None:
        """`programs` is by digest."""
        self._store.prepare()
        for digest, program in programs.items():
            if not (path := self._program_path(digest)).exists():
                write_private(path, json.dumps(dump_program(program)).encode())
        write_record(self._folder / f"{approval.hash}.json", approval)

    def read(self, hash: str) -> Approval:
        return _read(self._folder / f"{hash}.json")

    def find(self, hash: str) -> Approval | None:
        known = re.fullmatch("[0-9a-f]{64}", hash) and (self._folder / f"{hash}.json").exists()
        return self.read(hash) if known else None

    def program(self, digest: str) -> Program | None:
        try:
            return load_program(json.loads(self._program_path(digest).read_bytes()))
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def spend(self, hash: str, id: str) -> None:
        write_private(self._folder / f"{hash}.launch", id.encode())

    def spent_on(self, hash: str) -> str | None:
        """The id of the plan or batch that a hash was about to start, and most likely did."""
        path = self._folder / f"{hash}.launch"
        return path.read_text() if path.exists() else None

    def _program_path(self, digest: str) -> Path:
        return self._folder / "programs" / f"{digest.removeprefix('sha256:')}.json"


@lru_cache(maxsize=16)  # What has matched its hash once stays right.
def _read(path: Path) -> Approval:
    return read_record(path, Approval, hash=path.stem)

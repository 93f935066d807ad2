"""A job is a plan or a batch that has been started. This is how one is stored and found.

`state.json` has the state that its journal starts from, and its state now is the fold of
`journal.jsonl` over that. A job of format 1 has no journal, and its whole state in `state.json`.
That file is marked as format 2 before the first event is added, so that a chit which would not read
the journal refuses the job.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from chit.base.diagnostics import suggest
from chit.base.errors import ChitError
from chit.ir.tasks import Kind, Task, TaskGraph
from chit.runtime.record.run import Run
from chit.runtime.record.store import Store
from chit.runtime.runs.notice import give_notice
from chit.services.jobs import branches, moves
from chit.services.jobs.approval import Approval, Approvals
from chit.services.jobs.events import Event, Stage
from chit.services.jobs.policy import POLICIES, Policy
from chit.services.jobs.records import read_record, write_record
from chit.services.jobs.state import Progress, State, fold
from chit.services.notifying import NOTIFIER
from chit.system.files import write_private
from chit.system.journal import JournalReader, JournalWriter
from chit.system.lock import Lock

_FORMAT = 2
_FIRST = "state.json"
_JOURNAL = "journal.jsonl"
_ID = re.compile(r"[a-z][a-z0-9-]{0,80}")


class Job:
    """A job as it was when last read. It can be changed only while it is `locked`."""

    def __init__(self, store: Store, id: str) -> None:
        self.id = id
        self.open(store)

    def open(self, store: Store) -> None:
        self.store, self.root = store, store.root
        self.folder = _folder(store) / self.id
        self.journal = self.folder / _JOURNAL
        self.state: State = self._read(JournalReader(self.journal, Event))
        self._approvals = Approvals(store)
        # Used only under the lock, where no line is undone.
        self._reader = JournalReader(self.journal, Event)
        self._is_locked = False

    @classmethod
    def begin(cls, store: Store, id: str, state: State) -> Self:
        write_private(_folder(store) / id / _JOURNAL, b"")
        write_record(_folder(store) / id / _FIRST, state, _FORMAT)
        return cls(store, id)

    @staticmethod
    def changed_at(store: Store, id: str) -> int:
        return max(path.stat().st_mtime_ns for path in (_folder(store) / id).glob("[!.]*.json*"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other callers out, and take in what they have recorded."""
        with Lock.wait_for(self.folder / "lock"):
            self.state, self._is_locked = self._read(self._reader), True
            before = self.state
            try:
                yield
            finally:
                self._is_locked = False
        if self.state != before:
            self._notify_if_at_rest(before)

    def _notify_if_at_rest(self, before: State) -> None:
        """If this caller has taken it to its end, or to where it needs a person."""
        from chit.compiler.compile import Compiler

        is_wanted = Compiler(self.root).config.notify and self.approval.use_global
        if is_wanted and self.phase not in ("running", moves.phase(self.graph, before)):
            give_notice(NOTIFIER, self.root, self.store.folder, self.id)

    def record(self, event: Event) -> None:
        assert self._is_locked
        if not self.journal.exists():
            write_record(self.folder / _FIRST, self.state, _FORMAT)
        with closing(JournalWriter(self.journal, self._reader.offset)) as writer:
            writer.append(event)
        self.state = self._read(self._reader)

    def is_behind(self) -> bool:
        """Whether another caller has added to the journal since this one last had the lock."""
        return self.journal.exists() and self.journal.stat().st_size > self._reader.offset

    def _read(self, reader: JournalReader[Event]) -> State:
        so_far = self.state if reader.offset else read_record(self.folder / _FIRST, State, _FORMAT)
        return fold(so_far, reader.new_events()) if self.journal.exists() else so_far

    @property
    def approval(self) -> Approval:
        return self._approvals.read(self.state.approval)

    @cached_property
    def graph(self) -> TaskGraph:
        """It is the same in each of a job's approvals."""
        return self.approval.graph

    @property
    def kind(self) -> Kind:
        return self.graph.kind

    @property
    def policy(self) -> Policy:
        return POLICIES[self.kind]

    @property
    def phase(self) -> moves.Phase:
        return moves.phase(self.graph, self.state)

    def tasks(self, *stages: Stage) -> list[tuple[Task, Progress]]:
        return self.state.at(self.graph, *stages)

    def task(self, id: str) -> Task:
        tasks, noun = {task.id: task for task in self.graph.tasks}, self.graph.noun
        if id not in tasks:
            raise ChitError(f"{self.id} has no {noun} `{id}`", suggest(id, tasks, f"{noun}s"))
        return tasks[id]

    def run(self, progress: Progress) -> Run | None:
        """A task's run, unless it has not begun or has been removed."""
        return next(self.store.started([progress.run]), None) if progress.run else None

    @property
    def branch_folder(self) -> str:
        return f"chit-{self.kind}/{self.id}"

    def branch(self, task: Task) -> str:
        """The branch that a task lands on."""
        return f"{self.branch_folder}/{'integration' if self.policy.shares_branch else task.id}"

    @property
    def merge_name(self) -> str:
        """The branch that `batch merge` makes."""
        return f"chit-merge/{self.id}"

    @property
    def driver_lock(self) -> Path:
        """Held by one of those who drive it, so that an onlooker knows whether anyone does."""
        return self.folder / "driver.lock"

    @property
    def merge_lock(self) -> Path:
        return self.folder / "merge.lock"

    @property
    def merge_owner(self) -> str:
        """The name in which `batch merge` pins the base while it works."""
        return f"merge-{self.id}"

    def merge_branch(self) -> branches.Branch | None:
        return branches.under(self.root, self.merge_name).get(self.merge_name)

    def merged(self, commits: set[str]) -> set[str]:
        """Those whose work a branch of the user's has, as they are or by way of `batch merge`."""
        pairs = [pair for each in self.state.merges.values() for pair in each.items()]
        found = branches.merged(self.root, commits | {carrier for _, carrier in pairs})
        return commits & (found | {commit for commit, carrier in pairs if carrier in found})

    def branch_commits(self, *stages: Stage) -> dict[str, str]:
        """The branches of the tasks at some stages, each with the commit that chit left it at."""
        shared = self.state.tip if self.policy.shares_branch else None
        return {self.branch(task): shared or at.commit or "" for task, at in self.tasks(*stages)}


def exists(store: Store, id: str) -> bool:
    return bool(_ID.fullmatch(id)) and (_folder(store) / id / _FIRST).exists()


def look_up(store: Store, name: str, kind: Kind | None = None) -> Job | None:
    """A job by its id, or by a unique prefix of a made-up one. With a kind, `last` too."""
    if exists(store, name):
        return Job(store, name)
    if name == "last" and kind:
        return next((job for job in jobs(store) if job.kind == kind), None)
    is_made_up = name.startswith(("plan-", "batch-"))
    found = [id for id in ids(store) if id.startswith(name)] if is_made_up else []
    if len(found) > 1:
        raise ChitError(f"`{name}` fits {', '.join(found[:5])}", "give more of the id")
    return Job(store, found[0]) if found else None


def find(store: Store, name: str, kind: Kind) -> Job:
    if not (job := look_up(store, name, kind)):
        newest = [job.id for job in jobs(store) if job.kind == kind][:5]
        help = f"the newest are {', '.join(newest)}" if newest else f"no {kind} was started here"
        raise ChitError(f"there is no {kind} `{name}` in {store.root}", help)
    if job.kind != kind:
        raise ChitError(f"{job.id} is a {job.kind}, not a {kind}", f"treat it as a {job.kind}")
    return job


def jobs(store: Store, on_damage: Callable[[ChitError], None] | None = None) -> Iterator[Job]:
    """Those that changed last come first. One that is damaged does not hide the rest."""
    for id in ids(store):
        try:
            if (job := Job(store, id)).approval:
                yield job
        except ChitError as error:
            if on_damage:
                on_damage(error)


def ids(store: Store) -> list[str]:
    """Those that changed last come first."""
    names = (first.parent.name for first in _folder(store).glob(f"*/{_FIRST}"))
    return sorted(filter(_ID.fullmatch, names), key=partial(Job.changed_at, store), reverse=True)


def _folder(store: Store) -> Path:
    return store.folder / "jobs"

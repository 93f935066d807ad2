"""What a batch's last merge came to, kept for whoever did not wait for it."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from chit.base.errors import ChitError
from chit.services.jobs.job import Job
from chit.services.jobs.records import read_record, write_record

_FILE = "merge.json"


@dataclass(frozen=True)
class MergedTask:
    id: str
    status: Literal["merged", "unchanged", "left_out", "skipped"]
    """One that is `unchanged` adds nothing to the tasks before it. A `skipped` did not succeed."""
    commit: str | None = None
    reason: str | None = None
    output: str | None = None
    """What the check that failed printed."""
    warnings: tuple[str, ...] = ()
    """Of one that is merged, the reasons to read its change, such as that it edits the checks."""


@dataclass(frozen=True)
class MergeReport:
    tasks: list[MergedTask] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    """The commands that passed on the tip. With none, it is untested."""
    edited: list[str] = field(default_factory=list)
    """The files that the checks changed, in a last commit of their own."""
    error: str | None = None
    """Why a later merge did not come to an end, and so changed no branch."""

    def with_status(self, status: str) -> list[MergedTask]:
        return [task for task in self.tasks if task.status == status]


def save_report(job: Job, report: MergeReport) -> None:
    with suppress(OSError):  # The journal and the branch have the merge itself.
        write_record(job.folder / _FILE, report)


def save_error(job: Job, error: str) -> None:
    save_report(job, replace(last_report(job) or MergeReport(), error=error))


def last_report(job: Job) -> MergeReport | None:
    with suppress(ChitError):
        return read_record(job.folder / _FILE, MergeReport)
    return None

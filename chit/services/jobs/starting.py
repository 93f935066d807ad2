"""Starting a plan or a batch: a dry run gives a hash, and a confirm with that hash starts it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count

from chit.base.errors import ChitError, UsageError
from chit.base.wording import listing
from chit.compiler.compile import CompiledGraph
from chit.compiler.syntax.document import Document
from chit.ir.program import Program
from chit.ir.tasks import Kind, TaskGraph
from chit.runtime.record.events import now
from chit.runtime.record.store import Store
from chit.runtime.runs.requirements import called
from chit.services.cluster.executor import executor_for
from chit.services.jobs import branches
from chit.services.jobs.approval import Approval, Approvals
from chit.services.jobs.driver import advance
from chit.services.jobs.job import Job, exists
from chit.services.jobs.resolving import Resolver
from chit.services.jobs.state import State
from chit.services.project import Project
from chit.system.git import git
from chit.system.lock import Lock

_HASH_LENGTH = 64


@dataclass(frozen=True, kw_only=True)
class JobRequest:
    """A plan or a batch, as a caller gives it."""

    kind: Kind
    document: Document
    base_branch: str | None = None
    max_iterations: int | None = None
    allow_unenforced: bool = False
    cluster: str | None = None


@dataclass(frozen=True)
class Proposal:
    """A dry run."""

    approval: Approval
    resolver: Resolver
    programs: dict[str, Program]
    """By task, for those that would run."""
    compiled: CompiledGraph | None = None
    """The file, unless this is to resume."""
    changes: tuple[str, ...] = ()
    """If this is to resume, what needs a new approval."""
    notes: tuple[str, ...] = ()

    def preflight(self) -> None:
        """Find the last task's missing CLI before the first task is paid for."""
        approval = self.approval
        distinct = {
            (frozenset(called(program)), program.sandbox.rights): program
            for program in self.resolver.programs().values()
        }
        executor_for(approval.cluster).require_fit(
            self.resolver.project, distinct.values(), approval.base_sha, approval.allow_unenforced
        )

    def executor_notes(self) -> Iterable[str]:
        root, programs = self.resolver.project.store.root, self.resolver.programs().values()
        return executor_for(self.approval.cluster).notes(root, programs, self.approval.base_sha)


@dataclass(frozen=True)
class Launched:
    job: Job
    earlier: bool
    """The hash had been used, so this is the job that it started then."""


def dry_run(project: Project, request: JobRequest) -> Proposal:
    proposal = _propose(project, request)
    Approvals(project.store).save(proposal.approval, proposal.resolver.programs())
    notes = (*_uncommitted(project, request, proposal), *proposal.executor_notes())
    return replace(proposal, notes=notes)


def _uncommitted(project: Project, request: JobRequest, proposal: Proposal) -> Iterator[str]:
    """A note of the uncommitted files that tasks will lack. Sources are read from the disk."""
    assert proposal.compiled
    root = project.store.root
    read = {root / name for each in proposal.compiled.programs.values() for name in each.files}
    read.add((project.cwd / request.document.source.name).resolve())
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    rows = os.fsdecode(git(root, *status, env={"GIT_OPTIONAL_LOCKS": "0"})).split("\0")
    if paths := [row[3:] for row in rows if row and root / row[3:] not in read]:
        yield f"The work starts from the commit, without your uncommitted {listing(paths)}."


def confirm(project: Project, request: JobRequest, hash: str | None) -> Launched:
    store, approvals, hash = project.store, Approvals(project.store), given_hash(hash)
    shown = approvals.find(hash)
    job = _launch_of(store, hash)
    if shown and job and _compile(project, request).lowered.graph == shown.graph:
        return Launched(job, earlier=True)  # Whatever the config or the base is by now.
    proposal = _propose(project, request)
    store.prepare()
    with Lock.wait_for(approvals.lock):
        approval = replace(proposal.approval, launch=shown.launch) if shown else proposal.approval
        require_match(hash, replace(proposal, approval=approval))
        if job := _launch_of(store, hash):
            return Launched(job, earlier=True)
        approvals.save(approval, proposal.resolver.programs())
        id = _free_id(store, approval.graph, hash)
        approvals.spend(hash, id)
        job = Job.begin(store, id, State(hash, hash, now(), approval.base_sha))
    return Launched(advance(job), earlier=False)


def given_hash(hash: str | None) -> str:
    if not hash or not hash.strip():
        raise UsageError("confirming needs the approval hash", "do the dry run, which gives it")
    if len(hash := hash.strip().lower()) < _HASH_LENGTH:
        message = f"that approval hash is cut short: {len(hash)} of {_HASH_LENGTH} characters"
        raise UsageError(message, "give all of it, as the dry run printed it")
    return hash


def require_match(hash: str, proposal: Proposal) -> None:
    """Refuse another hash than the proposal's, naming what changed. Only a dry run gives a hash."""
    approval = proposal.approval
    if hash == approval.hash:
        return
    help = "nothing was started; do the dry run again, and have what it shows approved"
    if not (shown := Approvals(proposal.resolver.project.store).find(hash)):
        raise ChitError("no dry run in this repository gave that approval hash", help)
    lines = proposal.resolver.differences(shown, approval) or ["the hash is for another launch"]
    listed = "".join(f"\n  {line}" for line in lines)
    raise ChitError(f"this is not the {approval.graph.kind} that was approved:{listed}", help)


def _compile(project: Project, request: JobRequest) -> CompiledGraph:
    return project.compiler.compile_graph(request.document, request.kind, request.max_iterations)


def _propose(project: Project, request: JobRequest) -> Proposal:
    store, compiled = project.store, _compile(project, request)
    compiled.require_sound()
    graph, resolver = compiled.lowered.graph, Resolver(project, compiled.programs)
    ref = request.base_branch or compiled.lowered.base_branch or "HEAD"
    approval = Approval(
        graph=graph,
        bound={task.id: resolver.resolve(task).bound for task in graph.tasks},
        base_ref=ref,
        base_sha=branches.commit_of(store.root, ref),
        repository=str(store.root),
        cwd=project.cwd.relative_to(store.root).as_posix(),
        use_global=project.use_global,
        allow_unenforced=request.allow_unenforced,
        cluster=request.cluster,
    )
    if (folder := f"chit-{graph.kind}") in branches.under(store.root, folder):
        message = f"the branch `{folder}` stands where chit's own branches go"
        raise ChitError(message, f"rename it: `git branch -m {folder} NAME`")
    while _launch_of(store, approval.hash):
        approval = replace(approval, launch=approval.launch + 1)
    programs = {task.id: resolver.resolve(task).program for task in graph.tasks}
    proposal = Proposal(approval, resolver, programs, compiled)
    proposal.preflight()
    return proposal


def _launch_of(store: Store, hash: str) -> Job | None:
    id = Approvals(store).spent_on(hash)
    job = Job(store, id) if id and exists(store, id) else None
    return job if job and job.state.first_approval == hash else None


def _free_id(store: Store, graph: TaskGraph, hash: str) -> str:
    first = graph.id or f"{graph.kind}-{hash[:8]}"
    ids = (first if number == 1 else f"{first}-{number}" for number in count(1))
    unused = (id for id in ids if not exists(store, id))
    return next(id for id in unused if not branches.under(store.root, f"chit-{graph.kind}/{id}"))

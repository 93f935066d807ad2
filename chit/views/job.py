"""A plan or a batch as every surface shows it. Looking changes nothing."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Self

from chit.base.errors import ChitError
from chit.base.wording import listing
from chit.ir.tasks import Task
from chit.runtime.record.events import Pause
from chit.runtime.record.naming import step_path
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.spend import Spend
from chit.services.jobs import branches, moves
from chit.services.jobs.events import ACTIVE, UNSUCCESSFUL
from chit.services.jobs.job import Job
from chit.services.jobs.observing import news, taken_to
from chit.services.jobs.state import State, fold
from chit.system.lock import is_locked

_FIGURES = attrgetter(*(field.name for field in fields(Spend)))


@dataclass(frozen=True)
class Activity:
    """What a live run is doing."""

    iteration: int
    phase: str
    elapsed_ms: int

    @classmethod
    def of(cls, receipt: Receipt) -> Self:
        steps = [step.started.address for step in receipt.running]
        iteration = steps[0][0].iteration if steps else len(receipt.iterations) or 1
        phase = listing(list(map(step_path, steps)), 10)
        return cls(iteration, phase or "preparing", receipt.elapsed_ms)


@dataclass
class BranchView:
    name: str
    is_merged: bool = False
    is_gone: bool = False
    """Both can hold. They are known only if git was asked."""


class TaskView:
    """A step of a plan, or a task of a batch."""

    def __init__(self, job: Job, state: State, task: Task, has_drifted: bool) -> None:
        progress = state.of(task.id)
        stage, outcome = progress.stage, progress.outcome
        self.id, self.task, self.progress, self.outcome = task.id, task, progress, outcome
        self.error = progress.error
        if stage == "pending" and state.cancelled:
            stage = "cancelled"
        elif has_drifted:
            stage, self.error = "stuck", "what would run is not what was approved"
        self.stage = stage
        self.status = job.policy.word(stage)
        self.has_landed = stage == "landed"
        self.is_at_gate = stage == "judged" and job.policy.has_gate
        self.needs_driving = stage == "judged" and not job.policy.has_gate
        """Its run succeeded, and it lands as soon as anyone drives the job."""
        self.run_id = progress.run if stage != "pending" or progress.spent else None
        is_current = stage not in (*ACTIVE, "landed") and outcome.run_status != "running"
        self.run_status = outcome.run_status if is_current else None
        self.changed_files = (
            outcome.changed_files if outcome.tree or outcome.changed_files else None
        )
        has_branch = self.has_landed and not job.policy.shares_branch
        self.branch = BranchView(job.branch(task)) if has_branch else None
        self.spent, self.elapsed_ms = progress.spent, outcome.elapsed_ms
        self.waits_for: list[TaskView] = []
        """The tasks that must land before it can start."""
        self.is_refused = progress.is_refused
        self.taken: BranchView | None = None
        """The branch on which the user has taken a refused change, if git was asked."""
        self.pause: Pause | None = None
        if self.run_status == "paused" and stage == "stuck" and (run := job.run(progress)):
            with suppress(ChitError, FileNotFoundError):
                self.pause = Receipt.read(run).pause
        self.activity: Activity | None = None
        if stage == "running" and (run := job.run(progress)):
            with suppress(ChitError, FileNotFoundError):
                receipt = Receipt.read(run)
                self.activity, self.elapsed_ms = Activity.of(receipt), receipt.elapsed_ms
                self.spent = progress.spent | {run.id: receipt.spend[()]}

    @property
    def standing(self) -> str:
        """As a job's."""
        return "needs_driving" if self.needs_driving else self.status

    @property
    def needs_person(self) -> bool:
        if self.taken:
            return not self.taken.is_merged
        return self.is_at_gate or (self.stage in UNSUCCESSFUL and self.progress.stage != "pending")

    @property
    def spend(self) -> Spend:
        return _total(self.spent.values())

    @property
    def earlier_runs(self) -> list[str]:
        return [id for id in self.spent if id != self.progress.run]


class JobView:
    """A job as it would stand if its journal had all that its runs have done by now."""

    def __init__(self, job: Job, ask_git: bool = True) -> None:
        """With `ask_git`, it says what has become of its branches, and whether it still drifts."""
        state, graph = fold(job.state, news(job)), job.graph
        if ask_git and state.drift:
            state = replace(state, drift=_drift_now(job, state))
        self.job, self.id, self.graph, self.approval = job, job.id, graph, job.approval
        self.state = state
        self.phase = moves.phase(graph, state)
        self.status = moves.status(graph, self.phase)
        self.is_running = self.phase == "running"
        self.startable = {task.id for task in moves.startable(graph, state)}
        self.drift = state.drift if self.startable else ()
        drifted = self.startable if self.drift else ()
        self.tasks = [TaskView(job, state, task, task.id in drifted) for task in graph.tasks]
        self.branch = BranchView(job.branch(graph.tasks[0])) if job.policy.shares_branch else None
        self.merge_branch: BranchView | None = None
        """The one that `batch merge` made, if git was asked and it is there."""
        self.obstacle: ChitError | None = None
        """Why the step at the gate cannot be committed as things are."""
        self._find_what_holds_each()
        if ask_git:
            self._follow_taken_work()
            self._try_paused_runs()
        if ask_git and not self.is_running:
            self._follow_branches()
        if ask_git and self.phase == "at-gate":
            self._try_gate()

    def _find_what_holds_each(self) -> None:
        by_id = {task.id: task for task in self.tasks}
        begun = [task for task in self.tasks if task.stage not in ("pending", "landed")]
        for task in (task for task in self.tasks if task.stage == "pending"):
            needed = (by_id[id] for id in task.task.dependencies)
            task.waits_for = [each for each in needed if not each.has_landed]
            if self.job.policy.builds_on_last and not task.waits_for:
                task.waits_for = begun

    def _follow_taken_work(self) -> None:
        for task in (task for task in self.tasks if task.is_refused):
            if name := taken_to(self.job, task.task):
                task.taken = BranchView(name, branches.is_in_head(self.job.root, name))

    def _try_paused_runs(self) -> None:
        """A run goes on only while it runs what its task now is."""
        if paused := [task for task in self.tasks if task.pause]:
            from chit.services.jobs.launching import continuable
            from chit.services.jobs.resolving import Resolver

            resolver = Resolver.of(self.approval, self.job.root)
            for task in paused:
                with suppress(ChitError):  # A resume says what is wrong with the config.
                    if not continuable(self.job, task.task, resolver):
                        task.pause = None
                        task.error = "its routine has changed since it paused, so it starts over"

    def _try_gate(self) -> None:
        from chit.services.jobs.landing import added_commits, require_landable

        if added := added_commits(self.job)[1]:
            self.drift = tuple(added)
            return
        try:
            require_landable(self.job, self.at_gate.task)
        except ChitError as error:
            self.obstacle = error

    def _follow_branches(self) -> None:
        if not (commits := self.job.branch_commits("landed")):
            return
        found = branches.under(self.job.root, self.job.branch_folder)
        # One that is merged has often been deleted too, and then counts as chit left it.
        tips = {name: found[name].commit if name in found else at for name, at in commits.items()}
        made = self.job.merge_branch() if self.state.merges else None
        if made and made.commit != self.approval.base_sha:
            self.merge_branch = BranchView(name := self.job.merge_name)
            found[name], tips[name] = made, made.commit
        merged = self.job.merged(set(tips.values())) - {self.approval.base_sha}
        for branch in (self.branch, self.merge_branch, *(task.branch for task in self.tasks)):
            if branch:
                branch.is_merged = tips[branch.name] in merged
                branch.is_gone = branch.name not in found

    @property
    def spend(self) -> Spend:
        return _total(spend for task in self.tasks for spend in task.spent.values())

    @property
    def tally(self) -> Counter[str]:
        """How many tasks have each status."""
        return Counter(task.status for task in self.tasks)

    @property
    def standing(self) -> str:
        """The status for an onlooker. Looking moves no job, so one with no live run waits."""
        if self.state.cleaned_at:
            return "cleaned_up"
        is_idle = self.is_running and not any(task.activity for task in self.tasks)
        return "needs_driving" if is_idle and not self.is_driven else self.status

    @property
    def is_driven(self) -> bool:
        return is_locked(self.job.driver_lock)

    @property
    def is_merging(self) -> bool:
        return is_locked(self.job.merge_lock)

    @property
    def needs_person(self) -> bool:
        """Whether it waits for a decision, a driver or a merge. The last is known only by git."""
        if self.state.cleaned_at or self.state.dismissed or self.phase == "cancelled":
            return False
        if any(task.needs_person for task in self.tasks):
            return True
        if self.is_running:
            return self.standing == "needs_driving"
        is_held = any(task.stage == "pending" for task in self.tasks)
        return is_held or bool(self.drift) or (bool(self.unmerged) and not self.is_merging)

    def exit_code(self, interrupted: bool) -> int:
        """As for a run: 0 only if all is well, and 3 if it waits for something."""
        if self.phase in ("at-gate", "finished"):
            return 0
        if interrupted or self.phase == "cancelled":
            return 130
        return 3 if self.phase in ("running", "drifted") else 1

    @property
    def at_gate(self) -> TaskView:
        return next(task for task in self.tasks if task.is_at_gate)

    @property
    def unmerged(self) -> list[str]:
        """The branches that are there and hold work to be taken."""
        holders = (self.branch or task.branch for task in self.tasks if task.changed_files)
        return list({b.name: None for b in holders if b and not (b.is_merged or b.is_gone)})

    @property
    def ready_merge(self) -> str | None:
        """The branch that `batch merge` made, while the user has yet to take its work."""
        branch = self.merge_branch
        return branch.name if branch and not branch.is_merged and self.unmerged else None

    @property
    def wants_merge(self) -> bool:
        """Whether several branches wait, which `batch merge` has not tried together."""
        return len(self.unmerged) > 1 and not self.ready_merge


def _drift_now(job: Job, state: State) -> tuple[str, ...]:
    from chit.services.jobs.landing import added_commits
    from chit.services.jobs.launching import drift_before
    from chit.services.jobs.resolving import Resolver

    tasks, resolver = moves.startable(job.graph, state), Resolver.of(job.approval, job.root)
    return tuple(drift_before(job, tasks, resolver) or added_commits(job)[1])


def _total(spends: Iterable[Spend]) -> Spend:
    return Spend(*map(sum, zip(*map(_FIGURES, spends), strict=True)))

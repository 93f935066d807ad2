"""How a plan or a batch stands, for a person."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from chit.base.plain_text import duration, one_line, quoted, table, wrap
from chit.base.wording import count, listing
from chit.runtime.record.naming import clock
from chit.services.jobs import handoffs
from chit.surfaces.cli.text.ending import action_lines, changes, notes, paragraphs
from chit.surfaces.words import cost, task_remark
from chit.views.job import BranchView, JobView, TaskView
from chit.views.job_advice import gate_actions, merged_actions, next_actions
from chit.views.run import RunView

if TYPE_CHECKING:
    from chit.services.jobs.cleanup import JobCleanup
    from chit.services.jobs.control import Gate
    from chit.services.jobs.merging import BatchMerge

_LAST_LINES = 10


def job_text(view: JobView, trace: bool = False) -> str:
    title = "" if view.graph.title is None else f"  {one_line(view.graph.title, 50)}"
    cleaned = ", cleaned up" if view.state.cleaned_at else ""
    head = [f"{view.id}{title}: {view.status}{cleaned}", tally(view)]
    head.append(cost(view.spend, view.is_running))
    head += (_branch_line(branch) for branch in (view.branch, view.merge_branch) if branch)
    if view.is_merging:
        head.append("it is being merged")
    if view.approval.cluster:
        head.append(f"cluster {view.approval.cluster}")
    if trace:
        head.append(f"started {clock(view.state.created_at)} from {view.approval.base_sha[:12]}")
        head.append(f"approval {view.state.approval}")
    drift = ["Changed since it was approved:", *map(_wrap, view.drift)] if view.drift else []
    return paragraphs(
        "\n  ".join(head),
        table([(view.graph.noun.upper(), "STATUS", "RUN", "TIME", ""), *map(task_row, view.tasks)]),
        *(_details(task) for task in view.tasks if trace),
        "\n".join(_troubles(view)),
        "\n".join(drift),
        _wrap(view.obstacle.with_help) if view.obstacle else "",
        action_lines(next_actions(view)),
    )


def job_table(views: list[JobView]) -> str:
    rows = [("ID", "STATUS", "STARTED", "")]
    for view in views:
        about = one_line(view.graph.title or count(len(view.tasks), "task"), 28)
        status = "cleaned up" if view.state.cleaned_at else view.status
        rows.append((view.id, status, clock(view.state.created_at), about))
    return table(rows)


def tally(view: JobView) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in view.tally.items())


def task_row(task: TaskView) -> tuple[str, str, str, str, str]:
    if task.activity:
        detail = f"[{task.activity.iteration}] {one_line(task.activity.phase, 24)}"
    elif task.status == "running":
        detail = "ended" if task.needs_driving else "starting"
    elif task.changed_files is not None:
        fate = _fate(task.branch, "no branch") if task.branch else ()
        detail = ", ".join([count(len(task.changed_files), "file"), *fate])
    else:
        detail = one_line(task_remark(task) or "", 40) if task.waits_for else ""
    elapsed = duration(task.elapsed_ms / 1000) if task.progress.run else ""
    return task.id, task.status, task.run_id or "", elapsed, detail


def gate_text(gate: "Gate") -> str:
    job, task, receipt = gate.job, gate.task, gate.receipt
    progress = job.state.of(task.id)
    if progress.stage == "landed":
        applied = f"applied {task.id} as {(progress.commit or '')[:12]}"
        return paragraphs(applied, job_text(JobView(job)))
    bodies = (
        f"Handoff {each.name} ({one_line(each.path)}):\n"
        + quoted(handoffs.body(job.root, each).rstrip())
        for each in progress.outcome.handoffs
    )
    return paragraphs(
        f"{job.id}  step {task.id}: {one_line(task.title)}\n  commit: {task.commit_message}",
        receipt.patch_text().rstrip("\n"),
        *bodies,
        changes(RunView(receipt)),
        notes(RunView(receipt), ["note"]),
        "\n".join(f"warning: {warning}" for warning in progress.outcome.warnings),
        action_lines(gate_actions(job.id, task.id)),
    )


def merge_text(merge: "BatchMerge") -> str:
    job, left_out = merge.job, merge.with_status("left_out")
    totals = Counter(task.status.replace("_", " ") for task in merge.tasks)
    head = [f"{job.merge_name}: " + ", ".join(f"{n:,} {status}" for status, n in totals.items())]
    if merge.checks:
        head += (f"passed on its tip: {one_line(check)}" for check in merge.checks)
    elif merge.is_empty:
        head.append("it has no change")
    else:
        head.append("not tested: the tasks have no check, and `--check COMMAND` adds one")
    if merge.edited:
        head.append(f"its last commit has what the checks changed: {listing(merge.edited)}")
    rows = [
        (
            task.id,
            task.status,
            (task.commit or "")[:12],
            "" if task in left_out else task.reason or "",
        )
        for task in merge.tasks
    ]
    reasons = (
        wrap(f"{task.id} is left out: {one_line(task.reason or '', 600)}")
        + "".join(f"\n{line}" for line in quoted(task.output or "").splitlines()[-_LAST_LINES:])
        for task in left_out
    )
    advice = "To bring one in, commit a fix on its branch and merge again." if left_out else ""
    return paragraphs(
        "\n  ".join(head),
        table([("TASK", "STATUS", "COMMIT", ""), *rows]),
        *reasons,
        "\n".join(wrap(f"warning: {t.id}: {each}") for t in merge.tasks for each in t.warnings),
        advice,
        action_lines(merged_actions(merge)),
    )


def swept_text(swept: "JobCleanup") -> str:
    removed = "removed" if swept.confirmed else "would remove"
    lines = [f"kept {name}: {reason}" for name, reason in swept.kept.items()]
    lines += (f"{removed} {name}" for name in swept.branches)
    lines.append(f"{removed} {count(len(swept.runs), 'run')} of {swept.job.id}")
    if swept.replaced and len(swept.replaced) == len(swept.kept):
        lines.append("Only earlier tries are left. `--discard` removes them.")
    elif swept.kept:
        lines.append("Merge or save what you want first; `--discard` deletes that work too.")
    return "\n".join(lines)


def _fate(branch: BranchView, gone: str) -> Iterator[str]:
    if branch.is_merged:
        yield "merged"
    if branch.is_gone:
        yield gone


def _branch_line(branch: BranchView) -> str:
    return ", ".join([f"branch {branch.name}", *_fate(branch, "deleted")])


def _troubles(view: JobView) -> Iterator[str]:
    for task in view.tasks:
        if task.taken:
            yield _wrap(f"{task.id}: {task_remark(task)}")
        elif task.error and (task.run_status or not view.drift):  # Drift has its own paragraph.
            yield _wrap(f"{task.id}: {task.error}")
        yield from (_wrap(f"{task.id}: warning: {each}") for each in task.outcome.warnings)


def _details(task: TaskView) -> str:
    lines = [f"{id}: {cost(spend)}" for id, spend in task.spent.items()]
    if task.progress.commit:
        lines.append(f"commit {task.progress.commit[:12]}")
    if task.branch:
        lines.append(_branch_line(task.branch))
    if task.changed_files:
        lines.append(f"changed {', '.join(task.changed_files)}")
    return "\n".join([f"{task.id}: {one_line(task.task.title)}", *map(_wrap, lines)])


def _wrap(line: str) -> str:
    return wrap(f"  {one_line(line, 600)}")

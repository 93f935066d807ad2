"""The words that all surfaces use for a run's events, steps and costs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, get_args

from chit.base.plain_text import duration, one_line
from chit.base.wording import count, listing
from chit.runtime.record import events as ev
from chit.runtime.record.naming import clock, fails_on_base, step_path
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.spend import Spend
from chit.views.fork import ForkBranchView, ForkView, Standing
from chit.views.step import JudgementView, StepView

if TYPE_CHECKING:
    from chit.services.jobs.job import Job
    from chit.views.job import JobView, TaskView
    from chit.views.run import RunView

_DONE: tuple[Standing, ...] = ("won", "lost", "done")


def progress_line(event: ev.Event, receipt: Receipt) -> str | None:
    """One plain line, or None for an event that says nothing new."""

    def about(address: ev.Address, text: str) -> str:
        return f"{step_label(address, receipt.ready.loops)}: {text}" if address else text

    match event:
        case ev.StepStarted() | ev.StepFinished() if event.address[-1].branch:
            pass  # The branch's own events say it.
        case ev.BranchStarted():
            return f"{branch_label(receipt, event.address)}: started"
        case ev.BranchEnded():
            branch = ForkBranchView(receipt, event.address)
            said = f"{branch.standing} ({', '.join(step_facts(branch))})"
            why = "".join(f": {one_line(each, 200)}" for each in branch_remarks(branch)[:1])
            return f"{branch_label(receipt, event.address)}: {said}{why}"
        case ev.Joined() if event.conflicts:
            names = listing([step_path(address[-1:]) for address, _ in event.conflicts])
            paths = listing(sorted({path for _, paths in event.conflicts for path in paths}))
            return about(
                event.address, one_line(f"to run again: {names}, for conflicts in {paths}", 300)
            )
        case ev.Joined() if receipt.steps[event.address].started.step_kind == "attempts":
            why = f": {one_line(event.text, 200)}" if event.text else ""
            return about(event.address, f"attempt {event.taken[0][-1].branch} won{why}")
        case ev.StepStarted() if event.step_kind not in ("format", "ask"):
            return about(event.address, f"started {who(StepView(receipt, event.address))}")
        case ev.Activity():
            return about(event.address, one_line(event.line))
        case ev.CallTried(error=str(error)):
            return about(event.address, one_line(error, 200))
        case ev.StepFinished() if event.status != "paused":
            if (step := StepView(receipt, event.address)).kind != "format":
                return about(event.address, f"{event.status} ({', '.join(step_facts(step))})")
        case ev.Judged() if event.address or receipt.ready.loops or event.stale:
            said = one_line(judgement(JudgementView(event)), 300)
            return about(event.address, f"iteration {event.iteration}: {said}")
        case ev.Tried(tests=()) if event.failed:
            return one_line(fails_on_base(event.failed), 300)
        case ev.ChecksFirst():
            return "files changed during a check; from here, calls wait for the checks"
        case ev.Waiting(pause=ev.Pause(until=int(until))):
            return f"usage limit reached; waiting until {clock(until)}"
    return None


def running_line(job: "Job") -> str:
    """A job's progress. It reads no file, so it is cheap, and safe from another thread."""
    running = [task.id for task, _ in job.tasks("running")]
    done = f"{len(job.tasks('landed')):,} of {count(len(job.graph.tasks), job.graph.noun)} done"
    return f"{done}; running {listing(running)}" if running else done


def run_need(view: "RunView", conflicts: bool) -> str:
    """What a run waits for from a person."""
    if conflicts:
        return "its patch conflicts with your files"
    if view.receipt.need == "apply":
        return f"{count(len(view.changes), 'file')} to apply"
    return one_line(view.pause.message if view.pause else view.error or view.status, 200)


def job_need(view: "JobView") -> str:
    if view.drift:
        return "it differs from what was approved"
    if view.phase == "at-gate":
        return f"{view.at_gate.id} is ready for your review"
    if needy := [task.id for task in view.tasks if task.needs_person]:
        return f"{listing(needy, 3)} {'needs' if len(needy) == 1 else 'need'} you"
    if view.is_running:
        return "nothing is driving it"
    if held := [task.id for task in view.tasks if task.waits_for]:
        return f"{listing(held, 3)} cannot start"
    return f"{count(1 if view.ready_merge else len(view.unmerged), 'branch', 'branches')} to merge"


def task_remark(task: "TaskView") -> str | None:
    """What its status leaves unsaid, such as `waits for api (failed)`."""
    if task.taken:
        return f"taken to {task.taken.name}" + (", merged" if task.taken.is_merged else "")
    if task.stage != "pending":
        return None
    held = [f"{each.id} ({each.status.replace('_', ' ')})" for each in task.waits_for]
    return f"waits for {listing(held, 3)}" if held else "waits its turn"


def step_label(address: ev.Address, run_loops: bool) -> str:
    """Such as `[2.1] fix/review (again)`. The iterations are left out where nothing repeats."""
    label = one_line(step_path(address))
    if run_loops or any(part.iteration > 1 for part in address):
        label = f"[{'.'.join(str(part.iteration) for part in address)}] {label}"
    return f"{label} (again)" if any(part.again or part.rerun for part in address) else label


def branch_label(receipt: Receipt, address: ev.Address) -> str:
    """Such as `port[3] (src/a.py)`."""
    label = one_line(receipt.branches[address].started.label, 60)
    return f"{step_label(address, receipt.ready.loops)} ({label})"


def tally(counts: Mapping[Standing, int], size: int) -> str:
    """Such as `12 of 40 done, 8 running, 1 failed`."""
    done = sum(counts.get(word, 0) for word in _DONE)
    rest = (word for word in get_args(Standing) if word not in _DONE and counts.get(word))
    return ", ".join([f"{done:,} of {size:,} done", *(f"{counts[w]:,} {w}" for w in rest)])


def fork_summary(fork: ForkView) -> str:
    """How a fork stands, in a few words."""
    if fork.winner:
        return f"attempt {fork.winner.number} of {fork.size} won"
    if fork.is_attempts and fork.counts["failed"] == fork.size:
        return "no attempt succeeded"
    return tally(fork.counts, fork.size) if fork.size else "no items"


def branch_remarks(branch: ForkBranchView) -> list[str]:
    """Why a branch stands as it does, and any reason to read its change."""
    remarks = [branch.error] if branch.error else []
    if pause := branch.pause:
        remarks.append(f"asks: {pause.message}" if pause.reason == "question" else pause.message)
    if branch.conflicts:
        remarks.append(f"conflicts in {listing(branch.conflicts)}")
    elif earlier := branch.earlier_conflicts:
        remarks.append(f"ran again after a conflict in {listing(earlier)}")
    return [*remarks, *(f"flagged: {flag}" for flag in branch.flags)]


def who(step: StepView) -> str:
    """The profile and model of a call, or else the kind of step."""
    if not step.profile:
        return step.kind
    return one_line(f"{step.profile} ({step.model})" if step.model else step.profile)


def step_facts(step: StepView | ForkBranchView) -> list[str]:
    facts = [duration(step.elapsed_ms / 1000)]
    if isinstance(step, StepView) and step.reused:
        facts.append(f"reused from {step.reused}")
    if step.spend.calls > 1:
        facts.append(count(step.spend.calls, "call"))
    if step.spend.tokens:
        facts.append(count(step.spend.tokens, "token"))
    if step.spend.cost_usd:
        facts.append(dollars(step.spend.cost_usd))
    if isinstance(step, ForkBranchView) and step.spend.calls_without_cost:
        # Branches are compared, and one that names no cost would look free.
        facts.append("some cost unknown" if step.spend.cost_usd else "cost unknown")
    return facts


def judgement(judged: JudgementView) -> str:
    if judged.stale:
        then = "judging again" if judged.renewing or not judged.again else "it does not converge"
        return f"files changed after {listing(judged.stale)}; {then}"
    decision = "not yet" if judged.decision == "continue" else judged.decision
    unmet = "; ".join(signal.seen for signal in judged.unmet)
    return f"{decision}: {unmet}" if unmet else decision


def cost(spend: Spend, live: bool = False) -> str:
    """What a run used. An unknown figure is said to be unknown, never shown as zero."""
    if not spend.calls:
        return "no call has ended yet" if live else "no calls"
    parts = [count(spend.calls, "call")]
    if spend.calls_without_tokens < spend.calls:
        parts.append(
            ("at least " if spend.calls_without_tokens else "") + count(spend.tokens, "token")
        )
    if spend.calls_without_cost == spend.calls:
        parts.append("cost unknown")
    elif spend.calls_without_cost:
        parts.append(
            f"{dollars(spend.cost_usd)} + {count(spend.calls_without_cost, 'call')} of unknown cost"
        )
    else:
        parts.append(dollars(spend.cost_usd))
    return ", ".join(parts) + (" so far" if live else "")


def price(spend: Spend) -> str:
    """The cost alone, for a column."""
    if spend.calls_without_cost == spend.calls:
        return "unknown" if spend.calls else ""
    return dollars(spend.cost_usd) + (" + ?" if spend.calls_without_cost else "")


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"

"""How a run stands: what happened, what it cost and what to type next."""

import shlex
from collections.abc import Iterator

from chit.render.plain import duration, next_lines, one_line
from chit.render.progress import clock, cost, step_label, who
from chit.runs import notices
from chit.runs.events import CommandResult, Patch
from chit.runs.receipt import Receipt
from chit.runs.views import patch_state
from chit.runs.wording import branch_command, more_iterations, step_name
from chit.wording import count

_MOST_FILES = 20
_LAST_LINES = 8


def ending(receipt: Receipt) -> str:
    return paragraphs(
        headline(receipt),
        _failed_checks(receipt),
        changes(receipt),
        notes(receipt),
        next_commands(receipt),
    )


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def headline(receipt: Receipt) -> str:
    iterations = len(receipt.iterations)
    passes = f" ({count(iterations, 'iteration')})" if iterations and receipt.ready.loops else ""
    rehearsal = receipt.ready.replies is not None
    spent = (
        "a rehearsal, so no model was called"
        if rehearsal
        else cost(receipt.spend[()], receipt.status == "running")
    )
    lines = [
        f"{receipt.id}  {one_line(receipt.ready.routine)}: {receipt.status}{passes}",
        f"{duration(receipt.elapsed_ms / 1000)}, {spent}",
        *([f"part of {receipt.ready.part_of}"] if receipt.ready.part_of else []),
        *_reasons(receipt),
    ]
    return "\n  ".join(line.replace("\n", "\n    ") for line in lines)


def _reasons(receipt: Receipt) -> Iterator[str]:
    done = receipt.done
    if receipt.status == "running":
        for step in receipt.running:
            activity = f": {one_line(step.activity)}" if step.activity else ""
            yield f"now: {step_label(step.started.address, receipt)}, {who(step.started)}{activity}"
    if receipt.error:
        yield receipt.error
    if done and done.help:
        yield f"help: {done.help}"
    pause = receipt.pause
    if pause and pause.reason == "question":
        yield f"{step_name(pause.address)} asks: {pause.message}"
    elif pause:
        yield pause.message + (f" (until {clock(pause.until)})" if pause.until else "")
    if receipt.applied and receipt.applied.error:
        yield f"not applied: {receipt.applied.error}"


def _failed_checks(receipt: Receipt) -> str:
    failed = receipt.failed_checks
    return "\n".join(f"Failed: {check_report(check)}" for check in failed[-3:] if receipt.done)


def check_report(check: CommandResult, full: bool = False) -> str:
    lines = [line for line in check.output.splitlines() if full or line.strip()]
    if not full and len(lines) > _LAST_LINES:
        lines = ["...", *lines[-_LAST_LINES:]]
    return "\n  ".join([f"$ {check}", *lines])


def changes(receipt: Receipt) -> str:
    if receipt.patch:
        where = " in your checkout" if receipt.is_applied else ""
        files = count(len(receipt.patch.changes), "file")
        return f"{files} changed{where}:\n{file_list(receipt.patch)}"
    return "No files changed." if receipt.succeeded and receipt.ready.place != "checkout" else ""


def file_list(patch: Patch) -> str:
    shown = patch.changes[:_MOST_FILES]
    paths = [change.path.replace("\n", "\\n") for change in shown]
    width = min(max(map(len, paths), default=0), 50)
    lines = [
        f"  {change.status:8}  {path:{width}}  "
        + ("binary" if change.insertions is None else f"+{change.insertions} -{change.deletions}")
        for change, path in zip(shown, paths, strict=True)
    ]
    if more := len(patch.changes) - len(shown):
        lines.append(f"  and {more:,} more")
    return "\n".join(lines)


def notes(receipt: Receipt) -> str:
    lines = [f"note: {note}" for note in notices.notes(receipt)]
    lines += (f"warning: {warning}" for warning in notices.warnings(receipt))
    return "\n".join(lines)


def next_commands(receipt: Receipt) -> str:
    return next_lines(list(advice(receipt)))


def advice(receipt: Receipt) -> Iterator[tuple[str, str]]:
    """Commands worth typing now, each with what it is for."""
    id, state = receipt.id, patch_state(receipt)
    if receipt.status == "running":
        yield from while_running(id)
        return
    if receipt.succeeded:
        yield (
            f"chit trace {id} --full",
            "read every step" + (" and the patch" if receipt.patch else ""),
        )
    else:
        yield f"chit trace {id}", "see each step"
        if job := receipt.ready.part_of:
            yield f"chit resume {job}" + " --answer TEXT" * bool(receipt.question), "go on with it"
        elif not receipt.broke_policy:
            flags, why = _resume_advice(receipt)
            yield f"chit resume {id}{flags}", why
    branch = receipt.applied.branch if receipt.applied else None
    if job := receipt.ready.part_of:
        yield f"chit status {job}", "see where its work lands"
    elif branch:
        yield take_branch(receipt, branch), "take its work"
    elif state == "pending":
        yield f"chit apply {id}", "write the change to your checkout"
    elif (
        (receipt.patch or not receipt.done)
        and state != "applied"
        and receipt.ready.place == "sandbox"
    ):
        yield branch_command(id), "keep its work"


def while_running(id: str) -> list[tuple[str, str]]:
    return [
        (f"chit wait {id}", "follow it to its end"),
        (f"chit stop {id}", "stop it, keeping its work"),
    ]


def take_branch(receipt: Receipt, branch: str) -> str:
    """Picking its last commit merges against the files that the run really started from."""
    dirty = receipt.ready.base and receipt.ready.base.uncommitted
    return f"git {'cherry-pick' if dirty else 'merge'} {shlex.quote(branch)}"


def _resume_advice(receipt: Receipt) -> tuple[str, str]:
    done = receipt.done
    pause = done.pause if done else None
    if done and done.out_of_iterations:
        if not receipt.ready.loops and not done.loop:
            return f" --max-iterations {done.out_of_iterations + 1}", "one more pass"
        return f" --max-iterations {more_iterations(done.out_of_iterations)}", "go on"
    if receipt.question:
        return f" --answer {'yes' if receipt.question.gate else 'TEXT'}", "answer and go on"
    if pause and pause.reason == "usage-limit":
        return " --wait", "go on after the reset"
    if pause and pause.reason == "budget":
        return " --max-tokens N" if pause.limit == "maxTokens" else " --max-cost-usd N", "go on"
    return "", "go on from here"

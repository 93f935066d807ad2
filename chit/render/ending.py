"""How a run stands: what happened, what it cost and what to type next."""

import textwrap
from collections.abc import Iterator

from chit.render.plain import count, duration, one_line
from chit.render.progress import clock, cost, step_label, who
from chit.runs import notices
from chit.runs.events import Patch
from chit.runs.receipt import Receipt
from chit.runs.views import patch_state
from chit.runs.wording import branch_command, step_name

_MOST_FILES = 20


def ending(receipt: Receipt) -> str:
    return paragraphs(headline(receipt), changes(receipt), notes(receipt), next_commands(receipt))


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def headline(receipt: Receipt) -> str:
    iterations = len(receipt.iterations)
    passes = f" ({count(iterations, 'iteration')})" if iterations and receipt.ready.loops else ""
    rehearsal = receipt.ready.replies is not None
    spent = "a rehearsal, so no model was called" if rehearsal else cost(receipt.spend[()])
    lines = [
        f"{receipt.id}  {one_line(receipt.ready.routine)}: {receipt.status}{passes}",
        f"{duration(receipt.elapsed_ms / 1000)}, {spent}",
        *_reasons(receipt),
    ]
    return "\n  ".join(line.replace("\n", "\n    ") for line in lines)


def _reasons(receipt: Receipt) -> Iterator[str]:
    done = receipt.done
    if receipt.status == "running":
        for step in receipt.running:
            activity = f": {one_line(step.activity)}" if step.activity else ""
            yield f"now: {step_label(step.started.address, receipt)}, {who(step.started)}{activity}"
    elif not done:
        yield "its process died"
    if done and done.error:
        yield done.error
    if done and done.help:
        yield f"help: {done.help}"
    pause = done.pause if done and done.status == "paused" else receipt.waiting
    if pause and pause.reason == "question":
        yield f"{step_name(pause.address)} asks: {pause.message}"
    elif pause:
        yield pause.message + (f" (until {clock(pause.until)})" if pause.until else "")
    if receipt.applied and receipt.applied.error:
        yield f"not applied: {receipt.applied.error}"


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
    return "\n".join(
        textwrap.fill(
            line, 80, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for line in lines
    )


def next_commands(receipt: Receipt) -> str:
    commands = list(advice(receipt))
    width = max(len(command) for command, _ in commands)
    return "Next:\n" + "\n".join(f"  {command:{width}}  # {why}" for command, why in commands)


def advice(receipt: Receipt) -> Iterator[tuple[str, str]]:
    """Commands worth typing now, each with what it is for."""
    id, state = receipt.id, patch_state(receipt)
    if receipt.status == "running":
        yield f"chit wait {id}", "follow it to its end"
        yield f"chit stop {id}", "stop it, keeping its work"
        return
    if receipt.succeeded:
        yield (
            f"chit trace {id} --full",
            "read every step" + (" and the patch" if receipt.patch else ""),
        )
    else:
        yield f"chit trace {id}", "see each step"
        if not (receipt.done and receipt.done.violations):
            flags, why = _resume_advice(receipt)
            yield f"chit resume {id}{flags}", why
    if state == "pending":
        yield f"chit apply {id}", "write the change to your checkout"
    elif receipt.patch and state != "applied" and not receipt.is_applied:
        yield branch_command(id), "keep its work"


def _resume_advice(receipt: Receipt) -> tuple[str, str]:
    done = receipt.done
    pause = done.pause if done else None
    if done and done.out_of_iterations:
        return f" --max-iterations {done.out_of_iterations + 2}", "go on"
    if receipt.question:
        return " --answer TEXT", "answer and go on"
    if pause and pause.reason == "usage-limit":
        return " --wait", "go on after the reset"
    if pause and pause.reason == "budget":
        return " --max-tokens N" if "maxTokens" in pause.message else " --max-cost-usd N", "go on"
    return "", "go on from here"

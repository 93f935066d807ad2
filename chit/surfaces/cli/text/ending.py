"""How a run stands: what happened, what it cost and what to type next."""

from collections.abc import Iterable, Iterator

from chit.base.actions import Action, NextAction, Option
from chit.base.gist import gist
from chit.base.plain_text import duration, next_lines, one_line, unbroken
from chit.base.wording import count, first
from chit.runtime.record.events import CommandResult
from chit.surfaces.cli.text.forks import forks
from chit.surfaces.words import cost, step_label, who
from chit.views.advice import following_up
from chit.views.run import Changes, RunView

_MOST_FILES = 20
_MOST_RUNNING = 10


def ending(view: RunView) -> str:
    return paragraphs(
        headline(view),
        forks(view),
        _failed_checks(view),
        changes(view),
        notes(view),
        next_commands(view),
    )


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def headline(view: RunView) -> str:
    return "\n  ".join(line.replace("\n", "\n    ") for line in _headlines(view))


def _headlines(view: RunView) -> Iterator[str]:
    passes = f" ({count(n, 'iteration')})" if (n := view.iterations_begun) else ""
    yield f"{view.id}  {one_line(view.launch.routine)}: {view.status}{passes}"
    spent = cost(view.spend, view.is_running)
    if view.is_rehearsal:
        spent = "a rehearsal, so no model was called"
    yield f"{duration(view.elapsed_ms / 1000)}, {spent}"
    if view.launch.part_of:
        yield f"part of {view.launch.part_of}"
    if view.is_running:
        yield from first(list(_now(view)), _MOST_RUNNING)
    for notice in view.notices:
        if notice.kind in ("fault", "pause"):
            yield notice.message
            if notice.help:
                yield f"help: {notice.help}"


def _now(view: RunView) -> Iterator[str]:
    for step in view.running_steps:
        label = step.label
        if not (step.is_fork or (step.holds_steps and label)):
            name = step_label(step.address, view.launch.loops)
            name += f" ({one_line(label, 60)})" if label else ""
            activity = f": {one_line(step.activity)}" if step.activity else ""
            yield f"now: {name}, {who(step)}{activity}"


def _failed_checks(view: RunView) -> str:
    return "\n".join(
        f"{'Stopped' if check.outcome == 'stopped' else 'Failed'}: {check_report(check)}"
        for check in view.failed_checks[-3:]
        if view.receipt.done
    )


def check_report(check: CommandResult, full: bool = False) -> str:
    lines = check.output.splitlines() if full else gist(check.output)
    return "\n  ".join([f"$ {check.command}", *lines])


def changes(view: RunView) -> str:
    if view.patch:
        where = " in your checkout" if view.is_applied else ""
        return f"{count(len(view.changes), 'file')} changed{where}:\n{file_list(view.changes)}"
    return "No files changed." if view.succeeded and view.launch.place != "checkout" else ""


def file_list(changed: Changes) -> str:
    shown = changed[:_MOST_FILES]
    paths = [unbroken(change.path) for change in shown]
    width = min(max(map(len, paths), default=0), 50)
    lines = [
        f"  {change.status:8}  {path:{width}}  "
        + ("binary" if change.insertions is None else f"+{change.insertions} -{change.deletions}")
        for change, path in zip(shown, paths, strict=True)
    ]
    if more := len(changed) - len(shown):
        lines.append(f"  and {more:,} more")
    return "\n".join(lines)


def notes(view: RunView, kinds: Iterable[str] = ("note", "warning")) -> str:
    return "\n".join(
        f"{k}: {each.message}" for k in kinds for each in view.notices if each.kind == k
    )


def next_commands(view: RunView) -> str:
    """The run's next actions, after the command that shows more of it than this text does."""
    if view.is_running:
        return action_lines(view.next_actions)
    trace = Action("trace", view.id, why="see each step")
    if view.succeeded:
        why = "read every step and the patch" if view.patch else "read every step"
        trace = Action("trace", view.id, (Option("full"),), why)
    return action_lines([trace, *view.next_actions, *filter(None, [following_up(view.receipt)])])


def action_lines(actions: Iterable[NextAction]) -> str:
    return next_lines([(str(action), action.why) for action in actions])

"""What a person should know of a run, and what to do next about it.

Both are decided here. Every surface uses a notice's words, and spells an action in its own way.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from chit.base.actions import Action, GitAction, NextAction
from chit.base.plain_text import one_line
from chit.base.wording import count, first, listing
from chit.runtime.record.events import Address, Pause, branches_around, fork_of
from chit.runtime.record.naming import clock, step_name
from chit.runtime.record.receipt import Receipt
from chit.runtime.runs.advice import attempt_to_branch, going_on, lacks_checks, to_branch
from chit.runtime.runs.taken import Taken
from chit.runtime.runs.warnings import warnings
from chit.runtime.workspace.repository.litter import is_litter

UNCHECKED = "chit has no check to run, so this converges only if the reviewer runs some itself."
MOST_NOTES = 20
"""Every item of a fork may leave one."""
_AT_TERMINAL = "answer at the terminal that runs it; or stop it, and answer as you resume it"
_ADD_CHECKS = (
    "judge its patch yourself; a next run can have checks, by `--check` or `requiredChecks`"
)


def next_actions(receipt: Receipt, taken: Taken) -> list[NextAction]:
    """How to follow a live run; or how to go on with a stopped one, then how to take its work."""
    if receipt.status == "running":
        return while_running(receipt.id)
    actions = going_on(receipt), _taking(receipt, taken), _taking_an_attempt(receipt, taken)
    merges = (take_branch(receipt, branch) for branch in taken.attempt_branches)
    return [*filter(None, actions), *merges]


def following_up(receipt: Receipt) -> Action | None:
    """For a run that had a task, and has made a change that a person may want more of."""
    is_own = not receipt.ready.part_of and receipt.status not in ("running", "paused")
    has_items = any(step.started.step_kind == "each" for step in receipt.lanes[()].steps.values())
    if is_own and receipt.task and receipt.patch and not (receipt.broke_policy or has_items):
        return Action("revise", f'{receipt.id} "TEXT"', why="ask for one more change")
    return None


def other_actions(receipt: Receipt, taken: Taken) -> list[Action]:
    """What else can be done with a run that has stopped, for a surface that has room."""
    can_apply = taken.patch == "pending" and not (taken.branch or receipt.ready.part_of)
    branching = to_branch(receipt.id, "or commit it on a new branch") if can_apply else None
    return [action for action in (branching, following_up(receipt)) if action]


def attempt_actions(receipt: Receipt) -> dict[Address, Action]:
    """How to take each attempt that changed files, won or lost."""
    if receipt.status == "running":
        return {}
    return {
        at: attempt_to_branch(receipt, name, "commit it on a new branch")
        for name, at in receipt.named_attempts.items()
        if receipt.lanes[at].furthest_tree != receipt.branches[at].started.tree
    }


def while_running(id: str) -> list[NextAction]:
    return [
        Action("wait", id, why="follow it to its end"),
        Action("stop", id, why="stop it, keeping its work"),
    ]


def take_branch(receipt: Receipt, branch: str) -> GitAction:
    """A run that began from uncommitted work is picked, which merges against those very files."""
    dirty = receipt.ready.base and receipt.ready.base.uncommitted
    return GitAction(("cherry-pick" if dirty else "merge", branch), "take its work")


def _taking(receipt: Receipt, taken: Taken) -> NextAction | None:
    if job := receipt.ready.part_of:
        return Action("status", job, why="see where its work lands")
    if taken.branch:
        return take_branch(receipt, taken.branch)
    if taken.partly:
        return Action("apply", receipt.id, why="finish: it is partly applied")
    if taken.patch == "pending":
        return Action("apply", receipt.id, why="write the change to your checkout")
    if taken.patch == "conflicts":
        return to_branch(receipt.id, "its patch conflicts")
    has_work = receipt.ready.place == "sandbox" and (receipt.patch or not receipt.done)
    if has_work and taken.patch != "applied":
        return to_branch(receipt.id, "keep its work")
    return None


def _taking_an_attempt(receipt: Receipt, taken: Taken) -> Action | None:
    """One whose work is in no patch: of a fork with no winner, or else one that the pick passed."""
    if not receipt.branches or receipt.ready.part_of or receipt.status == "paused":
        return None
    with_work = set(receipt.branches_with_work)
    untaken = receipt.named_attempts.keys() - receipt.attempts_taken.keys()
    named = {n: at for n, at in receipt.named_attempts.items() if at in with_work and n in untaken}
    good = [n for n, at in named.items() if receipt.branch_status(receipt.branches[at]) == "ok"]
    if receipt.succeeded:
        others = [name for name in good if len(branches_around(named[name])) == 1]
        if others and taken.patch == "pending":
            return attempt_to_branch(receipt, min(others), "or take another attempt")
        return None
    if stranded := [name for name, at in named.items() if not receipt.joins.get(fork_of(at))]:
        name = max(stranded, key=lambda name: (name in good, named[name]))
        return attempt_to_branch(receipt, name, "keep an attempt's work")
    return None


class Notice(NamedTuple):
    """A fault or a pause says why the run has stopped. A warning is a reason to read its patch."""

    kind: Literal["fault", "pause", "warning", "note"]
    message: str
    help: str | None = None


def notices(receipt: Receipt) -> Iterator[Notice]:
    """The gravest first."""
    if receipt.error:
        help = receipt.done.help if receipt.done else None
        yield Notice("fault", receipt.error, _ADD_CHECKS if lacks_checks(receipt) else help)
    pause = receipt.pause
    if pause and pause.reason == "question":
        asks = f"{_asker(receipt, pause)} asks: {pause.message}"
        where = _AT_TERMINAL if receipt.status == "running" else None
        yield Notice("pause", asks, where or _other_questions(receipt, pause))
    elif pause:
        until = f" (until {clock(pause.until)})" if pause.until else ""
        yield Notice("pause", pause.message + until)
    if receipt.applied and receipt.applied.error:
        yield Notice("fault", f"not applied: {receipt.applied.error}")
    yield from (Notice("warning", warning) for warning in warnings(receipt))
    if receipt.follow_ups:
        yield Notice("note", followed_up(receipt))
    for name, branch in receipt.attempts_taken.items():
        yield Notice("note", f"`{name}` was committed on `{branch}`.")
    yield from (Notice("note", note) for note in first(receipt.notes, MOST_NOTES))
    # Nearly every run leaves litter, so only the receipt's JSON names that.
    if left_out := [path for path in receipt.left_out if not is_litter(path)]:
        yield Notice("note", f"Left out of the patch: {listing(left_out)}")


def followed_up(receipt: Receipt) -> str:
    return f"It was followed up by {listing(receipt.follow_ups)}."


def _asker(receipt: Receipt, pause: Pause) -> str:
    label = receipt.label_at(pause.address)
    return step_name(pause.address) + (f" ({one_line(label)})" if label else "")


def _other_questions(receipt: Receipt, pause: Pause) -> str | None:
    if not (others := [each for each in receipt.open_questions if each != pause]):
        return None
    waiting = count(len(others), "more question waits", "more questions wait")
    return f"{waiting}: {listing([step_name(each.address) for each in others], 3)}"

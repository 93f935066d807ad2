"""What can be done about a run, each by the service that its command calls."""

from collections.abc import Callable, Iterator
from functools import partial

from chit.base.actions import Action
from chit.base.json_values import Json, present
from chit.runtime.record.events import Address
from chit.runtime.runs import applying
from chit.runtime.runs.control import dismiss, request_stop
from chit.services.project import Project
from chit.services.revising import FollowUp
from chit.surfaces.studio.deciding.offer import Blank, Offer, Values, answer_blank
from chit.views.advice import attempt_actions, followed_up
from chit.views.change import to_checkout, to_new_branch
from chit.views.run import RunView

_LIMITS = {
    "max-iterations": "Iterations, in all",
    "max-tokens": "Tokens, in all",
    "max-cost-usd": "Dollars, in all",
}
DISMISSING = "take it off the list of what waits; nothing is lost"


def run_offers(project: Callable[[], Project], view: RunView) -> Iterator[Offer]:
    """A run of a job goes on only as the job's task, so here it offers no more than its work."""
    offer = partial(Offer, of=view.id, seen=view.receipt.version)
    for action in (*view.next_actions, *view.other_actions):
        match action:
            case Action("wait" | "status") | Action("resume", view.launch.part_of):
                pass
            case Action("stop") if not view.is_stopping:
                says = {"says": "It stops where it is and keeps its work, so it can be resumed."}
                yield offer(
                    action=action,
                    label="Stop run",
                    is_minor=True,
                    preview=says.copy,
                    do=lambda _: request_stop(view.run),
                )
            case Action("stop"):
                pass
            case Action("resume"):
                yield _resuming(project, view, action)
            case Action("revise"):
                blanks, revise = tuple(_follow_up_blanks(view)), partial(_revise, project, view)
                yield offer(action=action, label="Revise", blanks=blanks, do=revise)
            case Action("apply"):
                yield applying_offer(view, action)
            case _:
                yield Offer(action=action)
    if view.receipt.need and not view.is_running:
        yield offer(
            action=Action("dismiss", view.id, why=DISMISSING),
            label="Dismiss",
            is_minor=True,
            do=lambda _: dismiss(view.run, view.receipt.version),
        )


def attempt_offers(view: RunView) -> dict[Address, Offer]:
    return {at: applying_offer(view, each) for at, each in attempt_actions(view.receipt).items()}


def applying_offer(view: RunView, action: Action) -> Offer:
    given, seen = action.given, view.receipt.version
    attempt = str(given["attempt"]) if "attempt" in given else None
    offer = partial(Offer, action=action, of=view.id, seen=seen)

    def do(values: Values) -> None:
        applying.apply(view.run, values.branch if "branch" in given else None, attempt, seen)

    if "branch" not in given:
        return offer(label="Apply", preview=partial(_to_checkout, view), do=do)
    return offer(
        label=f"Take attempt {attempt} as a branch" if attempt else "Take as a branch",
        blanks=(Blank("branch", "The new branch", "line", given["branch"]),),
        is_minor=bool(attempt),
        preview=partial(_to_branch, view, attempt),
        do=do,
    )


def _warnings(view: RunView) -> list[str]:
    found = [notice.message for notice in view.notices if notice.kind == "warning"]
    if view.receipt.follow_ups:
        found.append(f"{followed_up(view.receipt)} This patch lacks what was asked for there.")
    if view.is_rehearsal:
        found.append("This is a rehearsal: its change came from a replies file.")
    return found


def _resuming(project: Callable[[], Project], view: RunView, action: Action) -> Offer:
    given, question, seen = action.given, view.receipt.question, view.receipt.version
    blanks = [answer_blank(question)] if question else []
    for name in given.keys() & _LIMITS.keys():
        value = given[name] if isinstance(given[name], int) else None
        blanks.append(Blank(name.replace("-", "_"), _LIMITS[name], "number", value))

    def do(values: Values) -> None:
        project().reopen(view.id, values.limits, values.answer, seen).detach("wait" in given)

    label = "Answer" if question else "Resume"
    return Offer(action=action, of=view.id, seen=seen, label=label, blanks=tuple(blanks), do=do)


def _follow_up_blanks(view: RunView) -> Iterator[Blank]:
    yield Blank("text", "What is to change", "text")
    texts = [name for name, value in view.launch.inputs.items() if isinstance(value, str)]
    if len(texts) > 1:
        yield Blank("to", "The input to add it to", "choice", texts[0], texts)


def _revise(project: Callable[[], Project], view: RunView, values: Values) -> str:
    pending = project().revise(
        view.id, FollowUp(text=values.text, to=values.to, seen=view.receipt.version)
    )
    pending.detach()
    return pending.run.id


def _to_checkout(view: RunView) -> Json:
    return {
        "says": f"It writes these files in `{view.run.root}`. Nothing is staged or committed.",
        "warnings": _warnings(view),
        "writes": [{"change": to_checkout(view.receipt)._asdict()}],
    }


def _to_branch(view: RunView, attempt: str | None) -> Json:
    parent, commits = to_new_branch(view.receipt, attempt)
    on = f" on `{parent[:12]}`" if parent else ""
    return {
        "says": f"It makes a new branch{on}. Your checkout stays as it is.",
        "warnings": [] if attempt else _warnings(view),
        "writes": [present(message=said, change=trees._asdict()) for said, trees in commits],
    }

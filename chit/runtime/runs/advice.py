"""The advice that the runtime itself gives, when it refuses to resume or apply a run.

The views build a run's next actions on it, so that they and a refusal agree.
"""

from chit.base.actions import Action, Help, Option
from chit.ir.budget import MORE_ITERATIONS
from chit.runtime.record.events import Pause, branches_around
from chit.runtime.record.receipt import Receipt


def going_on(receipt: Receipt) -> Action | None:
    """How to get further with a run that has stopped, if there is a way."""
    done, pause, question = receipt.done, receipt.pause, receipt.question

    def resume(why: str, *options: Option) -> Action:
        return Action("resume", receipt.ready.part_of or receipt.id, options, why)

    if receipt.succeeded:
        return None
    if question:
        return resume("answer and go on", answer_to(question))
    if receipt.ready.part_of:
        return resume("go on with it")
    if receipt.broke_policy or lacks_checks(receipt) or (done and done.is_final):
        return None
    if done and done.out_of_iterations:
        starts = (step.started for step in receipt.steps.values())
        writes = any(each.writes and each.step_kind == "call" for each in starts)
        is_exchange = receipt.ready.place != "sandbox" and done.out_of_iterations > 1
        if not (writes or is_exchange):
            return Action("run", "TARGET", why="try your fix, which a resume would not see")
        return resume("go on", Option("max-iterations", done.out_of_iterations + MORE_ITERATIONS))
    if pause and pause.reason == "usage-limit":
        return resume("go on after the reset", Option("wait"))
    if pause and pause.reason == "budget":
        return resume("go on", limit_for(pause))
    if receipt.status == "failed" and _has_failed_items(receipt):
        return resume("try the failed items again")
    return resume("go on from here")


def answer_to(question: Pause) -> Option:
    return Option("answer", "yes" if question.gate else "TEXT")


def limit_for(budget: Pause) -> Option:
    return Option("max-tokens" if budget.limit == "maxTokens" else "max-cost-usd", "N")


def _has_failed_items(receipt: Receipt) -> bool:
    """Whether an `each` that stopped the run, and is in no other fork, has any."""
    return any(
        receipt.branch_status(item) in ("failed", "did-not-converge")
        for address, items in receipt.forks.items()
        if (fork := receipt.steps[address]).started.step_kind == "each"
        if not fork.result and not branches_around(address)
        for item in items.values()
    )


def how_to_go_on(receipt: Receipt) -> Help | None:
    """`going_on` as the help of a refusal."""
    action = going_on(receipt)
    return Help("use ", action, f" ({action.why})") if action else None


def to_branch(id: str, why: str = "") -> Action:
    return Action("apply", id, (Option("branch", f"chit/{id}"),), why)


def attempt_to_branch(receipt: Receipt, name: str, why: str) -> Action:
    """`name` is one of the `named_attempts`. Its number stands for it, if no other has that."""
    named = receipt.named_attempts
    number = named[name][-1].branch
    is_alone = sum(address[-1].branch == number for address in named.values()) == 1
    branch = Option("branch", f"chit/{receipt.id}-{number}")
    attempt = Option("attempt", number if is_alone else name)
    return Action("apply", receipt.id, (branch, attempt), why)


def lacks_checks(receipt: Receipt) -> bool:
    """Whether it stopped since no check could confirm its review, as a resume would again."""
    kinds = (step.started.step_kind for step in receipt.steps.values())
    return receipt.status == "needs-decision" and "check" not in kinds

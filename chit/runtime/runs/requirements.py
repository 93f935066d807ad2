"""What a run needs of its record, its machine and its agents, before it starts or goes on."""

from pathlib import Path

from chit.analysis.facts import needs
from chit.analysis.facts.forks import merges
from chit.base.actions import Help, Option
from chit.base.errors import ChitError, UsageError
from chit.ir.agents import Agent
from chit.ir.budget import NewLimits
from chit.ir.program import Program
from chit.runtime.adapters.call import preflight
from chit.runtime.interpreter.checks.runner import require_jail
from chit.runtime.interpreter.frame import EnvValues
from chit.runtime.record.events import Pause
from chit.runtime.record.receipt import Receipt
from chit.runtime.runs.advice import how_to_go_on, to_branch
from chit.runtime.workspace.repository.merge import require_merging
from chit.system.git import outside_git


def require_resumable(receipt: Receipt, new_limits: NewLimits, answer: str | None) -> Pause | None:
    """Gives the question that the run stopped at, if there is one."""
    done = receipt.done
    if receipt.succeeded:
        raise ChitError(f"{receipt.id} has {receipt.status}, so there is nothing to resume")
    if receipt.ready.place == "in-place" and not receipt.works_in_checkout:
        raise ChitError(
            f"{receipt.id} ran in place, in a worktree that has been removed",
            Help("start a new run, or take its work as a commit: ", to_branch(receipt.id)),
        )
    if receipt.broke_policy:
        raise ChitError(
            f"{receipt.id} broke its change policy, and resuming would not undo that",
            Help("start a new run, or take its work as a commit: ", to_branch(receipt.id)),
        )
    spend = receipt.spend[()]
    for budget, spent in (
        (new_limits.max_tokens, spend.tokens),
        (new_limits.max_cost_usd, spend.cost_usd),
    ):
        if budget is not None and budget <= spent:
            raise UsageError(f"{receipt.id} has already spent {spent:g}", "give a higher total")
    if done and (limit := done.out_of_iterations) and (new_limits.max_iterations or 0) <= limit:
        raise ChitError(
            f"{receipt.id} has reached its iteration limit of {limit}",
            how_to_go_on(receipt),
        )
    own_limit = None if receipt.loop_to_limit else new_limits.max_iterations
    if own_limit and own_limit < len(receipt.iterations):
        raise UsageError(f"{receipt.id} has already run {len(receipt.iterations)} iterations")
    question = receipt.question
    if answer is not None and not question:
        raise UsageError(
            f"{receipt.id} is not waiting for an answer", Help("resume without ", Option("answer"))
        )
    return question


def called(program: Program) -> list[Agent]:
    """Each agent that may be called, once on each of its profiles."""
    agents = (one for member in program.family for _, one, _ in needs.called(member))
    return list(dict.fromkeys(agents))


def require_machine(program: Program) -> None:
    """Refuse a machine that has no jail for its commands, or no git that can merge its items."""
    require_jail(program)
    if merges(program):
        require_merging()


def require_agents(
    program: Program, env_values: EnvValues, allow_unenforced: bool, root: Path | None = None
) -> None:
    """`root` is the top of the user's checkout, if this machine has it."""
    uses = {(one, m.folder): None for m in program.family for _, one, _ in needs.called(m)}
    for agent, folder in uses:
        env = outside_git() | dict(env_values.get(agent.profile.name, {}))
        preflight(agent, env, allow_unenforced, root / folder if root else None)

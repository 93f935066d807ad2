"""A run's steps: all of them on a timeline, and one in full."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from itertools import chain

from chit.base.errors import ChitError
from chit.base.json_values import Json, present
from chit.base.plain_text import duration, one_line
from chit.runtime.record.events import Address, CommandResult, Signal, branches_around, fork_of
from chit.runtime.record.naming import declared_path, step_path
from chit.surfaces.studio.texts import excerpt, figures_json, pages, printed
from chit.surfaces.words import branch_remarks, cost, fork_summary, judgement, who
from chit.views.fork import ForkBranchView, ForkView
from chit.views.run import Entry, RunView
from chit.views.step import JudgementView, StepView

PAGE = 200
_MOST_BRANCHES = 50
_MOST_ACTIVITIES = 100
_TELLING_FIRST = ("won", "running", "failed", "waiting", "stopped", "conflicted", "done", "lost")


def key(address: Address) -> str:
    """Names one execution of a step in a link: `fix@1/review@2`, with a `+` for each renewal.

    A branch has its number, and a `~` for each time that it began afresh: `port@1.7~/build@1`.
    """
    return "/".join(
        f"{part.step}@{part.iteration}{'+' * part.again}"
        + (f".{part.branch}{'~' * part.rerun}" if part.branch else "")
        for part in address
    )


def timeline(view: RunView, start: int, selected: str) -> Json:
    """A page of rows, and the state of each step in the selected step's iteration, or the last."""
    clock, chosen = _busy_clock(view), address_of(view, selected)
    entries = view.timeline(opened=chosen)
    begins: dict[int, int] = {}
    ends: dict[int, int] = {}
    for step in view.steps:
        n, (begin, end) = step.run_iteration, map(clock, _span(step))
        begins[n], ends[n] = min(begins.get(n, begin), begin), max(ends.get(n, end), end)

    def row(entry: Entry) -> Json:
        if isinstance(entry, JudgementView):
            return _judgement_row(entry)
        bar = [max(clock(at) - begins[entry.run_iteration], 0) for at in _span(entry)]
        shown = _step_row(view, entry) if isinstance(entry, StepView) else _branch_row(entry)
        return shown | {"bar": bar}

    return {
        "rows": [row(entry) for entry in entries[start : start + PAGE]],
        "times": {str(n): duration((ends[n] - begins[n]) / 1000) for n in begins},
        "scale": max((ends[n] - begins[n] for n in begins), default=0) or 1,
        "total": len(entries),
        **pages(start, PAGE, len(entries)),
        **_states(view, chosen),
    }


def detail(view: RunView, selected: str) -> Json:
    if not (address := address_of(view, selected)):
        raise ChitError(f"{view.id} has no step `{selected}`", "choose one in the timeline")
    if address[-1].branch:
        return _branch_detail(view, ForkBranchView(view.receipt, address))
    step = StepView(view.receipt, address)
    return _step_detail(view, step) | (_fork_detail(view.fork(address)) if step.is_fork else {})


def _step_detail(view: RunView, step: StepView) -> Json:
    tree = step.tree or step.first_tree
    return _step_row(view, step) | present(
        path=step.path,
        label=step.label,
        isPassedOver=not step.is_kept or None,
        agent=step.answerer or None,
        writes=step.writes,
        startedAt=step.started_at,
        cost=cost(step.spend) if step.spend.calls else None,
        tree=tree,
        isPatchTree=view.patch and tree == view.patch.tree,
        error=step.error and printed(step.error),
        signals=list(map(_signal, step.signals)),
        activities=[one_line(line, 200) for line in step.activities[-_MOST_ACTIVITIES:]]
        if step.kind == "call"
        else None,
        prompt=excerpt(view.run, step.prompt) if step.prompt else None,
        output=excerpt(view.run, step.output) if step.output and not step.checks else None,
        isJson=step.is_json,
        otherReplies=[excerpt(view.run, reply) for reply in step.unused_replies],
        checks=list(map(_check, step.checks)),
        printing=printed(step.output_so_far) or None,
    )


def _check(check: CommandResult) -> Json:
    return asdict(check) | {
        "time": duration(check.elapsed_ms / 1000),
        "output": printed(check.output),
    }


def _branch_detail(view: RunView, branch: ForkBranchView) -> Json:
    """Its step's, if that has started, and its own."""
    step = _step_detail(view, branch.step) if branch.step else {}
    step.pop("error", None)  # The remarks have it.
    report = excerpt(view.run, branch.report) if branch.report else None
    own = present(
        path=branch.path,
        label=view.receipt.label_at(branch.address),
        startedAt=branch.started_at,
        tree=branch.tree,
        isPatchTree=branch.tree == view.patch.tree if branch.tree and view.patch else None,
        remarks=branch_remarks(branch),
        report=report and report | {"text": printed(report["text"])},
        change=branch.change and branch.change._asdict(),
    )
    return {"signals": [], "otherReplies": [], "checks": []} | step | _branch_row(branch) | own


def _fork_detail(fork: ForkView) -> Json:
    branches, more = fork.notable(_MOST_BRANCHES)
    return present(why=fork.why, branches=list(map(_branch_row, branches)), moreBranches=more)


def address_of(view: RunView, selected: str) -> Address:
    """The step or the branch with this key, or else `()`."""
    known = chain(view.receipt.steps, view.receipt.branches) if selected else ()
    return next((address for address in known if key(address) == selected), ())


def _span(step: StepView | ForkBranchView) -> tuple[int, int]:
    return step.started_at, step.started_at + step.elapsed_ms


def _busy_clock(view: RunView) -> Callable[[int], int]:
    """A clock that runs only while a step does, so that a night's pause does not crush the bars."""
    stretches = [(0, 0, 0)]  # Each has a start, an end and the busy time before it.
    for begin, end in sorted(_span(step) for step in view.steps if not step.holds_steps):
        first, last, before = stretches[-1]
        if begin <= last:
            stretches[-1] = first, max(last, end), before
        else:
            stretches.append((begin, end, before + last - first))

    def clock(at: int) -> int:
        first, last, before = stretches[bisect_right(stretches, at, key=lambda s: s[0]) - 1]
        return before + min(at, last) - first

    return clock


def _step_row(view: RunView, step: StepView) -> Json:
    return present(
        key=key(step.address),
        iteration=step.run_iteration,
        depth=step.depth,
        id=step.id,
        again=bool(step.again) or None,
        kind="writer" if step.writes else step.kind,
        who=fork_summary(view.fork(step.address)) if step.is_fork else who(step),
        status=step.standing,
        activity=one_line(step.activity) if step.activity and step.status == "running" else None,
        **figures_json(step.elapsed_ms, step.spend),
    )


def _branch_row(branch: ForkBranchView) -> Json:
    step = branch.step
    return present(
        key=key(branch.address),
        iteration=branch.run_iteration,
        depth=branch.depth,
        id=step_path(branch.address[-1:]),
        rerun=branch.rerun or None,
        kind=("writer" if step.writes else step.kind) if step else "routine",
        who=one_line(branch.label),
        status=branch.standing,
        **figures_json(branch.elapsed_ms, branch.spend),
    )


def _judgement_row(judged: JudgementView) -> Json:
    return {
        "key": f"{key(judged.within)}={judged.iteration}{'+' * judged.again}",
        "iteration": judged.run_iteration,
        "depth": judged.depth,
        "round": judged.iteration,
        "decision": judged.decision,
        "stale": judgement(judged) if judged.stale else None,
        "signals": list(map(_signal, judged.signals)),
    }


def _signal(signal: Signal) -> Json:
    return {"condition": signal.condition, "seen": signal.seen, "decision": signal.decision}


def _states(view: RunView, chosen: Address) -> Json:
    """For the graph: each step's state by its path, and a loop's by its routine's and `/`.

    The graph draws a fork's routine once, so it shows one branch: the chosen one, if any.
    """
    shown: dict[Address, int] = {}
    for step in view.steps:
        shown[step.within] = max(shown.get(step.within, 0), step.iteration)
    shown |= {chosen[:depth]: part.iteration for depth, part in enumerate(chosen)}
    opened = {fork_of(branch): branch for branch in branches_around(chosen)}

    @cache
    def branch_shown(fork: Address) -> Address:
        return opened.get(fork) or _telling_branch(view.fork(fork))

    @cache
    def is_shown(address: Address) -> bool:
        if not address:
            return True
        within, part = address[:-1], address[-1]
        # The checks of the merged tree stand in the place of the items' own, unless one is chosen.
        holder = view.receipt.steps[within].started.step_kind if within else None
        if holder == "attempts" or within in opened:
            return False
        if not is_shown(within) or shown.get(within) != part.iteration:
            return False
        return not part.branch or branch_shown(fork_of(address)) == address

    states: Json = {}
    for step in view.steps:
        if not step.is_branch and is_shown(step.address):
            states[declared_path(step.address)] = {
                "key": key(step.address),
                "status": step.standing,
            }
    for judged in view.judgements:
        is_last = shown.get(judged.within) == judged.iteration
        if is_last and judged.within not in opened and is_shown(judged.within):
            states[f"{declared_path(judged.within)}/"] = {"status": judged.decision}
    return {"iteration": shown.get(()), "states": states}


def _telling_branch(fork: ForkView) -> Address:
    standings = fork.standings
    number = min(standings, key=lambda n: (_TELLING_FIRST.index(standings[n]), n))
    return fork.branch(number).address

"""A fork's own page: its attempts side by side, or its items as a grid."""

from chit.base.errors import ChitError
from chit.base.json_values import Json, present
from chit.base.plain_text import one_line
from chit.runtime.record.naming import step_path
from chit.surfaces.studio.deciding.for_runs import attempt_offers
from chit.surfaces.studio.steps import address_of, key
from chit.surfaces.studio.texts import figures_json, pages, printed
from chit.surfaces.words import branch_remarks, fork_summary
from chit.views.fork import ForkBranchView, ForkView
from chit.views.run import RunView

_PAGE = 200


def tab(fork: ForkView) -> Json:
    return {
        "key": key(fork.address),
        "path": step_path(fork.address),
        "kind": fork.step.kind,
        "size": fork.size,
    }


def page(view: RunView, selected: str, only: str, start: int) -> Json:
    """`only` is a standing, to leave the other items out."""
    if not view.receipt.forks.get(address := address_of(view, selected)):
        raise ChitError(f"{view.id} has no fork `{selected}`", "choose one in the timeline")
    fork = view.fork(address)
    numbers = sorted(n for n, standing in fork.standings.items() if only in ("", standing))
    branches = [fork.branch(number) for number in numbers[start : start + _PAGE]]
    offers = attempt_offers(view) if fork.is_attempts else {}

    def attempt(branch: ForkBranchView) -> Json:
        offer = offers.get(branch.address)
        return _cell(branch) | present(
            remarks=[printed(each) for each in branch_remarks(branch)],
            change=branch.change and branch.change._asdict(),
            offer=offer and offer.json(),
        )

    return tab(fork) | {
        "summary": fork_summary(fork),
        "why": fork.why,
        "counts": fork.counts,
        "total": len(numbers),
        "branches": list(map(attempt if fork.is_attempts else _cell, branches)),
        **pages(start, _PAGE, len(numbers)),
    }


def _cell(branch: ForkBranchView) -> Json:
    return {
        "key": key(branch.address),
        "number": branch.number,
        "label": one_line(branch.label),
        "status": branch.standing,
        **figures_json(branch.elapsed_ms, branch.spend),
    }

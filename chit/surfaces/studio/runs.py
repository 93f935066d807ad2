"""One run as a whole."""

from chit.base.json_values import Json, present
from chit.base.plain_text import one_line
from chit.runtime.record.receipt_json import summary_json
from chit.surfaces.studio import forks
from chit.surfaces.studio.deciding.desk import Desk
from chit.surfaces.studio.texts import figures_json, printed
from chit.surfaces.words import cost
from chit.views.run import RunView

_TONES = {"fault": "bad", "pause": "warn", "warning": "warn", "note": "note"}


def summary(view: RunView) -> Json:
    return {
        **summary_json(view.receipt),
        **figures_json(view.elapsed_ms, view.spend),
        "status": view.standing,
        "about": one_line(view.receipt.task, 300),
    }


def overview(view: RunView) -> Json:
    return summary(view) | present(
        version=view.receipt.version,
        isLive=view.is_running,
        cost=cost(view.spend, view.is_running),
        iterations=view.iterations_begun if view.launch.loops else None,
        recipe=view.launch.recipe,
        sources=view.launch.sources,
        stopping=view.is_stopping,
        files=len(view.changes),
        change=view.change and view.change._asdict(),
        hasOutput=bool(view.output),
        forks=list(map(forks.tab, view.forks)),
        notices=[
            present(tone=_TONES[n.kind], message=printed(n.message), help=n.help)
            for n in view.notices
        ],
    )


def what_next(desk: Desk, cached: RunView) -> Json:
    """All of a run's page that git, or its job, has a say in."""
    offered = desk.for_run(cached)
    view, task = offered.view, offered.task
    return present(
        version=view.receipt.version,
        applied=view.patch_state == "applied" and view.launch.place == "sandbox",
        task=task and present(id=task.id, refusal=task.error if task.is_refused else None),
        offers=[offer.json() for offer in offered.offers],
    )


def details(view: RunView) -> Json:
    launch, base = view.launch, view.launch.base
    uncommitted = ", with your uncommitted work" if base and base.uncommitted else ""
    facts = {
        "Digest": launch.digest,
        "Scope": launch.scope,
        "Ran in": "a sandbox" if launch.place == "sandbox" else "your checkout",
        "Base commit": base and base.commit,
        "Base tree": base and base.tree + uncommitted,
        "Patch tree": view.patch and view.patch.tree,
        "Partial tree": view.receipt.partial_tree,
        "Applied to branch": view.applied_to_branch,
        "Files": str(view.run.shown(view.run.folder)),
    }
    return {"facts": present(**facts), "inputs": view.inputs}

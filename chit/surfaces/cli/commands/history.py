"""`chit runs`, `trace` and `result`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from chit.base.errors import ChitError, UsageError
from chit.base.json_values import present
from chit.base.wording import cut
from chit.runtime.record.receipt_json import receipt_json, summary_json
from chit.runtime.record.store import Store
from chit.surfaces.cli.options import AnyId, AsJson, Limit, RunId, Since, job_named, started_after
from chit.surfaces.cli.results import result_json
from chit.surfaces.cli.terminal import complain, show, show_parts, tell
from chit.surfaces.cli.text import trace as render
from chit.views.history import Filter, found_runs
from chit.views.run import RunView


def runs(
    scope: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only runs with this scope.")
    ] = None,
    status: Annotated[
        list[str] | None,
        typer.Option(
            "--status",
            metavar="STATUS",
            help="Only runs with this status, or `succeeded` or `applied`. May be repeated.",
        ),
    ] = None,
    since: Since = None,
    search: Annotated[
        str,
        typer.Option(
            metavar="TEXT",
            help="Only runs with this in an input, routine or id.",
            show_default=False,
        ),
    ] = "",
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List runs with their tasks, newest first."""
    statuses = tuple(word for each in status or () for word in each.split(","))
    given = Filter(statuses, started_after(since), (search,) if search else (), scope)
    wanted = found_runs(Store.at(Path()), given, complain)
    shown = islice(wanted, limit or None)
    if as_json:
        show(
            [
                summary_json(view.receipt) | present(task=cut(view.receipt.task, 1000) or None)
                for view in shown
            ]
        )
    else:
        show(render.run_table(shown) or ("No runs yet." if given == Filter() else "No run fits."))
    if next(wanted, None):
        tell("There are older runs: `--limit 0` lists them all.")


def trace(
    run: AnyId = "last",
    full: Annotated[
        bool, typer.Option("--full", help="Add every prompt, reply and the patch.")
    ] = False,
    patch: Annotated[
        bool, typer.Option("--patch", help="Show only the patch. With --json, add it as `patch`.")
    ] = False,
    replies: Annotated[
        bool, typer.Option("--replies", help="Print a replies file that rehearses the run.")
    ] = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the receipt as a pull request's description.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run's receipt: each step, its cost and the tree it saw.

    For a plan or a batch, it shows the tasks. `--full` then adds the receipt of each one's run, and
    `--patch` shows the patches of those that succeeded.
    """
    if full and patch and not as_json:
        raise UsageError("`--full` shows everything, and `--patch` only the patch", "give one")
    if replies or markdown:
        _export(run, markdown, forms=[replies, markdown, full, patch, as_json and markdown])
        return
    if job := job_named(run, as_json):
        job.trace(full, patch)
        return
    view = RunView.of(Store.at(Path()).find(run))
    if as_json:
        added = {"patch": view.receipt.patch_text() or None} if patch else {}
        show(receipt_json(view.receipt, full) | added)
    elif not patch:
        show(render.trace(view, full))
    elif view.patch and view.patch_file.exists():
        show_parts(view.receipt.patch_parts())
    else:
        tell(f"{view.id} has no patch{' yet' if view.is_running else ''}.")


def _export(run: str, as_markdown: bool, forms: list[bool]) -> None:
    from chit.services.exporting import replies_of
    from chit.surfaces.cli.text.markdown import receipt_markdown

    flag = "--markdown" if as_markdown else "--replies"
    if sum(forms) > 1:
        raise UsageError(f"`{flag}` is a form of its own", "give it alone")
    if named := job_named(run, as_json=False):
        help = f"give the id of one of its runs, which `chit trace {named.job.id}` lists"
        raise UsageError(f"`{flag}` is for one run", help)
    view = RunView.of(Store.at(Path()).find(run))
    show(receipt_markdown(view) if as_markdown else replies_of(view.receipt))


def result(run: RunId = "last", as_json: AsJson = False) -> None:
    """Print how a run ended, as JSON.

    That is its status, output, signals and patch, with or without `--json`.
    """
    view = RunView.of(Store.at(Path()).find(run))
    if view.is_running:
        raise ChitError(f"{view.id} is still running", f"`chit wait {view.id}` waits for it")
    show(result_json(view))

"""`chit resume`."""

from typing import Annotated

import typer

from chit.api import Project
from chit.errors import UsageError
from chit.runs.events import Raised
from chit.surfaces.cli.attending import attend
from chit.surfaces.cli.common import AnyId, AsJson, job_named
from chit.surfaces.cli.run_options import Background, MaxCost, MaxIterations, MaxTokens, Wait


def resume(
    run: AnyId = "last",
    answer: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The answer to the question it stopped at.")
    ] = None,
    max_iterations: MaxIterations = None,
    max_tokens: MaxTokens = None,
    max_cost_usd: MaxCost = None,
    confirm: Annotated[
        str | None, typer.Option(metavar="HASH", help="For a plan or batch: approve the changes.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="For a batch: the task that the answer is for.")
    ] = None,
    background: Background = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Go on with a run that stopped, however it stopped. No finished call is made again.

    It runs the program that it started with, whatever has changed in the config since. For a
    plan or a batch, it tries each unsuccessful task again. Limits are then for each task that
    is left, and one above the approved limit needs `--confirm`.
    """
    raised = Raised(max_iterations, max_tokens, max_cost_usd)
    if job := job_named(run):
        from chit.surfaces.cli import jobs

        if wait:
            raise UsageError("`--wait` is for one run", f"resume {job.id} once the limit resets")
        jobs.resume(job, confirm, raised, answer, task, background, as_json)
    attend(Project().reopen(run, raised, answer), background, wait, as_json)

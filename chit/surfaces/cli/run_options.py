"""The options of the commands that start or resume runs."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def _dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text.removeprefix("$"))) <= 1e9:  # Which NaN is not.
            return amount
    raise typer.BadParameter("give an amount above 0, such as 2.50")


Scope = Annotated[
    str | None, typer.Option(metavar="NAME", help="Runs with one scope share sessions.")
]
AutoApply = Annotated[
    bool, typer.Option("--auto-apply", help="Apply the patch if the run succeeds.")
]
InPlace = Annotated[bool, typer.Option("--in-place", help="Edit your checkout, with no sandbox.")]
Background = Annotated[bool, typer.Option("--background", help="Return once the run has its base.")]
Wait = Annotated[bool, typer.Option("--wait", help="At a usage limit, sleep until it resets.")]
Replies = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Rehearse: answer the calls from this file.")
]
Approved = Annotated[
    str | None,
    typer.Option(metavar="DIGEST", help="Refuse any program but the one with this digest."),
]
MaxIterations = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most iterations that the loop may run.")
]
MaxTokens = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Pause once it has used this many tokens.")
]
MaxCost = Annotated[
    float | None,
    typer.Option(parser=_dollars, metavar="USD", help="Pause once it has cost this much."),
]
Unenforced = Annotated[
    bool,
    typer.Option(
        "--allow-unenforced-permissions", help="Run agents whose permission chit cannot enforce."
    ),
]

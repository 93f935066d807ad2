"""What the commands share: options, and where text goes."""

import json
import sys
from typing import Annotated

import typer

from chit.errors import ChitError
from chit.render.plain import inert

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
NoGlobal = Annotated[bool, typer.Option("--no-global", help="Leave the global config out.")]


def show(text: str) -> None:
    """A result, on stdout."""
    print(inert(text), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def tell(text: str) -> None:
    """Progress or advice, on stderr."""
    print(inert(text), file=sys.stderr, flush=True)


def complain(error: ChitError) -> None:
    tell(f"error: {error.message}" + (f"\n  help: {error.help}" if error.help else ""))

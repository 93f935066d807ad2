"""`chit lsp`, `chit mcp` and `chit studio`."""

from pathlib import Path
from typing import Annotated

import typer

from chit.surfaces.cli.options import NoGlobal
from chit.surfaces.cli.terminal import show, tell


def lsp(
    no_global: NoGlobal = False,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,  # Some clients add it.
) -> None:
    """Serve diagnostics, completion and fixes to an editor, over stdin and stdout."""
    from chit.surfaces.lsp.server import serve

    serve(not no_global)


def mcp(
    tool_timeout: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10**9,
            metavar="SECONDS",
            help="The client's time limit for a tool, if you have changed it. Tools return sooner.",
        ),
    ] = None,
    no_global: NoGlobal = False,
) -> None:
    """Serve chit's tools to an MCP client, over stdin and stdout.

    For Claude Code: `claude mcp add chit -- chit mcp`.
    """
    from chit.surfaces.mcp.limits import Limit
    from chit.surfaces.mcp.server import serve

    serve(not no_global, Limit(tool_timeout) if tool_timeout else None)


def studio(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")
    ] = 0,
    no_global: NoGlobal = False,
) -> None:
    """Serve a local page on which to review runs, plans and batches, and decide."""
    from chit.surfaces.studio.server import serve

    def announce(url: str) -> None:
        show(url)
        tell("Open that address, and keep it to yourself. Ctrl-C ends Studio; runs go on.")

    serve(Path.cwd(), port, not no_global, announce)

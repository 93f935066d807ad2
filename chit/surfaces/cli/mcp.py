"""`chit mcp`."""

from chit.surfaces.cli.common import NoGlobal


def mcp(no_global: NoGlobal = False) -> None:
    """Serve chit's tools to an MCP client, over stdin and stdout.

    For Claude Code: `claude mcp add chit -- chit mcp`.
    """
    from chit.surfaces.mcp.server import serve

    serve(use_global=not no_global)

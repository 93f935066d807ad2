"""`chit mcp`."""


def mcp() -> None:
    """Serve chit's tools to an MCP client, over stdin and stdout.

    For Claude Code: `claude mcp add chit -- chit mcp`.
    """
    from chit.surfaces.mcp.server import serve

    serve()

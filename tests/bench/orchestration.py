"""The MCP server against one that does nothing, and a batch against its best schedule."""

import heapq
import json
import subprocess
from contextlib import contextmanager
from functools import partial

from tests.bench.harness import Figure, chain, clone_runs, edit, medians, task, timed

IDLE_SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("idle", log_level="ERROR")
server.tool(name="nothing", structured_output=False)(lambda: "")
server.run()
"""


@contextmanager
def connected(bench, root, *command):
    """Calls a server's tools by bare JSON-RPC, so that no client library pads both sides."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=root, env=bench.env, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method, **params):
            send(id=bench.random.getrandbits(31), method=method, params=params)
            result = next(m for m in map(json.loads, server.stdout) if "id" in m)["result"]
            assert not result.get("isError"), result

        client = {"name": "bench", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        yield lambda name, **arguments: ask("tools/call", name=name, arguments=arguments)


def warm_status(bench):
    root = bench.project(r=chain(bench, 3))
    id = bench.json(root, "run r")["runId"]
    clone_runs(root, 10)
    with (
        connected(bench, root, bench.python, "-c", IDLE_SERVER) as idle,
        connected(bench, root, bench.chit, "mcp") as chit,
    ):
        floor, of_run, of_all = medians(
            partial(idle, "nothing"),
            partial(chit, "chit_status", run_id=id),
            partial(chit, "chit_status"),
            rounds=501,
        )
    for work, seconds in (("for a run", of_run), ("with no id", of_all)):
        name = f"`chit_status` on a warm server, {work}"
        yield Figure(name, "an MCP tool that does nothing", seconds, floor, 3)


def batch(bench):
    lengths = [round(bench.random.uniform(1, 8), 1) for _ in range(64)]
    tasks = [task(number, f"sleep {length}") for number, length in enumerate(lengths)]
    files = bench.files(200, "src", ".py") | {"batch.json": {"max_parallel": 8, "tasks": tasks}}
    root = bench.project(files, edit=edit())

    slots = [0.0] * 8
    for length in lengths:
        heapq.heapreplace(slots, slots[0] + length)

    hash = bench.json(root, "batch start batch.json")["approvalHash"]
    start = bench.command(root, f"batch start batch.json --confirm {hash}")
    seconds = timed(start) + timed(bench.command(root, "batch drive"))
    yield Figure(
        "64 batch tasks of 1 to 8 s, 8 at a time",
        "the best schedule for that order",
        seconds,
        max(slots),
        1.15,
    )

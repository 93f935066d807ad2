"""`probe.py LINE` does one line of the sweep here, and prints what it cost and what it gave.

Imports come first and the work is forked, so a tool, a view or a call is measured as when warm.
"""

import json
import os
import sys
import threading
import time
from contextlib import closing
from functools import partial


def command(line):
    return lambda: os.execv("/bin/sh", ["sh", "-c", line])


def tool(line):
    from mcp_types import CallToolRequestParams

    from chit.surfaces.mcp.server import answer
    from chit.surfaces.mcp.tools import Call
    from chit.surfaces.mcp.workers import Workers

    name, _, arguments = line.partition("(")
    params = CallToolRequestParams(name=name, arguments=eval(f"dict({arguments}"))

    def work():
        with closing(Workers()) as workers:
            result = answer(params, Call(workers.start))
        print(result.content[0].text)
        return result.is_error

    return work


def view(line):
    from pathlib import Path

    import anyio
    import anyio.to_thread

    from chit.surfaces.studio.app import studio_app

    method, address = line.split()
    path, _, query = f"/api/{address}".partition("?")
    scope = {"type": "http", "method": method, "path": path, "query_string": query.encode()}
    app, sent = studio_app(Path.cwd(), True), []
    for thread in set(threading.enumerate()) - {threading.main_thread()}:
        thread.join()
    anyio.run(anyio.sleep, 0)

    async def send(message):
        sent.append(message)

    def work():
        anyio.run(app, scope | {"headers": []}, None, send)
        print(sent[-1]["body"].decode())
        return sent[0]["status"] != 200

    return work


def call(line):
    import chit.services.project

    return partial(exec, line, {"chit": chit})


line = sys.argv[1]
surfaces = {"chit_": tool, "chit.": call, "GET ": view, "": command}
work = next(surface for start, surface in surfaces.items() if line.startswith(start))(line)
start = time.perf_counter()
if not (pid := os.fork()):
    failed = work()
    sys.stdout.flush()
    os._exit(bool(failed))
_, status, usage = os.wait4(pid, 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print("\n", json.dumps([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes]))
sys.exit(os.waitstatus_to_exitcode(status))

"""`probe.py LINE` does one line of the sweep here, and prints what it cost and what it gave.

Imports come first and the work is forked, so a tool, a view or a call is measured as when warm.
"""

import json
import os
import resource
import runpy
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

KEYSTROKES = 5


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

    async def receive():
        """The body of a POST is its query, as JSON."""
        return {"type": "http.request", "body": json.dumps(dict(parse_qsl(query))).encode()}

    async def send(message):
        sent.append(message)

    def work():
        anyio.run(app, scope | {"headers": []}, receive, send)
        print(sent[-1]["body"].decode())
        return sent[0]["status"] != 200

    return work


def call(line):
    import chit.services.project

    return partial(exec, line, {"chit": chit})


def forked(surface, line):
    """Seconds, CPU seconds and peak MB."""
    work = surface(line)
    start = time.perf_counter()
    if not (pid := os.fork()):
        failed = work()
        sys.stdout.flush()
        os._exit(bool(failed))
    _, status, usage = os.wait4(pid, 0)
    assert not status, f"exit {os.waitstatus_to_exitcode(status)}"
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes(usage)


def in_editor(line):
    """The same for `LSP REQUEST TEXT`, which a server is asked with the cursor after the last TEXT.

    The config is open already. Each request comes after a keystroke, so includes the check of that.
    """
    import psutil

    editing = runpy.run_path(Path(__file__).parents[1] / "support/editor.py")
    _, request, mark = line.split()
    config = Path("chit.config.json")
    text = "".join(config.read_text().rpartition(mark)[:2])
    text = editing["CURSOR"].join([text, config.read_text().removeprefix(text)])
    with subprocess.Popen(["chit", "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        editor, process = editing["Editor"](server, Path.cwd()), psutil.Process(server.pid)
        editor.check(config.name, text)
        start, before = time.perf_counter(), sum(process.cpu_times()[:2])
        for press in range(1, KEYSTROKES + 1):
            assert editor.ask(request, config.name, text + " " * press)
        spent = time.perf_counter() - start, sum(process.cpu_times()[:2]) - before
    peak = megabytes(resource.getrusage(resource.RUSAGE_CHILDREN))
    return *(seconds / KEYSTROKES for seconds in spent), peak


def megabytes(usage):
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


line = sys.argv[1]
surfaces = {"chit_": tool, "chit.": call, ("GET ", "POST "): view, "": command}
surface = next(surface for start, surface in surfaces.items() if line.startswith(start))
print("\n", json.dumps(in_editor(line) if line.startswith("LSP ") else forked(surface, line)))

"""`chit mcp` and `chit studio` as processes, spoken to over their protocols alone."""

import json
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from threading import Timer
from urllib.parse import urlsplit

_PATIENCE_SECONDS = 240


class Mcp:
    def __init__(self, process):
        self._process = process
        self._ids = count()
        client = {"name": "test", "version": "0"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def request(self, method, **params):
        """The whole reply, which has either a `result` or an `error`."""
        self._send(id=(id := next(self._ids)), method=method, params=params)
        with _patiently(self._process):
            for line in self._process.stdout:
                if (message := json.loads(line)).get("id") == id:
                    return message
        raise AssertionError(f"the MCP server did not answer {method} {params}")

    def call(self, tool, arguments):
        """A tool's `result`, the text of its `refusal`, or the protocol's `error`."""
        reply = self.request("tools/call", name=tool, arguments=arguments)
        if "error" in reply:
            return {"error": reply["error"]}
        (block,) = reply["result"]["content"]
        if reply["result"].get("isError"):
            return {"refusal": block["text"]}
        return {"result": json.loads(block["text"])}

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)


class Studio:
    def __init__(self, process):
        with _patiently(process):
            url = urlsplit(process.stdout.readline().strip())
        assert url.port, "Studio printed no address"
        self._port, self._token = url.port, url.fragment.removeprefix("token=")

    def request(self, method, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self._token}"} | headers
        with closing(HTTPConnection("127.0.0.1", self._port, _PATIENCE_SECONDS)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return {"status": response.status, "body": json.loads(response.read())}


@contextmanager
def serving(place, command):
    with place.fork(command, stdin=subprocess.PIPE, stderr=None) as process:
        try:
            yield {"mcp": Mcp, "studio": Studio}[command](process)
        finally:
            process.kill()


@contextmanager
def _patiently(process):
    """A server that hangs is ended, which fails the test."""
    (timer := Timer(_PATIENCE_SECONDS, process.kill)).start()
    try:
        yield
    finally:
        timer.cancel()

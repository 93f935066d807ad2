"""Stands in for an ACP agent. Its argument is a folder, which has `script.json` and gets its log.

The script gives, by the name of a method, the steps with which it answers:

    say, update         send this text as a part of the reply, in the message `id`; send this update
    ask                 ask leave for this tool call
    request             make this request of the client
    shell               run a shell line, and say what it printed
    hang, exit          wait until its input ends; exit with this on stderr
    result, error       the answer, in place of the usual one
"""

import json
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(sys.argv[1])
SCRIPT = json.loads((FOLDER / "script.json").read_text())
USUAL = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}},
    "session/new": {"sessionId": "first"},
    "session/prompt": {"stopReason": "end_turn"},
}
OPTIONS = [
    {"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    if not (line := sys.stdin.readline()):
        sys.exit()
    with (FOLDER / "log.jsonl").open("a") as log:
        log.write(line)
    return json.loads(line)


def update(fields):
    send(method="session/update", params={"sessionId": "first", "update": fields})


def say(text, id=None):
    content = {"type": "text", "text": text}
    update({"sessionUpdate": "agent_message_chunk", "content": content, "messageId": id})


def answer(method):
    for step in SCRIPT.get(method, []):
        match step:
            case {"say": text}:
                say(text, step.get("id"))
            case {"update": fields}:
                update(fields)
            case {"ask": call}:
                params = {"toolCall": call, "options": OPTIONS}
                send(id=1, method="session/request_permission", params=params)
                say(receive()["result"]["outcome"]["optionId"])
            case {"request": request}:
                send(id=1, **request)
                say(json.dumps(receive()["error"]["code"]))
            case {"shell": line}:
                say(subprocess.run(line, shell=True, capture_output=True, text=True).stdout.strip())
            case {"hang": _}:
                (FOLDER / "pid").write_text(str(os.getpid()))
                receive()
            case {"exit": words}:
                sys.exit(words)
            case _:
                return step
    return {"result": USUAL.get(method, {})}


while True:
    asked = receive()
    send(id=asked["id"], **answer(asked["method"]))

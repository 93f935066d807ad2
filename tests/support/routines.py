"""Short ways to write routines and manifests. Each prompt starts with its step's id in capitals."""

import json

VERDICT = {"type": "object", "required": ["passed"], "properties": {"passed": {"type": "boolean"}}}
APPROVED = {"step": "review", "path": "passed", "equals": True}
PASS = {"match": "REVIEW", "json": {"passed": True}}
AGENTS = {
    "writer": {"profile": "claude", "instructions": "Write.", "filesystem": "read-write"},
    "reader": {"profile": "codex", "instructions": "Read.", "filesystem": "read-only"},
}


def write(id="build", prompt="", **more):
    return {"id": id, "call": "writer", "prompt": f"{id.upper()} {prompt}", **more}


def read(id, prompt="", **more):
    return write(id, prompt, **more) | {"call": "reader"}


def review(prompt="{{ diff }}"):
    return read("review", prompt, json={"schema": VERDICT})


def check(command, id="verify"):
    return {"id": id, "check": command}


def routine(*steps, **more):
    agents = {step["call"]: AGENTS[step["call"]] for step in steps if "call" in step}
    return {**({"agents": agents} if agents else {}), "steps": list(steps), **more}


def loop(*steps, iterations=3, until=None, **more):
    """By default it goes on until its checks and its review, if it has them, pass."""
    conditions = ["checks-pass"] * any("check" in step for step in steps)
    conditions += [APPROVED] * any(step["id"] == "review" for step in steps)
    repeat = {"until": until or {"all": conditions}, "maxIterations": iterations}
    return routine(*steps, **more | {"repeat": repeat | more.get("repeat", {})})


def manifest(steps, output, session="stateless", **more):
    participants = {
        step["call"]: {"agent": step["call"], "instructions": "Answer.", "session": session}
        for step in steps.values()
        if "call" in step
    }
    top = {
        "schema": 1,
        "id": "m",
        "description": "A manifest.",
        "inputs": {"q": {"type": "string"}},
    }
    return top | {"participants": participants, "steps": steps, "output": output, **more}


def verdict(word, *statuses):
    checks = [{"command": "make test", "status": status} for status in statuses]
    return f"Findings.\n```json\n{json.dumps({'verdict': word, 'checks': checks})}\n```"


def called(project):
    """The id of each call's step, in the order that they started."""
    words = (call["prompt"].split() for call in project.calls())
    return [next(w.lower() for w in prompt if w.isupper() and w != "JSON") for prompt in words]


def patch(project, result):
    return project.read(result["patchPath"] or result["debugPatchPath"])


def meet(name, other):
    """A shell line that succeeds only if the one that names it runs at the same time."""
    here, there = (f'"$FAKE_AGENT/{flag}"' for flag in (name, other))
    wait = f"for i in $(seq 600); do test -e {there} && break; sleep .05; done"
    return f"touch {here}; {wait}; test -e {there}"

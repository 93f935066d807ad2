"""Builders for the small projects that show each rule failing and passing."""

from typing import Any

Json = dict[str, Any]


def routine(*steps: Json, **keys: Any) -> Json:
    return {**keys, "steps": list(steps)}


def config(**routines: Json) -> Json:
    """A project whose config holds these routines."""
    return {"chit.config.json": {"profiles": {"claude": "claude"}, "routines": routines}}


def project(*steps: Json, **keys: Any) -> Json:
    """A project with one routine."""
    return config(demo=routine(*steps, **keys))


def agent(filesystem: str = "read-only", **keys: Any) -> Json:
    return {"profile": "claude", "instructions": "Be brief.", "filesystem": filesystem} | keys


READER = {"critic": agent()}
WRITER = {"coder": agent("read-write")}


def say(id: str, text: str) -> Json:
    return {"id": id, "format": text}


def call(id: str, prompt: str, by: str = "critic", schema: Json | None = None) -> Json:
    return {"id": id, "call": by, "prompt": prompt} | (
        {"json": {"schema": schema}} if schema else {}
    )


def record(**properties: Json) -> Json:
    """The schema of an object with exactly these fields."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def until(*conditions: Json | str, times: int = 3) -> Json:
    """A `repeat` with these conditions."""
    stop = conditions[0] if len(conditions) == 1 else {"all": list(conditions)}
    return {"until": stop, "maxIterations": times}

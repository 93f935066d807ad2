"""Reads the parts of an agent's messages, any of which may be missing or of the wrong shape."""

from chit.runtime.adapters.event_lines import CliEvent


def as_object(value: object) -> CliEvent:
    """What the agent sent, or nothing if that is not the object which the protocol asks for."""
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[CliEvent]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []

"""How messages name the parts of a run."""

from collections.abc import Sequence

from chit.runs.events import Address


def step_path(address: Address) -> str:
    """`review`, or `implement/review` inside a routine step."""
    return "/".join(hop.step for hop in address)


def step_name(address: Address) -> str:
    return f"`{step_path(address)}`"


def listing(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def branch_command(run_id: str) -> str:
    return f"chit apply {run_id} --branch chit/{run_id}"

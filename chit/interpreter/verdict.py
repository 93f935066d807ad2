"""Reads the verdict block that ends a review."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

_OPENING = re.compile(r"```json\s*", re.IGNORECASE)
# An object that gives a key twice says nothing.
_DECODER = json.JSONDecoder(
    object_pairs_hook=lambda pairs: dict(pairs) if len(dict(pairs)) == len(pairs) else {}
)

Verification = Literal["passed", "failed", "blocked", "not_run"]


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["proceed", "revise", "block"] = "block"
    readable: bool = False
    finding_count: int = 0
    checks_run: str = "unreported"
    verification: Verification = "not_run"
    """What the reviewer says of the checks that it ran itself."""


def read_verdict(review: str) -> Verdict:
    """Only the last `json` block counts, and anything unclear is a block."""
    block = _last_block(review)
    word = block.get("verdict") if isinstance(block, dict) else None
    verdict: Any = word.lower() if isinstance(word, str) else None
    if verdict not in ("proceed", "revise", "block"):
        return Verdict()
    count, checks_run = block.get("findingCount"), block.get("checksRun")
    return Verdict(
        verdict,
        readable=True,
        finding_count=count if type(count) is int and count >= 0 else 0,
        checks_run=checks_run if isinstance(checks_run, str) and checks_run else "unreported",
        verification=_verification(block.get("checks", [])),
    )


def _last_block(review: str) -> Any:
    """Decoding finds each block's end, so a fence inside one of its strings does not."""
    block, position = None, 0
    while opening := _OPENING.search(review, position):
        try:
            block, position = _DECODER.raw_decode(review, opening.end())
        except (ValueError, RecursionError):
            block, position = None, opening.end()
        if not review[position : position + 200].lstrip().startswith("```"):
            block = None
    return block


def _verification(checks: object) -> Verification:
    if not isinstance(checks, list):
        return "blocked"
    statuses = [
        check.get("status") if isinstance(check, dict) and check.get("command") else None
        for check in checks
    ]
    if "failed" in statuses:
        return "failed"
    if any(status != "passed" for status in statuses):
        return "blocked"
    return "passed" if statuses else "not_run"

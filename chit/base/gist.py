"""The few lines of a failed command's output that a person is shown first.

It is a guess, and decides nothing. The whole output is in the receipt.
"""

import re

_LAST_LINES, _LINES_OF_CAUSE = 8, 4
_CAUSE = re.compile(r"\b[A-Z]\w*(?:Error|Exception):|\b[Ee]rror(?:\[\w+\]| \w+)?:|panicked at|^E  ")


def gist(output: str) -> list[str]:
    """Its end, after the first lines that name a cause. Some tools end with only their counts."""
    lines = [line for line in output.splitlines() if line.strip()]
    end = max(0, len(lines) - _LAST_LINES)
    cause = next((number for number in range(end) if _CAUSE.search(lines[number])), end)
    rest = min(cause + _LINES_OF_CAUSE, end)
    shown = ["..."] if cause else []
    shown += lines[cause:rest]
    if rest < end:
        shown.append("...")
    return shown + lines[end:]

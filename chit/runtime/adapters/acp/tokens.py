"""Reads an ACP agent's counts of tokens."""

from collections.abc import Sequence

from chit.runtime.adapters.acp.shapes import as_object
from chit.runtime.adapters.usage import Usage


def counted(reports: Sequence[object]) -> Usage:
    """The sum of these reports. It is unknown if one is, and if it is zero, as no turn is free."""
    sent = output = cached = 0
    for report in map(as_object, reports):
        counts = {key: value for key, value in report.items() if isinstance(value, int)}
        if not {"inputTokens", "outputTokens"} <= counts.keys():
            return Usage()
        read = counts.get("cachedReadTokens", 0)
        in_cache = read + counts.get("cachedWriteTokens", 0)
        # Some leave the cache out of the input and thinking out of the output, but not the total.
        rest = max(0, counts.get("totalTokens", 0) - counts["inputTokens"] - counts["outputTokens"])
        apart = in_cache if rest >= in_cache else 0
        sent += counts["inputTokens"] + apart
        output += counts["outputTokens"] + rest - apart
        cached += read
    if not sent + output:
        return Usage()
    says_cached = any("cachedReadTokens" in as_object(report) for report in reports)
    return Usage(sent, output, cached if says_cached else None)

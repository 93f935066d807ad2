"""The lines of a failed command's output that are shown first."""

import pytest

from chit.base.gist import gist

COUNTS = [f"# count {number}" for number in range(12)]


@pytest.mark.parametrize(
    "cause",
    [
        "# Error: Cannot find module 'is-number'",
        "  error: 'Expected values to be strictly equal'",
        "thread 'tests::adds' panicked at src/lib.rs:9:9:",
        "error[E0425]: cannot find value",
        "src/a.ts(1,7): error TS2322: Type 'string' is not assignable",
        "E   assert 2 == 3",
        "ModuleNotFoundError: No module named 'six'",
    ],
)
def test_a_cause_is_shown_before_the_end(cause):
    shown = gist("\n".join(["test_errors ... ok", cause, "", *COUNTS]))
    assert shown == ["...", cause, *COUNTS[:3], "...", *COUNTS[4:]]


def test_no_line_is_shown_twice_and_a_gap_is_marked_only_where_there_is_one():
    assert gist("\n".join(lines := ["Error: a", *COUNTS[:9]])) == lines
    assert gist("\n".join(COUNTS)) == ["...", *COUNTS[4:]]
    assert gist("") == []

"""Checks that are given on the command line."""

from chit.ir.program import Command

_CHECK_SECONDS = 30 * 60


def given_check(line: str) -> Command:
    """The command for a `--check`."""
    return Command(("sh", "-c", line), _CHECK_SECONDS)

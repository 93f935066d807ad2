"""The failures that are the user's to fix. Any other exception is a bug in chit."""


class ChitError(Exception):
    """What went wrong and, as `help`, what to do next."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.help = help


class UsageError(ChitError):
    """The request itself is malformed, whatever the state of the project."""

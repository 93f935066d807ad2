"""The failures that are the user's to fix. Any other exception is a bug in chit."""


class ChitError(Exception):
    """What went wrong and, as `help`, what to do next."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.help = help

    @property
    def with_help(self) -> str:
        return f"{self.message}; {self.help}" if self.help else self.message


class UsageError(ChitError):
    """The request itself is malformed, whatever the state of the project."""


def explained(error: ChitError | OSError, then: str = "try again") -> ChitError:
    """A full disk or a forbidden file is the user's to fix too."""
    if isinstance(error, ChitError):
        return error
    return ChitError(str(error), f"put that right, then {then}")


def require_as_seen(name: str, seen: object, now: object) -> None:
    """Refuse a decision that was made on an earlier version. With none `seen`, any will do."""
    if seen is not None and seen != now:
        raise changed_since_shown(name)


def changed_since_shown(name: str) -> ChitError:
    message = f"{name} has changed since it was shown, so nothing was done"
    return ChitError(message, "look at it again, then decide")

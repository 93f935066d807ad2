"""Which kind of failure an agent's own words describe."""

import re
from dataclasses import dataclass

from chit.agents.request import FailureKind


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_STATUS = re.compile(r'(?:status(?: code)?|API Error|HTTP|"code")[ :(]+([45]\d\d)\b', re.IGNORECASE)
_LOGIN = _any_of(
    r"not logged in|/login|(log|sign) ?in again|failed to authenticate|unauthorized",
    r"(invalid|incorrect|missing) (x-)?api.key|api key (is )?(not valid|expired)",
    r"set an auth method|token (has )?(expired|been revoked)",
)
_QUOTA = _any_of(
    r"(?<!not your )usage.limit|(hit|reached) your [\w -]{0,20}limit",
    r"(hour|daily|weekly|monthly|session|spend\w*) (limit|cap)",
    r"insufficient.quota|exceeded your current quota|quota exceeded|daily quota|per.?day",
    r"exhausted your|credit balance|out of (credits|extra usage)",
)
# Google words a limit for each minute as it does a spent quota.
_BRIEF_LIMIT = _any_of(r"per.?minute", r"retry in [\d.]+m?s")
_DAILY_LIMIT = _any_of(r"per.?day", r"daily")
_TRANSIENT = _any_of(
    r"rate.?limit|too many requests|overloaded|high demand|at capacity|temporarily|timed out",
    r"internal server error|service unavailable|bad gateway|stream (disconnected|closed)",
    r"connection (error|refused|reset|closed|failed)|unable to connect|error sending request",
    r"fetch failed|socket hang up|\b(ECONN[A-Z]+|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|ENETUNREACH)\b",
)
_WARNING = re.compile(r"\bwarn(ing)?\b", re.IGNORECASE)
_LAST_LINES = 10


def last_words(output: str) -> str:
    """The part of all that a program printed which may say why it ended."""
    lines = output.splitlines()[-_LAST_LINES:]
    return "\n".join([line for line in lines if not _WARNING.search(line)] or lines)


@dataclass(frozen=True, slots=True)
class Failure:
    """What an agent said went wrong. An adapter gives the kind only where it knows better."""

    message: str
    status: int | None = None
    kind: FailureKind | None = None
    retry_at: float | None = None

    @property
    def needs_login(self) -> bool:
        return self._status in (401, 403) or bool(_LOGIN.search(self.message))

    def classify(self) -> FailureKind:
        if self.kind:
            return self.kind
        status = self._status or 0
        if status >= 500:
            return "transient"
        brief = _BRIEF_LIMIT.search(self.message) and not _DAILY_LIMIT.search(self.message)
        if brief and status in (0, 429):
            return "transient"
        if status == 402 or (status != 401 and _QUOTA.search(self.message)):
            return "quota"
        if status:
            return "transient" if status in (408, 429) else "fatal"
        return "transient" if _TRANSIENT.search(self.message) and not self.needs_login else "fatal"

    @property
    def _status(self) -> int | None:
        found = _STATUS.search(self.message)
        return self.status or (int(found[1]) if found else None)

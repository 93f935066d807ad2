"""What the address of a request says."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Self

from starlette.requests import Request

from chit.base.errors import UsageError
from chit.views.change import TreePair
from chit.views.history import Filter

_TREE = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class Query:
    id: str
    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(request.path_params.get("id", ""), tuple(request.query_params.items()))

    def __getitem__(self, name: str) -> str:
        return dict(self.pairs).get(name, "")

    @property
    def start(self) -> int:
        """Where a page starts."""
        return self._number("from", 9)

    @property
    def since(self) -> int:
        """The start of the first of the last `days`, of which today is one. 0 is for all time."""
        if not (days := self._number("days", 4)):
            return 0
        return int(datetime.combine(date.today() - timedelta(days - 1), time()).timestamp() * 1000)

    @property
    def filter(self) -> Filter:
        statuses, words = tuple(filter(None, self["status"].split(","))), tuple(self["q"].split())
        return Filter(statuses, self.since, words, routine=self["routine"] or None)

    @property
    def trees(self) -> TreePair:
        if not all(map(_TREE.fullmatch, pair := TreePair(self["old"], self["new"]))):
            raise UsageError("`old` and `new` in the address must be trees", "open the run again")
        return pair

    def _number(self, name: str, most_digits: int) -> int:
        word = self[name] or "0"
        if not word.isdecimal() or len(word) > most_digits:
            raise UsageError(f"`{name}` in the address must be a whole number", "remove it")
        return int(word)

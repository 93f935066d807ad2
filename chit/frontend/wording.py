"""How messages speak of what a file holds."""

import json
from collections.abc import Iterable


def quote(text: str) -> str:
    """A name from a file, on one line and of a length that suits a message."""
    shown = text if len(text) <= 80 else text[:77] + "..."
    return "`" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown) + "`"


def describe(value: object) -> str:
    if isinstance(value, dict):
        return "an object" if value else "an empty object"
    if isinstance(value, list):
        return "a list" if value else "an empty list"
    return quote(json.dumps(value, ensure_ascii=False))


def series(names: Iterable[str], word: str = "or") -> str:
    *most, last = map(quote, names)
    return f"{', '.join(most)} {word} {last}" if most else last

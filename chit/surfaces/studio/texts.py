"""What all of Studio's answers share: text that is bounded and hides nothing, figures and pages."""

from typing import Any

from rich.text import Text as Styled

from chit.base.errors import ChitError, explained
from chit.base.json_values import Json, present
from chit.base.plain_text import duration, inert
from chit.base.wording import count
from chit.runtime.record.events import Stored, Text
from chit.runtime.record.run import Run
from chit.runtime.record.spend import Spend
from chit.surfaces.words import price

LONGEST = 100_000


def showable(value: Any) -> Any:
    """A JSON value with each string cut to a length that a page can hold, and made inert."""
    if isinstance(value, str):
        rest = len(value) - LONGEST
        return inert(value[:LONGEST]) + (
            f"\n... and {count(rest, 'character')}" if rest > 0 else ""
        )
    if isinstance(value, dict):
        return {inert(key): showable(item) for key, item in value.items()}
    return [showable(item) for item in value] if isinstance(value, list | tuple) else value


def problem(error: ChitError | OSError) -> Json:
    return present(message=str(error), help=explained(error).help)


def printed(output: str) -> str:
    """A command's output as a terminal would leave it, less its colours."""
    return Styled.from_ansi(output.replace("\r\n", "\n")).plain


def figures_json(elapsed_ms: int, spend: Spend) -> Json:
    return {"time": duration(elapsed_ms / 1000), "price": price(spend)}


def pages(start: int, size: int, total: int) -> Json:
    """Where the pages before and after this one start, if there are any."""
    return {
        "before": max(start - size, 0) if start else None,
        "after": start + size if start + size < total else None,
    }


def excerpt(run: Run, text: Text) -> Json:
    """A text, or its start and the file that has the rest."""
    if not isinstance(text, Stored):
        return {"text": text}
    path = run.shown(run.folder / text.file)
    try:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            start, more = file.read(LONGEST), file.read(1)
    except OSError:
        return {"text": text.start, "cut": f"This is only the start: {path} cannot be read."}
    return {"text": start} | ({"cut": f"This is the start. All of it is in {path}"} if more else {})

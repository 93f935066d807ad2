"""Plain text for a terminal: made safe, wrapped and lined up."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from chit.wording import cut

# Control characters but tab and newline, the marks that reorder text, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Text that a terminal shows and does not obey."""
    return _UNSAFE.sub(_escape, text.replace("\r\n", "\n"))


def _escape(found: re.Match[str]) -> str:
    # Python carries the byte E9 of a file name that is not UTF-8 as U+DCE9.
    return ascii(found[0])[1:-1].replace("\\udc", "\\x")


def one_line(text: str, width: int = 100) -> str:
    return cut(inert(" ".join(text[: width * 8].split())), width)


def wrap(text: str, width: int = 80, hang: int = 2) -> str:
    """Break long lines between words. Paths and `commands` stay whole, to be copied."""

    def wrap_line(line: str) -> str:
        indent = " " * (len(line) - len(line.lstrip()) + hang)
        glued = re.sub("`[^`]*`", glue, line)
        options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
        return textwrap.fill(glued, width, subsequent_indent=indent, **options).replace("\0", " ")

    def glue(code: re.Match[str]) -> str:
        return code[0].replace(" ", "\0") if len(code[0]) < width - hang - 8 else code[0]

    return "\n".join(wrap_line(line) if len(line) > width else line for line in text.split("\n"))


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def next_lines(commands: Sequence[tuple[str, str]]) -> str:
    """What to type next, each with what it is for, lined up as far as 80 columns allow."""
    if not commands:
        return ""
    longest, longest_why = (max(map(len, column)) for column in zip(*commands, strict=True))
    width = min(longest, max(0, 74 - longest_why))
    return "Next:" + "".join(f"\n  {command:{width}}  # {why}" for command, why in commands)


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60:,}h{minutes % 60:02}m"

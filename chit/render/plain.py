"""Small pieces of wording that every view shares."""

import re
import textwrap
from typing import Any

# Control characters but tab and newline, the marks that reorder text, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Text that a terminal shows and does not obey."""
    return _UNSAFE.sub(_escape, text.replace("\r\n", "\n"))


def _escape(found: re.Match[str]) -> str:
    # Python carries the byte E9 of a file name that is not UTF-8 as U+DCE9.
    return ascii(found[0])[1:-1].replace("\\udc", "\\x")


def one_line(text: str, width: int = 100) -> str:
    line = inert(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 3] + "..."


def wrap(text: str, width: int = 80, hang: int = 2) -> str:
    """Break long lines between words. A `command` stays whole, so that it can be copied."""

    def wrap_line(line: str) -> str:
        indent = " " * (len(line) - len(line.lstrip()) + hang)
        glued = re.sub("`[^`]*`", lambda code: code[0].replace(" ", "\0"), line)
        options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
        return textwrap.fill(glued, width, subsequent_indent=indent, **options).replace("\0", " ")

    return "\n".join(wrap_line(line) if len(line) > width else line for line in text.split("\n"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60:,}h{minutes % 60:02}m"

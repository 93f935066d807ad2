"""libyaml's syntax errors, as the slips that people make to get them."""

import re
from contextlib import suppress
from typing import Any

from yaml import BlockEndToken, YAMLError
from yaml.cyaml import CParser

from chit.base.fixes import QuoteLine, Remedy
from chit.compiler.syntax.document import COMMENT_LINE

QUOTE_IT = "put the whole text in quotes, or on the lines under `|`"
BRACES = "YAML takes a `{{` that starts a value for an object", Remedy(QUOTE_IT, QuoteLine())
ALIAS = (
    "`*` starts a YAML alias, and chit takes none",
    "write the value out, or share it as a role or a prompt file; a glob goes in quotes",
)

_TAB = "YAML is indented with spaces, and this is a tab", "replace it with spaces"
_INDENT = "line it up with the keys or items beside it; a text of several lines goes under `|`"
_VALUE_START = re.compile(r"[ \t]*(?:- +)*(?:[\w$.-]+: +|(?<=- ))")


def starts_with(sign: str) -> tuple[str, str]:
    """YAML 1.2 allows such a text, but libyaml takes the sign for a part of an object."""
    message = f"inside `[ ]` or `{{ }}`, a text without quotes cannot start with `{sign}`"
    return message, "put it in quotes"


def explain(text: str, error: Any) -> tuple[int, str, str]:
    """The offset of the cause, a message and help."""
    at = min(error.problem_mark.index, len(text))
    began = error.context_mark.index if error.context_mark else at
    problem, context = error.problem, error.context or ""
    start = max(text.rfind("\n", 0, at), text.rfind("\r", 0, at)) + 1
    before, rest = text[start:at], text[at : at + 40]
    if conflict := re.search(r"^<{7} .*\n(?s:.*?)^={7}\r?$", text, re.MULTILINE):
        return conflict.start(), "the file holds a merge conflict", "resolve the conflict"
    if "tab character" in problem and "block scalar" in context:
        return at, _TAB[0], f"{_TAB[1]}; if the text does start with a tab, write `|2` for `|`"
    if "tab character" in problem or rest.startswith("\t"):
        return at, *_TAB
    if text.startswith("```", start):
        return start, "the file holds a Markdown code fence", "delete the lines of backticks"
    if "escape" in problem or "hexdecimal" in problem:
        at = text.rindex("\\", 0, at + 1)
        help = "write a backslash as `\\\\`, or use single quotes; write an emoji as itself"
        return at, "this is not a valid escape", help
    if "quoted scalar" in context:
        return began, "this string never ends", f"close it with `{text[began]}`"
    if "alias" in context:
        return began, *ALIAS
    if "block scalar" in context:
        return (
            began,
            f"`{text[began]}` starts a text on the next line",
            "move it there, or put it in quotes",
        )
    if "flow node" in context and re.match(r"[:?]\S", rest):
        return at, *starts_with(rest[0])
    if (key := _VALUE_START.match(before)) and (slip := _in_value(before[key.end() :], rest)):
        return start + key.end(), *slip
    if "flow" in context and (braces := (before + rest[:2]).rfind("{{")) >= 0:
        return (
            start + braces,
            "inside `[ ]` or `{ }`, a text with `{{` needs quotes",
            "put it in quotes",
        )
    if "mapping values" in problem:
        if re.fullmatch(r"\s*(- +)?[\w$.-]+", before):
            help = "line it up with the keys beside it, and see that the one above has `: `"
            return (
                at,
                "this key continues the text on the line above",
                f"{help}; prose goes under `|`",
            )
        return at, "`: ` inside a text starts a key", QUOTE_IT
    if "cannot start any token" in problem or "anchor" in context or "tag" in context:
        first = "a backtick" if text[began] == "`" else f"`{text[began]}`"
        return began, f"a text without quotes cannot start with {first}", QUOTE_IT
    if "simple key" in context:
        return began, "this line has no key", "write `key: value`, or indent it under its key"
    if "flow" in context and text[began : began + 1] in ("[", "{"):
        help = "close it, put commas between its parts, and put texts in quotes"
        return began, f"this `{text[began]}` is not closed where it should be", help
    if "sequence entries" in problem:
        return at, "a list cannot start on the line of its key", "move the item to the next line"
    if before.strip():
        return at, f"this is not YAML: {problem}", QUOTE_IT
    if (comment := _comment_after_block(text, at)) is not None:
        return comment, *COMMENT_LINE
    if (
        re.search(r"\S[ \t]+#[^\r\n]*\s*$", text[max(0, at - 500) : at])
        and ":" not in rest.split("\n")[0]
    ):
        return at, "the ` #` above starts a comment, so this line is left over", QUOTE_IT
    return at, "this line's indentation does not fit", _INDENT


def _comment_after_block(text: str, at: int) -> int | None:
    """The `#` that ended a text under `|`, if the line at an offset is more of that text."""
    scanner, last = CParser(text), None
    with suppress(YAMLError):
        while (token := scanner.get_token()) and token.start_mark.index < at:
            last = last if isinstance(token, BlockEndToken) else token
    if last and getattr(last, "style", None) in ("|", ">"):
        comment = text.find("#", last.end_mark.index, at)
        is_key = re.match(r"(- +)?[\w$.-]+:\s", text[at : at + 200])
        return comment if comment >= 0 and not is_key else None
    return None


def _in_value(value: str, rest: str) -> tuple[str, str] | None:
    """The slip in a value whose first character made YAML take it for something else."""
    if value.startswith("{{"):
        return BRACES
    if re.fullmatch(r"(\".*\"|'.*')\s*", value):
        help = f"{QUOTE_IT}; inside quotes, write a quote as `\\\"` or `''`"
        return "this value goes on after its closing quote", help
    if re.fullmatch(r"(\[.*\]|\{.*\})\s*", value) and rest.strip():
        return f"YAML takes a `{value[0]}` that starts a value for a list or an object", QUOTE_IT
    return None

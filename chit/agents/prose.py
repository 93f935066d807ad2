"""Whether the words round a value give it as the answer, or only talk about it."""

import re

VALUE = "\0"
"""Stands where the value was."""

_FENCE = re.compile(r"\s*+(?:`{3,}+|~{3,}+) *+([\w+#-]*+)")
_QUOTED = re.compile(r"^\s*+(?:[-+>]|\*\s)|(?<!:)//|/\*|<!--|(?<!\S)#\s")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?]\s|, (?:so|but) |(?<=\0) (?=[A-Z])")
_DOUBT = re.compile(
    r"""n['\u2019]t\b | \be\.g\. | \b(?:
        not | cannot | never | neither | nor | unable | refus\w++ | declin\w++ | no\ way
      | wrong | incorrect | instead\ of | rather\ than
      | if | unless | until | once | when | whether | otherwise | suppos\w++ | assum\w++ | imagine
      | would | could | might | hypothetical\w*+
      | examples? | for\ instance | such\ as | like | sample | template
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)


def gives_value(prose: str) -> bool:
    """Whether it stands at least once outside other code, quotations and doubting sentences."""
    language = ""
    for line in prose.split("\n"):
        if fence := _FENCE.match(line):
            language = fence[1].lower()
        if VALUE in line and language in ("", "json", "jsonc", "json5") and _line_gives(line):
            return True
        if line.rstrip().endswith("```"):
            language = ""
    return False


def _line_gives(line: str) -> bool:
    quoted = _QUOTED.search(line)
    if quoted and quoted.start() < line.index(VALUE):
        return False
    return any(VALUE in part and not _DOUBT.search(part) for part in _SENTENCE_END.split(line))

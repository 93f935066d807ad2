"""Keeps `env` values, which are often keys, out of the excerpts that diagnostics show."""

import re

from chit.diagnostics import KeyPath

_TOKEN = re.compile(r'"(?P<text>(?:[^"\\\r\n]++|\\.)*+)"?(?P<colon>\s*+:)?|[\[\]{}]')


def is_secret(path: KeyPath) -> bool:
    return path[2:3] == ("env",) and path[0] not in ("inputs", "steps")


def conceal(text: str, max_depth: int) -> str:
    """The text with stars for those values. It goes by tokens, so it need not be valid JSON."""
    keys: list[str] = []
    pieces: list[str] = []
    done = 0
    for token in _TOKEN.finditer(text) if '"env"' in text else ():
        if token[0] in "[{":
            keys.append("")
            if len(keys) > max_depth:  # The file is refused here, so the rest is never shown.
                return "".join(pieces) + text[done : token.end()]
        elif token[0] in "]}":
            del keys[-1:]
        elif token["colon"]:
            keys[-1:] = [token["text"]]
        elif is_secret(tuple(keys[:3])):
            pieces += text[done : token.start("text")], "*" * len(token["text"])
            done = token.end("text")
    return "".join(pieces) + text[done:]

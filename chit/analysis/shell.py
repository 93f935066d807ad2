"""What can be told of a shell line without running it."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, groupby

from chit.ir.program import Command

_SEPARATOR = re.compile(r"[;&|()\n]+")
_PREFIX = re.compile(
    r"\w+=.*|-.*|[\d.]+\w?|[!{]|if|then|else|do|while|env|exec|time|timeout|nice|uv|poetry|npx|run"
)
_SHELL = re.compile(r"(ba|da|z)?sh")
_INTERPRETER = re.compile(
    r"(ba|da|z)?sh|python[\d.]*|node|tsx|deno|bun|ruby|perl|php|pwsh|source|\."
)
_SCRIPTS_OF = {
    **dict.fromkeys(("make", "gmake"), ("Makefile", "makefile", "GNUmakefile")),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "just": ("justfile", "Justfile"),
    "nox": ("noxfile.py",),
    "rake": ("Rakefile",),
    "tox": ("tox.ini",),
}


def tokens(line: str) -> list[str]:
    """Words without their quotes, and operators. Nothing, if a quote is left open."""
    lexer = shlex.shlex(line.strip().replace("\\\n", ""), posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:
        return []


def simple_commands(command: Command) -> Iterator[list[str]]:
    """The words of each program that a command starts, through any `sh -c`."""
    pending = [list(command.argv)]
    while pending:
        words = pending.pop()
        is_shell = _SHELL.fullmatch(posixpath.basename(words[0]))
        flags = (n for n, word in enumerate(words[:-1]) if re.fullmatch("-[a-z]*c", word))
        if is_shell and (flag := next(flags, None)):
            runs = groupby(tokens(words[flag + 1]), lambda token: bool(_SEPARATOR.fullmatch(token)))
            pending += reversed([list(run) for separates, run in runs if not separates])
        else:
            yield words


def scripts(command: Command, folder: str, root: str) -> set[str]:
    """The files, from the root, that a command may run. Not those that it only reads or tests."""
    names: list[str] = []
    places = ["."]
    for all_words in simple_commands(command):
        program, *arguments = list(dropwhile(_PREFIX.fullmatch, all_words)) or [""]
        name = posixpath.basename(program)
        names += (program, *_SCRIPTS_OF.get(name, ()))
        if _INTERPRETER.fullmatch(name) and arguments[:1] != ["-m"]:
            names += list(dropwhile(_PREFIX.fullmatch, arguments))[:1]
        for before, word in zip([program, *arguments], arguments, strict=False):
            if before in ("cd", "-C", "--prefix"):
                places.append(word)
            elif before == "-f" and name in _SCRIPTS_OF:
                names.append(word)
    here = (re.sub(r"^\$\{?PWD}?/", "", name) for name in names)
    paths = (posixpath.join(root, folder, place, name) for name in here for place in places)
    return {posixpath.normpath(path).removeprefix(f"{root}/") for path in paths}

import re
from collections.abc import Iterator

from chit.analysis.cases import checked
from chit.analysis.patterns import Patterns, is_glob, leaves_repository, normal
from chit.analysis.subject import Finding, Subject
from chit.diagnostics import Rule

RULE = Rule(
    "dead-pattern",
    "warning",
    "A pattern of the change policy has no effect, or not the one that it has in a shell or a "
    "`.gitignore`. Only `*`, `**` and `?` are special, and a pattern with one must match a "
    "file's whole path.",
    failing=checked("make", changePolicy={"deniedChangedPaths": ["**/*.{pem,key}"]}),
    passing=checked("make", changePolicy={"deniedChangedPaths": ["**/*.pem", "**/*.key"]}),
)


def find(subject: Subject) -> Iterator[Finding]:
    for place, pattern in subject.patterns():
        if not leaves_repository(pattern) and (wrong := _misspelt(normal(pattern))):
            yield Finding(place, f"`{pattern}` {wrong[0]}", wrong[1])
    if policy := subject.program.change_policy:
        denied = Patterns(policy.denied)
        covers = [denied.covering(pattern) for pattern in policy.allowed]
        for index, cover in enumerate(covers if None in covers else ()):  # Else it is an error.
            if cover is not None:
                yield Finding(
                    ("change_policy", "allowed", index),
                    f"`{policy.allowed[index]}` allows nothing: all of it is denied",
                    "deny less, or remove it",
                    (subject.note(("change_policy", "denied", cover), "this wins"),),
                )


def _misspelt(path: str) -> tuple[str, str] | None:
    if re.search(r"\{[^{},]*,[^{}]*\}", path):
        return "matches only a name with those braces in it", "list each choice by itself"
    if path.startswith("!"):
        return (
            "matches only a name that starts with `!`",
            "`!` makes no exception: a denied path always wins over an allowed one",
        )
    if is_glob(path) and path.endswith("/"):
        return "matches no file: no file's path ends in `/`", f"write `{path}**`"
    if {"", "."} & set(path.removesuffix("/").split("/")):
        return "matches no path as git spells them", "leave out `.` and `//`; `**` is everything"
    return None

import re
from collections.abc import Iterator
from itertools import zip_longest

from chit.analysis.cases import checked
from chit.analysis.shell import Part, Script, leaves_quote_open, shell_scripts, statements
from chit.analysis.subject import Finding, Subject
from chit.diagnostics import Rule

_PIPES = ("|", "|&")
_FILTERS = {"cat", "cut", "head", "less", "sort", "tail", "tee", "tr", "uniq", "wc"}
_PASSERS = _FILTERS | {":", "echo", "printf", "true"}
# Programs that prepare for a test, and are not one.
_CHORES = _PASSERS | {"", ".", "cd", "cp", "date", "export", "ls", "mkdir", "pwd", "rm", "set"}
_CHORES |= {"sleep", "source", "touch", "trap", "ulimit", "umask", "unset", "wait"}
_BLOCKS = {"{", "if", "for", "while", "until", "exit"}
# A line that reads a status for itself, or that `statements` cannot divide.
_NOT_JUDGED = re.compile(r"\$\{?(\?|PIPESTATUS)|<<|\besac\b")

RULE = Rule(
    "masked-failure",
    "warning",
    "A check passes if its command exits 0, and a shell line exits as its last program does. "
    "After `|`, `;`, a line end, `|| true` or `&`, it passes whatever the tests found, so the "
    "run can report a false success. Unlike a CI job's shell, this one has no `-e`.",
    failing=checked("pytest | tail -20"),
    passing=checked("pytest"),
)


def find(subject: Subject) -> Iterator[Finding]:
    for step in subject.program.checks:
        for index, command in enumerate(step.commands):
            place = ("steps", step.id, "commands", index)
            for script in shell_scripts(command):
                if _NOT_JUDGED.search(script.line) or leaves_quote_open(script.line):
                    continue
                if not (listed := statements(script.line)):
                    message = "this check runs nothing, and always passes"
                    yield Finding(place, message, "give a command")
                elif fault := _masking(script, listed):
                    part, when, help = fault
                    within = part.span if script.line == command.shell_line else None
                    yield Finding(place, f"this check passes {when}", help, within=within)


def _masking(script: Script, listed: list[list[Part]]) -> tuple[Part, str, str] | None:
    *earlier, last = listed
    if "pipefail" not in str(script) and (pipe := _filter_in(listed)):
        return pipe, _whenever(pipe), "remove the pipe, or run the line with `bash -o pipefail -c`"
    stops = _stops_on_error(script.options, False)
    can_fail = False
    for parts in earlier:
        if _program(parts[0]) == "set":
            stops = _stops_on_error(parts[0].words, stops)
        elif test := _test_in(parts):
            handled = any(p.joiner == "||" or _BLOCKS.intersection(p.words) for p in parts)
            if not stops and not handled:
                help = "join the commands with `&&`, list them one by one, or start with `set -e`"
                return test, f"even if `{_program(test)}` fails, since more follows it", help
            can_fail = True
    end = last[-1]
    if can_fail or any("exit" in part.words for part in last[:-1]):
        return None
    if end.joiner == "||" and (_program(end) in _PASSERS or end.words == ["exit", "0"]):
        return end, _whenever(end), "remove the `||` and what follows it"
    if end.joiner == "&" or end.words == ["wait"]:
        return end, "even if what runs in the background fails", "remove the `&`"
    return None


def _whenever(part: Part) -> str:
    return f"whenever `{_program(part)}` does, even if the rest fails"


def _filter_in(listed: list[list[Part]]) -> Part | None:
    """One that ends the line, or that keeps a test's log. Any other is there for its output."""
    for parts in listed:
        for part, after in zip_longest(parts, parts[1:]):
            ends_pipeline = part.joiner in _PIPES and not (after and after.joiner in _PIPES)
            logs = _program(part) in ("tail", "tee") and _test_in(parts)
            if ends_pipeline and (logs or (part is listed[-1][-1] and _program(part) in _FILTERS)):
                return part
    return None


def _program(part: Part) -> str:
    """Empty for an assignment, whose value may itself hold commands."""
    words = part.words[: part.words.index("(") or 1] if "(" in part.words else part.words
    return next((word for word in words if not re.match(r"\w+=", word)), "")


def _test_in(parts: list[Part]) -> Part | None:
    """The first command of a statement whose failure would matter."""
    if parts[-1].joiner == "&":
        return None
    if _program(parts[0]) in ("[", "test") and parts[-1].joiner == "&&":  # Only a condition.
        parts = parts[1:]
    return next((part for part in parts if _program(part) not in _CHORES), None)


def _stops_on_error(options: list[str], was: bool) -> bool:
    signs = re.findall(r" ([-+])(?:[a-z]*e|[a-z]*o errexit)", " " + " ".join(options))
    return signs[-1] == "-" if signs else was

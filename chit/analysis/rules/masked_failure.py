import re
from collections.abc import Iterator

from chit.analysis.cases import checked
from chit.analysis.subject import Finding, Subject
from chit.diagnostics import Rule
from chit.ir.program import Check

_FILTER = re.compile(r"(?<!\|)\|\s*(cat|cut|head|less|sort|tail|tee|tr|uniq|wc)\b[^|&;()'\"`\n]*$")

RULE = Rule(
    "masked-failure",
    "warning",
    "A check passes if its command exits 0, and a pipeline exits as its last program does. This "
    "one passes whatever the tests find, so the run can report a false success.",
    failing=checked("pytest | tail -20"),
    passing=checked("pytest"),
)


def find(subject: Subject) -> Iterator[Finding]:
    for step in subject.steps(Check):
        for index, command in enumerate(step.commands):
            place, line = ("steps", step.id, "commands", index), command.shell_line
            if line is None or "pipefail" in line:
                continue
            if all(part.strip()[:1] in ("", "#") for part in line.split("\n")):
                yield Finding(place, "this check runs nothing, and always passes", "give a command")
            elif found := _FILTER.search(line.rstrip()):
                yield Finding(
                    place,
                    f"this check passes whenever `{found[1]}` does, even if the rest fails",
                    "remove the pipe, or run the line with `bash -o pipefail -c`",
                    within=found.span(),
                )

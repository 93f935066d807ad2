from collections.abc import Iterator

from chit.analysis.cases import WRITER, call, project, until
from chit.analysis.rules.forward_reference import reads_ahead
from chit.analysis.subject import Finding, Subject
from chit.diagnostics import Rule

_FIX = call("fix", "Fix {{ steps.test.output }}", by="coder")
_TEST = {"id": "test", "check": "make test"}

RULE = Rule(
    "empty-reference",
    "warning",
    "A step reads its own output or that of a later step, in a routine that makes one pass. "
    "There is no earlier iteration, so it reads an empty text.",
    failing=project(_FIX, _TEST, agents=WRITER),
    passing=project(_FIX, _TEST, agents=WRITER, repeat=until("checks-pass")),
)


def find(subject: Subject) -> Iterator[Finding]:
    loop = subject.program.loop
    if loop and not loop.declared:
        yield from reads_ahead(subject)

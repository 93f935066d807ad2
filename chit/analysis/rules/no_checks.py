from chit.analysis.cases import WRITER, call, project, until
from chit.analysis.facts.graph import graph
from chit.analysis.facts.verdict_plan import verdict_plan
from chit.analysis.subject import Finding, Findings, Subject, rule
from chit.ir.loop import ChecksPass
from chit.ir.program import Broken, Check

_FIX = call("fix", "Fix the tests.", by="coder")


@rule(
    "error",
    "`checks-pass` reads the routine's own check steps. With none it would hold at once, and the "
    "run would report a success that nothing tested. A fork of a routine with checks will do as "
    "well, since the loop goes on until that fork converges.",
    failing=project(_FIX, agents=WRITER, repeat=until("checks-pass")),
    passing=project(
        _FIX, {"id": "test", "check": "make test"}, agents=WRITER, repeat=until("checks-pass")
    ),
)
def find(subject: Subject) -> Findings:
    loop = subject.program.loop
    if any(fork.id in verdict_plan(subject.program).rechecks for fork in subject.program.forks):
        return
    if loop and loop.declared and not any(subject.steps(Check)) and not any(subject.steps(Broken)):
        help = 'add one, such as `{"id": "test", "check": "make test"}`'
        if any(node.effects.checks for node in graph(subject.program).values()):
            help += "; the checks of a nested routine count only for that routine"
        for place, _ in subject.conditions(ChecksPass):
            yield Finding(place, "`checks-pass` has no check step to wait for", help)

from collections.abc import Iterator

from chit.analysis.cases import greeted
from chit.analysis.needs import required_inputs
from chit.analysis.subject import Finding, Subject
from chit.analysis.values import NOTHING, values
from chit.diagnostics import Rule
from chit.ir.program import Program, Routine, Step
from chit.ir.template import Reference, StepRef, Template

RULE = Rule(
    "empty-input",
    "error",
    "A required input may not be empty, and this one is: always, or in the first iteration, "
    "where a step that has not run yet reads as an empty text.",
    failing=greeted({"name": ""}),
    passing=greeted({"name": "Ada"}),
)


def find(subject: Subject) -> Iterator[Finding]:
    for step in subject.steps(Routine):
        for name in required_inputs(step.program):
            if name in step.inputs and starts_empty(subject.program, step, step.inputs[name]):
                yield Finding(
                    ("steps", step.id, "inputs", name),
                    f"`{step.program.id}` requires input `{name}`, and is passed an empty text",
                    'pass some text with it, or declare the input with `"required": false`',
                )


def starts_empty(program: Program, step: Step, template: Template) -> bool:
    def empty(part: str | Reference) -> bool:
        if not isinstance(part, StepRef):
            return part == ""
        ahead = program.position.get(part.step, -1) >= program.position[step.id]
        return values(program).get(part.step) is NOTHING or (ahead and program.loop is not None)

    return all(map(empty, template))

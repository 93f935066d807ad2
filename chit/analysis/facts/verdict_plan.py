"""Which steps of a Program are verdicts, and what renews one that has gone stale.

A verdict is a step that `until` reads, or a routine step that converged by checks. It counts only
for the tree that it saw. When a later step changes the files it is stale, and the iteration cannot
converge until it is renewed. Take these steps:

    build (writes) -> review -> format (a check that edits) -> docs (writes) -> tests

After `docs`, both `review` and `format` are stale, and the first renewal runs them again. If
`format` then edits the new docs, `tests` is stale. A check costs no call, so it gets a second
renewal. `review` gets only one: were it stale again, the iteration would not converge.

A fork of a routine is planned as a routine step is. Its checks are renewed once, on the lane's own
tree, however many branches it had. A fork that `until` names is run again whole.

The interpreter carries this plan out, and `bounds` counts it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal

from chit.analysis.facts.gates import shown
from chit.analysis.facts.graph import Graph, graph
from chit.analysis.facts.verdicts import named_by_until, with_sources
from chit.ir.loop import ONE_PASS, ChecksPass, Condition, Loop
from chit.ir.program import (
    Ask,
    ChangePolicy,
    Check,
    Each,
    Format,
    Program,
    RoutineStep,
    Step,
    unforked,
)
from chit.ir.summary import summary
from chit.ir.template import InputRef, RunRef, StepRef, Template

RENEWALS_OF_A_CHECK = 2

Exemption = Literal["precondition", "stage", "review"]
"""What a routine step converged by that is never renewed, so may not be about the final patch."""


@dataclass(frozen=True)
class Recheck:
    """A routine step cut down to the checks that it converged by, so that no call is repeated."""

    id: str
    program: Program
    plan: "VerdictPlan"


@dataclass(frozen=True)
class NestedGate:
    """A gate inside a routine step, asked from outside, since entering would repeat its calls."""

    id: str
    ask: Ask


Planned = Step | Recheck | NestedGate
Pass = Mapping[str, list[Planned]]
"""What to run, in order, in the place of each of a Program's steps."""


@dataclass(frozen=True, kw_only=True)
class VerdictPlan:
    """How an iteration of a Program is run and judged. Every key is a step's id."""

    nodes: Graph
    steps: Mapping[str, Planned]
    loop: Loop | None
    policy: ChangePolicy | None = None
    renewals: Mapping[str, int]
    """The verdicts, each with the number of times that one iteration may renew it."""
    rechecks: Mapping[str, Recheck] = field(default_factory=dict)
    """What renews each routine step that is a verdict only by its checks."""
    after_merge: Mapping[str, Recheck] = field(default_factory=dict)
    """For an `each` whose items converge by checks, what holds the merged tree to those."""
    feeders: Collection[str] = ()
    """Read-only steps, which run again along with a verdict that reads them."""
    gates: Mapping[str, Ask | NestedGate] = field(default_factory=dict)
    deferred: Collection[str] = ()
    """Routine steps that come before the first writer, and so wait for it once their checks fail.

    Entering one would fail the run before a writer could mend the files. A fork fails only its
    iteration, so it never waits.
    """
    exemptions: Mapping[str, list[Exemption]] = field(default_factory=dict)
    counted: "VerdictPlan | None" = None
    """The plan for just those checks that a caller of this Program holds to its own patch."""

    @property
    def until(self) -> tuple[Condition, ...]:
        return self.loop.until if self.loop else ()

    @property
    def checks(self) -> list[Check]:
        return [step for step in self.steps.values() if isinstance(step, Check)]

    def can_renew(self, stale: Collection[str], done: int) -> bool:
        """Whether these verdicts all have a renewal left after `done` of them."""
        return bool(stale) and all(self.renewals[id] > done for id in stale)

    def renewal(self, stale: Collection[str], outdated: Collection[str]) -> Pass:
        """The pass that renews these verdicts. `outdated` are all steps that saw an older tree."""
        again = {id for id in stale if id not in self.rechecks}
        for id in reversed(self.nodes):
            if id in again:
                again.update(n for n in self.nodes[id].data if n in self.feeders and n in outdated)
        for id, step in self.steps.items():
            if isinstance(step, Format) and again.intersection(self.nodes[id].data):
                again.add(id)
        renewal: dict[str, list[Planned]] = {id: [] for id in self.steps}
        for id, turn in renewal.items():
            if id in again:
                turn.append(self.steps[id])
                continue
            if (gate := self.gates.get(id)) and self._shows_any(gate, again):
                turn.append(gate)
            if id in stale:
                turn.append(self.rechecks[id])
        return renewal

    def longest_iteration(self) -> Iterator[Pass]:
        """The passes of an iteration in which every verdict is renewed as often as it may be."""
        yield {id: [step] for id, step in self.steps.items()}
        for done in range(max(self.renewals.values(), default=0)):
            stale = {id for id, most in self.renewals.items() if most > done}
            yield self.renewal(stale, outdated=self.nodes)

    def _shows_any(self, gate: Ask | NestedGate, steps: Collection[str]) -> bool:
        """If so it is asked again, because analysis trusts whatever a gate has shown."""
        question = (gate.ask if isinstance(gate, NestedGate) else gate).question
        if RunRef("diff") in question and any(self.nodes[id].effects.writes for id in steps):
            return True
        return any(isinstance(part, StepRef) and part.step in steps for part in question)


@summary
def verdict_plan(program: Program) -> VerdictPlan:
    nodes, loop = graph(program), program.effective_loop
    routines = [step for step in map(unforked, program.steps) if isinstance(step, RoutineStep)]
    forks = {fork.id: fork for fork in program.forks}
    checked = {step.id: plan for step in routines if (plan := verdict_plan(step.program).counted)}
    nested = {
        step.id: Recheck(step.id, step.program, checked[step.id])
        for step in routines
        if step.recheck and step.id in checked
    }
    stages = checked.keys() - nested.keys()
    preconditions = _preconditions(program, [*(step.id for step in program.checks), *nested])

    read = with_sources(program, named_by_until(program))
    checks: dict[str, Check | Recheck] = {**nested}
    if loop and ChecksPass() in loop.until:
        checks |= {step.id: replace(step, confirms=None) for step in program.checks}
    checks = {id: checks[id] for id in nodes if id in checks and id not in preconditions}
    renewals = {}
    for step in program.steps:
        passes_on = isinstance(step, Format) and not nodes[step.id].effects.reads_tree
        if step.id in read and step.id not in preconditions and not passes_on:
            renewals[step.id] = 1
        elif step.id in checks:
            renewals[step.id] = RENEWALS_OF_A_CHECK

    exemptions: dict[str, list[Exemption]] = {step.id: [] for step in routines}
    for step in routines:
        if step.id in preconditions:
            exemptions[step.id].append("precondition")
        if step.id in stages:
            exemptions[step.id].append("stage")
        if named_by_until(step.program):
            exemptions[step.id].append("review")

    never_feed = {*renewals, *preconditions, *checked}
    return VerdictPlan(
        nodes=nodes,
        steps={step.id: step for step in program.steps},
        loop=loop,
        policy=program.change_policy,
        renewals=renewals if program.sandboxed else {},
        rechecks={id: recheck for id, recheck in nested.items() if id not in read},
        after_merge={
            step.id: Recheck(step.id, step.program, checked[step.id])
            for step in routines
            if step.id in checked and isinstance(forks.get(step.id), Each)
        },
        feeders={id for id in nodes if id not in never_feed and not nodes[id].effects.exclusive},
        gates={step.id: gate for step in program.steps if (gate := _gate(step))},
        deferred=[
            id
            for id in _before_writers(nodes)
            if id in nested and id not in forks and not nodes[id].effects.asks
        ],
        exemptions=exemptions,
        counted=_only(checks, nodes),
    )


def counted_checks(program: Program) -> Iterator[tuple[str, ...]]:
    """The path of step ids to each check that its success counts, those of nested routines too."""
    counted = verdict_plan(program).counted
    for id, step in counted.steps.items() if counted else ():
        if isinstance(step, Recheck):
            yield from ((id, *path) for path in counted_checks(step.program))
        else:
            yield (id,)


def _only(checks: Mapping[str, Check | Recheck], nodes: Graph) -> VerdictPlan | None:
    if not checks:
        return None
    return VerdictPlan(
        nodes=nodes,
        steps=checks,
        loop=ONE_PASS,
        renewals=dict.fromkeys(checks, RENEWALS_OF_A_CHECK),
        rechecks={id: step for id, step in checks.items() if isinstance(step, Recheck)},
    )


def _preconditions(program: Program, checks: list[str]) -> set[str]:
    """Those before the first writer, provided that another comes after the last."""
    nodes = graph(program)
    writers = [program.position[id] for id in nodes if nodes[id].effects.writes]
    if not writers or all(program.position[id] < writers[-1] for id in checks):
        return set()
    return set(_before_writers(nodes)).intersection(checks)


def _before_writers(nodes: Graph) -> Iterator[str]:
    return takewhile(lambda id: not nodes[id].effects.writes, nodes)


def _gate(step: Step) -> Ask | NestedGate | None:
    if isinstance(step, Ask) and step.gate:
        return step
    if not isinstance(step, RoutineStep):
        return None
    question: Template = (f"What `{step.id}` showed you has changed. Go on with this?",)
    for name, template in step.inputs.items():
        if shown(step.program).before(InputRef(name), len(step.program.steps)):
            question += ("\n\n", *template)
    return NestedGate(f"{step.id} (gate)", Ask(id=step.id, question=question, gate=True))

"""Reads the conditions of `until` against the outcomes of an iteration's steps."""

import json
from collections.abc import Mapping
from typing import Any

from chit.analysis.facts.verdict_plan import Recheck, VerdictPlan
from chit.ir.loop import ChecksPass, Condition, FieldEquals, Proceeds, TextEquals
from chit.ir.program import Call, Check, Fork, RoutineStep
from chit.runtime.interpreter.outcome import Outcome
from chit.runtime.interpreter.review import read_review
from chit.runtime.interpreter.templates import MISSING, field
from chit.runtime.record.events import Decision, Signal

Outcomes = Mapping[str, Outcome]

_GRAVEST_FIRST: tuple[Decision, ...] = ("blocked", "continue", "needs-decision", "converged")


def read_conditions(plan: VerdictPlan, outcomes: Outcomes) -> tuple[Decision, tuple[Signal, ...]]:
    """The gravest decision that any condition, or any failed step, calls for."""
    signals = [_signal(condition, plan.checks, outcomes) for condition in plan.until]
    failed = [step for id, step in plan.steps.items() if not outcomes[id].ok]
    for id in (step.id for step in failed if isinstance(step, Call)):
        seen = f"no reply from {id} fitted its schema"
        signals.append(_step_failed(id, f"{id} replies as asked", seen))
    for id in (step.id for step in failed if isinstance(step, RoutineStep | Recheck)):
        seen = f"in {id}, on the later files: {outcomes[id].error}"
        signals.append(_step_failed(id, f"the checks of {id} still pass", seen))
    for id in (step.id for step in failed if isinstance(step, Fork)):
        signals.append(_step_failed(id, f"{id} succeeds", f"in {id}, {outcomes[id].error}"))
    decisions = [signal.decision for signal in signals]
    return min(decisions, key=_GRAVEST_FIRST.index, default="converged"), tuple(signals)


def signals_of(plan: VerdictPlan, id: str, outcome: Outcome) -> tuple[Signal, ...]:
    """How this outcome of a step meets each condition that reads the step."""
    own = [each for each in plan.until if not isinstance(each, ChecksPass) and each.step == id]
    return tuple(_signal(condition, plan.checks, {id: outcome}) for condition in own)


def passes(plan: VerdictPlan, id: str, outcome: Outcome) -> bool:
    """Whether `until` reads a step, and this outcome of it meets every condition that does."""
    signals = signals_of(plan, id, outcome)
    return bool(signals) and all(signal.decision == "converged" for signal in signals)


def feedback(plan: VerdictPlan, outcomes: Outcomes) -> str:
    """What the next iteration is told: the checks that failed, then the review."""
    parts = [
        f"Required check failed (exit {command.exit_code}): {command.command}\n{command.output}"
        for step in plan.checks
        for command in outcomes[step.id].checks
        if command.outcome != "passed"
    ]
    parts += (outcomes[c.step].output for c in plan.until if isinstance(c, Proceeds))
    return "\n\n".join(parts)


def _step_failed(id: str, condition: str, seen: str) -> Signal:
    return Signal(condition, "continue", seen, {"kind": "step-failed", "stepId": id})


def _signal(condition: Condition, checks: list[Check], outcomes: Outcomes) -> Signal:
    match condition:
        case ChecksPass():
            decision, seen, details = _checks(checks, outcomes)
        case Proceeds():
            decision, seen, details = _review(checks, outcomes[condition.step])
        case TextEquals() | FieldEquals():
            decision, seen, details = _equality(condition, outcomes[condition.step])
    step = {} if isinstance(condition, ChecksPass) else {"stepId": condition.step}
    return Signal(str(condition), decision, seen, {"kind": condition.kind, **step, **details})


_Reading = tuple[Decision, str, dict[str, Any]]


def _checks(steps: list[Check], outcomes: Outcomes) -> _Reading:
    if any(outcomes[step.id].skipped for step in steps):
        return "continue", "the checks wait for a proceed", {}
    unpassed = [(s, c) for s in steps for c in outcomes[s.id].checks if c.outcome != "passed"]
    if not unpassed:
        return "converged", "every check passed" if steps else "there are no checks", {}
    # A required check that never finished says nothing that the implementer could act on.
    if all(step.confirms and command.outcome != "failed" for step, command in unpassed):
        return "needs-decision", f"`{unpassed[0][1].command}` could not finish", {}
    return "continue", f"{', '.join(dict.fromkeys(step.id for step, _ in unpassed))} failed", {}


def _review(checks: list[Check], review: Outcome) -> _Reading:
    verdict = read_review(review.output)
    details = {
        "verdict": verdict.verdict,
        "findingCount": verdict.finding_count,
        "checksRun": verdict.checks_run,
        "verification": verdict.verification,
    }
    if not verdict.readable:
        return "blocked", "the review does not end in a readable verdict block", details
    seen = f"the review says {verdict.verdict}"
    if verdict.verdict != "proceed":
        return "continue" if verdict.verdict == "revise" else "blocked", seen, details
    if checks or verdict.verification == "passed":
        return "converged", seen, details
    gap = "no check was run" if verdict.verification == "not_run" else "its checks did not pass"
    return "needs-decision", f"{seen}, but {gap}", details


def _equality(condition: TextEquals | FieldEquals, outcome: Outcome) -> _Reading:
    details: dict[str, Any] = {"equals": condition.equals}
    if isinstance(condition, TextEquals):
        value = outcome.output.strip()
    else:
        value = field(outcome, condition.path)
        details["path"] = ".".join(map(str, condition.path))
    same_type = isinstance(value, bool) == isinstance(condition.equals, bool)
    passed = same_type and value == condition.equals
    if value is MISSING or not outcome.output:
        seen, details["value"] = "empty", None
    else:
        seen = json.dumps(value, ensure_ascii=False)[:200]
        details["value"] = value[:2_000] if isinstance(value, str) else value
    seen = f"{'.'.join(filter(None, (condition.step, details.get('path'))))} is {seen}"
    if passed:
        return "converged", seen, details
    return "continue", f"{seen}, not {json.dumps(condition.equals, ensure_ascii=False)}", details

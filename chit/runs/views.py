"""A receipt as the JSON that commands and tools print."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

from chit.errors import ChitError
from chit.json_values import Json, present
from chit.runs.advice import going_on
from chit.runs.events import Judged, Pause, Signal, Stored, Text
from chit.runs.fold import StepRecord
from chit.runs.receipt import Receipt
from chit.runs.spend import Spend
from chit.runs.wording import step_path

if TYPE_CHECKING:
    from chit.ir.program import Program


def patch_state(receipt: Receipt) -> str:
    """`none`, `pending`, `applied` or `conflicts`. An unsuccessful run has no patch to apply."""
    from chit.workspace import apply

    if not receipt.succeeded or not receipt.patch or not receipt.ready.base:
        return "none"
    if receipt.is_applied:
        return "applied"
    try:
        return apply.patch_state(receipt.run.root, receipt.ready.base.tree, receipt.patch.tree)
    except ChitError:  # The repository no longer has the trees.
        return "conflicts"


def summary_json(receipt: Receipt) -> Json:
    """What is known without asking git."""
    ready = receipt.ready
    return present(
        runId=receipt.id,
        routineId=ready.routine,
        status=receipt.status,
        startedAt=ready.at,
        elapsedMs=receipt.elapsed_ms,
        digest=ready.digest,
        scope=ready.scope,
        baseCommit=ready.base.commit if ready.base else None,
        rehearsal=ready.replies is not None or None,
        partOf=ready.part_of,
        usage=spend_json(receipt.spend[()]),
    )


def state_json(receipt: Receipt) -> Json:
    state = summary_json(receipt)
    process = present(pid=receipt.pid, cwd=str(receipt.run.root / receipt.ready.cwd))
    if receipt.status == "running":
        steps = [
            present(step=step_path(s.started.address), activity=s.activity) for s in receipt.running
        ]
        phase = "running" if receipt.pid else "starting"
        waiting = present(waiting=_pause_json(receipt.waiting))
        return state | process | {"phase": phase, "done": False, "running": steps} | waiting
    state |= {"phase": "finished", "done": True} | _outcome_json(receipt)
    if receipt.status == "interrupted":
        return state | process | {"phase": "orphaned"}
    patch = patch_state(receipt)
    return state | present(
        patch=None if patch == "none" else patch, applied=patch == "applied" or None
    )


def result_json(receipt: Receipt) -> Json:
    """How a run ended, for a script to act on."""
    state, patch = patch_state(receipt), receipt.patch
    path = receipt.run.patch.relative_to(receipt.run.root).as_posix() if patch else None
    judged = receipt.iterations[-1] if receipt.iterations else None
    last = {
        address[0].step: step.finished
        for address, step in receipt.steps.items()
        if judged
        and len(address) == 1
        and address[0].iteration == judged.iteration
        and step.finished
    }
    return {
        **summary_json(receipt),
        "phase": "finished",
        "done": True,
        **_outcome_json(receipt),
        "output": receipt.output,
        "iterations": len(receipt.iterations),
        "applyReady": state == "pending",
        "patch": state,
        "patchPath": path if receipt.succeeded else None,
        "debugPatchPath": None if receipt.succeeded else path,
        **_changes_json(receipt),
        "until": _until_json(receipt.run.program()),
        "signals": _signals_json(judged.signals if judged else ()),
        "structuredSteps": {
            id: json.loads(receipt.run.text(step.output))
            for id, step in last.items()
            if step.is_json
        },
        "checks": [
            {"stepId": id, "command": check.label, "ok": check.outcome == "passed"}
            for id, step in last.items()
            for check in step.checks
        ],
        "notes": receipt.notes,
        "nextCommand": _next_command(receipt, state),
    }


def receipt_json(receipt: Receipt, full: bool = False) -> Json:
    """Every step. Long texts are cut, with the name of their file, unless `full`."""
    ready, done = receipt.ready, receipt.done

    def text(name: str, value: Text | None) -> Json:
        if isinstance(value, Stored) and not full:
            return {name: value.start, f"{name}File": value.file}
        return {name: receipt.run.text(value)} if value else {}

    return {
        **summary_json(receipt),
        **(_outcome_json(receipt) if receipt.status != "running" else {}),
        **present(
            finishedAt=done.at if done else None,
            recipe=ready.recipe,
            baseTree=ready.base.tree if ready.base else None,
            tree=receipt.patch.tree if receipt.patch else receipt.tree,
            partialTree=receipt.partial_tree,
            patchSha256=receipt.patch.sha256 if receipt.patch else None,
            appliedAt=receipt.applied.at if receipt.applied and not receipt.applied.error else None,
            appliedToBranch=receipt.applied.branch if receipt.applied else None,
        ),
        "place": ready.place,
        "inputs": ready.inputs,
        **text("output", done.output if done else None),
        **_changes_json(receipt),
        "iterations": [_judged_json(judged) for judged in receipt.iterations],
        "steps": [
            _step_json(step, receipt)
            | text("prompt", step.started.prompt)
            | text("output", step.finished.output if step.finished else None)
            for step in receipt.steps.values()
        ],
        "notes": receipt.notes,
    }


def applied_json(receipt: Receipt, branch: str | None) -> Json:
    target = {"branch": branch} if branch else {"target": str(receipt.run.root)}
    return {"runId": receipt.id, "applied": True, **target, **_changes_json(receipt)}


def spend_json(spend: Spend) -> Json:
    """A total is null if any call's share is unknown; `known...` then has the rest."""
    tokens_known, cost_known = not spend.calls_without_tokens, not spend.calls_without_cost
    cost = round(spend.cost_usd, 6)
    return {
        "calls": spend.calls,
        "inputTokens": spend.input_tokens if tokens_known else None,
        "outputTokens": spend.output_tokens if tokens_known else None,
        "costUsd": cost if cost_known else None,
        **({} if tokens_known else {"knownTokens": spend.tokens}),
        **(
            {}
            if cost_known
            else {"knownCostUsd": cost, "callsOfUnknownCost": spend.calls_without_cost}
        ),
    }


def _next_command(receipt: Receipt, state: str) -> str:
    if receipt.status == "paused" and (advice := going_on(receipt)):
        return advice.command
    return f"chit {'apply' if state == 'pending' else 'trace'} {receipt.id}"


def _outcome_json(receipt: Receipt) -> Json:
    done, applied = receipt.done, receipt.applied
    return present(
        exitCode=receipt.exit_code,
        error=receipt.error,
        pause=_pause_json(done.pause) if done else None,
        applyError=applied.error if applied else None,
        changePolicyViolation={"unexpectedFiles": done.violations}
        if done and done.violations
        else None,
    )


def _pause_json(pause: Pause | None) -> Json | None:
    if not pause:
        return None
    return present(
        reason=pause.reason,
        message=pause.message,
        step=step_path(pause.address) or None,
        until=pause.until,
    )


def _changes_json(receipt: Receipt) -> Json:
    patch = receipt.patch
    return {
        "changes": [asdict(change) for change in patch.changes] if patch else [],
        "flagged": list(patch.flagged) if patch else [],
        "leftOut": receipt.left_out,
        "stranded": receipt.stranded,
        "refused": receipt.refused,
    }


def _until_json(program: "Program") -> object:
    conditions: list[object] = []
    for condition in program.loop.until if program.loop else ():
        fields = asdict(condition)
        if "path" in fields:
            fields["path"] = ".".join(map(str, fields["path"]))
        kind = fields.pop("kind")
        conditions.append(fields | {"verdict": "proceed"} if kind == "verdict" else fields or kind)
    return {"all": conditions} if len(conditions) > 1 else next(iter(conditions), None)


def _signals_json(signals: Iterable[Signal]) -> list[Json]:
    return [signal.details | {"passed": signal.decision == "converged"} for signal in signals]


def _judged_json(judged: Judged) -> Json:
    return present(
        n=judged.iteration,
        decision=judged.decision,
        tree=judged.tree,
        signals=_signals_json(judged.signals),
        stale=list(judged.stale) or None,
    )


def _step_json(step: StepRecord, receipt: Receipt) -> Json:
    started, finished = step.started, step.finished
    hop = started.address[-1]
    checks = [
        present(
            command=check.label,
            ok=check.outcome == "passed",
            outcome=check.outcome,
            exitCode=check.exit_code,
            startedAt=check.started_at,
            elapsedMs=check.elapsed_ms,
            output=check.output or None,
        )
        for check in (finished.checks if finished else ())
    ]
    return present(
        id=hop.step,
        path=step_path(started.address),
        iteration=hop.iteration,
        within=[outer._asdict() for outer in started.address[:-1]] or None,
        again=hop.again or None,
        kind=started.step_kind,
        status=receipt.step_status(step),
        startedAt=started.at,
        elapsedMs=receipt.step_elapsed_ms(step),
        **started.agent,
        tree=finished.tree if finished else started.tree,
        usage=spend_json(receipt.spend[started.address]) if started.step_kind == "call" else None,
        error=finished.error if finished else None,
        checks=checks or None,
    )

"""From a goal to the dry run of a plan, by a read-only run of the built-in planner."""

import json
from dataclasses import dataclass
from pathlib import Path

from chit.api import Project
from chit.diagnostics import CompileError
from chit.errors import ChitError
from chit.interpreter.execute import Attendant
from chit.interpreter.launch import Launch
from chit.ir.template import spell_path
from chit.orchestration import branches
from chit.orchestration.starting import Proposal, Request, dry_run
from chit.runs.receipt import Receipt
from chit.system.files import write_private

_DRAFTS = 3


@dataclass(frozen=True)
class Drafted:
    path: Path
    request: Request
    proposal: Proposal
    receipts: list[Receipt]


def orchestrate(
    project: Project,
    goal: str,
    *,
    context: str | None = None,
    base_branch: str | None = None,
    max_iterations: int | None = None,
    attendant: Attendant | None = None,
) -> Drafted:
    """The interpreter holds each reply to the schema. What no schema can say is held here."""
    base = branches.commit_of(project.store.root, base_branch or "HEAD")
    planner = project.compiler.compile_planner()
    optional = {"context": context, "recipes": _recipes(project)}
    inputs = {"goal": goal.strip()} | {name: value for name, value in optional.items() if value}
    receipts = []
    while True:
        launch = Launch(inputs=inputs, start_commit=base if base_branch else None)
        receipts.append(receipt := project.start(planner, launch).execute(attendant))
        path = _save_draft(receipt, base_branch)
        document = project.compiler.load(str(path))
        request = Request(kind="plan", document=document, max_iterations=max_iterations)
        try:
            return Drafted(path, request, dry_run(project, request), receipts)
        except CompileError as error:
            faults = [d for d in error.diagnostics if d.severity == "error"]
            own = [d for d in faults if d.location.source == document.source]
            if not own or len(receipts) == _DRAFTS:
                error.help = f"put that right, then go on with `chit plan start {path}`"
                raise
            lines = (f"- ${spell_path(d.location.path)}: {d.message}; {d.help}" for d in own[:20])
            inputs["rejected"] = "\n".join([receipt.output or "", *lines])
        except ChitError as error:
            help = f"{error.help}; the draft is kept: `chit plan start {path}`"
            raise ChitError(error.message, help) from None


def _save_draft(receipt: Receipt, base_branch: str | None) -> Path:
    if not receipt.succeeded:
        done = receipt.done
        reason = done and (done.error or (done.pause and done.pause.message))
        raise ChitError(
            f"the planner gave no plan: {reason or receipt.status}",
            (done and done.help) or f"`chit trace {receipt.id}` shows what happened",
        )
    plan = json.loads(receipt.output or "")
    plan.pop("baseBranch", None)  # Where the work starts is for the caller to say.
    plan |= {"baseBranch": base_branch} if base_branch else {}
    path = receipt.run.folder / "plan.json"
    write_private(path, f"{json.dumps(plan, indent=2, ensure_ascii=False)}\n".encode())
    return path


def _recipes(project: Project) -> str:
    """The sound targets that can change files for one text."""
    lines = []
    for target in project.compiler.targets():
        program = project.compiler.compile(target).sound
        if program and program.sandboxed and len(program.main_inputs) == 1:
            lines.append(f"- {target}: {program.description or program.kind}")
    return "\n".join(lines)

"""Following a run up: a new run of its program, from where it left off, with more to do."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from chit.analysis.facts.forks import is_split_into_items
from chit.base.actions import Action, Help, Option
from chit.base.diagnostics import suggest
from chit.base.errors import ChitError, UsageError
from chit.base.wording import listing
from chit.compiler.compile import Compiler
from chit.ir.agents import ProfileMap
from chit.ir.overrides import Overrides
from chit.ir.program import Program
from chit.runtime.record.events import FollowedUp, Inputs
from chit.runtime.record.naming import step_name
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.run import Run
from chit.runtime.runs.advice import to_branch
from chit.runtime.runs.ending import recover, write_receipt
from chit.runtime.runs.launch import Launch, Pending, create
from chit.runtime.runs.taken import is_in_checkout
from chit.runtime.workspace.repository import trees


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    text: str
    to: str | None = None
    """The input that it is added to. By default, the one that a bare value fills."""
    profiles: ProfileMap = field(default_factory=dict)
    overrides: Overrides = field(default_factory=Overrides)
    replies: object = None
    auto_apply: bool = False
    allow_unenforced: bool = False
    id: str | None = None
    seen: int | None = None
    """The version of the run that it was written for."""


def revise(run: Run, follow_up: FollowUp, use_global: bool = True) -> Pending:
    """Put the new run on disk, ready to execute. Config gives only profiles and env values."""
    receipt = _ended(run, follow_up.seen)
    ready, program = receipt.ready, run.program()
    _refuse_breaches(receipt, program)
    compiler = Compiler(run.root / ready.cwd, use_global=use_global)
    if follow_up.profiles:
        program = compiler.with_profiles(program, follow_up.profiles)
    program = follow_up.overrides.applied_to(program)
    launch = Launch(
        inputs=ready.inputs | _with_text(receipt, program, follow_up),
        scope=ready.scope,
        auto_apply=follow_up.auto_apply,
        # What follows a rehearsal builds on made-up work, so it is one too.
        replies=ready.replies if follow_up.replies is None else follow_up.replies,
        allow_unenforced_permissions=follow_up.allow_unenforced
        or (ready.allow_unenforced and not follow_up.profiles),
        id=follow_up.id,
        revises=receipt,
    )
    env_values = compiler.env_values(program)
    pending = create(program, launch, run.root / ready.cwd, env_values, ready.sources, ready.recipe)
    with suppress(ChitError, OSError), Recorder.take(run) as recorder:  # Only its readers need it.
        recorder.record(FollowedUp(by=pending.run.id))
        write_receipt(recorder)
    return pending


def require_earlier_work(receipt: Receipt) -> None:
    """A follow-up's inputs say that the work so far is in the files, so a run on them needs it."""
    if not receipt.ready.start_tree or is_in_checkout(receipt):
        return
    before = receipt.ready.revises[-1]
    with suppress(FileNotFoundError):
        if is_in_checkout(Receipt.read(replace(receipt.run, id=before))):
            return
    raise ChitError(
        f"{receipt.id} began from the work of {before}, which your checkout lacks",
        Help("run ", Action("apply", before), " first, or give the inputs anew"),
    )


def _ended(run: Run, seen: int | None) -> Receipt:
    with Recorder.take(run, seen=seen) as recorder:
        if job := recorder.receipt.ready.part_of:
            raise ChitError(
                f"{run.id} is part of {job}, whose tasks change only under its approval",
                Help("see ", Action("status", job)),
            )
        recover(recorder)
    return recorder.receipt


def _refuse_breaches(receipt: Receipt, program: Program) -> None:
    """A nested routine answers only for what changes after it begins, not for an old breach."""
    for address, step in receipt.lanes[()].steps.items():
        start, work = step.started.tree, receipt.work
        if step.started.step_kind == "routine" and not step.result and start and work:
            policy = program.nested_at(part.step for part in address).change_policy
            changed = (each.path for each in trees.changes(receipt.run.root, start, work))
            if policy and (paths := policy.violations(changed)):
                raise ChitError(
                    f"the change policy of {step_name(address)} does not allow {listing(paths)}",
                    Help("start a new run, or take its work as a commit: ", to_branch(receipt.id)),
                )


def _with_text(receipt: Receipt, program: Program, follow_up: FollowUp) -> Inputs:
    if not follow_up.text.strip():
        raise UsageError("the follow-up is empty", "say what is to change")
    texts = [name for name, declared in program.inputs.items() if declared.type == "string"]
    if not texts:
        help = Help("edit it, and use ", Action("run", "TARGET", (Option("reuse", receipt.id),)))
        raise UsageError(f"`{program.id}` has no text input to add a follow-up to", help)
    if not (name := follow_up.to or followed_input(program)):
        help = Help("say which with ", Option("to", "NAME"), f": {listing(texts)}")
        raise UsageError(f"`{program.id}` has no one input that a follow-up is for", help)
    if name not in texts:
        message = f"`{program.id}` has no text input `{name}`"
        raise UsageError(message, suggest(name, texts, "text inputs"))
    if is_split_into_items(program, name):
        help = Help(
            "give the new list to ", Action("run", "TARGET", (Option("reuse", receipt.id),))
        )
        raise UsageError(f"each line of `{name}` is an item, so it takes no follow-up", help)
    heading = "Follow-up"
    if receipt.work:
        heading += " (the work so far is already in the files)"
    earlier = receipt.ready.inputs.get(name)
    return {name: f"{earlier}\n\n{heading}:\n{follow_up.text}" if earlier else follow_up.text}


def followed_input(program: Program) -> str | None:
    names = program.main_inputs
    return names[0] if len(names) == 1 and program.inputs[names[0]].type == "string" else None

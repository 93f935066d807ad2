"""Ending a run: its patch, its last event and its receipt file. Also for one that died."""

import json
from contextlib import suppress
from dataclasses import replace

from chit.agents.run_later import is_run_later
from chit.analysis.shell import scripts
from chit.errors import ChitError
from chit.ir.program import Program
from chit.runs.events import SUCCESSES, Done, Kept, Patch, Retracted, StepFinished
from chit.runs.recorder import Recorder
from chit.runs.views import receipt_json
from chit.system.files import write_private
from chit.workspace import lfs, trees
from chit.workspace.index import snapshot_checkout
from chit.workspace.pool import rescue


def end(recorder: Recorder, program: Program, done: Done) -> None:
    recorder.free_room()
    try:
        done = replace(done, patch=_write_patch(recorder, program, done))
    except (ChitError, OSError) as error:
        if done.status in SUCCESSES:
            done = replace(done, status="failed", error=f"the patch could not be written: {error}")
        else:
            recorder.note(f"The patch could not be written: {error}")
    recorder.record(done)
    write_receipt(recorder)


def write_receipt(recorder: Recorder) -> None:
    with suppress(OSError):  # Only a view: the journal has it all.
        text = json.dumps(receipt_json(recorder.receipt), indent=2)
        write_private(recorder.run.folder / "receipt.json", f"{text}\n".encode())


def settle(recorder: Recorder) -> None:
    """If the run's process died, save what it left in its sandbox and give it an ending."""
    run, receipt = recorder.run, recorder.receipt
    if receipt.done:
        return
    at = receipt.last_at
    cut_off_steps(recorder)
    end(recorder, run.program(), Done(at=at, status="interrupted", error="its process died"))


def cut_off_steps(recorder: Recorder) -> None:
    """Close the steps whose process died. Calls in flight count, at an unknown cost."""
    receipt = recorder.receipt
    at = receipt.last_at
    cut_off = receipt.running
    for attempt in receipt.lost_attempts():
        recorder.record(attempt)
    save_sandbox(recorder)
    for step in reversed(cut_off):
        address = step.started.address
        recorder.record(StepFinished(at=at, address=address, status="cancelled", final=False))


def save_sandbox(recorder: Recorder) -> None:
    """Record the tree that the run left without a last snapshot, if it did."""
    run, receipt = recorder.run, recorder.receipt
    in_place = receipt.ready.place == "in-place"
    if receipt.ready.place == "checkout":
        return
    if not (tree := snapshot_checkout(run.root) if in_place else rescue(run.root, run.id)):
        return
    trees.keep(run.root, run.id, tree)
    at = receipt.last_at
    cut_off = {
        address: step
        for address, step in receipt.steps.items()
        if not step.result
        and step.started.step_kind in ("call", "check")
        and step.started.at >= receipt.life_began
    }
    movers = [
        address
        for address, step in cut_off.items()
        if step.started.writes or step.started.step_kind == "check"
    ]
    if movers:
        replied = cut_off[movers[-1]].unkept_reply is not None
        if replied or tree != receipt.tree:
            recorder.record(Kept(at=at, address=movers[-1], tree=tree, partial=not replied))
    elif cut_off and tree != receipt.tree and not in_place:
        # Only read-only calls were running, so one of them wrote.
        recorder.record(Retracted(at=at, addresses=tuple(cut_off)))


def _write_patch(recorder: Recorder, program: Program, done: Done) -> Patch | None:
    run, receipt = recorder.run, recorder.receipt
    base = receipt.ready.base
    tree = receipt.tree if done.status in SUCCESSES else receipt.partial_tree or receipt.tree
    if not base or not tree or tree == base.tree:
        run.patch.unlink(missing_ok=True)
        return None
    changes = trees.changes(run.root, base.tree, tree)
    paths = [change.path for change in changes]
    flagged = {path for path in paths if path in receipt.ready.sources or is_run_later(path)}
    for member in program.family:
        for command in (*member.check_commands, *member.sandbox.setup):
            flagged.update(scripts(command, member.folder, str(run.root)).intersection(paths))
    sha256 = trees.write_patch(run.root, base.tree, tree, run.patch)
    lfs.keep(run.root, run.id, run.patch)
    return Patch(tree, sha256, tuple(changes), tuple(sorted(flagged)))

"""Ending a run: its patch, its last event and its receipt file. Also for one that died."""

import json
from contextlib import suppress
from dataclasses import replace

from chit.base.errors import ChitError
from chit.ir.program import Program
from chit.runtime.interpreter.flags import defining_files
from chit.runtime.record.events import (
    SUCCESSES,
    Address,
    Done,
    Kept,
    Patch,
    Retracted,
    StepFinished,
)
from chit.runtime.record.receipt import Receipt, kept
from chit.runtime.record.receipt_json import receipt_json
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.run import Run
from chit.runtime.record.summaries import note_change, save_summary
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.index import snapshot_checkout
from chit.runtime.workspace.repository.patches import write_patch
from chit.runtime.workspace.sandbox.pool import rescuing
from chit.system.files import write_private


def end(recorder: Recorder, program: Program, done: Done) -> None:
    recorder.free_room()
    try:
        done = replace(done, patch=_write_patch(recorder, program, done))
    except (ChitError, OSError) as error:
        if done.status in SUCCESSES:
            done = replace(done, status="failed", error=f"the patch could not be written: {error}")
        elif recorder.run.root.exists():  # If not, the checkout that takes the run in writes it.
            recorder.note(f"The patch could not be written: {error}")
    recorder.record(done)
    write_receipt(recorder)


def write_receipt(recorder: Recorder) -> None:
    with suppress(OSError):  # Only a view: the journal has it all.
        note_change(recorder.run)
        text = json.dumps(receipt_json(recorder.receipt), indent=2)
        write_private(recorder.run.folder / "receipt.json", f"{text}\n".encode())
        save_summary(recorder.receipt, recorder.run.journal.stat().st_size)


def recover(recorder: Recorder) -> None:
    """Give a run that nobody is executing an ending, with all of its work in the patch.

    Its process may have died, or have been unable to capture its sandbox or to write the patch.
    """
    run, receipt = recorder.run, recorder.receipt
    if not receipt.done:
        died = Done(at=receipt.last_at, status="interrupted", error="its process died")
        for half_written in run.folder.glob(".new-*"):
            half_written.unlink()
        cut_off_steps(recorder)
        end(recorder, run.program(), died)
    elif not receipt.succeeded and receipt.ready.place == "sandbox":
        save_sandbox(recorder)
        if receipt.work != (receipt.patch.tree if receipt.patch else None):
            end(recorder, run.program(), receipt.done)


def recovered(run: Run) -> Receipt:
    """For a view of one run. If it died, its work is saved first, so that the view shows it."""
    receipt = Receipt.read(run)
    if receipt.status == "interrupted" and receipt.pid and not receipt.done:
        # If that cannot be done now, the run stays as it is, to be recovered another time.
        with suppress(ChitError, OSError), Recorder.take(run, patience=0) as recorder:
            recover(recorder)
            receipt = recorder.receipt
    return receipt


def cut_off_steps(recorder: Recorder) -> None:
    """Close the steps whose process died. Calls in flight count, at an unknown cost."""
    receipt = recorder.receipt
    at = receipt.last_at
    cut_off = receipt.running
    for attempt in receipt.lost_tries():
        recorder.record(attempt)
    save_sandbox(recorder)
    for step in reversed(cut_off):
        address = step.started.address
        recorder.record(StepFinished(at=at, address=address, status="cancelled", final=False))


def save_sandbox(recorder: Recorder) -> None:
    """Record each tree that the run left in a lane without a last snapshot."""
    run, place = recorder.run, recorder.receipt.ready.place
    if recorder.receipt.works_in_checkout:
        _save(recorder, (), snapshot_checkout(run.root))
    elif place == "sandbox":
        for lane in recorder.receipt.open_lanes:
            with rescuing(run.root, run.owner(lane)) as tree:
                if tree:
                    _save(recorder, lane, tree)


def _save(recorder: Recorder, lane: Address, tree: str) -> None:
    """Give a rescued tree to the last step of its lane that could have changed the files."""
    receipt = recorder.receipt
    recorder.keep(tree)
    at, in_place = receipt.last_at, receipt.ready.place == "in-place"
    cut_off = {
        address: step
        for address, step in receipt.lanes[lane].steps.items()
        if not step.result
        and step.started.step_kind in (("call", "check") if in_place else ("call",))
        and step.started.at >= receipt.resumed_at
    }
    # The agents' sandbox is behind its lane while a call goes on beside a check that edits.
    given = {receipt.lanes[lane].tree, *(step.started.tree for step in cut_off.values())}
    movers = [
        address
        for address, step in cut_off.items()
        if step.started.writes or step.started.step_kind == "check"
    ]
    if movers and cut_off[movers[-1]].awaiting_tree:
        recorder.record(replace(kept(receipt, movers[-1], tree), at=at))
    elif movers and tree not in given:
        recorder.record(Kept(at=at, address=movers[-1], tree=tree, partial=True))
    elif cut_off and tree not in given and not in_place:
        # Only read-only calls were running, so one of them wrote.
        recorder.record(Retracted(at=at, addresses=tuple(cut_off)))


def _write_patch(recorder: Recorder, program: Program, done: Done) -> Patch | None:
    run, receipt = recorder.run, recorder.receipt
    base = receipt.ready.base
    tree = receipt.tree if done.status in SUCCESSES else receipt.work
    if not base or not tree or tree == base.tree:
        run.patch.unlink(missing_ok=True)
        return None
    changes = trees.changes(run.root, base.tree, tree)
    paths = [change.path for change in changes]
    flagged = defining_files(program, receipt, paths)
    flagged.update(receipt.changed_tests, set(receipt.exposed).intersection(paths))
    sha256 = write_patch(run.root, base.tree, tree, run.patch)
    return Patch(tree, sha256, tuple(changes), tuple(sorted(flagged)))

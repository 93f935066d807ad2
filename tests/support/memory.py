"""Runs the real interpreter with files, git, commands and agents all in memory.

A tree is a dict, as JSON. A check's command and an agent's prompt are each one line of:

    put NAME TEXT    write a file         has NAME [TEXT]     pass if it is there, with that text
    drop NAME        delete it            lacks NAME [TEXT]   the opposite
    tidy NAME        rewrite it, once     grow NAME           change it, every time
    true, false      pass, or fail        crash               for an agent: fail for good

An agent replies `yes` or `no`. Words after the line's ` # ` are ignored.
"""

import json
import threading
from contextlib import nullcontext

from chit.analysis.facts.verdict_plan import verdict_plan
from chit.base.masker import Masker
from chit.compiler.compile import Compiler
from chit.runtime.adapters.request import CallFailed, Reply
from chit.runtime.interpreter import reuse, templates
from chit.runtime.interpreter.checks.trials import Trials
from chit.runtime.interpreter.exemptions import note_exemptions
from chit.runtime.interpreter.forks import each
from chit.runtime.interpreter.frame import Context, Frame
from chit.runtime.interpreter.lane import Lane
from chit.runtime.interpreter.loop import run_routine
from chit.runtime.interpreter.steps.dispatch import run_step
from chit.runtime.record.events import Answered, CommandResult, Ready, Resumed, StepStarted
from chit.runtime.record.naming import step_path
from chit.runtime.record.receipt import FREE, Receipt
from chit.runtime.record.recorder import Recorder
from chit.runtime.record.run import Run
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.base import Base, Change
from chit.runtime.workspace.repository.merge import Merge
from chit.runtime.workspace.workplace import Workplace
from chit.system.stop import Stop
from tests.support.project import write_files

EMPTY = "{}"


def perform(line, files):
    """Carry a line out on the files, and give whether it passes."""
    match line.partition(" # ")[0].split():
        case ["put", name, text]:
            files[name] = text
        case ["drop", name]:
            files.pop(name, None)
        case ["tidy", name] if name in files:
            files[name] = "tidy"
        case ["grow", name]:
            files[name] = files.get(name, "") + "+"
        case ["has" | "lacks" as verb, name, *text]:
            return (name in files and text in ([], [files[name]])) == (verb == "has")
        case ["false"]:
            return False
    return True


def without_git(monkeypatch):
    def changes(_root, old, new):
        old, new = json.loads(old), json.loads(new)
        names = sorted(name for name in old | new if old.get(name) != new.get(name))
        return [Change("modified", name, 1, 1) for name in names]

    def merge(_root, *trees):
        start, ours, theirs = map(json.loads, trees)
        changed = [name for name in start | theirs if start.get(name) != theirs.get(name)]
        conflicts = [n for n in changed if ours.get(n) not in (start.get(n), theirs.get(n))]
        merged = ours | {name: theirs.get(name) for name in changed}
        files = {name: text for name, text in merged.items() if text is not None}
        return Merge(json.dumps(files, sort_keys=True), conflicts)

    monkeypatch.setattr(Trials, "begin_on_base", lambda *_: None)
    monkeypatch.setattr(Trials, "with_old_tests", lambda *_: None)
    monkeypatch.setattr(trees, "changes", changes)
    monkeypatch.setattr(trees, "digest_without", lambda _, tree, __: tree)
    monkeypatch.setattr(reuse, "differences", lambda *_: [])
    monkeypatch.setattr(each, "merge", merge)
    monkeypatch.setattr(templates, "diff_text", lambda _, old, new, __: (f"{old}>{new}", False))


class Sandbox(Workplace):
    """It stands for both of a lane's sandboxes, and for what runs its commands."""

    restores = True
    children = None

    def __init__(self, path, tree, program):
        super().__init__(path)
        self.place, self.program, self.ran = self, program, set()
        self.restore(tree)

    def snapshot(self):
        return json.dumps(self.files, sort_keys=True)

    def restore(self, tree):
        self.files = json.loads(tree)

    def show(self, tree, stop):
        self.restore(tree)

    def spoil(self):
        pass

    def turn(self, *_):
        return nullcontext({})

    def run(self, placed, *_, **__):
        line = str(placed.command)
        if perform(line, self.files):
            return CommandResult(line, "passed", 0, "", 0, 0)
        return CommandResult(line, "failed", 1, "unmet", 0, 0)


class Journal(Recorder):
    def __init__(self, run, events):
        self.run, self.events, self.disk_filled = run, list(events), False
        self._turn, self.mask = threading.RLock(), Masker()
        run.folder.mkdir(parents=True, exist_ok=True)
        self.receipt = Receipt(run, events[0])
        for event in events[1:]:
            self.receipt.add(event)

    def keep(self, tree):
        pass

    def record(self, event):
        with self._turn:
            self.events.append(event)
            self.receipt.add(event)


class MemoryRun:
    """A run of the routine `r`, which `go` starts or resumes."""

    def __init__(self, folder, routines):
        profiles = {"claude": "claude", "codex": "codex"}
        write_files(folder, {"chit.config.json": {"profiles": profiles, "routines": routines}})
        self.program = Compiler(folder).compile("r").runnable()
        base = Base(EMPTY, "commit", None, None)
        ready = Ready(routine="r", digest="", inputs={}, place="sandbox", base=base)
        self.journal = Journal(Run(folder, folder / ".chit", "run"), [ready])
        self.calls = []
        """The path of each call's step, over all resumes."""

    @property
    def receipt(self):
        return self.journal.receipt

    @property
    def files(self):
        return json.loads(self.receipt.tree)

    @property
    def started(self):
        """The path of each step that started, with a `+` for each renewal that it is part of."""
        return [
            "/".join(part.step + "+" * part.again for part in event.address)
            for event in self.journal.events
            if isinstance(event, StepStarted)
        ]

    def _lane(self, address):
        place = Sandbox(self.journal.run.root, self.receipt.lanes[address].tree, self.program)
        return Lane(self.journal, address, place, place)

    def _branch(self, _frame, address):
        return nullcontext(self._lane(address))

    def frame(self):
        program, lane = self.program, self._lane(())
        slots = threading.Semaphore(program.limits.max_parallel)
        keys = reuse.Reuse(self.receipt, (), None)
        context = Context(
            self.journal, program, run_step, self._branch, self._answer, keys, {}, slots
        )
        return Frame(context, lane, program, verdict_plan(program), (), {}, Stop(), EMPTY, EMPTY)

    def go(self):
        """Gives why it did not succeed, or None. Every question is answered with a yes."""
        outcome = run_routine(self.frame())
        while outcome.halt and outcome.halt.status == "paused":
            self.journal.record(Answered(address=outcome.halt.pause.address, answer="yes"))
            outcome = run_routine(self.frame())
        self.output = outcome.output
        if not (done := outcome.halt or outcome.ending):
            note_exemptions(self.journal, self.program)
        return done

    def rewind(self, events):
        """Be as if killed after these events, and then resumed."""
        self.journal = Journal(self.journal.run, [*events, Resumed()])

    def _answer(self, frame, address, request):
        self.calls.append(step_path(address))
        if request.prompt == "crash":
            raise CallFailed("fatal", "it crashed", usage=FREE)
        passed = perform(request.prompt, frame.lane.place.files)
        return Reply("yes" if passed else "no", FREE, session=None, model=None)

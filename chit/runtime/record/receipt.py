"""What a journal says of its run. The interpreter resumes from it, and every view shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Literal

from chit.base.errors import ChitError
from chit.runtime.adapters.usage import Usage
from chit.runtime.record import events as ev
from chit.runtime.record.events import SUCCESSES, Patch, Pause, Status
from chit.runtime.record.fold import BranchRecord, Fold, StepRecord
from chit.runtime.record.naming import declared_path, step_path
from chit.runtime.record.run import Run
from chit.runtime.workspace.repository import trees
from chit.runtime.workspace.repository.objects import LARGE_BYTES
from chit.system.journal import JournalReader

FREE = Usage(input_tokens=0, output_tokens=0, cost_usd=0)
"""What a rehearsed call uses."""
EXIT_CODES = {"completed": 0, "converged": 0, "paused": 3, "cancelled": 130}
BranchStatus = Literal["ok", "did-not-converge", "failed", "paused", "running", "stopped"]
Need = Literal["answer", "resume", "decision", "apply", "look"]
"""The last is for a run that did not succeed."""


class Receipt(Fold):
    """The state that the events give, and what follows from it."""

    live = False
    """Whether a process holds the run, which no event can say."""

    @classmethod
    def read(cls, run: Run, reader: JournalReader[ev.Event] | None = None) -> "Receipt":
        live = run.is_live()  # First, or a run that ends during the read would look interrupted.
        events = (reader or run.reader()).new_events()
        ready = next(events, None)
        if not isinstance(ready, ev.Ready):
            raise ChitError(f"{run.journal} is empty or damaged", f"delete {run.folder}")
        receipt = cls(run, ready)
        receipt.live = live
        for event in events:
            receipt.add(event)
        if receipt.status == "interrupted":
            for attempt in receipt.lost_tries():
                receipt.add(attempt)
        return receipt

    def lost_tries(self) -> list[ev.CallTried]:
        """The calls in flight, as they stand if the process has died: at an unknown cost."""
        usage = Usage() if self.ready.replies is None else FREE
        return [
            ev.CallTried(
                at=self.last_at, address=step.started.address, usage=usage, error="cut off"
            )
            for step in self.running
            if step.calling
        ]

    @property
    def tree(self) -> str | None:
        """That of the run's own lane, as are `partial_tree`, `stranded` and `refused`."""
        return self.lanes[()].tree

    @property
    def first_tree(self) -> str | None:
        """The one that its first step saw: the base, with whatever a set-up changed."""
        return next(iter(self.steps.values())).started.tree

    @property
    def partial_tree(self) -> str | None:
        return self.lanes[()].partial_tree

    @property
    def stranded(self) -> list[str]:
        return self.lanes[()].stranded

    @property
    def refused(self) -> list[str]:
        """With those of the run that it follows up, unless its patch changes them after all."""
        changed = (
            {change.path for change in self.patch.changes}
            if self.patch and self.ready.refused
            else ()
        )
        return sorted({*self.lanes[()].refused, *set(self.ready.refused).difference(changed)})

    @property
    def output(self) -> str | None:
        """The whole output of a successful run, or the findings of a review that was not passed."""
        output = self.done.output if self.done else None
        return None if output is None else self.run.text(output)

    @property
    def status(self) -> Status | Literal["running"]:
        return self.done.status if self.done else "running" if self.live else "interrupted"

    @property
    def error(self) -> str | None:
        if self.done:
            return self.done.error
        return None if self.live else "its process died"

    @property
    def pause(self) -> Pause | None:
        """What it has paused for, or is waiting for while it lives."""
        return self.done.pause if self.done and self.status == "paused" else self.waiting

    @property
    def succeeded(self) -> bool:
        return self.status in SUCCESSES

    @property
    def awaits_step(self) -> bool:
        """Whether it has stopped only to wait for its next step."""
        return bool(self.done and self.done.pause and self.done.pause.reason == "step")

    @property
    def need(self) -> Need | None:
        """What it waits for from a person, by its journal. A job answers for its own runs."""
        if self.ready.part_of or self.is_dismissed:
            return None
        if self.question and self.status in ("running", "paused"):
            return "answer"
        if self.status in ("paused", "interrupted"):
            return "resume"
        is_taken = (self.applied and not self.applied.error) or self.attempts_taken
        if is_taken or self.ready.replies is not None:
            return None
        if self.succeeded:
            return "apply" if self.patch and not self.works_in_checkout else None
        if self.status == "needs-decision":
            return "decision"
        # A no at a gate is the person's own word, and a read-only review's no is its answer.
        is_answered = self.question or (self.ready.place == "checkout" and self.status != "failed")
        return None if is_answered or self.status in ("running", "cancelled") else "look"

    @property
    def exit_code(self) -> int:
        not_applied = self.applied and self.applied.error
        return 1 if not_applied else EXIT_CODES.get(self.status, 1)

    @property
    def is_applied(self) -> bool:
        """Whether chit put the change in the checkout."""
        applied = self.applied and not self.applied.error and not self.applied.branch
        return bool(applied) or self.works_in_checkout

    @property
    def works_in_checkout(self) -> bool:
        """Whether it ran in place, and in this very checkout."""
        return self.ready.place == "in-place" and not self.run.adopted_mark.exists()

    @property
    def running(self) -> list[StepRecord]:
        return list(self.unfinished.values())

    @property
    def failed_checks(self) -> list[ev.CommandResult]:
        """From the last time that each check step ran, whether or not `until` counts it."""
        steps = (each for each in self.steps.items() if each[1].started.step_kind == "check")
        latest = {step_path(at): step.finished for at, step in steps if self.is_kept(at)}
        checks = (check for step in latest.values() if step for check in step.checks)
        return [check for check in checks if check.outcome != "passed"]

    @property
    def flaky(self) -> list[str]:
        """The commands that have both passed and failed in one step, on one tree."""
        return self.flaky_among(filter(self.is_kept, self.steps))

    def flaky_among(self, addresses: Iterable[ev.Address]) -> list[str]:
        seen: dict[tuple[str, str | None, int, str], set[bool]] = {}
        for step in map(self.steps.__getitem__, addresses):
            is_check = step.started.step_kind == "check"
            for number, check in enumerate(step.result.checks if step.result and is_check else ()):
                key = declared_path(step.started.address), step.started.tree, number, check.command
                seen.setdefault(key, set()).add(check.outcome == "passed")
        return list({command: None for (*_, command), both in seen.items() if len(both) > 1})

    @property
    def second_opinions(self) -> list[str]:
        """The calls that failed `until` and then met it, asked the same about the same files."""
        refused, found = set[str](), dict[str, None]()
        for judged in self.judgements.values():
            for signal in judged.signals:
                id = signal.details.get("stepId", "")
                at = (*judged.address, ev.AddressPart(judged.iteration, id, judged.again))
                step = self.steps.get(at)
                if step and (key := step.started.key) and self.is_kept(at):
                    opinion = f"{key} {signal.condition}"
                    if signal.decision != "converged":
                        refused.add(opinion)
                    elif opinion in refused:
                        found[declared_path(at)] = None
        return list(found)

    @property
    def changed_tests(self) -> tuple[str, ...]:
        """The tests that the base had, if the checks pass only with the run's changes to them."""
        return self.changed_tests_in(())

    def changed_tests_in(self, lane: ev.Address) -> tuple[str, ...]:
        tried = (each for each in self.trials if each.address == lane and each.failed)
        return tuple(p for each in tried if each.of == self.lanes[lane].tree for p in each.tests)

    def step_elapsed_ms(self, step: StepRecord) -> int:
        return (step.finished.at if step.finished else self._end) - step.started.at

    @property
    def _end(self) -> int:
        return ev.now() if self.status == "running" else self.last_at

    def step_status(self, step: StepRecord) -> str:
        if step.finished:
            return "undone" if step.retracted and step.finished.final else step.finished.status
        return "running" if self.status == "running" else "interrupted"

    def branch_status(self, branch: BranchRecord) -> BranchStatus:
        if branch.ended:
            return branch.ended.status
        is_running = self.status == "running" and branch.started.at >= self.resumed_at
        return "running" if is_running else "stopped"

    def branch_elapsed_ms(self, branch: BranchRecord) -> int:
        if branch.ended:
            return branch.ended.at - branch.started.at
        if self.branch_status(branch) == "running":
            return self._end - branch.started.at
        step = self.steps.get(branch.started.address)
        return self.step_elapsed_ms(step) if step else 0

    def runs_of_branches(self, fork: ev.Address) -> Iterator[BranchRecord]:
        """In the order of their numbers, with every run of an item that ran again."""
        for _, last in sorted(self.forks[fork].items()):
            *within, part = last.started.address
            for rerun in range(part.rerun + 1):
                yield self.branches[(*within, part._replace(rerun=rerun))]

    def label_at(self, address: ev.Address) -> str | None:
        """The labels of the branches that hold an address or are it, the outermost first."""
        around = reversed(ev.branches_around(address))
        return " / ".join(self.branches[each].started.label for each in around) or None

    @property
    def named_attempts(self) -> dict[str, ev.Address]:
        """Those with a lane, by a name like `fix[2]`. Of a fork that ran again, the last time."""
        lanes = (at for at in self.lanes if at)
        kinds = {at: self.steps[ev.fork_of(at)].started.step_kind for at in lanes}
        return {step_path(at): at for at, kind in kinds.items() if kind == "attempts"}

    @property
    def patch(self) -> Patch | None:
        return self.done.patch if self.done else None

    @property
    def work(self) -> str | None:
        """The furthest tree that it reached, finished or not, unless that is its base."""
        tree = self.lanes[()].furthest_tree
        return tree if self.ready.base and tree != self.ready.base.tree else None

    @property
    def open_questions(self) -> list[Pause]:
        """Those at which branches wait, in the order of the branches."""
        ended = (self.branches[address].ended for address in sorted(self.branches))
        pauses = (each.pause for each in ended if each and each.pause)
        asked = (each for each in pauses if each.reason == "question")
        return list(dict.fromkeys(each for each in asked if each.address not in self.answers))

    @property
    def open_lanes(self) -> list[ev.Address]:
        """Those whose sandbox may hold work that the journal lacks."""
        ended = (branch.ended for branch in self.branches.values())
        done = {each.address for each in ended if each and each.status == "ok"}
        return [lane for lane in self.lanes if lane not in done]

    @property
    def branches_with_work(self) -> list[ev.Address]:
        """Those that changed files and were not taken, but for items that were then run again."""
        last = {(ev.fork_of(at), at[-1].branch): at for at in self.branches if at in self.lanes}
        return [
            at
            for at in last.values()
            if not self.branches[at].is_taken
            and self.lanes[at].furthest_tree != self.branches[at].started.tree
        ]

    def patch_parts(self) -> Iterator[str]:
        """Some whole lines at a time. None if there is no patch, or its file was deleted."""
        if self.patch:
            with suppress(FileNotFoundError), self.run.patch.open("rb") as file:
                while lines := file.readlines(1 << 20):
                    yield b"".join(lines).decode(errors="backslashreplace")

    def patch_text(self) -> str:
        """The whole of it or, if it is large, a line that says where it is."""
        path = self.run.patch
        if self.patch and path.exists() and (size := path.stat().st_size) > LARGE_BYTES:
            return f"[The patch has {size >> 20:,} MB. Read it in {self.run.shown(path)}]\n"
        return "".join(self.patch_parts())

    @property
    def has_left_out(self) -> bool:
        """Whether its `left-out` folder has work that is nowhere else."""
        return bool(self.stranded) or self.run.submodule_edits.exists()

    @property
    def broke_policy(self) -> bool:
        """If so, it cannot be resumed."""
        return bool(self.done and self.done.violations)

    @property
    def task(self) -> str:
        """What it was asked to do: its first input that is a text."""
        return next((value for value in self.ready.inputs.values() if isinstance(value, str)), "")

    @property
    def elapsed_ms(self) -> int:
        """Without the time between a stop and its resume."""
        return self._end - self.ready.at - self._idle_ms

    @property
    def iterations(self) -> list[ev.Judged]:
        """The last word on each iteration of the run's own loop."""
        latest = {n: judged for (address, n, _), judged in self.judgements.items() if not address}
        return list(latest.values())


def readable(runs: Iterable[Run], on_damage: Callable[[ChitError], None]) -> Iterator[Receipt]:
    """The runs' receipts. One that is damaged or being removed does not hide the rest."""
    for run in runs:
        try:
            yield Receipt.read(run)
        except FileNotFoundError:
            pass
        except ChitError as error:
            on_damage(error)


def kept(receipt: Receipt, address: ev.Address, tree: str) -> ev.Kept:
    """The event that accepts a tree, and with it the reply of the writer that left it."""
    step = receipt.steps.get(address)
    refused = set(step.awaiting_tree.refused if step and step.awaiting_tree else ())
    if refused and (before := receipt.lane_at(address).tree):
        refused -= {change.path for change in trees.changes(receipt.run.root, before, tree)}
    return ev.Kept(address=address, tree=tree, refused=tuple(sorted(refused)))

"""A step that a run has taken, and a loop's judgement of an iteration."""

from chit.runtime.record import live_output
from chit.runtime.record.events import FORKS, Address, Judged, Signal, branches_around
from chit.runtime.record.naming import step_path
from chit.runtime.record.receipt import Receipt


def depth_of(address: Address) -> int:
    """How many steps and branches hold it. A branch is held by its fork."""
    return len(address) - 1 + len(branches_around(address))


class StepView:
    """One execution of a step. A long prompt or output is `Stored`, and `Run.text` reads it."""

    def __init__(self, receipt: Receipt, address: Address) -> None:
        record = receipt.steps[address]
        started, finished = record.started, record.finished
        self._receipt = receipt
        self.address = address
        self.within = address[:-1]
        """The routine step that holds it."""
        self.id = address[-1].step
        self.iteration = address[-1].iteration
        self.again = address[-1].again
        self.is_branch = bool(address[-1].branch)
        """Whether it is the whole of an attempt or an item. It then has its fork's id."""
        self.run_iteration = address[0].iteration
        """The iteration of the run's own loop, where `iteration` is that of its routine's."""
        self.kind = started.step_kind
        self.is_fork = self.kind in FORKS
        self.holds_steps = self.is_fork or self.kind == "routine"
        self.writes = started.writes and not self.is_fork
        self.answerer = started.agent
        """For a call, who answered it, in the journal's words."""
        self.agent = started.agent.get("participant")
        self.profile = started.agent.get("agent")
        self.model = started.agent.get("model")
        self.status = receipt.step_status(record)
        self.started_at = started.at
        self.elapsed_ms = receipt.step_elapsed_ms(record)
        self.spend = receipt.spend[address]
        self.activity = record.activity
        self.activities = record.activities
        self.reused = started.reused
        """The run that its result was taken from."""
        self.prompt = started.prompt
        """What it was given: for an ask the question, and for a `run` step the command."""
        self.unused_replies = record.unused_replies
        self.is_finished = finished is not None
        self.output = finished.output if finished else ""
        self.is_json = bool(finished and finished.is_json)
        self.error = finished.error if finished else None
        self.checks = finished.checks if finished else ()
        self._first_signals = finished.signals if finished else ()
        self.first_tree = started.tree
        self.tree = finished.tree if finished else started.tree
        """The tree that its result is about. A step that was cut off has none."""

    @property
    def path(self) -> str:
        return step_path(self.address)

    @property
    def depth(self) -> int:
        return depth_of(self.address)

    @property
    def label(self) -> str | None:
        """That of the branch that it is in."""
        return self._receipt.label_at(self.address)

    @property
    def is_kept(self) -> bool:
        return self._receipt.is_kept(self.address)

    @property
    def signals(self) -> list[Signal]:
        """The stop conditions that read this step: as judged, or until then as it left them."""
        judged = self._receipt.judgements.get((self.within, self.iteration, self.again))
        if self.is_branch or not judged:
            return list(self._first_signals)
        return [signal for signal in judged.signals if signal.details.get("stepId") == self.id]

    @property
    def standing(self) -> str:
        """Its status, but `unmet` for a review that said no: `ok` would read as its approval."""
        is_unmet = any(signal.decision != "converged" for signal in self.signals)
        return "unmet" if is_unmet and self.status == "ok" else self.status

    @property
    def output_so_far(self) -> str:
        """What its commands have printed, while they run."""
        if self.status != "running":
            return ""
        return live_output.read(self._receipt.run, self.address)


class JudgementView:
    """How a loop's stop conditions stood at the end of one iteration."""

    def __init__(self, judged: Judged) -> None:
        self.within = judged.address
        """The routine step whose loop it is."""
        self.depth = depth_of(judged.address) + 1
        self.iteration = judged.iteration
        self.again = judged.again
        self.run_iteration = judged.address[0].iteration if judged.address else judged.iteration
        self.decision = judged.decision
        self.signals = judged.signals
        self.unmet = [signal for signal in judged.signals if signal.decision != "converged"]
        self.stale = judged.stale
        self.renewing = judged.renewing
        said = next((s.details for s in judged.signals if s.details.get("kind") == "verdict"), {})
        self.verdict: str | None = said.get("verdict")
        """This and the next two are what a reviewer's verdict block said."""
        self.finding_count: int | None = said.get("findingCount")
        self.checks_run = said.get("checksRun")

"""The fold over a journal: what each event changes in a run's state."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from chit.base.errors import ChitError
from chit.ir.budget import Budget, LoopPath, NewLimits
from chit.runtime.record import events as ev
from chit.runtime.record.events import Address, Event, Pause, Text
from chit.runtime.record.naming import step_path
from chit.runtime.record.run import Run
from chit.runtime.record.spend import Spend

_AFTERWORDS = (ev.Applied, ev.AttemptTaken, ev.FollowedUp, ev.Dismissed)
_TURNING_POINTS = (ev.Resumed, ev.Waiting, ev.Answered, ev.Done, *_AFTERWORDS)


@dataclass
class StepRecord:
    """All that the journal says of one execution of a step."""

    started: ev.StepStarted
    finished: ev.StepFinished | None = None
    activities: list[str] = field(default_factory=list)
    """What it has been seen to do: for a call, the agent's tool calls."""
    replies: list[Text] = field(default_factory=list)
    """The replies that are still good. A step that was cut off picks up from them."""
    paid_replies: list[Text] = field(default_factory=list)
    """Every reply that came, used or not, for people to read."""
    awaiting_tree: ev.CallTried | None = None
    """A writer's attempt whose edits are not yet saved. Its reply counts only once they are."""
    calling: int | None = None
    """When the attempt that is in flight began."""
    retracted: bool = False

    @property
    def activity(self) -> str | None:
        return self.activities[-1] if self.activities else None

    @property
    def unused_replies(self) -> list[Text]:
        used = self.result and self.result.status == "ok"
        return self.paid_replies[:-1] if used else self.paid_replies

    @property
    def result(self) -> ev.StepFinished | None:
        """How it finished, if that stands."""
        final = self.finished and self.finished.final and not self.retracted
        return self.finished if final else None


@dataclass
class LaneRecord:
    """All that the journal says of one lane's files."""

    tree: str | None
    """The tree that its last finished step left."""
    partial_tree: str | None = None
    """The tree that a step left when it was cut off. No later step starts from it."""
    stranded: list[str] = field(default_factory=list)
    """Files that a writer changed, and that no tree holds."""
    refused: list[str] = field(default_factory=list)
    """Files that a writer meant to change, and that its CLI kept it from."""
    steps: dict[Address, StepRecord] = field(default_factory=dict)

    @property
    def furthest_tree(self) -> str | None:
        return self.partial_tree or self.tree


@dataclass
class BranchRecord:
    """All that the journal says of one attempt, or of one run of an item."""

    started: ev.BranchStarted
    ended: ev.BranchEnded | None = None
    is_taken: bool = False
    """Whether its work has gone on, into the lane that holds its fork."""
    conflicts: tuple[str, ...] = ()
    is_reopened: bool = False
    """Whether the run was resumed after its fork had failed, which gives it another chance."""


class Fold:
    """A run's state, as of the last event added."""

    def __init__(self, run: Run, ready: ev.Ready) -> None:
        self.run = run
        self.id = run.id
        self.ready = ready
        self.pid: int | None = None
        self.resumed_at = ready.at
        """When it was started, or last resumed."""
        self.steps: dict[Address, StepRecord] = {}
        self.unfinished: dict[Address, StepRecord] = {}
        self.keyed: defaultdict[tuple[str, str], dict[Address, None]] = defaultdict(dict)
        """The calls that have had each key, by that and their step's path."""
        self.out: dict[str, ev.FailedOver] = {}
        """By profile, why each that is out is so."""
        self.branches: dict[Address, BranchRecord] = {}
        self.forks: defaultdict[Address, dict[int, BranchRecord]] = defaultdict(dict)
        """Each fork's branches by number. Of an item that ran again, the last run."""
        self.joins: defaultdict[Address, list[ev.Joined]] = defaultdict(list)
        """By fork."""
        self.judgements: dict[tuple[Address, int, int], ev.Judged] = {}
        self.overruled: set[tuple[Address, int]] = set()
        """Iterations that stopped the run, which the user then resumed."""
        self.spend: defaultdict[Address, Spend] = defaultdict(Spend)
        """For the run, and for each step with all that it holds."""
        self.spend_by_model: defaultdict[str, Spend] = defaultdict(Spend)
        """By `adapter:model`, or by the adapter alone where it chose the model."""
        self.ms_by_model: Counter[str] = Counter()
        self.lanes: dict[Address, LaneRecord] = {
            (): LaneRecord(ready.start_tree or (ready.base.tree if ready.base else None))
        }
        self.exposed: tuple[str, ...] = ()
        self.checks_first = False
        self.jail: str | None = None
        self.trials: list[ev.Tried] = []
        self.budget = Budget().given(ready.limits)
        self.question: Pause | None = None
        """The ask that the run has come to, until it is answered."""
        self.answers: dict[Address, str] = {}
        self.notes: list[str] = []
        self._notes_of_ending: set[str] = set()
        self.left_out: list[str] = []
        self.waiting: Pause | None = None
        self.done: ev.Done | None = None
        self.applied: ev.Applied | None = None
        self.attempts_taken: dict[str, str] = {}
        """The branch that each was committed on, by the attempt's name."""
        self.follow_ups: list[str] = []
        self.is_dismissed = False
        self.last_at = ready.at
        self.version = 0
        """It goes up with each event that changes what a person can decide about the run."""
        self._idle_ms = 0

    @property
    def loop_to_limit(self) -> LoopPath:
        """The loop that a new iteration limit is for: the one that ran out, or else the run's."""
        return tuple(part.step for part in self.done.loop) if self.done else ()

    def lane_at(self, address: Address) -> LaneRecord:
        return self.lanes[self.lane_of(address)]

    def lane_of(self, address: Address) -> Address:
        """The innermost branch around an address that has a lane. The run's own is `()`."""
        return next(filter(self.lanes.__contains__, ev.branches_around(address)), ())

    def is_kept(self, address: Address) -> bool:
        """Whether what happened at an address is in no branch that its fork has passed over."""
        return all(
            self.branches[each].is_taken or not self.steps[ev.fork_of(each)].result
            for each in ev.branches_around(address)
        )

    def budget_with(self, new: NewLimits) -> Budget:
        """The budget that a resume with these limits would leave in force."""
        return self.budget.given(new, self.loop_to_limit)

    def add(self, event: Event) -> None:
        if isinstance(event, _TURNING_POINTS):
            self.version += 1
        if isinstance(event, _AFTERWORDS):
            self._add_afterword(event)
            return
        try:
            self._add(event)
        except KeyError:
            message = f"{self.run.journal} is damaged: it speaks of a step that never started"
            raise ChitError(message, f"delete {self.run.folder}") from None

    def _add(self, event: Event) -> None:
        match event:
            case ev.Resumed():
                self._resume(event)
            case ev.Started():
                self.pid = event.pid
            case ev.StepStarted():
                before = self.steps.get(event.address) or StepRecord(event)
                step = StepRecord(event, replies=before.replies, paid_replies=before.paid_replies)
                for steps in (self.steps, self.unfinished, self.lane_at(event.address).steps):
                    steps[event.address] = step
                if event.key:
                    self.keyed[event.key, step_path(event.address)][event.address] = None
                self.waiting = None
            case ev.FailedOver():
                self.out[event.profile] = event
                step = self.steps[event.address]
                step.started = replace(step.started, agent=event.agent or step.started.agent)
            case ev.BranchStarted():
                branch = self.branches[event.address] = BranchRecord(event)
                self.forks[ev.fork_of(event.address)][event.address[-1].branch] = branch
                if event.has_lane:
                    self.lanes.setdefault(event.address, LaneRecord(event.tree))
            case ev.BranchEnded():
                self.branches[event.address].ended = event
            case ev.Joined():
                self._join(event)
            case ev.Activity() if event.address:
                self.steps[event.address].activities.append(event.line)
            case ev.Calling():
                self.steps[event.address].calling = event.at
            case ev.CallTried():
                self._try(event)
            case ev.Kept(partial=True):
                self.lane_at(event.address).partial_tree = event.tree
            case ev.Kept():
                self._keep(event)
            case ev.Stranded():
                self.lanes[event.lane].stranded = list(event.paths)
            case ev.StepFinished():
                self.steps[event.address].finished = event
                self.unfinished.pop(event.address, None)
                self.answers.pop(event.address, None)
                if event.left:
                    self._move(event.address, event.left)
            case ev.Retracted():
                for address in event.addresses:
                    self.steps[address].retracted = True
                    self.steps[address].replies = []
            case ev.Judged():
                self.judgements[event.address, event.iteration, event.again] = event
            case ev.Jailed():
                self.jail = event.by
            case ev.Tried():
                self.trials.append(event)
            case ev.Exposed():
                self.exposed = event.paths
            case ev.ChecksFirst():
                self.checks_first = True
            case ev.Note():
                self.notes.append(event.text)
                if event.is_of_ending:
                    self._notes_of_ending.add(event.text)
            case ev.Waiting():
                self.waiting = event.pause
                self._await(event.pause)
            case ev.Answered():
                self.answers[event.address] = event.answer
                self.question = None
            case ev.Done():
                self.done, self.waiting = event, None
                self.left_out = list(dict.fromkeys([*event.left_out, *self.left_out]))
                self._await(event.pause)
        self.last_at = event.at

    def _add_afterword(self, event: Event) -> None:
        """What a person has done about an ending takes none of the run's time."""
        match event:
            case ev.Applied():
                self.applied = event
            case ev.AttemptTaken():
                self.attempts_taken[event.name] = event.branch
            case ev.FollowedUp():
                self.follow_ups.append(event.by)
            case ev.Dismissed():
                self.is_dismissed = True

    def _await(self, pause: Pause | None) -> None:
        if pause and pause.reason == "question":
            self.question = pause

    def _resume(self, event: ev.Resumed) -> None:
        if self.done and self.done.status not in ("paused", "cancelled", "interrupted"):
            self.overruled |= {(address, n) for address, n, _ in self.judgements}
            for branch in self.branches.values():
                branch.is_reopened = bool(branch.ended and branch.ended.status != "ok")
        self.budget = self.budget_with(event.new_limits)
        self.done = self.pid = self.applied = None
        self.attempts_taken, self.is_dismissed = {}, False
        self.notes = [note for note in self.notes if note not in self._notes_of_ending]
        self.out.clear()
        self.resumed_at = event.at
        for step in self.steps.values():
            step.awaiting_tree = None
        self._idle_ms += event.at - self.last_at

    def _try(self, event: ev.CallTried) -> None:
        for depth in range(len(event.address) + 1):
            self.spend[event.address[:depth]].add(event.usage)
        for branch in ev.branches_around(event.address):
            self.spend[ev.fork_of(branch)].add(event.usage)
        step = self.steps[event.address]
        who = step.started.agent
        model = ":".join(filter(None, [who.get("adapter"), who.get("model")]))
        self.spend_by_model[model].add(event.usage)
        self.ms_by_model[model] += event.at - (step.calling or event.at)
        step.calling = None
        if event.reply is None:
            return
        step.paid_replies.append(event.reply)
        if not step.started.writes:
            step.replies.append(event.reply)
        elif not event.error:
            step.awaiting_tree = event

    def _move(self, address: Address, tree: str) -> LaneRecord:
        lane = self.lane_at(address)
        lane.tree, lane.partial_tree = tree, None
        return lane

    def _join(self, event: ev.Joined) -> None:
        self.joins[event.address].append(event)
        lane = self._move(event.address, event.tree) if event.tree else self.lane_at(event.address)
        for address, paths in event.conflicts:
            self.branches[address].conflicts = paths
        for address in event.taken:
            self.branches[address].is_taken = True
        taken = [self.lanes[address] for address in event.taken if address in self.lanes]
        lane.stranded = sorted({path for each in (lane, *taken) for path in each.stranded})
        lane.refused = sorted({path for each in (lane, *taken) for path in each.refused})

    def _keep(self, event: ev.Kept) -> None:
        lane = self._move(event.address, event.tree)
        lane.refused = sorted({*lane.refused, *event.refused})
        step = self.steps.get(event.address)
        if step and step.awaiting_tree and step.awaiting_tree.reply is not None:
            step.replies.append(step.awaiting_tree.reply)
            step.awaiting_tree = None

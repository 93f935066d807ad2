"""What a journal holds. Runs outlive releases, so a new field needs a default."""

import time
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from chit.base.wording import listing
from chit.ir.budget import NewLimits
from chit.runtime.adapters.usage import Usage
from chit.runtime.workspace.repository.base import Base, Change
from chit.system.journal import JournalEvent

Status = Literal[
    "completed",
    "converged",
    "failed",
    "did-not-converge",
    "blocked",
    "needs-decision",
    "interrupted",
    "paused",
    "cancelled",
]
SUCCESSES = ("completed", "converged")
Decision = Literal["converged", "continue", "needs-decision", "blocked"]
StepKind = Literal["call", "format", "check", "ask", "routine", "run", "attempts", "each"]
FORKS = ("attempts", "each")
CommandOutcome = Literal["passed", "failed", "timeout", "stopped", "cannot-start"]
PICK = "pick"
"""The step by which the journal knows the call that picks, inside its fork."""
Inputs = dict[str, str | list[str]]


def now() -> int:
    """Milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


class AddressPart(NamedTuple):
    """One execution of a step, within one entry into its routine."""

    iteration: int
    step: str
    again: int = 0
    """Which renewal of stale verdicts it belongs to. 0 is the iteration's first pass."""
    branch: int = 0
    """Which of a fork's attempts or items it is, from 1. 0 is the step itself."""
    rerun: int = 0
    """How often that item has been started afresh, after a conflict or a failure."""


Address = tuple[AddressPart, ...]
"""One execution of a step, after the routine steps that hold it. The run itself is `()`."""


def fork_of(branch: Address) -> Address:
    *within, part = branch
    return (*within, part._replace(branch=0, rerun=0))


def branches_around(address: Address) -> list[Address]:
    """The branches that hold an address or are it, the innermost first."""
    return [address[:end] for end in range(len(address), 0, -1) if address[end - 1].branch]


@dataclass(frozen=True, slots=True)
class Stored:
    """A text too long for the journal, kept as a file beside it."""

    file: str
    start: str


Text = str | Stored


@dataclass(frozen=True, slots=True)
class Pause:
    reason: Literal["question", "usage-limit", "budget", "step"]
    message: str
    address: Address = ()
    until: int | None = None
    limit: Literal["maxTokens", "maxCostUsd"] | None = None
    gate: bool = False
    """A question to which only yes lets the run go on."""


@dataclass(frozen=True, slots=True)
class CommandResult:
    command: str
    """As the user wrote it."""
    outcome: CommandOutcome
    exit_code: int | None
    output: str
    started_at: int
    elapsed_ms: int
    label: str = ""
    """Its argv joined by spaces, which is how `result --json` names it."""


@dataclass(frozen=True, slots=True)
class Signal:
    """How one stop condition stood at the end of an iteration."""

    condition: str
    decision: Decision
    seen: str
    details: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Patch:
    tree: str
    sha256: str
    changes: tuple[Change, ...]
    flagged: tuple[str, ...]
    """Changed files that define the run or its checks."""


class Event(JournalEvent):
    kinds: ClassVar = {}
    at: int = field(default_factory=now, kw_only=True)


class Ready(Event, kind="ready", synced=True):
    """The first event: with the Program, all that is needed to run or resume."""

    routine: str
    digest: str
    inputs: Inputs
    place: Literal["sandbox", "in-place", "checkout"]
    loops: bool = False
    base: Base | None = None
    diff_from: str | None = None
    scope: str | None = None
    cwd: str = "."
    """Where it was started, from the root: that decides which config gives its env values."""
    sources: tuple[str, ...] = ()
    recipe: dict[str, Any] | None = None
    replies: dict[str, Any] | None = None
    auto_apply: bool = False
    allow_unenforced: bool = False
    part_of: str | None = None
    """The plan or batch that started it."""
    limits: NewLimits = field(default_factory=NewLimits)
    builds_on_agents: bool = False
    """Whether its base has agents' work that the user has not taken into their own checkout."""
    reuses: str | None = None
    """The run whose calls it takes, where their keys are the same."""
    revises: tuple[str, ...] = ()
    """The runs that it follows up, the first one first."""
    start_tree: str | None = None
    """Where the last of those left off, if that is not the base."""
    refused: tuple[str, ...] = ()
    """The files that writers meant to change on the way to that tree, and were kept from."""


class Resumed(Event, kind="resumed"):
    new_limits: NewLimits = field(default_factory=NewLimits)


class Started(Event, kind="started"):
    pid: int


class StepStarted(Event, kind="step-started"):
    address: Address
    step_kind: StepKind
    tree: str | None = None
    prompt: Text | None = None
    writes: bool = False
    agent: dict[str, str] = field(default_factory=dict)
    """For a call: its agent (as `participant`), profile (as `agent`), adapter, model and effort."""
    key: str | None = None
    """For a call: a hash of who is asked, what, and about which files."""
    reused: str | None = None
    """The run that its result is taken from, with no call. It may be this one."""


class Activity(Event, kind="activity"):
    address: Address
    line: str


class Calling(Event, kind="calling"):
    """An attempt begins, and so may be charged for even if it never ends."""

    address: Address


class CallTried(Event, kind="attempt"):
    """One call to an agent. With an `error`, it gave no reply that can be used."""

    address: Address
    usage: Usage
    reply: Text | None = None
    error: str | None = None
    refused: tuple[str, ...] = ()
    """Files that the CLI did not let it write."""


class FailedOver(Event, kind="failed-over"):
    """A call's profile is out, by a usage limit or an outage. It is passed over for a while."""

    address: Address
    profile: str
    until: int
    error: str
    agent: dict[str, str] = field(default_factory=dict)
    """Who takes the call now, as in `StepStarted`. Empty if all are out."""


class Kept(Event, kind="kept", synced=True):
    """The tree that a writer's reply, or the sandbox's set-up, left."""

    address: Address
    tree: str
    partial: bool = False
    """The step was cut off. The tree is there to look at, and no later step starts from it."""
    refused: tuple[str, ...] = ()
    """Files that the agent's CLI did not let it write, and that are still unchanged."""


class Stranded(Event, kind="stranded"):
    """All that writers have changed and no tree holds: ignored files, and dependencies."""

    paths: tuple[str, ...]
    lane: Address = ()


class StepFinished(Event, kind="step-finished", synced=True):
    address: Address
    status: Literal["ok", "failed", "skipped", "cancelled", "paused"]
    output: Text = ""
    is_json: bool = False
    error: str | None = None
    final: bool = True
    """False if it stopped the run, in which case resuming runs it again."""
    tree: str | None = None
    """The tree that its result is about."""
    left: str | None = None
    """The tree that a check or a reused writer left, which its lane goes on from."""
    checks: tuple[CommandResult, ...] = ()
    built: bool = True
    """Whether a check may have made ignored files that a later check needs."""
    signals: tuple[Signal, ...] = ()
    """How its result meets the stop conditions that read it, before its iteration is judged."""


class Retracted(Event, kind="retracted", synced=True):
    """These steps' results are not to be used."""

    addresses: tuple[Address, ...]


class Judged(Event, kind="judged"):
    """The loop rule's reading of an iteration of the routine at `address`."""

    address: Address
    iteration: int
    again: int
    """How many renewals came before it."""
    tree: str | None
    decision: Decision
    signals: tuple[Signal, ...]
    stale: tuple[str, ...] = ()
    """Steps that saw an older tree, and so keep the iteration from converging as it stands."""
    renewing: bool = False
    """Whether a renewal follows. Format 1 does not say, and had exactly one."""

    @property
    def unmet(self) -> str:
        return "; ".join(signal.seen for signal in self.signals if signal.decision != "converged")

    @property
    def why_not(self) -> str | None:
        """Why the iteration did not converge."""
        if self.stale:
            return f"the tree kept moving after {listing(self.stale)}"
        return self.unmet or None


class BranchStarted(Event, kind="branch-started"):
    """An attempt or an item begins, or is taken up again. Its step comes next, at this address."""

    address: Address
    tree: str | None
    """The tree that it began from."""
    label: str
    """For people: the start of the item, or the attempt's profiles."""
    of: int
    """How many branches its fork has."""
    has_lane: bool
    """If not, it only reads, and does so in the lane that holds its fork."""


class BranchEnded(Event, kind="branch-ended", synced=True):
    """How a branch stands. One that the run's stop cuts short has no such event."""

    address: Address
    status: Literal["ok", "did-not-converge", "failed", "paused"]
    """The second is for a routine that ran to its end, and the third for any other failure."""
    error: str | None = None
    help: str | None = None
    output: Text = ""
    """If it did not converge, what its checks and its reviews last said."""
    flags: tuple[str, ...] = ()
    """For an attempt, the reasons to read its change before taking it."""
    pause: Pause | None = None
    out_of_iterations: int | None = None


class Joined(Event, kind="joined", synced=True):
    """A fork has taken the work of some of its branches: the winner, or items that merged."""

    address: Address
    tree: str | None
    """The tree that its lane goes on from. None if the branches only read."""
    taken: tuple[Address, ...]
    conflicts: tuple[tuple[Address, tuple[str, ...]], ...] = ()
    """The items that did not merge, each with the files at fault."""
    text: str | None = None
    """Why the pick chose that attempt."""


class Jailed(Event, kind="jailed"):
    """The back end that has passed its trial here, and confines the run's checks."""

    by: str


class Tried(Event, kind="tried"):
    """An extra run of checks: of one step on the base, or of all with the tests as they were."""

    address: Address
    of: str
    """The base, or the tree whose tests were put back."""
    failed: tuple[str, ...]
    """The commands that did not pass."""
    tests: tuple[str, ...] = ()
    """The files that were put back."""


class Exposed(Event, kind="exposed"):
    """The files in which the run's work has put a value of a profile's `env`."""

    paths: tuple[str, ...]


class ChecksFirst(Event, kind="checks-first"):
    """A check changed files while a call read them, so from now on calls wait for checks."""


class Note(Event, kind="note"):
    text: str
    is_of_ending: bool = False
    """Whether it is about how the run stands as it stops, so that a resume takes it back."""


class Waiting(Event, kind="waiting"):
    """A pause during which the process stays alive, and after which it goes on by itself."""

    pause: Pause


class Answered(Event, kind="answered", synced=True):
    address: Address
    answer: str


class Done(Event, kind="done", synced=True):
    status: Status
    error: str | None = None
    help: str | None = None
    pause: Pause | None = None
    out_of_iterations: int | None = None
    """The limit that a loop reached."""
    loop: Address = ()
    """Where that loop is."""
    is_final: bool = False
    """Whether a resume would only fail in the same way."""
    violations: tuple[str, ...] = ()
    output: Text | None = None
    patch: Patch | None = None
    left_out: tuple[str, ...] = ()


class Applied(Event, kind="applied", synced=True):
    branch: str | None = None
    error: str | None = None
    unjudged: tuple[str, ...] = ()
    """The files in which the checkout then differed from the tree that was judged."""


class Dismissed(Event, kind="dismissed"):
    """A person has seen how it stands, and it waits for nobody until it is resumed."""


class AttemptTaken(Event, kind="attempt-taken"):
    """An attempt's files were committed on a branch."""

    name: str
    branch: str


class FollowedUp(Event, kind="followed-up"):
    by: str
    """The run that revises it."""

"""Runs the user's commands: on a clean tree, jailed, and in turns. It records nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from chit.analysis.facts.rights import rights_at, rights_in_family
from chit.ir.program import Check, Command, Program, Rights
from chit.runtime.record.events import CommandOutcome, CommandResult, now
from chit.runtime.workspace.checks.confinement import Confinement
from chit.runtime.workspace.checks.sandbox import ChecksSandbox
from chit.runtime.workspace.checks.turns import Turns
from chit.runtime.workspace.workplace import Workplace
from chit.system.excerpt import Excerpt
from chit.system.jail.choice import find_jail, why_not_started
from chit.system.processes.child import OnBytes
from chit.system.processes.children import CannotStart, Children, cannot_start
from chit.system.stop import Stop

_EXCERPT_BYTES = 12_000


@dataclass(frozen=True)
class Placed:
    """A command, with the folder and the rights of the routine that has it."""

    command: Command
    folder: str
    rights: Rights


def check_at(program: Program, path: Sequence[str]) -> list[Placed]:
    """The commands of the check that these steps lead down to."""
    *routines, id = path
    member, rights = program.nested_at(routines), rights_at(program, routines)
    check = member.step(id)
    assert isinstance(check, Check)
    return [Placed(command, member.folder, rights) for command in check.commands]


def set_up_of(program: Program) -> list[Placed]:
    """The `setup` of a whole family, children first, with each command once in each folder."""
    placed = {
        (member.folder, command): Placed(command, member.folder, rights)
        for member, rights in rights_in_family(program)
        for command in member.sandbox.setup
    }
    return list(placed.values())


def require_jail(program: Program) -> str | None:
    """The name of the jail that its commands will have, if any needs one. Raises if none holds."""
    jailed = [
        rights
        for member, rights in rights_in_family(program)
        if rights.jail and (member.checks or member.run_steps or member.sandbox.setup)
    ]
    return find_jail(all(rights.network for rights in jailed)).name if jailed else None


@dataclass
class Runner:
    program: Program
    place: Workplace
    children: Children
    confinement: Confinement
    turns: Turns
    untrusted: bool
    """Whether untrusted input may have reached the trees that it is shown."""
    say: Callable[[str], None] = lambda line: None
    """Is told of the set-up as it runs."""
    ran: set[str] = field(default_factory=set, init=False)
    """The paths of the steps whose leavings are in the sandbox."""
    _is_spoilt: bool = field(default=False, init=False)
    _is_set_up: bool = field(default=True, init=False)

    def set_up_base(self, stop: Stop, trusted: bool) -> CommandResult | None:
        """Gives the command that did not pass. If `trusted`, it has all of the user's rights."""
        assert isinstance(self.place, ChecksSandbox)
        self.place.show(self.place.tree, False, stop)
        return self._set_up(stop, trusted and not self.untrusted)

    def spoil(self) -> None:
        """Have the sandbox cleaned before the next check, whatever the tree."""
        self._is_spoilt = True

    def show_aside(self, tree: str, stop: Stop) -> CommandResult | None:
        """As `show`, for checks that share nothing with those before them or after them."""
        self.spoil()
        failed = self.show(tree, stop)
        self.spoil()
        return failed

    def show(self, tree: str, stop: Stop) -> CommandResult | None:
        """Get ready for checks of a tree. Gives the set-up's command that did not pass on it."""
        if not isinstance(self.place, ChecksSandbox):
            return None
        afresh = self._is_spoilt or tree != self.place.tree
        if afresh:
            self.confinement.empty_temporary()
            self.ran.clear()
            self._is_spoilt = False
        if self.place.show(tree, afresh, stop) or not self._is_set_up:
            return self._set_up(stop, trusted=False)
        return None

    @contextmanager
    def turn(
        self, rights: Rights, stop: Stop, on_wait: Callable[[], None]
    ) -> Iterator[dict[str, str]]:
        """Gives the variables for the commands of that turn."""
        with self.turns.take(not rights.parallel_checks, stop, on_wait) as slot:
            yield {"CHIT_SLOT": str(slot)}

    def run(
        self,
        placed: Placed,
        stop: Stop,
        more_env: Mapping[str, str] = {},
        on_stdout: OnBytes = lambda _: None,
        echo: OnBytes = lambda _: None,
    ) -> CommandResult:
        """`echo` gets the command line and then both streams, as a terminal would show them."""
        command, started = placed.command, now()
        argv = [self.place.localise(word) for word in command.argv]
        jailed, env = self.confinement.around(argv, placed.folder, placed.rights)
        stdout, stderr = Excerpt(_EXCERPT_BYTES), Excerpt(_EXCERPT_BYTES)
        cwd = self.place.path / placed.folder
        if isinstance(self.place, ChecksSandbox):
            self.place.before_command()

        def feed_stdout(chunk: bytes) -> None:
            stdout.feed(chunk)
            on_stdout(chunk)
            echo(chunk)

        def feed_stderr(chunk: bytes) -> None:
            stderr.feed(chunk)
            echo(chunk)

        echo(f"$ {command}\n".encode(errors="replace"))
        outcome: CommandOutcome
        try:
            if not cwd.is_dir():
                raise cannot_start(argv[0], cwd, "")
            exit = self.children.run(
                jailed,
                cwd=cwd,
                env={**env, **more_env},
                stop=stop,
                on_stdout=feed_stdout,
                on_stderr=feed_stderr,
                timeout=command.timeout,
            )
            code, output = exit.code, (stdout.text() + stderr.text()).strip()
            if code and (reason := why_not_started(argv[0], output)):
                raise cannot_start(argv[0], cwd, reason)
        except CannotStart as error:
            outcome, code, output = "cannot-start", None, error.message
        else:
            outcome = "passed" if code == 0 else "failed"
            if exit.ended_by == "timeout":
                outcome, output = "timeout", f"{output}\n[timed out after {command.timeout:g}s]"
            elif exit.ended_by:
                outcome, output = "stopped", f"{output}\n[stopped here, before its end]"
        label = " ".join(command.argv)
        took = now() - started
        return CommandResult(str(command), outcome, code, output.strip(), started, took, label)

    def _set_up(self, stop: Stop, trusted: bool) -> CommandResult | None:
        assert isinstance(self.place, ChecksSandbox)
        self._is_set_up = False
        for placed in set_up_of(self.program):
            self.say(f"setting up: {placed.command}")
            if trusted:
                placed = replace(placed, rights=replace(placed.rights, jail=False))
            if (result := self.run(placed, stop)).outcome != "passed":
                return result
        self.place.mark_set_up()
        self._is_set_up = True
        return None

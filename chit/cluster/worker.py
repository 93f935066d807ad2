"""What runs inside a Dask worker: the interpreter, on a run that the caller's relay hands over."""

from collections.abc import Iterator
from contextlib import closing
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Worker, get_client, get_worker
from distributed.core import Status

from chit.cluster.mailbox import Mailbox
from chit.cluster.parcels import CALLERS_OWN, known_trees, report_of
from chit.cluster.replica import replica_of
from chit.compiler import Compiler
from chit.errors import ChitError
from chit.frontend.config import global_config_path
from chit.interpreter.execute import Attendant, execute
from chit.interpreter.frame import EnvValues
from chit.interpreter.launch import require_agents
from chit.ir.digest import load_program
from chit.ir.program import Program
from chit.runs.events import Event, now
from chit.runs.receipt import Receipt
from chit.runs.recorder import Recorder
from chit.system.git import git
from chit.system.stop import Stop
from chit.wording import listing

Fault = tuple[str, str | None]
"""A ChitError's message and help."""

VERSION = metadata.version("chit")


def install_help() -> str:
    return f"install chit {VERSION} there with its `cluster` extra, and restart it"


def mismatch(version: str | None) -> Fault | None:
    if version == VERSION:
        return None
    found = f"chit is {version}, and here it is {VERSION}" if version else "chit is not installed"
    return found, install_help()


def unfitness(programs: list[Any], allow_unenforced: bool) -> Fault | None:
    """Why this worker could not run these Programs."""
    try:
        git(Path("/"), "--version")
        for program in programs:
            _require_fit(load_program(program), allow_unenforced)
    except ChitError as error:
        return error.message, error.help
    return None


def attempt(key: str) -> None:
    """The Dask task. Dask may run it again by itself, so it does nothing until it is answered."""
    worker, client = get_worker(), get_client()
    with closing(Mailbox(client, key)) as relay, closing(Mailbox(client)) as inbox:
        stop = _WhileWanted(worker, key)

        def ask(*question: object) -> Any:
            relay.put(*question)
            while not stop.reason:
                for (answer,) in inbox.collect():
                    return answer
            raise _Unwanted

        def bundle() -> Iterator[bytes]:
            while part := ask("bundle"):
                yield part

        try:
            orders = ask("hello", worker.address, inbox.name, VERSION, now())
            with replica_of(orders, bundle()) as recorder:
                _execute(recorder, relay, stop)
        except ChitError as error:
            relay.put("refused", error.message, error.help)
        except _Unwanted:
            pass


def _execute(recorder: Recorder, relay: Mailbox, stop: Stop) -> None:
    program, known = recorder.run.program(), known_trees(recorder.receipt)
    env_values = _require_fit(program, recorder.receipt.ready.allow_unenforced)
    failures: list[Exception] = []

    def send(event: Event, _: Receipt) -> None:
        """The run waits for this, so no call is made that the caller will not hear of."""
        if not failures and not isinstance(event, CALLERS_OWN):
            try:
                relay.put("report", report_of(event, recorder.run, known))
            except Exception as error:  # Whatever it is, a journal must not have a gap.
                failures.append(error)
                stop.cancel()

    execute(recorder, program, env_values, Attendant(listener=send, stop=stop))
    if failures:
        raise failures[0]


def _require_fit(program: Program, allow_unenforced: bool) -> EnvValues:
    """Gives the env values of the Program's agents, from this machine's global config."""
    with TemporaryDirectory() as nowhere:
        try:
            env_values = Compiler(Path(nowhere)).env_values(program)
        except ChitError:
            bindings = (p.binding for each in program.family for p in each.participants.values())
            needed = sorted({f"{b.name}.{name}" for b in bindings for name in b.env})
            raise ChitError(
                f"the global config does not set all of the env values {listing(needed)}",
                f"chit sends none: set them there, in {global_config_path()}",
            ) from None
    require_agents(program, env_values, allow_unenforced)
    return env_values


class _Unwanted(Exception):
    pass


class _WhileWanted(Stop):
    """Dask cannot end a running task. It marks one whose caller has cancelled it, or has died."""

    def __init__(self, worker: Worker, key: str) -> None:
        super().__init__()
        self._worker = worker
        self._task = worker.state.tasks[key]

    def _is_cancelled(self) -> bool:
        closing = self._worker.status in (Status.closing, Status.closed, Status.failed)
        return super()._is_cancelled() or closing or self._task.state == "cancelled"

"""What runs inside a Dask worker: the interpreter, on a run that the caller's relay hands over."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
from distributed import Worker, get_client, get_worker
from distributed.core import Status

from chit.base.actions import Action, Help
from chit.base.errors import ChitError
from chit.base.wording import listing
from chit.compiler.compile import Compiler
from chit.compiler.config.layers import Config, global_config_path
from chit.ir.program import Program
from chit.ir.stored import load_program
from chit.runtime.interpreter.frame import EnvValues
from chit.runtime.record.events import Event, StepStarted, now
from chit.runtime.record.receipt import Receipt
from chit.runtime.record.recorder import Recorder
from chit.runtime.runs.execute import Attendant, execute
from chit.runtime.runs.requirements import require_agents, require_machine
from chit.services.cluster.installation import Fault, versions
from chit.services.cluster.mailbox import Mailbox
from chit.services.cluster.parcels import CALLERS_OWN, known_trees, report_of
from chit.services.cluster.replica import replica_of
from chit.system.git import git_version
from chit.system.stop import Stop

_NANNYS_SEED = {"PYTHONHASHSEED": "6640"}


def unfitness(programs: list[Any], allow_unenforced: bool) -> Fault | None:
    """Why this worker could not run these Programs."""
    try:
        git_version()
        for program in programs:
            _require_fit(load_program(program), allow_unenforced)
    except ChitError as error:
        return error.message, error.help and str(error.help)
    return None


def attempt(key: str) -> None:
    """The Dask task. Dask may run it again by itself, so it does nothing until it is answered."""
    worker, client = get_worker(), get_client()
    _drop_dasks_variables(worker)
    with closing(Mailbox(client, key)) as outbox, closing(Mailbox(client)) as inbox:
        relay = _Relay(outbox, inbox, _WhileWanted(worker, key))
        try:
            orders = relay.ask("hello", worker.address, inbox.name, versions(), now())
            with replica_of(orders, relay.bundle()) as recorder:
                _execute(recorder, relay)
        except ChitError as error:
            relay.tell("refused", error.message, error.help and str(error.help))
        except _Unwanted:
            pass


class _Relay:
    """The caller's relay, as a worker sees it."""

    def __init__(self, outbox: Mailbox, inbox: Mailbox, stop: Stop) -> None:
        self.tell = outbox.put
        self.stop = stop
        self._inbox = inbox

    def ask(self, *question: object) -> Any:
        self.tell(*question)
        while not self.stop.reason:
            for (answer,) in self._inbox.collect():
                return answer
        raise _Unwanted

    def bundle(self) -> Iterator[bytes]:
        while part := self.ask("bundle"):
            yield part


def _execute(recorder: Recorder, relay: _Relay) -> None:
    program, known = recorder.run.program(), known_trees(recorder.receipt)
    env_values = _require_fit(program, recorder.receipt.ready.allow_unenforced)
    failures: list[Exception] = []

    def send(event: Event, _: Receipt) -> None:
        if failures or isinstance(event, CALLERS_OWN):
            return
        try:
            relay.tell("report", report_of(event, recorder.run, known))
            if isinstance(event, StepStarted) and event.step_kind == "call":
                # The run waits for this, so nothing is paid for until the caller has all before it.
                with suppress(_Unwanted):
                    relay.ask("recorded")
        except Exception as error:  # Whatever it is, a journal must not have a gap.
            failures.append(error)
            relay.stop.cancel()

    execute(recorder, program, env_values, Attendant(listener=send, stop=relay.stop))
    if failures:
        raise failures[0]


def _require_fit(program: Program, allow_unenforced: bool) -> EnvValues:
    """Gives the env values of the Program's agents, from this machine's global config."""
    with TemporaryDirectory() as nowhere:
        compiler = Compiler(Path(nowhere))
        try:
            env_values = compiler.env_values(program)
        except ChitError:
            raise _lack_of_env_values(program, compiler.config) from None
    require_machine(program)
    require_agents(program, env_values, allow_unenforced)
    return env_values


def _lack_of_env_values(program: Program, config: Config) -> ChitError:
    path = global_config_path()
    agents = (agent for member in program.family for agent in member.agents.values())
    profiles = [profile for agent in agents for profile in agent.profiles]
    used = {profile.name for profile in profiles if profile.env}
    theirs = (fault for entry in config.entries if entry.id in used for fault in entry.faults)
    for fault in (*config.faults, *theirs):
        if fault.severity == "error":
            help = Help(Action("check"), " there shows the place")
            return ChitError(f"{path} has an error: {fault.message}", help)
    needed = sorted({f"{profile.name}.{name}" for profile in profiles for name in profile.env})
    return ChitError(
        f"the global config does not set all of the env values {listing(needed)}",
        f"chit sends none: set them there, in {path}",
    )


def _drop_dasks_variables(worker: Worker) -> None:
    """Unset what Dask set: with its fixed hash seed, a check could pass that fails at home."""
    nannys = _NANNYS_SEED | dask.config.get("distributed.nanny.pre-spawn-environ")
    added = {(name, str(value)) for name, value in nannys.items() if worker.nanny}
    for name, value in os.environ.copy().items():
        if name.startswith("DASK_") or (name, value) in added:
            with suppress(KeyError):  # Another of the worker's threads was first.
                del os.environ[name]


class _Unwanted(Exception):
    pass


class _WhileWanted(Stop):
    """A Stop that is set once the caller has cancelled or died. Dask cannot end a running task."""

    def __init__(self, worker: Worker, key: str) -> None:
        super().__init__()
        self._worker = worker
        self._task = worker.state.tasks[key]

    def _is_cancelled(self) -> bool:
        closing = self._worker.status in (Status.closing, Status.closed, Status.failed)
        return super()._is_cancelled() or closing or self._task.state == "cancelled"

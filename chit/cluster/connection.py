"""Reaching a cluster, and finding out for free whether it could run a batch."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata

from distributed import Client
from distributed.versions import VersionMismatchWarning

from chit.cluster import worker
from chit.errors import ChitError
from chit.ir.digest import dump_program
from chit.ir.program import Program
from chit.wording import listing

_CONNECT_SECONDS = 5


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """TLS settings come from Dask's own config."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # What matters is raised.
    warnings.simplefilter("ignore", VersionMismatchWarning)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Dask has no class of its own for a bad setting or a bad peer.
        raise ChitError(
            f"the Dask scheduler at {address} cannot be reached: {error.__cause__ or error}",
            "see that it is running, and that the address and Dask's TLS settings are right",
        ) from None
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close()


def require_cluster(address: str, programs: Iterable[Program], allow_unenforced: bool) -> None:
    """Any worker may be given any task, so every one must be able to run them all."""
    dumped = [dump_program(program) for program in programs]
    with connect(address) as client:
        try:
            _require_same_chit(client, address)
            _refuse(client.run(worker.unfitness, dumped, allow_unenforced, on_error="return"))
        except OSError as error:
            raise ChitError(f"the cluster at {address} stopped answering: {error}") from None


def _require_same_chit(client: Client, address: str) -> None:
    """Asked through the standard library, which a machine without chit has too."""
    versions = client.run(metadata.version, "chit", on_error="return")
    if not versions:
        raise ChitError(
            f"the cluster at {address} has no workers", f"start one: `dask worker {address}`"
        )
    _refuse({name: worker.mismatch(_version(found)) for name, found in versions.items()})
    try:
        client.run_on_scheduler(metadata.version, "chit")
    except metadata.PackageNotFoundError:
        raise ChitError(
            f"the scheduler at {address} does not have chit, and Dask loads each task there",
            worker.install_help(),
        ) from None


def _version(answer: object) -> str | None:
    if isinstance(answer, OSError):
        raise answer
    return answer if isinstance(answer, str) else None


def _refuse(faults: dict[str, worker.Fault | Exception | None]) -> None:
    """Names the first fault, with all the workers that have it."""
    if fault := next(filter(None, faults.values()), None):
        names = sorted(name for name, each in faults.items() if each == fault)
        message, help = (repr(fault), None) if isinstance(fault, Exception) else fault
        raise ChitError(f"on the worker{'s' * (len(names) > 1)} {listing(names)}, {message}", help)

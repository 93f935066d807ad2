"""The executor for `--cluster`. It loads Dask only to question the workers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from chit.base.errors import ChitError, UsageError
from chit.base.wording import listing
from chit.ir.program import Program
from chit.runtime.interpreter.checks.opening import paths_to_copy
from chit.runtime.runs.launch import Pending
from chit.services.project import Project
from chit.services.workers.executor import Executor
from chit.system.git import GitError, git

# The scheme must be written, so that what is approved says whether it is encrypted.
_ADDRESS = re.compile(r"(tcp|tls)://([\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>\d{1,5})", re.ASCII)


def executor_for(cluster: str | None) -> Executor:
    return Executor() if cluster is None else ClusterExecutor(cluster)


class ClusterExecutor(Executor):
    """Gives each run a process here that is a relay to a Dask worker."""

    is_elsewhere = True
    _worker_module = "chit.services.cluster.relay"

    def __init__(self, address: str) -> None:
        if not (found := _ADDRESS.fullmatch(address)) or not 0 < int(found["port"]) < 1 << 16:
            raise UsageError(
                f"`{address}` is not the address of a Dask scheduler",
                "write it as `tls://HOST:PORT` or `tcp://HOST:PORT`",
            )
        if not find_spec("distributed"):
            raise ChitError(
                "a cluster needs Dask, which is not installed",
                "install chit with its `cluster` extra: `pipx install --force '.[cluster]'`",
            )
        self._address = address

    def require_fit(
        self, project: Project, programs: Iterable[Program], base: str, allow_unenforced: bool
    ) -> None:
        search = ("grep", "-lE", r"^[^#]*filter=lfs", base, "--", ":(glob)**/.gitattributes")
        with suppress(GitError):  # It found none.
            git(project.store.root, *search)
            raise ChitError(  # Its agents would take the pointers for the files.
                "this repository uses Git LFS, whose content is not sent to workers",
                "run the batch on this machine",
            )
        from chit.services.cluster.connection import require_cluster

        require_cluster(self._address, programs, allow_unenforced)

    def notes(self, root: Path, programs: Iterable[Program], base: str) -> Iterator[str]:
        address = urlsplit(self._address)
        if address.scheme == "tcp" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
            yield (
                "tcp:// has no encryption and no login. Whoever can reach that port can read your "
                "code and prompts, and run code on the workers and on this machine. Use tls://."
            )
        if copied := sorted({path for program in programs for path in paths_to_copy(program)}):
            yield f"Workers do not get what `sandbox.copy` names: {listing(copied)}."
        if git(root, "ls-tree", base, ".gitmodules"):
            yield "Submodules are empty on a worker."

    def _orders(self, pending: Pending) -> dict[str, object]:
        return pending.orders() | {"env": {}, "cluster": self._address}

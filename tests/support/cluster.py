"""A real Dask scheduler and its workers, on loopback, each with a home of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.project import CHIT, eventually

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def without_chit(folder):
    """A prefix that runs Dask with every package but chit."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = Path(sys.prefix).glob("lib/*/site-packages")
    for path in packages.iterdir():
        if "chit" not in path.name:
            (folder / path.relative_to(sys.prefix)).symlink_to(path)
    return [folder / "bin/python"]


class Cluster:
    def __init__(self, folder, env=None, dask=None, protocol="tcp", prefix=()):
        self.folder = folder
        self.workers = {}
        """Their processes, by their homes."""
        self._env = dict(env or os.environ)
        self._dask = dask or Path(CHIT).with_name("dask")
        self._processes = []
        file = folder / "scheduler.json"
        flags = ("--port", "0", "--protocol", protocol, "--scheduler-file", file)
        self.scheduler = self._start(folder / "scheduler", "scheduler", *flags, prefix=prefix)
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, *names, env=None, threads=1, prefix=(), nanny=False):
        flags = (self.address, "--nanny" if nanny else "--no-nanny", "--nthreads", str(threads))
        homes = [self.folder / name for name in names]
        for home in homes:
            self.workers[home] = self._start(home, "worker", *flags, env=env, prefix=prefix)
        for home in homes:
            eventually(lambda home=home: "Registered to" in (home / "log").read_text())

    def _start(self, home, *args, env=None, prefix=()):
        home.mkdir(parents=True, exist_ok=True)
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [*prefix, self._dask, *args, *_LOOPBACK],
                cwd=home,
                env=self._env | {"HOME": str(home), "TMPDIR": str(home)} | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process

    def close(self):
        for process in self._processes:
            process.kill()  # A nanny's worker then ends by itself.
            process.wait()

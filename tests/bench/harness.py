"""What benchmarks share: an installed chit, throwaway projects, and interleaved timing."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.project import REPOSITORY, write_files

RESULT = '{"type":"result","subtype":"success","result":"ok","usage":{},"session_id":"s"}'
# Speaks claude's stream. It runs the prompt's line that starts with `do:`, if there is one,
# which may write to the stream as descriptor 3.
AGENT = f"""#!/bin/sh
while IFS= read -r line || [ -n "$line" ]; do case $line in do:*) work=${{line#do:}};; esac; done
eval "$work" 3>&1 >&2
echo '{RESULT}'
"""
AGENTS = {
    "writer": {"profile": "claude", "instructions": "Write.", "filesystem": "read-write"},
    "reader": {"profile": "claude", "instructions": "Read.", "filesystem": "read-only"},
}


@dataclass(frozen=True)
class Figure:
    work: str
    floor: str
    seconds: float
    floor_seconds: float
    target: float

    @property
    def ratio(self):
        return self.seconds / self.floor_seconds


class Bench:
    def __init__(self, folder, seed):
        self.folder = folder
        self.random = random.Random(seed)
        self.env = dict(os.environ)

    def install(self, extras=""):
        """From a copy of the working tree into a new virtualenv, as a user would."""
        source = self.folder / "source"
        listed = self.run("git", "ls-files", "-zco", "--exclude-standard", cwd=REPOSITORY).split(
            "\0"
        )
        files = (REPOSITORY / name for name in listed)
        write_files(
            source, {f.relative_to(REPOSITORY): f.read_bytes() for f in files if f.is_file()}
        )
        self.run(sys.executable, "-m", "venv", venv := self.folder / "venv")
        self.run(venv / "bin/python", "-m", "pip", "install", "--quiet", f"{source}{extras}")
        self.use(venv)

    def use(self, venv):
        """Time the chit of that virtualenv, with a home of its own and a script for claude."""
        self.python, self.chit = venv / "bin/python", venv / "bin/chit"
        write_files(
            self.folder,
            {"bin/claude": AGENT, "home/.gitconfig": "[user]\nname = B\nemail = b@example.com\n"},
        )
        (self.folder / "bin/claude").chmod(0o755)
        path = f"{self.folder}/bin:{venv}/bin:{os.defpath}:/usr/local/bin"
        self.env = {"HOME": str(self.folder / "home"), "PATH": path, "LANG": "C.UTF-8"}

    def project(self, files=None, **routines):
        """A new repository with these files and routines committed."""
        root = self.folder / f"project-{self.random.getrandbits(32):08x}"
        write_files(root, {"chit.config.json": {"routines": routines}, **(files or {})})
        for command in ("init -q -b main", "add -A", "-c gc.auto=0 commit -qm Start"):
            self.run("git", *command.split(), cwd=root)
        return root

    def files(self, count, under, suffix=".txt"):
        """Of 2 KB each, a hundred to a folder."""
        return {
            f"{under}/d{n // 100}/f{n}{suffix}": self.random.randbytes(1024).hex()
            for n in range(count)
        }

    def run(self, *command, cwd=None, **options):
        done = subprocess.run(
            command, cwd=cwd or self.folder, env=self.env, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, f"{command}: {done.stdout[-2000:]}{done.stderr[-2000:]}"
        return done.stdout

    def command(self, root, line):
        """A callable that runs `chit LINE` there."""
        return lambda: self.run(self.chit, *line.split(), cwd=root)

    def probe(self, root, line):
        """Seconds, CPU seconds and peak MB for a line of `probe.py`, and then what it printed.

        That is a small process: a child's peak starts at the size of its parent.
        """
        printed = self.run(self.python, "-P", Path(__file__).with_name("probe.py"), line, cwd=root)
        return json.loads(printed.rsplit("\n", 2)[-2]), printed

    def json(self, root, line):
        return json.loads(self.command(root, f"{line} --json")())


def medians(*works, rounds=7):
    """Seconds for each. They take turns, so that a busy moment hurts all alike, after a warm-up."""
    times = [[timed(work) for work in works] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def call(id, work=":", reads=(), agent="reader"):
    read = " ".join(f"{{{{ {reference} }}}}" for reference in reads)
    return {"id": id, "call": agent, "prompt": f"{read}\ndo:{work}\n"}


def routine(*steps, **more):
    agents = {step["call"]: AGENTS[step["call"]] for step in steps if "call" in step}
    return {"agents": agents, "steps": list(steps), **more}


def chain(bench, length):
    """Calls that each read the one before."""
    ids = [f"s{number}-{bench.random.getrandbits(16):x}" for number in range(length)]
    reads = [[], *([f"steps.{id}.output"] for id in ids)]
    return routine(*(call(id, reads=read) for id, read in zip(ids, reads, strict=False)))


def edit():
    """A routine whose agent does what its task says."""
    build = {"id": "build", "call": "writer", "prompt": "{{ inputs.task }}"}
    return routine(build, input="task")


def task(number, work=":"):
    id = f"t{number}"
    body = f"Write.\ndo:{work}; echo x > {id}\n"
    return {"id": id, "title": id, "body": body, "recipe": "edit", "claimedPaths": [id]}


def clone_runs(root, count):
    """Copy a project's one run until there are that many."""
    (run,) = Path(root, ".chit/runs").iterdir()
    files = {path.name: path.read_bytes() for path in run.iterdir() if path.is_file()}
    ids = [f"run-{number:08x}" for number in range(count - 1)]
    for id in ids:
        write_files(run.with_name(id), files)
    Path(root, ".chit/order").write_text("\n".join([*ids, run.name, ""]))

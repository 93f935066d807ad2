"""A real git repository in which tests run the real command, with only the models faked."""

import copy
import json
import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from chit.runtime.workspace.repository.objects import with_snapshots
from tests.support import warm
from tests.support.warm import CHIT

REPOSITORY = Path(__file__).parents[2]


def write_files(folder, files):
    """Write bytes and text as they are, and any other value as JSON."""
    for name, content in files.items():
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def eventually(probe, seconds=60):
    """The first true value that `probe` gives. A file may go while it looks, so it looks again."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(FileNotFoundError):
            if value := probe():
                return value
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def strays(name=None):
    """The processes that this test started and that are still alive: all, or those of a name."""
    mark = os.environ["FAKE_AGENT"]
    return [
        process
        for process in psutil.process_iter(["environ", "name"])
        if process.pid != os.getpid() and (process.info["environ"] or {}).get("FAKE_AGENT") == mark
        if name in (None, process.info["name"])
    ]


class Done(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr


class Project:
    program = CHIT

    def __init__(self, root, copy_of=None):
        """A repository with one commit. Copying another is quicker than making it."""
        self.root = root
        if copy_of:
            shutil.copytree(copy_of.root, root, copy_function=shutil.copyfile)
            self.git("update-index", "--refresh")
        else:
            root.mkdir(parents=True, exist_ok=True)
            self.git("init", "-q", "-b", "main")
            self.commit({"README.md": "A project.\n"})

    def at(self, root):
        """The same helpers for another checkout, or for this one after a move."""
        other = copy.copy(self)
        other.root = root
        return other

    def git(self, *args):
        command = ["git", *args]
        return subprocess.check_output(command, cwd=self.root, text=True).removesuffix("\n")

    def stored(self, *args):
        """Run git where it also sees chit's snapshots."""
        env = os.environ | with_snapshots(self.root)
        return subprocess.check_output(["git", *args], cwd=self.root, env=env, text=True).strip()

    def write(self, files):
        write_files(self.root, files)

    def read(self, name):
        return (self.root / name).read_text()

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A commit")
        return self.git("rev-parse", "HEAD")

    def config(self, **routines):
        """Write a repo config with these routines and a profile named for each agent CLI."""
        profiles = {name: name for name in ("claude", "codex", "gemini")}
        self.write({"chit.config.json": {"profiles": profiles, "routines": routines}})

    def global_config(self, config):
        write_files(Path.home(), {".config/chit/config.json": config})

    def script(self, *rules):
        """Say how the fake agents answer, and forget their calls. See fake_agent.py."""
        files = {"rules.json": rules, "calls.jsonl": "", "ends.jsonl": ""}
        write_files(Path(os.environ["FAKE_AGENT"]), files)

    def calls(self):
        """The fake agents' calls in the order they started. Those that finished have an `end`."""
        ends, calls = (  # In this order, so that each end has its call.
            [json.loads(line) for line in path.read_text().split("\n")[:-1]]
            for path in (Path(os.environ["FAKE_AGENT"], f"{n}.jsonl") for n in ("ends", "calls"))
        )
        for end in ends:
            calls[end["number"]]["end"] = end["end"]
        return calls

    def spawn(self, *args, **options):
        """Start chit in a new Python, for a test of start-up or of what a process inherits."""
        return self._start(subprocess.Popen, args, **options)

    def fork(self, *args, **options):
        """Start chit from the warm process, which is much cheaper. See warm.py."""
        return self._start(warm.Popen, args, **options)

    def _start(self, popen, args, cwd=".", env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return popen(
            [self.program, *map(str, args)],
            cwd=self.root / cwd,
            env=os.environ | (env or {}),
            text=True,
            **pipes | options,
        )

    def chit(self, *args, code=0, stdin="", **options):
        """Run chit to its end, and insist on the exit code unless that is None."""
        with self.fork(*args, stdin=subprocess.PIPE, **options) as child:
            try:
                stdout, stderr = child.communicate(stdin, timeout=240)
            finally:
                child.kill()
        done = Done(args, child.returncode, stdout, stderr)
        assert "Traceback (most recent call last)" not in stderr, stderr
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.text}"
        return done

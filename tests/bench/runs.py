"""Whole runs against their critical paths."""

import statistics
import subprocess
import time

from tests.bench.harness import RESULT, Figure, call, chain, medians, routine
from tests.support.project import write_files


def panel(bench):
    reviews = [call(name, "sleep 2", ["diff"]) for name in ("a", "b", "c")]
    out = {"id": "out", "format": "".join(f"{{{{ steps.{name}.output }}}}" for name in "abc")}
    steps = [
        call("build", "sleep 2; echo x > new", agent="writer"),
        *reviews,
        {"id": "test", "check": "sleep 2"},
        out,
    ]
    root = bench.project(bench.files(200, "src", ".py"), r=routine(*steps))
    (seconds,) = medians(bench.command(root, "run r"), rounds=3)
    yield Figure(
        "Build, three reviewers and a check, 2 s each", "the critical path", seconds, 4, 1.15
    )


def chains(bench):
    steps = {}
    for name, slow in zip("abc", bench.random.sample(range(3), 3), strict=True):
        for level in range(3):
            reads = [f"steps.{name}{level - 1}.output" if level else "inputs.q"]
            steps[f"{name}{level}"] = {
                "call": "reader",
                "prompt": call("", f"sleep {4 if level == slow else 0.2}", reads)["prompt"],
            }
    steps["out"] = {"format": "".join(f"{{{{ steps.{name}2.output }}}}" for name in "abc")}
    manifest = {
        "schema": 1,
        "id": "m",
        "description": "Three chains.",
        "inputs": {"q": {"type": "string"}},
    }
    manifest["participants"] = {
        "reader": {"agent": "claude", "instructions": "Read.", "session": "stateless"}
    }
    root = bench.project({"m.json": manifest | {"steps": steps, "output": "out"}})
    (seconds,) = medians(bench.command(root, "run m.json q"), rounds=3)
    yield Figure(
        "A manifest of three chains, each slow at another level",
        "the critical path",
        seconds,
        4.4,
        1.15,
    )


def large_repository(bench):
    steps = [call("build", "echo x >> log", agent="writer"), call("review", reads=["diff"])]
    steps.append({"id": "test", "check": "test $(wc -l < log) = 3"})
    until = {"all": ["checks-pass", {"step": "review", "equals": "ok"}]}
    files = bench.files(50_000, "src") | {".gitignore": "node_modules\n"}
    plain, with_modules = (
        bench.project(files, r=routine(*steps, repeat={"until": until})) for _ in range(2)
    )
    write_files(with_modules, bench.files(40_000, "node_modules", ".js"))
    for root in (plain, with_modules):
        bench.command(root, "run r")()
    time.sleep(1)  # Git reads again every file that is as new as its index.

    def worktree():
        bench.run("git", "worktree", "add", "--detach", f"../tree-{time.time_ns()}", cwd=plain)

    floor, run, more = medians(
        worktree, bench.command(plain, "run r"), bench.command(with_modules, "run r"), rounds=5
    )
    yield Figure(
        "Three iterations, instant agents, 50,000 files, warm",
        "one fresh `git worktree add`",
        run,
        floor,
        1,
    )
    yield Figure("The same with 40,000 dependency files", "the row above", more, run, 1.5)


def many_calls(bench):
    root = bench.project(r=chain(bench, 500))

    def processes():
        for _ in range(500):
            subprocess.run(
                ["claude"], input=b"do::\n", env=bench.env, capture_output=True, check=True
            )

    agent = bench.folder / "bin/claude"
    shell = agent.read_text()
    agent.write_text(f"#!{bench.python}\nimport sys\nsys.stdin.read()\nprint({RESULT!r})\n")
    floor, run = medians(processes, bench.command(root, "run r"), rounds=3)
    agent.write_text(shell)
    work = "A chain of 500 instant calls to a Python script"
    yield Figure(work, "starting it 500 times", run, floor, 1.5)
    spans = []
    for folder in (root / ".chit/runs").iterdir():
        steps = bench.json(root, f"trace {folder.name}")["steps"]
        starts = [step["startedAt"] / 1000 for step in steps]
        spans.append((starts[-1] - starts[-201], starts[201] - starts[1]))
    last, first = map(statistics.median, zip(*spans, strict=True))
    yield Figure("Its last 200 calls", "its first 200", last, first, 1.1)


def background(bench):
    root = bench.project(r=routine(call("build", "sleep 5; echo x > new", agent="writer")))

    def detached():
        bench.command(root, "run r --background")()
        bench.command(root, "wait")()

    floor, seconds = medians(bench.command(root, "run r"), detached, rounds=3)
    yield Figure(
        "`run --background` and `wait`, on a 5 s run",
        "the same run in the foreground",
        seconds,
        floor,
        1.1,
    )

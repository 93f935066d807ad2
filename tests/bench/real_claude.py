"""A fork and a batch with the real claude and a scripted model, against claude alone.

All three have 24 writers, 8 at a time, on 5,000 files. Each waits 4 s for the model, writes one
file with its own tool, and replies. Claude alone writes into the checkout, and merges nothing.
"""

import json
import shlex
import statistics

from tests.bench.forks import EACH
from tests.bench.harness import Figure, edit, routine, task
from tests.support.real_agents import MODEL_SERVER, OFFLINE, PINNED

WRITERS, WIDTH, SECONDS, FILES, ROUNDS = 24, 8, 4, 5000, 3
NAMES = [f"t{number}" for number in range(WRITERS)]
PROMPT = "Write the file {}."
FLOOR = "24 bare `claude -p`, 8 at a time"
# It runs inside model-server, whose own start is no part of any figure.
TIMER = """
import subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1], shell=True, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
print(time.perf_counter() - start)
"""


def seconds_of(bench, root, line):
    """For a shell line, which has the pinned claude, the model, and no network but loopback."""
    assert (PINNED / "claude").exists(), "run tests/support/install-tools"
    rules = [
        {"match": PROMPT.format(name), "delay": SECONDS, "steps": [{"write": name, "content": "x"}]}
        for name in NAMES
    ]
    (script := bench.folder / "model.json").write_text(json.dumps({"rules": rules}))
    server = [bench.python, MODEL_SERVER, "--script", script, "--home", bench.env["HOME"], "--"]
    path = f"PATH={PINNED}:{bench.env['PATH']}:/usr/sbin:/sbin"
    return float(
        bench.run("env", path, *OFFLINE, *server, bench.python, "-c", TIMER, line, cwd=root)
    )


def project(bench):
    fork = EACH | {"routine": "edit", "inputs": {"task": PROMPT.format("{{ item }}")}}
    tasks = [task(number) | {"body": PROMPT.format(name)} for number, name in enumerate(NAMES)]
    files = bench.files(FILES, "src") | {"batch.json": {"max_parallel": WIDTH, "tasks": tasks}}
    return bench.project(files, edit=edit(), r=routine(fork, input="list"))


def bare(bench, root):
    claude = f"claude -p --permission-mode acceptEdits '{PROMPT.format('{}')}'"
    line = f"printf '%s\\n' {' '.join(NAMES)} | xargs -P {WIDTH} -I{{}} {claude}"
    seconds = seconds_of(bench, root, line)
    for name in NAMES:
        (root / name).unlink()
    return seconds


def each(bench, root):
    seconds = seconds_of(bench, root, shlex.join(["chit", "run", "r", "\n".join(NAMES)]))
    patch = root / ".chit/runs" / bench.json(root, "trace last")["runId"] / "changes.patch"
    added = bench.run("git", "apply", "--numstat", patch, cwd=root).split()[2::3]
    assert sorted(added) == sorted(NAMES)
    return seconds


def batch(bench, root):
    """From the confirmation to the last branch."""
    seconds_of(bench, root, "chit batch start batch.json --json > ../dry-run.json")
    hash = json.loads((root / "../dry-run.json").read_text())["approvalHash"]
    seconds = seconds_of(
        bench, root, f"chit batch start batch.json --confirm {hash} && chit batch drive"
    )
    branches = f"--branches=chit-batch/batch-{hash[:8]}"
    added = bench.run("git", "log", "--format=", "--name-only", branches, "^main", cwd=root)
    assert sorted(added.split()) == sorted(NAMES)
    return seconds


def claude_each(bench):
    each(bench, root := project(bench))
    rounds = [(each(bench, root), bare(bench, root)) for _ in range(ROUNDS)]
    seconds, floor = map(statistics.median, zip(*rounds, strict=True))
    work = "Real claude: `each` of 24 writers of 4 s on 5,000 files, warm, with its merge"
    yield Figure(work, FLOOR, seconds, floor, 1.05)


def claude_batch(bench):
    """A project's first batch makes the sandboxes that its second finds."""
    roots = (project(bench) for _ in range(ROUNDS))
    rounds = [(batch(bench, root), batch(bench, root), bare(bench, root)) for root in roots]
    cold, warm, floor = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("Real claude: a batch of those writers, warm", FLOOR, warm, floor, 1.15)
    yield Figure("Real claude: the same batch from cold", FLOOR, cold, floor, 1.35)

"""`python -m tests.bench [NAME...]` prints each figure as a ratio to a floor from the same run."""

import argparse
import secrets
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench import (
    cluster,
    commands,
    editing,
    forks,
    orchestration,
    real_claude,
    runs,
    studio,
    sweep,
)
from tests.bench.harness import Bench

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        runs.panel,
        runs.chains,
        runs.large_repository,
        forks.each,
        real_claude.claude_each,
        real_claude.claude_batch,
        forks.best_of,
        forks.many_items,
        commands.compiling,
        commands.syntaxes,
        editing.keystroke,
        commands.history,
        runs.many_calls,
        orchestration.warm_status,
        studio.studio_runs,
        studio.studio_branches,
        runs.background,
        orchestration.batch,
        cluster.cluster,
    )
}


def figures(bench, names):
    yield "| Work | Floor | Seconds | Ratio | Target |\n|---|---|--:|--:|--:|"
    for name in names or BENCHMARKS:
        for figure in BENCHMARKS[name](bench):
            seconds = f"{figure.seconds:.3g} / {figure.floor_seconds:.3g}"
            target = f"{figure.target:g}" + (", missed" if figure.ratio > figure.target else "")
            yield f"| {figure.work} | {figure.floor} | {seconds} | {figure.ratio:.2f} | {target} |"


parser = argparse.ArgumentParser(description=__doc__)
inputs = ", ".join(make.__name__ for make, _ in sweep.CASES)
about = f"{', '.join(BENCHMARKS)}; or sweep, alone or before some of {inputs}"
parser.add_argument("names", nargs="*", metavar="NAME", help=about)
parser.add_argument("--seed", type=int, default=secrets.randbits(32))
parser.add_argument("--venv", type=Path, help="time the chit that is installed in this virtualenv")
arguments = parser.parse_args()

with TemporaryDirectory(prefix="chit-bench-", ignore_cleanup_errors=True) as folder:
    bench = Bench(Path(folder), arguments.seed)
    if arguments.venv:
        bench.use(arguments.venv.absolute())
    else:
        bench.install()
    print(f"Seed {arguments.seed}\n")
    names = arguments.names
    for row in sweep.sweep(bench, names[1:]) if names[:1] == ["sweep"] else figures(bench, names):
        print(row, flush=True)

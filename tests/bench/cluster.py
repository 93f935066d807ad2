"""A batch on four Dask workers against the same batch on one."""

from contextlib import closing

from tests.bench.harness import Bench, Figure, edit, task, timed
from tests.support.cluster import Cluster

TASKS, SECONDS = 8, 10


def cluster(plain):
    # A virtualenv of its own, so that the other figures are of chit without the extra.
    bench = Bench(plain.folder / "with-dask", plain.random.getrandbits(32))
    bench.install("[cluster]")
    yield Figure(
        f"A batch of {TASKS} tasks that each wait {SECONDS} s, on four workers",
        "the same on one worker",
        seconds_on(bench, 4),
        seconds_on(bench, 1),
        0.285,  # 3.5 times as fast.
    )


def seconds_on(bench, workers):
    """From the confirmation to the last branch. No worker has the base commit beforehand."""
    tasks = [task(number, f"sleep {SECONDS}") for number in range(TASKS)]
    root = bench.project({"batch.json": {"max_parallel": 4, "tasks": tasks}}, edit=edit())
    folder, dask = bench.folder / f"cluster-{workers}", bench.chit.with_name("dask")
    with closing(Cluster(folder, bench.env, dask)) as dask_cluster:
        dask_cluster.add_workers(*map(str, range(workers)))
        start = f"batch start batch.json --cluster {dask_cluster.address}"
        confirm = bench.command(
            root, f"{start} --confirm {bench.json(root, start)['approvalHash']}"
        )
        seconds = timed(confirm) + timed(bench.command(root, "batch drive"))
    changed = bench.run("git", "log", "--format=", "--name-only", "--branches", "^main", cwd=root)
    assert sorted(changed.split()) == sorted(each["id"] for each in tasks)
    return seconds

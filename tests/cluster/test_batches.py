import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.jobs import (
    EDIT,
    asked,
    await_call,
    branches,
    held,
    makes,
    release,
    statuses,
    task,
)
from tests.support.project import Project, eventually, strays, write_files
from tests.support.routines import check, routine, write

pytestmark = pytest.mark.slow

TWO_CALLS = routine(
    write("first", "{{ inputs.task }}"),
    write("second", "Make <later>. {{ steps.first.output }}"),
    check("test -e a.txt"),
    input="task",
)


def dry_run(project, address, code=0, **options):
    cluster = ["--cluster", address] if address else []
    return project.chit("batch", "start", "batch.json", *cluster, "--json", code=code, **options)


def launch(project, address, *tasks, env=None):
    if tasks:
        project.commit({"batch.json": {"max_parallel": 3, "tasks": tasks}})
    shown = dry_run(project, address, env=env)
    confirm = ("--confirm", shown.json["approvalHash"])
    return project.chit(*shown.args, *confirm, env=env).json["batch_id"]


def drive(project, code=0):
    project.chit("batch", "drive", "--timeout", "60", code=code)
    id = project.chit("batch", "list", "--json").json[0]["batch_id"]
    return project.chit("status", id, "--json").json


def receipt(project, view):
    return project.chit("trace", view["tasks"][0]["run_id"], "--json").json


def home_of_last_call(project):
    return Path(project.calls()[-1]["env"]["HOME"])


def await_step(project, id, step):
    def phase():
        view = project.chit("status", id, "--json").json
        return view["tasks"][0].get("activity", {}).get("phase")

    await_call(project, "later")
    eventually(lambda: phase() == step)


def agents_alive():
    return [p for p in strays() if any(".go" in word for word in p.cmdline())]


def test_two_workers_that_cannot_see_the_checkout_give_the_local_branches(
    project, cluster, programs
):
    hide = ("bwrap", "--dev-bind", "/", "/", "--die-with-parent")
    hide += ("--tmpfs", str(project.root), "--tmpfs", str(Path.home() / ".local"))
    (Path.home() / ".local").mkdir(exist_ok=True)
    cluster.add_workers("one", "two", prefix=hide)
    shell = "printf '\\0\\377' > b.bin; chmod +x b.txt; ln -s b.txt b.link"
    long = "word" * 5000
    rules = [makes("a", delay=1, text=long), makes("b", shell=shell, delay=1)]
    seen = Path(os.environ["FAKE_AGENT"], "seen")
    rules += [makes("c", shell="rm README.md"), makes("d", shell=f"ls -A {project.root} > {seen}")]
    tasks = [task("a"), task("b", claimedPaths=["b.*"]), task("d", dependencies=["a"])]
    tasks.append(task("c", claimedPaths=["c.txt", "README.md"]))

    def outcome(view):
        return [project.git("log", "--format=%T %P %s", t["branch"]) for t in view["tasks"]]

    project.script(*rules)
    launch(project, None, *tasks)
    local = outcome(drive(project))
    assert seen.read_text()
    project.script(*rules)
    launch(project, cluster.address, env={"PATH": str(programs)})  # No agent CLI is needed here.
    view = drive(project)
    assert outcome(view) == local and not seen.read_text()
    assert view["cluster"] == cluster.address and view["usage"]["calls"] == 4
    assert {Path(call["env"]["HOME"]) for call in project.calls()} == set(cluster.workers)
    run = view["tasks"][0]["run_id"]
    assert [path.read_text() for path in project.root.glob(f".chit/runs/{run}/texts/*")] == [long]
    assert not project.read(".chit/workers.log")
    project.git("fsck", "--strict")
    for home in cluster.workers:
        eventually(lambda home=home: not list(home.glob(".cache/chit/cluster/*/*/*/.chit/runs/*")))


def test_a_shallow_clones_base_is_sent_once_to_a_worker(project, cluster, tmp_path):
    cluster.add_workers("one", threads=3)
    project.commit({"batch.json": {"max_parallel": 3, "tasks": [*map(task, "abcd")]}})
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    clone.script(*(makes(id, shell=f"git log --oneline | wc -l > {id}.txt") for id in "abcd"))
    trace = {"GIT_TRACE": str(tmp_path / "git.log")}
    id = launch(clone, cluster.address, env=trace)
    clone.chit("batch", "drive", env=trace)
    assert (tmp_path / "git.log").read_text().count("git bundle create") == 1
    assert clone.git("show", f"chit-batch/{id}/d:d.txt").strip() == "2"


def test_a_killed_worker_costs_one_attempt_and_a_second_fails_the_task(project, cluster):
    project.config(edit=TWO_CALLS)
    cluster.add_workers("one", "two")
    project.script(makes("a"), held("later"))
    id = launch(project, cluster.address, task("a", claimedPaths=["*.txt"]))
    await_call(project, "later")
    cluster.workers[home_of_last_call(project)].kill()
    eventually(lambda: asked(project) == ["a", "later", "later"])
    cluster.workers[home_of_last_call(project)].kill()  # And none is left.
    view = drive(project, code=1)
    assert "was lost, on the retry too" in view["tasks"][0]["error"] and not branches(project)
    assert "has no workers" in project.chit("resume", id, code=1).stderr
    eventually(lambda: not agents_alive())
    cluster.add_workers("three")
    release("later")
    project.chit("resume", id)
    assert asked(project) == ["a", *["later"] * 3]
    assert project.git("show", f"chit-batch/{id}/a:a.txt") == "a"
    assert receipt(project, view)["usage"]["calls"] == 4


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_the_retry_is_in_the_receipt_and_other_tasks_are_unharmed(project, cluster, ending):
    cluster.add_workers("one", "two")
    project.script(held("a"), held("b"))
    launch(project, cluster.address, task("a"), task("b"))
    eventually(lambda: len(asked(project)) == 2)
    home = Path(project.calls()[asked(project).index("a")]["env"]["HOME"])
    getattr(cluster.workers[home], ending)()
    cluster.workers[home].wait()
    release("a")
    release("b")
    view = drive(project)
    assert sorted(asked(project)) == ["a", "a", "b"] and len(branches(project)) == 2
    shown = receipt(project, view)
    assert sum("Retried once" in note for note in shown["notes"]) == 1
    assert shown["usage"]["calls"] == 2


def test_a_killed_drive_loses_nothing(project, cluster):
    cluster.add_workers("one", "two")
    project.script(makes("a"), held("b"), makes("c"))
    after = {"dependencies": ["a"]}, {"dependencies": ["b"]}
    launch(project, cluster.address, task("a"), task("b", **after[0]), task("c", **after[1]))
    with project.spawn("batch", "drive") as first:
        await_call(project, "b")
        first.kill()
    release("b")
    eventually(lambda: not list(project.root.glob(".chit/unfinished/*")))
    assert drive(project)["status"] == "ready_for_review" and asked(project) == [*"abc"]


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_stop_ends_the_call_on_the_worker_and_resume_repeats_no_finished_one(
    project, cluster, force
):
    project.config(edit=TWO_CALLS)
    cluster.add_workers("one")
    project.script(makes("a"), held("later"))
    id = launch(project, cluster.address, task("a", claimedPaths=["*.txt"]))
    await_step(project, id, "second")
    assert project.chit("stop", id, *force, "--json").json["status"] == "cancelled"
    eventually(lambda: not agents_alive(), seconds=10)
    assert all(worker.poll() is None for worker in cluster.workers.values())
    release("later")
    assert statuses(project.chit("resume", id, "--json").json) == {"a": "review_ready"}
    assert asked(project) == ["a", "later", "later"]


def test_a_lost_scheduler_fails_the_task_and_ends_its_call(project, cluster):
    cluster.add_workers("one")
    project.script(held("a"))
    launch(project, cluster.address, task("a"))
    await_call(project, "a")
    cluster.scheduler.kill()
    assert "cannot be reached" in drive(project, code=1)["tasks"][0]["error"]
    eventually(lambda: not agents_alive())
    refused = dry_run(project, cluster.address, code=1)
    assert f"scheduler at {cluster.address} cannot be reached" in refused.text


def test_a_worker_that_could_not_run_a_task_is_named_before_any_call(
    project, cluster, programs, tmp_path
):
    project.commit({"batch.json": {"tasks": [task("a")]}})
    write_files(tmp_path, {"old/chit-0.0.1.dist-info/METADATA": "Name: chit\nVersion: 0.0.1\n"})
    bare = tmp_path / "bare"  # Every package but chit.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    (packages,) = Path(sys.prefix).glob("lib/*/site-packages")
    for path in packages.iterdir():
        if "chit" not in path.name:
            (bare / path.relative_to(sys.prefix)).symlink_to(path)
    cases = {
        "chit is not installed": {"prefix": [bare / "bin/python"]},
        "chit is 0.0.1, and here it is": {"env": {"PYTHONPATH": str(tmp_path / "old")}},
        "needs `claude`, which is not on the PATH": {"env": {"PATH": str(programs)}},
    }
    cluster.add_workers("good")
    for number, (expected, how) in enumerate(cases.items()):
        cluster.add_workers(str(number), **how)
        refused = dry_run(project, cluster.address, code=1).text
        assert expected in refused and "on the worker tcp://127.0.0.1:" in refused
        cluster.workers[cluster.folder / str(number)].kill()
    assert not project.calls() and not (project.root / ".chit/runs").exists()


def test_env_values_are_the_workers_own_and_the_address_is_approved(project, cluster):
    def config(value):
        return {"profiles": {"keyed": {"adapter": "claude", "env": {"THE_KEY": value}}}}

    project.global_config(config("the-callers"))
    agents = {name: agent | {"profile": "keyed"} for name, agent in EDIT["agents"].items()}
    project.config(edit=EDIT | {"agents": agents})
    project.commit({"batch.json": {"tasks": [task("a")]}})
    cluster.add_workers("one")
    assert "env values keyed.THE_KEY" in dry_run(project, cluster.address, code=1).text
    write_files(cluster.folder / "one", {".config/chit/config.json": config("the-workers")})
    hash = dry_run(project, None).json["approvalHash"]
    start = ("batch", "start", "batch.json", "--cluster", cluster.address)
    refused = project.chit(*start, "--confirm", hash, code=1)
    assert f"cluster: None -> {cluster.address}" in refused.stderr
    assert cluster.address in project.chit(*start).stdout.partition("-----")[0]
    project.script(makes("a"))
    launch(project, cluster.address)
    drive(project)
    assert [call["env"]["THE_KEY"] for call in project.calls()] == ["the-workers"]


def test_tls_comes_from_dasks_own_settings(project, tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=chit"
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    own = {"key": str(key), "cert": str(cert)}
    tls = {"ca-file": str(cert), "scheduler": own, "worker": own, "client": own}
    settings = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    write_files(tmp_path, {"dask/tls.json": settings})
    env = {"DASK_CONFIG": str(tmp_path / "dask")}
    project.config(edit=EDIT)
    project.script(makes("a"))
    with closing(Cluster(tmp_path / "cluster", os.environ | env, protocol="tls")) as cluster:
        cluster.add_workers("one")
        launch(project, cluster.address, task("a"), env=env)
        assert drive(project)["cluster"].startswith("tls://") and len(branches(project)) == 1
        assert "TLS settings" in dry_run(project, cluster.address, code=1).text

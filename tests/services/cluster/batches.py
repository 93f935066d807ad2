"""Batches on a cluster, through the real command."""

from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.jobs import await_call
from tests.support.project import eventually, strays
from tests.support.routines import check, routine, write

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
    alive = []
    for process in strays():
        with suppress(psutil.Error):  # It has just ended.
            if any(".go" in word for word in process.cmdline()):
                alive.append(process)
    return alive

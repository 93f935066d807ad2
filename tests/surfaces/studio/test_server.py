"""Studio's server, through the calls that its page makes."""

import json
import re
import socket
from pathlib import Path
from typing import get_args

import psutil
import pytest

from chit.compiler.compile import Compiler
from chit.runtime.record.events import Decision, Status
from chit.services.jobs.policy import POLICIES
from chit.surfaces.formats.config import config_json
from chit.surfaces.studio import topology
from chit.views.config import ConfigView
from tests.support.project import REPOSITORY, eventually
from tests.support.routines import AGENTS, APPROVED, PASS, check, loop, read, review, routine, write
from tests.surfaces.studio.driver import (
    MARKUP,
    copy_run,
    held_until,
    implement,
    launch,
    studio_in,
    task,
)

STATIC = REPOSITORY / "chit/surfaces/studio/static"


def test_it_listens_on_loopback_alone(project):
    with studio_in(project, fresh=True) as studio:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#token=[\w-]{32}", studio.url)
        listening = psutil.Process(studio.process.pid).net_connections()
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


def test_data_needs_the_token_and_a_local_host(project):
    with studio_in(project) as studio:
        for path in ("runs", "runs/last", "decide/last", "config", "plans", "unknown"):
            for given in (None, "Bearer wrong", "Bearer \xe9"):
                assert studio.request(f"/api/{path}", Authorization=given).status == 401
        assert studio.request(f"/api/runs?token={studio.token}", Authorization=None).status == 401
        for host in ("studio.test", f"localhost.studio.test:{studio.port}"):
            assert {studio.request(path, Host=host).status for path in ("/", "/api/runs")} == {403}
        assert studio.request("/api/runs", Host="localhost:9000").status == 200


def test_the_page_needs_no_token_and_no_other_file_is_served(project):
    with studio_in(project) as studio:
        for name in ["", *(path.name for path in STATIC.iterdir() if path.suffix != ".html")]:
            response = studio.request(f"/{name}", Authorization=None)
            assert response.status == 200 and studio.token not in response.text
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            assert response.headers["Referrer-Policy"] == "no-referrer"
        for path in ("/../app.py", "/%2e%2e/app.py", "/static/../app.py"):
            assert studio.request(path).status == 404
    assert not (project.root / ".chit").exists()


def test_a_project_with_no_runs_is_shown_and_left_as_it_is(project):
    with studio_in(project) as studio:
        assert studio.get("runs")["past"] == []
        assert "no runs" in studio.get("runs/last", 409)["message"]
        assert "whole number" in studio.get("runs", 400, **{"from": "-1"})["message"]
    assert not (project.root / ".chit").exists()


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            f"cannot listen on port {port}" in project.chit("studio", "--port", port, code=1).text
        )


@pytest.fixture
def run_id(project):
    """Of a run that converged at its second try."""
    project.script(*implement(project))
    return project.chit("run", "implement", "--input", "task=a \u202e b", "--json").json["runId"]


def test_a_finished_run_and_its_timeline(project, run_id):
    with studio_in(project) as studio:
        run = studio.get(f"runs/{run_id}")
        assert (run["status"], run["iterations"], run["files"]) == ("converged", 2, 1)
        assert run["cost"].endswith("$0.02 + 2 calls of unknown cost")
        assert [*studio.offers(run_id)] == ["Apply", "Take as a branch", "Revise", "Dismiss"]

        steps = studio.get(f"runs/{run_id}/steps")
        rows = {row["key"]: row for row in steps["rows"]}
        assert [rows[f"={n}"]["decision"] for n in (1, 2)] == ["continue", "converged"]
        assert rows["build@2"]["bar"][0] == 0
        assert rows["build@2"]["bar"][1] <= rows["review@2"]["bar"][0]
        assert (rows["build@1"]["price"], rows["review@1"]["price"]) == ("$0.01", "unknown")
        assert steps["states"]["review"] == {"key": "review@2", "status": "ok"}
        earlier = studio.get(f"runs/{run_id}/steps", step="build@1")["states"]
        assert (earlier["review"]["status"], earlier["/"]["status"]) == ("unmet", "continue")


def test_a_step_shows_its_prompt_its_output_and_what_it_decided(project, run_id):
    with studio_in(project) as studio:
        build = studio.get(f"runs/{run_id}/step", step="build@1")
        assert build["output"] == {"text": MARKUP}
        assert "BUILD a \\u202e b" in build["prompt"]["text"]
        refusal = studio.get(f"runs/{run_id}/step", step="review@1")
        assert "review.passed is false" in refusal["signals"][0]["seen"]
        assert refusal["isPatchTree"] is False
        assert studio.get(f"runs/{run_id}/step", step="review@2")["isPatchTree"]
        assert "no step" in studio.get(f"runs/{run_id}/step", 409, step="review@3")["message"]


def test_damaged_runs_are_listed_among_the_rest_a_page_at_a_time(project, run_id):
    with studio_in(project) as studio:
        copies = copy_run(project, run_id, 60)
        assert {row["status"] for row in studio.get("runs")["past"]} == {"converged"}
        lines = project.read(f".chit/runs/{run_id}/journal.jsonl").splitlines(keepends=True)
        damaged = [
            "{}\n",
            "".join(lines) + "not JSON\n",
            "".join(line for line in lines if "step-started" not in line),
        ]
        for copy, journal in zip(reversed(copies), damaged, strict=False):
            project.write({f".chit/runs/{copy}/journal.jsonl": journal})
            assert "journal.jsonl" in studio.get(f"runs/{copy}", 409)["message"]
        first = studio.get("runs")
        assert [row["status"] for row in first["past"][:4]] == [*["damaged"] * 3, "converged"]
        second = studio.get("runs", **{"from": first["after"]})
        assert [row["runId"] for row in first["past"] + second["past"]] == [*copies[::-1], run_id]
        assert (second["before"], second["after"]) == (0, None)
        assert "program.json" in studio.get(f"runs/{copies[0]}/program", 409)["message"]
        assert studio.get(f"runs/{copies[0]}/patch")["files"][0]["path"] == "a.html"


def test_a_run_that_dies_while_watched_is_interrupted_at_an_unknown_cost(project):
    project.config(think=routine(read("think")))
    project.script({"shell": held_until("never")})
    with project.fork("run", "think") as run, studio_in(project) as studio:
        try:
            eventually(project.calls)
            assert studio.get("runs/last")["status"] == "running"
        finally:
            run.kill()
        eventually(lambda: studio.get("runs/last")["status"] == "interrupted")
        assert studio.get("runs/last")["cost"] == "1 call, cost unknown"
        assert studio.get("runs")["live"] == []


def test_a_plan_at_its_gate_is_shown_and_left_as_it_is(project):
    project.script(*implement(project)[2:])
    steps = [task("second", dependsOn=["first"]), task("first")]
    id = launch(project, "plan", {"schema": 1, "title": "Two steps", "steps": steps})
    project.write({".chit/jobs/torn/state.json": "{"})

    def files():
        return {path: path.stat().st_mtime_ns for path in project.root.glob(".chit/**/*.json*")}

    before = files()
    with studio_in(project) as studio:
        plans = studio.get("plans")
        assert [(job["id"], job["status"]) for job in plans["jobs"]] == [(id, "ready_for_apply")]
        assert "damaged" in plans["damage"][0]["message"]
        assert studio.get("batches")["jobs"] == []
        plan = studio.get(f"jobs/{id}")
        assert [node["id"] for node in plan["graph"]["nodes"]] == ["first", "second"]
        assert [each["status"] for each in plan["tasks"]] == ["at_gate", "pending"]
        assert [*studio.offers(id)] == ["Dismiss", "Commit first", "Send first back"]
        run = studio.get(f"runs/{plan['states']['first']['key']}")
        assert (run["partOf"], run["digest"]) == (id, plan["tasks"][0]["digest"])
    assert files() == before


def test_a_batch_that_nobody_drives_waits_for_a_person(project):
    project.script(*implement(project)[2:])
    id = launch(project, "batch", {"tasks": [task("a", claimedPaths=["a.html"])]}, drive=False)
    with studio_in(project) as studio:

        def standing():
            (job,) = studio.get("batches")["jobs"]
            return job["status"], job["group"]

        eventually(lambda: standing() == ("needs_driving", "Waiting for you"))
        assert studio.get(f"jobs/{id}")["tasks"][0]["status"] == "needs_driving"
        project.chit("batch", "drive")
        assert standing() == ("ready_for_review", "Waiting for you")
        project.git("merge", f"chit-batch/{id}/a")
        assert studio.get(f"jobs/{id}")["tasks"][0]["merged"]
        assert standing() == ("ready_for_review", "Past")
        project.chit("cleanup", id)
        assert standing() == ("cleaned_up", "Past")
        assert "key" not in studio.get(f"jobs/{id}")["states"]["a"]


def test_a_patch_is_shown_with_all_that_speaks_against_it(project):
    project.commit({"a": "old\n"})
    project.config(r=loop(write(), review(), check("exit 3"), until=APPROVED))
    project.script({"match": "BUILD", "write": {"a": 'x = "\u200f" * 100\n', "b\nc": ""}}, PASS)
    project.chit("run", "r")
    with studio_in(project) as studio:
        notice, note = studio.get("runs/last")["notices"]
        assert "fails on the base too" in note["message"]
        assert notice["tone"] == "warn" and notice["message"].endswith("`until`: exit 3")
        page = studio.get("runs/last/patch")
        assert [each["path"] for each in page["files"]] == ["a", "b\\nc"]
        assert page["sections"][0]["lines"][-1]["text"] == 'x = "\\u200f" * 100'
        project.write({"a": "mine\n"})
        assert studio.get("runs/last/next")["offers"][0]["why"] == "its patch conflicts"
        project.write({"a": "old\n"})
        project.git("apply", *project.root.glob(".chit/runs/*/changes.patch"))
        assert studio.get("runs/last/next")["applied"]
        assert studio.waiting() == []


def test_no_answer_holds_an_env_value(project):
    project.global_config({"profiles": {"keyed": {"adapter": "claude", "env": {"KEY": "s3cret"}}}})
    agents = {"writer": AGENTS["writer"] | {"profile": "keyed"}}
    project.config(r=routine(write()) | {"agents": agents})
    project.script({"write": {"a": "a"}})
    project.chit("run", "r")
    views = ["", "/details", "/output", "/steps", "/step", "/patch", "/next", "/program"]
    with studio_in(project) as studio:
        paths = ["config", "runs", "waiting", "stats", "routines", "routines/r"]
        paths += [f"runs/last{view}" for view in views]
        answers = json.dumps([studio.get(path, step="build@1") for path in paths])
    assert '"KEY"' in answers and "s3cret" not in answers
    with studio_in(project, "--no-global") as studio:
        assert "global" not in [layer["name"] for layer in studio.get("config")["layers"]]


def test_every_status_has_a_tone():
    statuses = {*get_args(Status), *get_args(Decision)}
    statuses |= {
        word for each in POLICIES.values() for word in (*each.words.values(), each.finished)
    }
    tones = (STATIC / "parts.js").read_text().partition("const TONES")[2].partition("};")[0]
    assert statuses - set(re.findall(r'"([\w-]+)"', tones)) == set()


def test_pages_of_a_patch_add_up_to_the_change(project):
    old = [f"line {n}" for n in range(1, 3001)]
    new = [f"++ changed {n}" if n % 3 == 0 else line for n, line in enumerate(old)]
    project.commit({"long.txt": "\n".join(old) + "\n", "link": "a file\n", "gone": "x\n"})
    files = {"long.txt": "\n".join(new) + "\n", "wide é.txt": "w" * 5000, "crlf": "a\r\n"}
    files |= {f"many/{n}": "diff --git a/x b/x\n" for n in range(110)}
    shell = r"rm gone link; ln -s long.txt link; printf '\0\1' > binary"
    project.config(edit=routine(write()))
    project.script({"write": files, "shell": shell, "text": "r" * 150_000})
    project.chit("run", "edit")
    with studio_in(project) as studio:
        lines, at, pages = {}, "0", 0
        while at:
            page = studio.get("runs/last/patch", at=at)
            assert sum(len(section["lines"]) for section in page["sections"]) <= 1000
            for section in page["sections"]:
                lines.setdefault(section["path"], []).extend(section["lines"])
            at, pages = page["after"], pages + 1
        assert pages > 4 and lines.keys() == {*files, "gone", "link", "binary"}
        for side, text in (("old", old), ("new", new)):
            shown = [(line[side], line["text"]) for line in lines["long.txt"] if line.get(side)]
            assert shown == list(enumerate(text, 1))
        assert lines["binary"] == [{"kind": "remark", "text": "A binary file"}]
        assert [line["text"] for line in lines["link"] if "old" in line] == ["a file", "long.txt"]
        assert {"kind": "remark", "text": "new file mode 120000"} in lines["link"]
        assert lines["wide é.txt"][1]["text"].endswith("w ... and 3,001 more bytes")
        assert lines["crlf"][1]["text"] == "a\N{SYMBOL FOR CARRIAGE RETURN}"
        later = studio.get("runs/last/patch", at=studio.get("runs/last/patch")["filesAfter"])
        assert later["files"][-1]["path"] == "wide é.txt"

        reply = studio.get("runs/last/step", step="build@1")["output"]
        assert len(reply["text"]) == 100_000
        assert Path(reply["cut"].partition(" is in ")[2]).read_text() == "r" * 150_000


def test_a_nested_routine_is_a_node_that_holds_a_graph(project):
    fix = loop(write(prompt="{{ steps.review.output }}"), review(), check("true"))
    project.config(fix=fix, ship=routine(read("plan"), {"id": "work", "routine": "fix"}))
    graph = topology.describe(Compiler(project.root).compile("ship").runnable())["graph"]

    def edges(graph):
        names = {node["id"]: node.get("path", node["title"]) for node in graph["nodes"]}
        return {(names[e["tail"]], names[e["head"]], e["line"]) for e in graph["edges"]}

    assert ("plan", "work", "order") in edges(graph)
    assert edges(graph["nodes"][1]["graph"]) == {
        ("work/build", "work/review", "data"),
        ("work/build", "work/verify", "order"),
        ("work/review", "work/build", "previous"),
        ("work/review", "work/", "data"),
        ("work/verify", "work/", "data"),
        ("work/", "work/build", "again"),
    }


def test_the_config_shows_layers_and_env_names_but_no_values(project):
    keyed = {"adapter": "claude", "env": {"KEY": "s3cret"}}
    profiles = {"codex": keyed, "keyed": keyed, "broken": keyed | {"env": {"KEY": ["s3cret"]}}}
    profiles["local"] = {"adapter": "command", "command": ["llm", "--key", "s3cret"]}
    project.global_config({"profiles": profiles, "roles": {"bad": 3}, "recipes": {"good": 4}})
    project.config(good=routine(read("a")), bad=routine(read("a", "{{ steps.b.output }}")))
    view = config_json(ConfigView(Compiler(project.root)))
    assert "s3cret" not in json.dumps(view)
    assert [layer["name"] for layer in view["layers"]] == ["built-in", "global", "repo"]
    entries = {f"{entry['section']}.{entry['id']}": entry for entry in view["entries"]}
    assert entries["profiles.keyed"]["settings"] == {"adapter": "claude", "env": ["KEY"]}
    codex = entries["profiles.codex"]
    assert [each["layer"] for each in (codex, *codex["replaces"])] == ["repo", "global"]
    faulty = {name for name, entry in entries.items() if entry["errors"]}
    assert faulty == {"profiles.broken", "roles.bad", "routines.bad"}
    assert entries["recipes.good"]["summary"] == "hidden by the routine with this id"
    assert "unknown-step" in [each["rule"] for each in view["diagnostics"]]

    project.write({"chit.config.json": '{"routines": '})
    assert "chit.config.json" in [
        d["file"] for d in config_json(ConfigView(Compiler(project.root)))["diagnostics"]
    ]

"""What chit answers about a run, in each state that one can be in."""

import json
import signal
from urllib.parse import urlencode

import pytest

from tests.released import sample
from tests.released.place import WAIT
from tests.released.sample import makes
from tests.support.project import eventually

READ = {"type": "tool_use", "id": "1", "name": "Read", "input": {"file_path": "old.txt"}}
READING = json.dumps({"type": "assistant", "message": {"content": [READ]}})
# The fake prints only when it ends, so this goes around it to its stdout.
ACTIVE = f"echo '{READING}' > /proc/$PPID/fd/1; {WAIT}"
LIMIT = {"status": 429, "message": "Claude AI usage limit reached|4102444800"}


def glance(tour, id):
    """The servers' views of a run, which cost far less than a command."""
    tour.tool("status", run_id=id)
    tour.api(f"runs/{id}")
    tour.api(f"runs/{id}/next")


def keep_detached(tour, id):
    """Ctrl-C ends the following, and the last two lines say that the run goes on."""
    with tour.place.fork("wait", id, "--json", "--follow") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        lines = list(map(json.loads, process.stdout))
    answer = {"exit": process.returncode, "stdout": lines[-2:]}
    tour.keep(f"chit wait {id} --json --follow", answer)


@pytest.mark.slow
def test_runs_that_end(touring):
    tour = touring("runs-ended")
    place = tour.place
    place.begin(sample.FILES)

    tour.state = "no runs"
    tour.cli("result --json")
    tour.cli("wait run-none --json")
    tour.tool("status")
    tour.tool("status", run_id="run-none")
    tour.api("runs")
    tour.api("runs/run-none")
    tour.api("runs?from=x")

    tour.state = "converged"
    place.script(
        makes("a", {"a.txt": "broken\n"}, times=1),
        makes("a", {"a.txt": "a\n", "old.txt": "one\n2\n"}),
        {"match": "REVIEW", "times": 1, "text": "Not JSON."},
        {"match": "REVIEW", "times": 1, "json": {"passed": False}},
        sample.PASS,
    )
    tour.cli("run implement <a> --scope work --json", id="run-loop")
    tour.cli("trace run-loop --json")
    tour.cli("wait run-loop --json --follow")
    glance(tour, "run-loop")
    tour.tool("trace", run_id="run-loop")
    tour.tool("wait", run_id="run-loop")
    tour.tool("apply", run_id="run-loop")
    tour.tool("cancel", run_id="run-loop")
    tour.tool("cleanup", run_id="run-loop")
    for view in ("details", "output", "steps", "patch", "program"):
        tour.api(f"runs/run-loop/{view}")
    for step in ("verify@1", "review@1", "build@2", "none@1"):
        tour.api(f"runs/run-loop/step?step={step}")
    tour.api(
        f"diff?{urlencode(tour.studio.request('GET', '/api/runs/run-loop')['body']['change'])}"
    )
    tour.api("waiting")
    tour.api("runs?q=a&status=succeeded")

    tour.state = "in conflict"
    place.write({"a.txt": "mine\n"})
    tour.tool("apply", run_id="run-loop")
    tour.tool("apply", run_id="run-loop", confirm=True)
    tour.api("runs/run-loop/next")
    (place.root / "a.txt").unlink()

    tour.state = "applied"
    tour.cli("apply run-loop --json")
    tour.cli("status run-loop --json")
    glance(tour, "run-loop")
    place.commit()

    tour.state = "flagged and stranded"
    place.script(makes("b", {".envrc": "\n", "notes.log": "Work.\n"}))
    tour.cli("run edit <b> --auto-apply --json", id="run-wary")
    glance(tour, "run-wary")
    tour.tool("apply", run_id="run-wary", branch="wary", confirm=True)
    tour.api("runs/run-wary/details")

    tour.state = "against its policy"
    place.script(makes("c", {"README.md": "Changed.\n"}), sample.PASS)
    tour.cli("run implement <c> --max-iterations 1 --json", id="run-policy")
    glance(tour, "run-policy")
    tour.cli("apply run-policy --branch policy --json")
    tour.tool("trace", run_id="run-policy", full=True)

    tour.state = "out of iterations"
    place.script(makes("d", {"d.txt": "broken\n"}))
    tour.cli("run tested <d> --json", id="run-red")
    glance(tour, "run-red")

    tour.state = "rehearsed"
    place.write({"../replies.json": {"look": "~" * 100_001}})
    tour.cli("run explain x --replies ../replies.json --json", id="run-dry")
    tour.cli("trace run-dry --json")
    tour.tool("status", run_id="run-dry")
    tour.api("runs/run-dry/output")
    tour.api("runs/run-dry/patch")

    tour.state = "failed"
    place.script({"status": 401, "message": "Not logged in."})
    tour.cli("run explain x --json", id="run-out")
    glance(tour, "run-out")
    tour.tool("trace", run_id="run-out")
    tour.tool("apply", run_id="run-out")
    tour.api("runs/run-out/step?step=look@1")

    tour.state = "unverified"
    unchecked = {"cli": "codex", "text": '```json\n{"verdict": "proceed"}\n```'}
    place.script(makes("e"), unchecked)
    tour.cli("converge <e> --scope solo --json", id="run-built-in")
    glance(tour, "run-built-in")

    tour.state = "many"
    tour.cli("runs --limit 3 --json")
    tour.tool("status", recent_limit=2)
    tour.api("runs?from=6")
    tour.cli("cleanup run-red --dry-run --json")
    tour.tool("cleanup", run_id="run-red", discard=True, confirm=True)

    tour.state = "damaged"
    place.write({".chit/runs/run-built-in/journal.jsonl": "Not an event.\n"})
    tour.tool("status", recent_limit=1)
    tour.api("runs")


@pytest.mark.slow
def test_runs_that_wait(touring):
    tour = touring("runs-waiting")
    place = tour.place
    place.begin(sample.FILES)

    tour.state = "running"
    place.script(makes("a", shell=ACTIVE))
    with tour.launching():
        tour.cli("run edit <a> --background --json", id="run-live")
    steps = "/api/runs/run-live/steps"
    eventually(lambda: "activity" in tour.studio.request("GET", steps)["body"]["rows"][0])
    tour.cli("ps --json")
    keep_detached(tour, "run-live")
    glance(tour, "run-live")
    tour.tool("status")
    tour.tool("wait", run_id="run-live", timeout_ms=1)
    tour.tool("resume", run_id="run-live")
    tour.api("runs")
    tour.api("runs/run-live/steps")

    tour.state = "cancelled"
    tour.decide("run-live", "Stop run")
    tour.cli("wait run-live --json")
    glance(tour, "run-live")

    tour.state = "killed"
    place.script(makes("a"))
    with tour.launching():
        tour.tool("resume", run_id="run-live")
    tour.cli("stop run-live --force --json")
    tour.tool("wait", run_id="run-live")
    tour.cli("status run-live --json")
    glance(tour, "run-live")
    place.release()

    tour.state = "at a question"
    place.script(makes("b"), sample.DOCS)
    tour.cli("run consult <b> --max-cost-usd 0.005 --json", id="run-ask")
    glance(tour, "run-ask")

    tour.state = "out of budget"
    tour.cli("resume run-ask --answer Bee --json")
    glance(tour, "run-ask")
    tour.tool("cancel", run_id="run-ask")

    tour.state = "at a usage limit"
    place.script(LIMIT)
    tour.cli("run edit <c> --json", id="run-limit")
    glance(tour, "run-limit")

    tour.state = "waiting for a reset"
    place.chit("resume", "run-limit", "--wait", "--background")
    eventually(lambda: "pause" in tour.mcp.call("chit_status", {"run_id": "run-limit"})["result"])
    tour.cli("status run-limit --json")
    tour.tool("cancel", run_id="run-limit")

    tour.state = "a loop, stepped"
    place.script(makes("d"), sample.PROCEED, sample.LOOK)
    id = tour.tool("start", recipe="vetted", task="<d>")["run_id"]
    tour.tool("wait", run_id=id)
    tour.tool("next", run_id=id)
    tour.tool("trace", run_id=id, full=True)
    tour.tool("apply", run_id=id, confirm=True)
    tour.api(f"runs/{id}")

    tour.state = "a routine, stepped"
    id = tour.tool("start", recipe="explain", inputs={"topic": "x"})["run_id"]
    tour.tool("next", run_id=id, step_id="look")
    tour.tool("next", run_id=id)

    tour.state = "in the background"
    with tour.launching():
        id = tour.tool("start", task="<d>", mode="background")["run_id"]
    place.release()
    tour.tool("wait", run_id=id)

    tour.state = "with a wide change"
    place.script(makes("wide", {f"many/{n:03}": "" for n in range(101)}))
    id = tour.mcp.call("chit_start", {"recipe": "edit", "task": "<wide>"})["result"]["run_id"]
    tour.tool("next", run_id=id)
    tour.tool("apply", run_id=id)

    tour.state = "from another folder"
    place.git("worktree", "add", "-q", "../other")
    id = tour.tool("start", recipe="explain", task="x", cwd="../other")["run_id"]
    tour.tool("status", run_id=id)

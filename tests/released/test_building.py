"""What chit answers about follow-ups, totals and a merged batch."""

from tests.released import sample
from tests.released.sample import makes
from tests.support.forks import attempts
from tests.support.jobs import EDIT
from tests.support.routines import routine


def test_building_on_runs(touring):
    tour = touring("building")
    place = tour.place
    tasks = [sample.task("c"), sample.task("d")]
    place.begin(sample.FILES | {"batch.json": sample.BATCH | {"tasks": tasks}})
    place.script(*(makes(id) for id in "dcba"), sample.PASS)

    tour.state = "followed up"
    place.chit("run", "edit", "<a>", env={"CHIT_RUN_ID": "run-first"})
    tour.cli("revise run-first <b> --json", id="run-second")
    tour.cli("run edit --reuse run-first --json", id="run-again")
    tour.cli("trace run-second --replies")
    tour.cli("stats --json")
    tour.api("stats")
    with tour.launching():
        id = tour.tool("revise", run_id="run-second", text="<c>")["run_id"]
    place.release()
    place.chit("wait", id)

    tour.state = "merged"
    hash = place.chit("batch", "start", "batch.json", "--json").json["approvalHash"]
    place.chit("batch", "start", "batch.json", "--confirm", hash)
    place.chit("wait", "sweep")
    merged = tour.cli("batch merge sweep --check true --json")
    tour.ids.named |= {task["commit"]: f"<commit of {task['id']}>" for task in merged["tasks"]}
    tour.tool("batch_merge", batch_id="sweep")

    tour.state = "forked"
    place.config(edit=EDIT, tries=routine(attempts([{}], routine="edit", inputs={"task": "<a>"})))
    place.script(makes("a", write={"tried.txt": "a\n"}))
    place.chit("run", "tries", env={"CHIT_RUN_ID": "run-tries"})
    tour.api("runs/run-tries/fork?fork=fix@1")

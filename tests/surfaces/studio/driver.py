"""The real `chit studio`, and a way to call it as its page does."""

import json
import secrets
import signal
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from tests.support import jobs
from tests.support.project import eventually
from tests.support.routines import check, loop, review, write

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script><b>bold</b>'


class Studio:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        assert self.url, process.stderr.read()
        self.port = urlsplit(self.url).port
        self.token = self.url.partition("#token=")[2]

    def request(self, path, method="GET", body=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body, headers={k: v for k, v in headers.items() if v})
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def get(self, path, status=200, **query):
        response = self.request(f"/api/{path}?{urlencode(query)}")
        assert response.status == status, response.text
        return json.loads(response.text)

    def offers(self, id):
        """By label, or by command for one that is only to be copied."""
        page = self.get(f"runs/{id}/next" if id.startswith("run-") else f"jobs/{id}")
        given = [offer for each in (page, *page.get("tasks", ())) for offer in each["offers"]]
        return {offer.get("label", offer["command"]): offer for offer in given}

    def decision(self, offer, **values):
        """What the page would send, once it had shown any preview."""
        named = {"command": offer["command"], "seen": offer["seen"]}
        shown = self.get(f"preview/{offer['of']}", **named)["shown"] if offer["confirms"] else None
        return named | {"shown": shown, "once": secrets.token_hex(), "values": values}

    def send(self, id, decision, status=200, **headers):
        response = self.request(f"/api/decide/{id}", "POST", json.dumps(decision), **headers)
        assert response.status == status, response.text
        return json.loads(response.text)

    def do(self, id, label, status=200, **values):
        offer = self.offers(id)[label]
        return self.send(offer["of"], self.decision(offer, **values), status)

    def waiting(self):
        found = self.get("waiting")
        return [job["id"] for job in found["jobs"]] + [run["runId"] for run in found["runs"]]

    def open(self, page, address):
        page.goto(self.url)
        page.goto(f"http://127.0.0.1:{self.port}/#/{address}")


@contextmanager
def studio_in(project, *args, fresh=False):
    """Also insists that Ctrl-C ends it cleanly, and that it logged nothing."""
    with (project.spawn if fresh else project.fork)("studio", *args) as process:
        try:
            yield Studio(process)
            process.send_signal(signal.SIGINT)
            stdout, stderr = process.communicate(timeout=60)
            assert (process.returncode, stdout, len(stderr.splitlines())) == (0, "", 1), stderr
        finally:
            process.kill()


def held_until(flag):
    """A shell line for a fake agent, which waits until there is such a file in the home folder."""
    return f'until test -e "$HOME/{flag}"; do sleep .05; done'


def implement(project):
    """A loop whose review refuses the first try and passes the second. Gives the agents' rules."""
    project.config(
        implement=loop(write(prompt="{{ inputs.task }}"), review(), check("true"), input="task")
    )
    return [
        {"match": "BUILD", "times": 1, "text": MARKUP, "write": {"a.html": "first\n"}},
        {"match": "REVIEW", "times": 1, "json": {"passed": False}},
        {"match": "BUILD", "write": {"a.html": f"{MARKUP}\n"}},
        {"match": "REVIEW", "json": {"passed": True}},
    ]


def launch(project, kind, document, drive=True):
    """Start a plan or a batch, and drive it as far as it goes. Gives its id."""
    project.write({"job.json": document})
    start = (kind, "start", "job.json", "--json")
    id = project.chit(*start, "--confirm", project.chit(*start).json["approvalHash"]).json[
        f"{kind}_id"
    ]
    if drive:
        project.chit(kind, "drive", id, code=None)
    return id


def task(id, **more):
    return {"id": id, "title": f"Do {id}", "body": MARKUP, "recipe": "implement", **more}


def copy_run(project, id, times):
    """Many past runs, the last of them the newest. Gives their ids."""
    runs = project.root / ".chit/runs"
    journal, ids = (runs / id / "journal.jsonl").read_bytes(), [f"run-c{n}" for n in range(times)]
    for copy in ids:
        (runs / copy).mkdir()
        (runs / copy / "journal.jsonl").write_bytes(journal)
    with (project.root / ".chit/order").open("a") as order:
        order.writelines(f"{copy}\n" for copy in ids)
    return ids


def node(page, path):
    return page.locator(f'.node[data-path="{path}"] > a')


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def confirm(page):
    button(page.get_by_role("dialog"), "Confirm").click()


def run_id(project, *args):
    """Run a routine to any ending."""
    return project.chit("run", *args, "--json", code=None).json["runId"]


def edited(project):
    """The id of a run whose patch writes `a.txt`."""
    project.config(edit=jobs.EDIT)
    project.script(jobs.makes("a"))
    return run_id(project, "edit", "Make <a>.")


def await_status(studio, id, status):
    eventually(lambda: studio.get(f"runs/{id}")["status"] == status)

"""A tour takes a project through some states, and keeps what each surface answers in them."""

import json
import re
import shlex
from contextlib import contextmanager
from functools import cached_property
from urllib.parse import urlencode

from tests.released.servers import serving
from tests.released.stand_ins import RANDOM_RUN, Ids, at_any_phase, timeless

_VARYING = {
    "RUN": RANDOM_RUN,
    "BATCH": re.compile(r"\bbatch-[0-9a-f]+\b"),
    "HASH": re.compile(r"\b[0-9a-f]{64}\b"),
}
"""Left out of labels, which must outlast any change to an answer."""


class Tour:
    """`cli`, `tool` and `api` each ask, keep the answer, and give its JSON with the real ids."""

    def __init__(self, place, cleanup):
        self.place = place
        self.state = "at the start"
        """The words that begin the label of each answer."""
        self.ids = Ids(place.root)
        self._cleanup = cleanup
        self._answers = {}
        self._steady = timeless

    @cached_property
    def mcp(self):
        return self._cleanup.enter_context(serving(self.place, "mcp"))

    @cached_property
    def studio(self):
        return self._cleanup.enter_context(serving(self.place, "studio"))

    def cli(self, line, id=None):
        """`id` is for the run that it starts."""
        done = self.place.chit(*shlex.split(line), code=None, env=id and {"CHIT_RUN_ID": id})
        assert done.stdout, f"chit {line} printed nothing\n{done.stderr}"
        value = list(map(json.loads, done.stdout.splitlines())) if "--follow" in line else done.json
        self.keep(f"chit {line}", {"exit": done.returncode, "stdout": value})
        return value

    def tool(self, name, **arguments):
        answer = self.mcp.call(f"chit_{name}", arguments)
        self.keep(" ".join([f"chit_{name}", *_words(arguments)]), answer)
        return answer.get("result")

    def api(self, path, method="GET", **more):
        answer = self.studio.request(method, f"/api/{path}", **more)
        self.keep(f"{method} /api/{path}", answer)
        return answer["body"]

    def decide(self, id, label):
        """Press a run's button, and confirm what it shows."""
        offers = self.studio.request("GET", f"/api/runs/{id}/next")["body"]["offers"]
        (offer,) = (each for each in offers if each.get("label") == label)
        named = {"command": offer["command"], "seen": offer["seen"]}
        shown = self.api(f"preview/{id}?{urlencode(named)}")["shown"]
        self.api(f"decide/{id}", "POST", body=named | {"shown": shown, "once": label})

    def keep(self, request, answer):
        for word, pattern in _VARYING.items():
            request = pattern.sub(word, request)
        label = f"{self.state}: {request}"
        assert label not in self._answers, f"asked twice in one state: {label}"
        self._answers[label] = self._steady(answer)

    def answers(self):
        return {label: self.ids.replace(answer) for label, answer in self._answers.items()}

    def with_real_times(self):
        """For answers about stored data, in which no time has passed."""
        return self._steadied_by(lambda answer: answer)

    @contextmanager
    def launching(self):
        """For the answer that starts a worker. Its first call then waits for `release`."""
        await_call = self.place.hold()
        with self._steadied_by(lambda answer: at_any_phase(timeless(answer))):
            yield
        await_call()

    @contextmanager
    def _steadied_by(self, steady):
        self._steady = steady
        yield
        self._steady = timeless


def _words(arguments):
    """A long value is left out of a label, and the tour has it."""
    for name, value in arguments.items():
        if isinstance(value, dict):
            yield from _words({f"{name}.{key}": item for key, item in value.items()})
        elif isinstance(value, list):
            yield f"{name}=[...]"
        else:
            yield f"{name}={value if isinstance(value, str) else json.dumps(value)}"

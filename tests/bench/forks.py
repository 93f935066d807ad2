"""Forks against their critical paths, on 5,000 files with warm sandboxes."""

import shlex

from tests.bench.harness import AGENTS, RESULT, Figure, call, medians, routine

EACH = {"id": "port", "routine": "item", "each": "{{ inputs.list }}", "maxItems": 1000}


def item(work):
    """A writer, then an instant review and an instant check."""
    steps = call("build", work, agent="writer"), call("review", reads=["diff"])
    until = {"all": ["checks-pass", {"step": "review", "equals": "ok"}]}
    return routine(*steps, {"id": "test", "check": "true"}, input="n", repeat={"until": until})


def each_project(bench, work, files=5000):
    fork = EACH | {"inputs": {"n": "{{ item }}"}}
    routines = {
        "item": item(f"{work}; echo x > f{{{{ inputs.n }}}}"),
        "r": routine(fork, input="list", allow=["many-calls"]),
    }
    return bench.project(bench.files(files, "src"), **routines)


def each_command(bench, count):
    return [bench.chit, "run", "r", "\n".join(map(str, range(count)))]


def each(bench):
    root = each_project(bench, "sleep 4")
    (seconds,) = medians(lambda: bench.run(*each_command(bench, 24), cwd=root), rounds=3)
    work = "`each` of 24 writers of 4 s, with reviews and checks, 8 at a time"
    yield Figure(work, "three rounds of 4 s", seconds, 12, 1.3)


def attempts_project(bench, count, writing, picking, files=5000):
    """`writing` and `picking` are in seconds."""
    picked = RESULT.replace('"ok"', '"","structured_output":{"best":2,"why":"x"}')
    pick = {"call": "reader", "prompt": f"\ndo:sleep {picking}; echo '{picked}' >&3; exit\n"}
    fork = {
        "id": "fix",
        "routine": "item",
        "inputs": {"n": "1"},
        "attempts": [{}] * count,
        "pick": pick,
    }
    work = f"sleep {writing}; echo $$ > f{{{{ inputs.n }}}}"
    routines = {"item": item(work), "r": routine(fork)}
    routines["r"]["agents"] = {"reader": AGENTS["reader"]}
    return bench.project(bench.files(files, "src"), **routines)


def best_of(bench):
    root = attempts_project(bench, 3, writing=4, picking=2)
    (seconds,) = medians(bench.command(root, "run r"), rounds=3)
    yield Figure(
        "Best of three attempts of 4 s, with a pick of 2 s", "4 s and 2 s", seconds, 6, 1.2
    )


def many_items(bench):
    root = each_project(bench, ":")
    _, (few, _, _), (many, _, peak) = (
        bench.probe(root, shlex.join(map(str, each_command(bench, count))))[0]
        for count in (16, 100, 1000)  # The first warms the sandboxes.
    )
    yield Figure("One of 1,000 instant items", "one of 100", many / 1000, few / 100, 1)
    yield Figure("Their peak memory, in MB", "300 MB", peak, 300, 1)

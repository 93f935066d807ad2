"""Generates projects of both formats that compile without an error and are safe to run.

Agents are on the built-in `claude` and `codex`. The only commands are `true`, `false` and `echo`.
"""

import json
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

SCHEMA = {
    "type": "object",
    "required": ["ok", "grade", "notes"],
    "additionalProperties": False,
    "properties": {
        "ok": {"type": "boolean"},
        "grade": {"enum": ["good", "poor"]},
        "notes": {"type": "array", "items": {"type": "string"}},
    },
}
REPLY = {"ok": True, "grade": "good", "notes": ["Fine."]}
"""Fits SCHEMA, which is the schema of every call that has one."""

_PRINTS = [
    {"run": "echo one; echo two"},
    {"run": "false", "okExit": [0, 1]},
    {"run": {"command": "echo", "args": [json.dumps(REPLY)]}, "json": {"schema": SCHEMA}},
]
_FIELDS = ("", ".ok", ".grade", ".notes", ".notes[0]")
_PROSE = st.sampled_from(
    ["Look. ", "café ☕ ", "\n", ' {"a": {"b": 1}} ', '{{ "{{" }} ', "\\ ", "<b>", "$HOME "]
)
_CLIS = st.sampled_from(["claude", "codex"])
_SESSIONS = st.sampled_from(["stateless", "stateless", "per_topology", "per_scope"])
_PROGRAMS = st.sampled_from(["true", "true", "false"])

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3)
    ),
    max_leaves=6,
)


def for_all(*strategies, examples):
    """`given`, for a costly property: the slow suite tries all examples, the quick one a tenth."""

    def decorate(holds):
        counts = [examples // 10, pytest.param(examples, marks=pytest.mark.slow)]

        @pytest.mark.parametrize("count", counts)
        def test(count):
            settings(max_examples=count)(given(*strategies)(holds))()

        return test

    return decorate


@dataclass(frozen=True)
class Generated:
    files: dict
    """For `Project.write`."""
    target: str
    inputs: dict
    """A value for each required input. A run may also need a scope."""


def projects(asks=False, forks=False):
    """With `forks`, routines also have `attempts`, `each` and `run`."""
    return routine_projects(asks, forks) | manifest_projects()


@st.composite
def routine_projects(draw, asks=False, forks=False):
    """A config whose last routine, `main`, may run the ones before it."""
    routines = {}
    for id in [*(f"inner-{n}" for n in range(draw(st.integers(0, 2)))), "main"]:
        routines[id] = draw(_routines(dict(routines), asks, forks))
    inputs = dict.fromkeys(_required(routines["main"]), "a value")
    return Generated({"chit.config.json": {"routines": routines}}, "main", inputs)


@st.composite
def manifest_projects(draw):
    loops = draw(st.booleans())
    inputs = {"task": {"type": "string"}, "prior_review": {"type": "string", "optional": True}}
    participants = {
        name: {
            "agent": draw(_CLIS),
            "instructions": f"You are the {name}.",
            "session": draw(_SESSIONS),
            "permissions": {"filesystem": "write" if writes else "read_only"},
        }
        for name, writes in (("maker", draw(st.booleans())), ("judge", False))
    }
    # In an order of their own, so that neither the file's order nor the alphabet's is the graph's.
    ids = draw(st.permutations("abcde"))[: draw(st.integers(2 if loops else 1, 5))]
    parts = {ids[0]: "maker", ids[-1]: "judge"} if loops else {}
    steps, known = {}, ["inputs.task", "inputs.prior_review", "diff"]
    for id in ids:
        text = draw(_templates(known))
        by = parts.get(id) or draw(st.sampled_from([None, *participants]))
        steps[id] = {"call": by, "prompt": text} if by else {"format": text}
        if by and id not in parts and draw(st.booleans()):
            steps[id]["json"] = {"schema": SCHEMA}
        known += _outputs(id, steps[id])
    manifest = {"schema": 1, "id": "main", "description": "Generated.", "inputs": inputs}
    manifest |= {"participants": participants, "output": draw(st.sampled_from(ids))}
    manifest["steps"] = {id: steps[id] for id in draw(st.permutations(ids))}
    if loops:
        steps[ids[-1]]["prompt"] += " End with a ```json block that gives your verdict."
        manifest["policy"] = {
            "kind": "loop",
            "implementStep": ids[0],
            "reviewStep": ids[-1],
            "maxIterations": draw(st.integers(1, 2)),
            "requiredChecks": [{"command": c} for c in draw(st.lists(_PROGRAMS, max_size=2))],
        }
    return Generated({"main.json": manifest}, "main.json", {"task": "a value"})


@st.composite
def _routines(draw, others, asks, forks):
    shapes = st.sampled_from([{}, {"required": False}, {"default": "usual"}])
    inputs = draw(st.dictionaries(st.sampled_from(["task", "the tone", "größe"]), shapes))
    agents = draw(st.dictionaries(st.sampled_from(["coder", "critic"]), _agents(), min_size=1))
    kinds = (
        ["call", "call", "typed", "format", "check"] + ["ask"] * asks + ["routine"] * len(others)
    )
    if forks:
        kinds += ["run", "each"] + ["attempts", "each"] * len(others)
    plan = dict(
        zip("abcde", draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=5)), strict=False)
    )
    conditions = ["checks-pass"] if "check" in plan.values() else []
    for id, kind in plan.items():
        if kind == "call":
            conditions.append({"step": id, "equals": "DONE"})
        elif kind == "typed":
            conditions.append({"step": id, "path": "ok", "equals": True})
    routine = {"inputs": inputs, "agents": agents, "steps": []}
    known = [*(f"inputs.{name}" for name in inputs), "diff"]
    if conditions and draw(st.booleans()):
        until = draw(st.lists(st.sampled_from(conditions), min_size=1, max_size=2, unique_by=str))
        routine["repeat"] = {"until": {"all": until}, "maxIterations": draw(st.integers(1, 2))}
        known += ["iteration", *(f"steps.{id}.output" for id in plan)]  # The last iteration's.
    for id, kind in plan.items():
        if kind == "each":
            step = draw(_each(tuple(known), agents, others))
        else:
            step = draw(_steps(kind, _templates(tuple(known)), agents, others))
        routine["steps"].append({"id": id} | step)
        known += _outputs(id, step)
    if draw(st.booleans()):
        routine["limits"] = {"maxParallel": draw(st.integers(1, 3))}
    return routine


def _agents():
    return st.fixed_dictionaries(
        {
            "profile": _CLIS,
            "instructions": st.sampled_from(["Be brief.", "Be thorough."]),
            "filesystem": st.sampled_from(["none", "read-only", "read-write"]),
        },
        optional={"session": _SESSIONS},
    )


@st.composite
def _steps(draw, kind, texts, agents, others):
    if kind == "check":
        commands = _PROGRAMS | st.fixed_dictionaries({"command": _PROGRAMS})
        return {"check": draw(commands | st.lists(commands, min_size=1, max_size=2))}
    if kind == "routine":
        id = draw(st.sampled_from(list(others)))
        return {"routine": id, "inputs": {name: draw(texts) for name in _required(others[id])}}
    if kind == "run":
        return draw(st.sampled_from(_PRINTS))
    if kind == "attempts":
        step = draw(_steps("routine", texts, agents, others))
        maps = st.dictionaries(st.sampled_from(list(others[step["routine"]]["agents"])), _CLIS)
        step["attempts"] = draw(st.lists(maps, min_size=1, max_size=3))
        judges = [name for name, agent in agents.items() if agent["filesystem"] != "read-write"]
        if judges and draw(st.booleans()):
            step["pick"] = {"call": draw(st.sampled_from(judges)), "prompt": draw(texts)}
        return step
    if kind in ("format", "ask"):
        return {kind: draw(texts)}
    call = {"call": draw(st.sampled_from(list(agents))), "prompt": draw(texts)}
    return call | ({"json": {"schema": SCHEMA}} if kind == "typed" else {})


@st.composite
def _each(draw, known, agents, others):
    """Over a list of notes, or over a text that may well have more lines than `maxItems`."""
    lists = [each for each in known if each.endswith(".notes") or each.startswith("inputs.")]
    kind = draw(st.sampled_from(["call", "typed", *["routine"] * len(others)]))
    step = draw(_steps(kind, _templates((*known, "item", "item")), agents, others))
    over = draw(st.sampled_from(lists or ["diff"]))
    return step | {"each": f"{{{{ {over} }}}}", "maxItems": draw(st.integers(1, 3))}


def _templates(references):
    """Never empty, whatever its references come to."""
    parts = _PROSE | st.sampled_from([f"{{{{ {reference} }}}}" for reference in references])
    return st.lists(parts, max_size=4).map(lambda drawn: "Go: " + "".join(drawn))


def _outputs(id, step):
    fields = _FIELDS if "json" in step else [""]
    if "each" in step:
        fields = ["", *(f"[0]{field}" for field in fields)]
    return [f"steps.{id}.output{field}" for field in fields]


def _required(routine):
    return [name for name, shape in routine["inputs"].items() if not shape]

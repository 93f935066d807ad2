"""A Program's agents, and its steps as nested graphs for the page to lay out."""

from collections import defaultdict
from functools import reduce
from graphlib import TopologicalSorter
from operator import or_

from chit.base.json_values import Json, present
from chit.ir.agents import Agent
from chit.ir.program import Program
from chit.views.picture import Box, Group, Picture

MOST_STEPS = 1_500


def describe(program: Program) -> Json:
    agents = dict.fromkeys(  # Attempts run one routine with several profiles, or with the same.
        (name if member is program else f"{member.id}: {name}", agent)
        for member in reversed(program.family)
        for name, agent in member.agents.items()
    )
    rows = (row for name, agent in agents for row in agent_rows(name, agent))
    return drawing(program) | {"agents": list(rows)}


def drawing(program: Program) -> Json:
    steps = sum(len(member.steps) for member in program.family)
    graph = _graph(Picture(program.id, program)) if steps <= MOST_STEPS else None
    return {"steps": steps, "graph": graph}


def agent_rows(name: str, agent: Agent) -> list[Json]:
    """One for each of its profiles."""
    return [
        present(
            name=f"{name}, fallback {index}" if index else name,
            profile=profile.name,
            binding=str(profile),
            effort=profile.effort,
            permission=agent.permission,
            shell=agent.shell,
            session=agent.session is not None,
            env=profile.env,
            instructions=agent.instructions,
        )
        for index, profile in enumerate(agent.profiles)
    ]


def _graph(picture: Picture) -> Json:
    """Nodes and edges. A nested routine is one node that holds a graph, and arrows end at it."""
    chains: dict[str, list[tuple[str, Json]]] = {}  # A box's node and graph at each depth.

    def draw(group: Group, path: str, outer: list[tuple[str, Json]]) -> Json:
        graph: Json = {"nodes": [], "edges": []}
        own = group.boxes[1:] if path else group.boxes  # The first box is the routine's node.
        members: list[tuple[Box, Group | None]] = [(box, None) for box in own]
        members += ((inner.boxes[0], inner) for inner in group.groups)
        for box, inner in sorted(members, key=lambda member: int(member[0].id[1:])):
            chain = chains[box.id] = [*outer, (box.id, graph)]
            node = _node(box, path)
            graph["nodes"].append(
                node | ({"graph": draw(inner, node["path"], chain)} if inner else {})
            )
        return graph

    root, implied = draw(picture.root, "", []), _implied(picture)
    for arrow in picture.arrows:
        ends = list(zip(chains[arrow.tail], chains[arrow.head], strict=False))
        parting = next((pair for pair in ends if pair[0][0] != pair[1][0]), None)
        if arrow.line == "order" and (arrow.tail, arrow.head) in implied:
            continue
        if pair := parting or (ends[-1] if arrow.line == "previous" else None):
            (tail, graph), (head, _) = pair
            # In the picture of a run, that word would read as its outcome.
            label = "if met" if arrow.label == "converged" else arrow.label
            edge = {"line": arrow.line, "label": label, "tainted": arrow.tainted}
            graph["edges"].append({"tail": tail, "head": head, **edge})
    return root


def _implied(picture: Picture) -> set[tuple[str, str]]:
    """The arrows whose ends a longer way joins too."""
    tails: defaultdict[str, list[str]] = defaultdict(list)
    for arrow in picture.arrows:
        if arrow.line in ("data", "order"):
            tails[arrow.head].append(arrow.tail)
    bits: dict[str, int] = {}
    behind: dict[str, int] = {}  # The bits of all the boxes that lead to each.
    implied: set[tuple[str, str]] = set()
    for index, head in enumerate(TopologicalSorter(tails).static_order()):
        further = reduce(or_, (behind[tail] for tail in tails[head]), 0)
        implied.update((tail, head) for tail in tails[head] if further & bits[tail])
        bits[head], behind[head] = 1 << index, further | sum(bits[tail] for tail in tails[head])
    return implied


def _node(box: Box, within: str) -> Json:
    paths = {"input": None, "result": None, "until": f"{within}/", "join": within}
    return present(
        id=box.id,
        kind=box.kind,
        title=box.title,
        notes=box.notes,
        path=paths.get(box.kind, f"{within}/{box.title}".removeprefix("/")),
    )

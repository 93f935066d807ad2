"""The config in force, and each routine as `chit inspect` has it, before it has run."""

from chit.base.errors import ChitError
from chit.base.json_values import Json, present
from chit.base.plain_text import duration
from chit.compiler.compile import Compiler
from chit.surfaces.formats.config import config_json
from chit.surfaces.formats.diagnostics import diagnostics_json
from chit.surfaces.formats.inspection import worst_case_json
from chit.surfaces.studio.topology import agent_rows, drawing
from chit.views.config import ConfigView
from chit.views.program import TargetView, listed_targets


def config(compiler: Compiler) -> Json:
    """If a file cannot be read, it may replace any entry, so none is known to be in force."""
    shown, is_whole = config_json(ConfigView(compiler)), compiler.config.whole
    return shown | {"isWhole": is_whole, "entries": shown["entries"] if is_whole else []}


def listing(compiler: Compiler) -> Json:
    is_whole = compiler.config.whole
    return {
        "isWhole": is_whole,
        "routines": [
            present(
                id=each.id,
                layer=each.layer,
                description=each.description,
                kind=each.program and each.program.kind,
            )
            for each in (listed_targets(compiler) if is_whole else ())
        ],
    }


def detail(compiler: Compiler, id: str) -> Json:
    """Only of what the config names: a target could also be any file."""
    if not compiler.config.target(id):
        raise ChitError(f"the config has no routine or recipe `{id}`", "choose one in the list")
    view = TargetView(compiler.compile(id))
    faults = {"id": id, "diagnostics": diagnostics_json(view.diagnostics)}
    if not (own := view.own):
        return faults
    inputs, worst_case = own.program.inputs.items(), worst_case_json(own)
    return faults | {
        **drawing(own.program),
        "description": own.program.description,
        "kind": own.program.kind,
        "digest": own.digest,
        "file": own.file,
        "layer": own.layer,
        "worstCase": worst_case,
        "longest": worst_case["seconds"] and duration(worst_case["seconds"]),
        "inputs": [
            present(name=name, type=each.type, required=each.required, default=each.default)
            for name, each in inputs
        ],
        "agents": _agents(view),
    }


def _agents(view: TargetView) -> list[Json]:
    """Those of nested routines too, and with every profile that an attempt gives them."""
    assert view.own
    members = {"": view.own} | {f"{id}: ": nested for id, nested in view.nested.items()}
    agents = dict.fromkeys(
        (prefix + name, sourced)
        for prefix, member in members.items()
        for variant in member.variants
        for name, sourced in variant.agents.items()
    )
    return [
        row | present(profileLayer=layer, roleLayer=sourced.role_layer)
        for name, sourced in agents
        for row, layer in zip(agent_rows(name, sourced.agent), sourced.profile_layers, strict=True)
    ]

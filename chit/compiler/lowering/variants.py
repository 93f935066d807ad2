"""A Program with other profiles for its agents, as an attempt or `--with` gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from chit.base.diagnostics import Location, suggest
from chit.base.wording import quote
from chit.compiler import rules
from chit.compiler.config.layers import Entry
from chit.compiler.config.registry import PROFILES_FIRST, NamedProfile, Registry
from chit.compiler.syntax.nodes import Node
from chit.ir.origin import Origin, ProgramPath, profile_place
from chit.ir.program import Attempts, Program, Step, nested_in, with_nested
from chit.ir.summary import summary

Profiles = Mapping[str, Sequence[NamedProfile]]
"""The whole list of profiles for each of some agents, by the agent's name."""
_Entries = frozenset[tuple[str, tuple[Entry, ...]]]


class Variants:
    """Makes Programs that differ from others only in profiles. Equal ones are one object."""

    def __init__(self, origins: Mapping[Program, Origin]) -> None:
        """`origins` has every Program that will be varied, and all that those nest."""
        self.made: dict[Program, Origin] = {}
        """Each new Program, children first."""
        self.made_from: dict[Program, Program] = {}
        self._origins = origins
        self._results: dict[tuple[Program, _Entries], Program] = {}
        self._shared: dict[tuple[object, ...], Program] = {}

    def mapped(self, program: Program, node: Node, registry: Registry) -> Program | None:
        """The Program under a map from agents to profiles. None if that has a fault."""
        profiles = {}
        for name in node.value:
            named = registry.profiles_named(node[name], *PROFILES_FIRST)
            for defined, _ in named or ():
                node.faults += (*defined.faults, *defined.faults_if_called)
            if self._can_map(program, name, node[name]) and named:
                profiles[name] = named
        return self.with_profiles(program, profiles) if len(profiles) == len(node.value) else None

    def with_profiles(self, program: Program, profiles: Profiles) -> Program:
        """The Program with these profiles for its agents, and for those of all that it nests.

        An attempt inside it keeps the profiles that it names itself. If nothing changes, the
        result is the Program that was given.
        """
        reached = agents_in_reach(program)
        profiles = {name: named for name, named in profiles.items() if name in reached}
        if not profiles:
            return program
        entries = {name: tuple(each.defined.entry for each in profiles[name]) for name in profiles}
        key = program, frozenset(entries.items())
        if key not in self._results:
            steps = [self._step(step, profiles) for step in program.steps]
            self._results[key] = self._variant(program, profiles, tuple(steps))
        return self._results[key]

    def _can_map(self, program: Program, name: str, node: Node) -> bool:
        """Whether a map for this routine may name this agent. If not, that is reported."""
        reached, family = agents_in_reach(program), program.family
        # A faulty routine may have lost the step that leads to the agent.
        if name in reached or not all(self._origins[member].whole for member in family):
            return True
        message = f"{quote(program.id)} has no agent {quote(name)}"
        help = suggest(name, reached, "agents") if reached else "it has no agents, so name none"
        if any(name in member.agents for member in family):
            message = f"every attempt inside {quote(program.id)} gives {quote(name)} a profile"
            help = "those decide, so remove it here"
        node.fault(rules.UNMAPPED_AGENT, message, help, on_key=True)
        return False

    def _step(self, step: Step, profiles: Profiles) -> Step:
        if not isinstance(step, Attempts):
            return with_nested(step, lambda child: self.with_profiles(child, profiles))
        programs = [
            self.with_profiles(child, {name: profiles[name] for name in profiles.keys() - own})
            for child, own in zip(step.programs, step.profiles, strict=True)
        ]
        return replace(step, programs=tuple(programs))

    def _variant(self, program: Program, profiles: Profiles, steps: tuple[Step, ...]) -> Program:
        origin = self._origins[program]
        agents, locations, layers = (
            dict(program.agents),
            dict(origin.locations),
            dict(origin.layers),
        )
        for name in agents.keys() & profiles.keys():
            given = (each.defined.profile for each in profiles[name])
            timed = [replace(each, call_timeout=origin.call_timeout(each)) for each in given]
            agents[name] = agents[name].with_profiles(timed)
            replaced = ("agents", name, "profile"), ("agents", name, "fallbacks")
            locations = {at: source for at, source in locations.items() if at[:3] not in replaced}
            note_profiles(name, profiles[name], locations, layers)
        if agents == program.agents and steps == program.steps:
            return program
        nested = (s.programs if isinstance(s, Attempts) else nested_in(s) for s in steps)
        key = (program, *agents.values(), *nested)
        if key not in self._shared:
            variant = self._shared[key] = replace(program, agents=agents, steps=steps)
            self.made[variant] = replace(
                origin, locations=locations, layers=layers, varied=True, as_declared=False
            )
            self.made_from[variant] = program
        return self._shared[key]


def note_profiles(
    agent: str,
    named: Sequence[NamedProfile],
    locations: dict[ProgramPath, Location],
    layers: dict[ProgramPath, str],
) -> None:
    """Add to an Origin's maps where each profile of an agent is named, and where it is defined."""
    for index, (defined, location) in enumerate(named):
        place = profile_place(agent, index)
        locations[place], layers[place] = location, defined.entry.layer.name
        locations.update({(*place, part): at for part, at in defined.locations.items()})


@summary
def agents_in_reach(program: Program) -> frozenset[str]:
    """The names of the agents that `with_profiles` can give a profile."""
    names = set(program.agents)
    for step in program.steps:
        if isinstance(step, Attempts):
            for child, own in zip(step.programs, step.profiles, strict=True):
                names |= agents_in_reach(child).difference(own)
        else:
            names.update(*map(agents_in_reach, nested_in(step)))
    return frozenset(names)

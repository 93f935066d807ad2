"""Profiles, agents and roles, each read once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from chit.base.diagnostics import Diagnostic, Location, Related, did_you_mean
from chit.base.errors import ChitError
from chit.base.suggestions import Suggestions
from chit.base.wording import quote, series
from chit.compiler import rules
from chit.compiler.config.layers import Config, Entry, global_config_path
from chit.compiler.config.prompt_files import read_text
from chit.compiler.models import config as models
from chit.compiler.models.base import Permissions, Text, Word
from chit.compiler.syntax.nodes import Node
from chit.ir.acp_agents import ACP_AGENTS
from chit.ir.agents import Permission, Profile
from chit.ir.capabilities import ADAPTERS, TAKE_COMMAND

UNKNOWN = "unknown"
"""The adapter of a profile whose fault is reported."""

PROFILES_FIRST = ("profiles", "agents")
AGENTS_FIRST = ("agents", "profiles")

_OWN_ADAPTERS = {
    "command": TAKE_COMMAND,
    "writable": (*TAKE_COMMAND, *ACP_AGENTS),
    "strictMcp": ("claude",),
    "passModelOnResume": ("claude",),
}
_GLOBAL_ONLY = ("env", "strictMcp", "command", "writable")
_FIELDS = {
    "adapter": "adapter",
    "model": "model",
    "effort": "effort",
    "reasoningEffort": "effort",
    "callTimeoutMs": "call_timeout",
    "noProgressTimeoutMs": "no_progress_timeout",
    "command": "command",
    "writable": "writable",
}


@dataclass
class DefinedProfile:
    """An entry under `profiles` or `agents`, as read."""

    entry: Entry
    profile: Profile
    faults: list[Diagnostic] = field(default_factory=list)
    faults_if_called: list[Diagnostic] = field(default_factory=list)
    locations: dict[str, Location] = field(default_factory=dict)
    """Where each field of the profile was written."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)


class NamedProfile(NamedTuple):
    """A profile, and where an agent was given it."""

    defined: DefinedProfile
    location: Location


@dataclass
class DefinedRole:
    entry: Entry
    node: Node
    model: models.Role
    permission: Permission | None
    profile: DefinedProfile | None
    instructions: Node | None


class Registry:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.files = config.files
        self._profiles: dict[Entry, DefinedProfile] = {}
        self._roles: dict[Entry, DefinedRole] = {}
        self._suggestions = Suggestions()

    def look_up(self, name: Node, *sections: str) -> Entry | None:
        """The entry that a value names. If there is none, that is reported."""
        entry = self._config.find(name.value, *sections)
        if not entry and self._config.whole:
            noun = sections[0].removesuffix("s")
            help = self._help(name.value, sections)
            name.fault(rules.UNKNOWN_ENTRY[noun], f"there is no {noun} {quote(name.value)}", help)
        return entry

    def profile(self, entry: Entry) -> DefinedProfile:
        if entry not in self._profiles:
            self._profiles[entry] = _read_profile(entry, self._profile_name(entry))
        return self._profiles[entry]

    def profiles_named(self, node: Node, *sections: str) -> list[NamedProfile] | None:
        """The profiles of a name, or of a list of names. None if one is at fault, as reported."""
        if not isinstance(node.value, str | list):
            help = "write a name in double quotes, or several in square brackets"
            node.must_be("a name or a list of names", help)
            return None
        is_list = isinstance(node.value, list)
        names = [node[index] for index in range(len(node.value))] if is_list else [node]
        if not names:
            node.fault(rules.INVALID_VALUE, "this list is empty", "name at least one profile")
            return None
        found: dict[Entry, NamedProfile] = {}
        for name in names:
            entry = self.look_up(name, *sections) if name.fits(Text) else None
            if entry and entry in found:
                message = f"{quote(entry.id)} is in this list twice"
                help = "remove it: a profile that is out is not tried again"
                first = Related(found[entry].location, "first named here")
                name.fault(rules.INVALID_VALUE, message, help, related=[first])
            elif entry:
                found[entry] = NamedProfile(self.profile(entry), name.location)
        return list(found.values()) if len(found) == len(names) else None

    def role(self, entry: Entry) -> DefinedRole:
        if entry not in self._roles:
            node = entry.node([])
            model = node.read(models.Role)
            agent = self._agent_of(entry, node["agent"]) if "agent" in node else None
            defined = self.profile(agent) if agent else None
            instructions = read_text(self.files, node, "instructions", entry.layer.name)
            permission = read_permissions(node)
            self._roles[entry] = DefinedRole(entry, node, model, permission, defined, instructions)
        return self._roles[entry]

    def env_values(self, profile: Profile) -> dict[str, str]:
        for entry in (e for s in PROFILES_FIRST for e in self._config.sections[s].values()):
            if profile.name in (entry.id, f"{entry.section}.{entry.id}"):
                env = self.profile(entry).env
                if env.keys() >= set(profile.env):
                    return {name: env[name] for name in profile.env}
        raise ChitError(
            f"{quote(profile.name)} no longer sets {', '.join(profile.env)} in its `env`",
            f"put that back in {global_config_path()}, or start a new run",
        )

    def _help(self, name: str, sections: tuple[str, ...]) -> str:
        if name.partition(":")[0] in ADAPTERS and "profiles" in sections:
            spelled = quote(f'"NAME": "{name}"')
            return f"add {spelled} under `{sections[0]}` in the config, and use NAME here"
        if sections == ("routines",) and self._config.find(name, "recipes"):
            return "that is a recipe, and a step can run only a routine"
        define = f"define it under `{sections[0]}` in the config"
        known = (id for section in sections for id in self._config.sections[section])
        hint = self._suggestions.help(name, known, sections[0])
        return hint if hint.endswith("?") else f"{define}; {hint}"

    def _profile_name(self, entry: Entry) -> str:
        """The entry's id, with its section if need be, since `env` values are found by it."""
        shared = all(self._config.find(entry.id, section) for section in PROFILES_FIRST)
        if shared and isinstance(entry.value, dict) and entry.value.get("env"):
            return f"{entry.section}.{entry.id}"
        return entry.id

    def _agent_of(self, role: Entry, name: Node) -> Entry | None:
        agent = self.look_up(name, *AGENTS_FIRST)
        for section in AGENTS_FIRST:
            earliest = self._config.find(name.value, section)
            while earliest and earliest.replaces:
                earliest = earliest.replaces
            if earliest and earliest.layer.rank <= role.layer.rank:
                return agent
        if agent:
            message = f"the agent {quote(agent.id)} is defined only in a later layer than this role"
            name.fault(rules.UNKNOWN_ENTRY["agent"], message, "define it in this file as well")
        return None


def read_permissions(owner: Node) -> Permission | None:
    """What the `permissions` of a role or an agent come to, or None if they are faulty."""
    if not (node := owner.get("permissions")):
        return None if "permissions" in owner.faulty else "read-only"
    writes = node.read(Permissions).filesystem == "write"
    return None if node.faulty else "read-write" if writes else "read-only"


def from_milliseconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def _read_profile(entry: Entry, name: str) -> DefinedProfile:
    defined = DefinedProfile(entry, Profile(name, UNKNOWN))
    node = entry.node(defined.faults)
    if isinstance(node.value, dict):
        _read_object(defined, node)
    elif not isinstance(node.value, str):
        node.must_be('`"adapter"`, `"adapter:model"` or an object')
    elif node.fits(Word):
        _read_shorthand(defined, node)
    if defined.faults:
        defined.profile = replace(defined.profile, adapter=UNKNOWN)
    elif defined.profile.model == "default":
        defined.profile = replace(defined.profile, model=None)
    return defined


def _read_shorthand(defined: DefinedProfile, node: Node) -> None:
    spelled, colon, model = node.value.partition(":")
    adapter = models.ADAPTER_NAMES.get(spelled, UNKNOWN)
    if adapter == UNKNOWN:
        defined.faults.append(_unknown_adapter(spelled, node))
    elif adapter in TAKE_COMMAND:
        help = 'define it in your global config, with a `command` such as `["PROGRAM"]`'
        node.fault(rules.MISSING_KEY, f"the `{adapter}` adapter needs `command`", help)
    elif colon and not model:
        help = "name a model, or remove the colon"
        node.fault(rules.INVALID_VALUE, "there is no model after the colon", help)
    defined.profile = replace(defined.profile, adapter=adapter, model=model or None)


def _read_object(defined: DefinedProfile, node: Node) -> None:
    entry = defined.entry
    model = node.read(models.Profile)
    adapter = models.ADAPTER_NAMES.get(model.adapter, UNKNOWN)
    if adapter == UNKNOWN and "adapter" in node:
        # A profile may name an adapter that another machine has, so long as nothing here calls it.
        faults = defined.faults_if_called if entry.section == "profiles" else defined.faults
        faults.append(_unknown_adapter(model.adapter, node["adapter"]))
    refused = [key for key in _GLOBAL_ONLY if node.has(key) and entry.layer.name == "repo"]
    for key in refused:
        help = f"move {quote(entry.id)} to your global config, {global_config_path()}"
        message = f"a repository's config may not set `{key}`"
        node[key].fault(rules.REPO_TRUST, message, help, on_key=True)
    for key, owners in _OWN_ADAPTERS.items():
        if key in node and key not in refused and adapter not in (*owners, UNKNOWN):
            named = series([f"`{owner}`" for owner in owners], "or")
            message = f"`{key}` is for the {named} adapter, and this is `{adapter}`"
            node[key].fault(rules.CONFLICTING_KEYS, message, "remove it", on_key=True)
    if adapter in TAKE_COMMAND and not node.has("command"):
        help = "in your global config, add it: the program and its arguments, as a list"
        node.lacks("command", f"the `{adapter}` adapter", help)
    for folder in node.elements("writable") if model.writable else ():
        if isinstance(folder.value, str) and not f"{folder.value}/".startswith(("/", "~/")):
            folder.must_be("a full path", "start it with `/` or `~/`")
    if model.command and not model.command[0]:
        node["command"][0].must_be("a program", "put the program first, then its arguments")
    if "effort" in node and "reasoningEffort" in node:
        node.conflict("effort", "reasoningEffort", "they mean the same: keep one")
    for _, variable in node.members("env"):
        variable.check_name(models.ENV_NAME)
    defined.env = {} if refused else model.env
    defined.locations = {name: node[key].location for key, name in _FIELDS.items() if key in node}
    defined.profile = replace(
        defined.profile,
        adapter=adapter,
        model=model.model,
        effort=model.effort or model.reasoning_effort,
        call_timeout=from_milliseconds(model.call_timeout_ms),
        no_progress_timeout=from_milliseconds(model.no_progress_timeout_ms),
        env=tuple(sorted(defined.env)),
        command=tuple(model.command or ()),
        strict_mcp=model.strict_mcp,
        pass_model_on_resume=model.pass_model_on_resume,
        writable=None if model.writable is None else tuple(model.writable),
    )


def _unknown_adapter(name: str, node: Node) -> Diagnostic:
    message = f"there is no adapter {quote(name)}"
    if remedy := did_you_mean(name, ADAPTERS):
        return rules.UNKNOWN_ADAPTER.at(node.location, message, remedy)
    help = (
        f"the adapters are {series(ADAPTERS, 'and')}; any other program can be a profile in your "
        'global config, with the adapter `command` and a `command` such as `["PROGRAM"]`'
    )
    return rules.UNKNOWN_ADAPTER.at(node.location, message, help)

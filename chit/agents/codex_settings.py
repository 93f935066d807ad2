"""The permission profile that codex is given: the call's permission, within the user's limits."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from chit.agents.environment import home
from chit.agents.request import Request
from chit.agents.user_files import Table, part, read_table

_TREE = ":workspace_roots"
_GUARDED = (".agents", ".aws", ".codex")
"""codex keeps these read-only in a tree that it may write. Each is in `RUN_LATER`."""
_RESTRICTING_RULE = re.compile(rb"forbidden|prompt|deny")


class UserSettings:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._folder = Path(env.get("CODEX_HOME") or home(env) / ".codex")
        path = self._folder / "config.toml"
        config = read_table(path, tomllib.loads)
        self.servers = list(part(config, "mcp_servers", dict, path))
        self._network = part(config, "sandbox_workspace_write", dict, path).get("network_access")
        self.limits: Table = {}
        """What their profile, with those that it extends, says of files."""
        profiles = dict(part(config, "permissions", dict, path))
        name = part(config, "default_permissions", str, path) or ":read-only"
        while name in profiles:
            profile = part({name: profiles.pop(name)}, name, dict, path)
            self.limits = _merged(part(profile, "filesystem", dict, path), self.limits)
            name = part(profile, "extends", str, path)
        self._reads_everywhere = name.startswith(":")
        self.unknown_profile = None if self._reads_everywhere else name
        """One that is defined somewhere else, so that its limits cannot be read."""

    def forbids_commands(self) -> bool:
        rules = (path for path in self._folder.glob("rules/*.rules") if os.access(path, os.R_OK))
        return any(_RESTRICTING_RULE.search(path.read_bytes()) for path in rules if path.is_file())

    def profile(self, request: Request, unreadable: str) -> Table:
        """`unreadable` is any file that the call does not need.

        A command that one of the user's rules allows runs outside the sandbox, unless the profile
        denies some path. So one always does.
        """
        writes = request.participant.writes
        files = _merged({":root": "read"} if self._reads_everywhere else {}, self.limits)
        own = files.pop(_TREE, {})
        own = own if isinstance(own, dict) else {}
        tree = dict.fromkeys(_GUARDED, "write") if writes and request.in_sandbox else {}
        tree |= {name: access for name, access in own.items() if access != "write"}
        files = _without_writes(files)
        if files.get(":root") != "read":
            files = dict.fromkeys(map(str, request.readable), "read") | files
        files |= {_TREE: tree | {".": "write" if writes else "read"}, unreadable: "deny"}
        files |= {":tmpdir": "write"} if writes else {}
        return {"filesystem": files, "network": {"enabled": writes and self._network is True}}


def _merged(base: Table, over: Table) -> Table:
    both = (key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict))
    return base | over | {key: base[key] | over[key] for key in both}


def _without_writes(files: Table) -> Table:
    inner = {key: _without_writes(v) for key, v in files.items() if isinstance(v, dict)}
    return files | inner | {key: "read" for key, access in files.items() if access == "write"}

"""Carries out a row of the table of ACP agents: its folders, its variables and its settings."""

import json
from collections.abc import Mapping
from pathlib import Path

from chit.ir.acp_agents import AcpAgent, Settings
from chit.runtime.adapters.host import Host
from chit.runtime.adapters.request import CallFailed


def variables(row: AcpAgent, host: Host, shell: bool) -> dict[str, str]:
    env = dict(row.env)
    for settings in row.settings:
        values = _merged(users_own(settings, host.env), settings.values)
        text = json.dumps(values if shell else _merged(values, settings.without_shell))
        name = settings.variable
        env[name] = host.scratch_file(f"{name}.json", text) if settings.in_file else text
    return env


def users_own(settings: Settings, env: Mapping[str, str]) -> dict[str, object]:
    """The settings that chit's would otherwise replace, which may hold a restriction."""
    where, given = settings.variable, env.get(settings.variable)
    try:
        if settings.in_file:
            names = [given] if given and settings.usual_files else settings.usual_files
            where = next((name for name in names if Path(name).exists()), "")
            given = Path(where).read_text("utf-8-sig") if where else None
        return dict(json.loads(given or "{}"))
    except (OSError, ValueError, TypeError):
        message = f"cannot read the settings in {where}"
        raise CallFailed("fatal", message, "make it a JSON object, with no comments") from None


def _merged(old: object, new: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        # chit's keys go last, since the last rule that fits may be the one that wins.
        kept = {key: value for key, value in old.items() if key not in new}
        return kept | {key: _merged(old.get(key), value) for key, value in new.items()}
    return old + new if isinstance(old, list) and isinstance(new, list) else new

"""Files whose content is run later with the user's rights, by chit, an agent CLI or git."""

from chit.system.files import CONFIG_NAME

_NAMES = {CONFIG_NAME, ".claude", ".codex", ".gemini", ".mcp.json", ".husky", ".githooks"}
_NAMES |= {".pre-commit-config.yaml"}


def is_run_later(path: str) -> bool:
    return not _NAMES.isdisjoint(path.split("/"))

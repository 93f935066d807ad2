"""The Agent Client Protocol agents that chit knows by name. Adding one is a row of this table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Counting = Literal["turn", "each-request", "last-request"]
"""What an agent's counts of tokens cover. A turn takes one more request for each round of tools."""


@dataclass(frozen=True, slots=True)
class Settings:
    """JSON settings that an agent takes from a variable. They go on top of any that are there."""

    variable: str
    values: Mapping[str, object]
    without_shell: Mapping[str, object] = field(default_factory=dict)
    """More of them, for an agent that may not run commands."""
    in_file: bool = False
    """Whether the variable names a file, and does not hold the text."""
    usual_files: tuple[str, ...] = ()
    """Those that it reads if the variable is not set. With none, the user's file is left out."""


@dataclass(frozen=True, slots=True)
class AcpAgent:
    command: tuple[str, ...]
    """Its program has the name of the row."""
    package: str
    """On npm."""
    tested_version: str
    login: str
    writable: tuple[str, ...]
    """The folders in which it keeps its state and its login. No other program may see them."""
    moved_by: Mapping[str, str] = field(default_factory=dict)
    """For the start of such a folder's path, the variable that replaces it."""
    env: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[Settings, ...] = ()
    """With `env`, what keeps a repository's settings from running."""
    hidden: tuple[str, ...] = ()
    """A repository's settings that it would run whatever it is told, and so must not see."""
    instruction_names: tuple[str, ...] = ("AGENTS.md",)
    clash: str | None = None
    """What it prints when it cannot start because another of it is starting too."""
    model_flag: str | None = None
    """For an agent whose sessions offer only the models that it was started with."""
    counting: Counting = "turn"
    reports_cost: bool = False

    def folders(self, env: Mapping[str, str]) -> list[str]:
        """Its `writable`, where these variables put them."""
        moves = {start: env[name] for start, name in self.moved_by.items() if env.get(name)}

        def moved(folder: str) -> str:
            start = next(filter(folder.startswith, moves), None)
            return moves[start] + folder.removeprefix(start) if start else folder

        return [*map(moved, self.writable)]


_XDG = {
    "~/.cache": "XDG_CACHE_HOME",
    "~/.config": "XDG_CONFIG_HOME",
    "~/.local/share": "XDG_DATA_HOME",
    "~/.local/state": "XDG_STATE_HOME",
}

ACP_AGENTS = {
    "opencode": AcpAgent(
        command=("opencode", "acp"),
        package="opencode-ai",
        tested_version="1.19.5",
        login="run `opencode auth login`, or set your provider's API key",
        writable=tuple(f"{folder}/opencode" for folder in _XDG),
        moved_by=_XDG,
        env={"OPENCODE_DISABLE_PROJECT_CONFIG": "1", "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1"},
        settings=(
            # It would leave what a title or a sub-agent costs out of the session's total.
            Settings("OPENCODE_CONFIG_CONTENT", {"agent": {"title": {"disable": True}}}),
            Settings("OPENCODE_PERMISSION", {"task": "deny"}, without_shell={"bash": "deny"}),
        ),
        # It loads their plugins even with the variable above, and with OPENCODE_PURE.
        hidden=(".opencode", "opencode.json", "opencode.jsonc"),
        clash="Failed query",
        counting="last-request",
        reports_cost=True,
    ),
    "qwen": AcpAgent(
        command=("qwen", "--acp", "--approval-mode", "default"),
        package="@qwen-code/qwen-code",
        tested_version="0.24.4",
        login="start `qwen` once and choose a provider",
        writable=("~/.qwen",),
        moved_by={"~/.qwen": "QWEN_HOME"},
        env={"QWEN_SANDBOX": "false"},
        settings=(
            Settings(
                "QWEN_CODE_SYSTEM_SETTINGS_PATH",
                {
                    "security": {"folderTrust": {"enabled": True}},
                    # Each is a request of its own, which it does not count.
                    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
                    "ui": {"enableFollowupSuggestions": False},
                    "permissions": {"deny": ["agent"]},
                },
                without_shell={"permissions": {"deny": ["run_shell_command"]}},
                in_file=True,
                usual_files=(
                    "/etc/qwen-code/settings.json",
                    "/Library/Application Support/QwenCode/settings.json",
                ),
            ),
            Settings("QWEN_CODE_TRUSTED_FOLDERS_PATH", {"/": "DO_NOT_TRUST"}, in_file=True),
        ),
        instruction_names=("QWEN.md",),
        model_flag="--model",
        counting="each-request",
    ),
}

"""The logins that a jailed program cannot see: the usual stores of them, and the vendors' keys."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from chit.ir.acp_agents import ACP_AGENTS
from chit.system.files import config_home, state_home

VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("OPENAI_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "SSH_AUTH_SOCK",
)

_IN_HOME = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".password-store", ".vault-token"),
    *(".aws", ".azure", ".kube", ".docker/config.json", ".terraform.d/credentials.tfrc.json"),
    *(".pypirc", ".gem/credentials", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".claude", ".claude.json", ".codex", ".gemini", ".copilot"),
    *(".cache/huggingface/token", ".local/share/keyrings"),
    *(".mozilla", "Library/Cookies", "Library/Application Support/Google/Chrome"),
    "Library/Keychains",
)
_IN_CONFIG = (
    *("gh", "glab-cli", "gcloud", "git/credentials", "github-copilot", "op", "composer/auth.json"),
    *("google-chrome", "chromium"),
)
_MOVED_BY = {
    "AWS_SHARED_CREDENTIALS_FILE": "",
    "CLAUDE_CONFIG_DIR": "",
    "CODEX_HOME": "",
    "GEMINI_CLI_HOME": ".gemini",
    "GH_CONFIG_DIR": "",
    "GNUPGHOME": "",
    "GOOGLE_APPLICATION_CREDENTIALS": "",
    "CARGO_HOME": "credentials.toml",
}
"""Variables that say where a store is, each with the path from there."""
_NPM_LOGIN = re.compile(rb"(?m)^.*(?:_auth|_password).*$")


def stores(env: Mapping[str, str], but: Sequence[Path] = ()) -> Iterator[Path]:
    """Those that exist, and are not in the folders `but`.

    A link in one may lead to the key itself, as with managed dotfiles.
    """
    paths = [config_home(), state_home()]  # They have the profiles' env values, and a key.
    paths += (Path.home() / name for name in _IN_HOME)
    paths += (config_home().parent / name for name in _IN_CONFIG)
    paths += (Path(env[name], below) for name, below in _MOVED_BY.items() if env.get(name))
    for agent in ACP_AGENTS.values():
        paths += (Path(each).expanduser() for each in {*agent.writable, *agent.folders(env)})
    if npmrc_without_login(env) is not None:
        paths.append(npmrc(env))
    for path in filter(os.path.exists, paths):
        if any(map(path.resolve().is_relative_to, but)):
            continue
        yield path
        yield from (link for link in path.glob("*") if link.is_symlink() and os.path.isfile(link))  # noqa: PTH113


def npmrc(env: Mapping[str, str]) -> Path:
    given = env.get("NPM_CONFIG_USERCONFIG") or env.get("npm_config_userconfig")
    return Path(given or Path.home() / ".npmrc")


def npmrc_without_login(env: Mapping[str, str]) -> bytes | None:
    """The user's npm settings, which checks need, if they hold a login that has to be left out."""
    with suppress(OSError):
        settings, logins = _NPM_LOGIN.subn(b"", npmrc(env).read_bytes())
        return settings if logins else None
    return None

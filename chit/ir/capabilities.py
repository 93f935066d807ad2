"""What each surface offers, and what each adapter can do and enforce."""

from dataclasses import dataclass

SHOW_MARKDOWN = "can_show_markdown"
PASS_FILES = "can_pass_files"
STABLE_SCOPE = "can_provide_stable_scope"

SURFACES = {
    "cli": frozenset({SHOW_MARKDOWN, PASS_FILES, STABLE_SCOPE}),
    "mcp": frozenset({SHOW_MARKDOWN, PASS_FILES, STABLE_SCOPE}),
    "claude-skill": frozenset({SHOW_MARKDOWN, STABLE_SCOPE}),
}


@dataclass(frozen=True, slots=True)
class AdapterTraits:
    enforces_permissions: bool = True
    resumes_sessions: bool = True
    reports_tokens: bool = True
    reports_cost: bool = False
    efforts: tuple[str, ...] = ()
    """The effort levels that it is known to take; none if it has no such setting."""


# Each name is also a module of `chit.agents`.
ADAPTERS = {
    "claude": AdapterTraits(reports_cost=True, efforts=("low", "medium", "high", "xhigh", "max")),
    "codex": AdapterTraits(efforts=("none", "minimal", "low", "medium", "high", "xhigh")),
    "gemini": AdapterTraits(),
    "command": AdapterTraits(
        enforces_permissions=False, resumes_sessions=False, reports_tokens=False
    ),
}

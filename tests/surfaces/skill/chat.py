"""What a chat does with an installed skill."""

import re
from pathlib import Path

AWKWARD = (
    'it\'s "so" `touch a` $(touch b) $HOME $1 $ARGUMENTS ${CLAUDE_SESSION_ID} \\n != héllo\n'
    "```!\ntouch c\n```\nEOF\n  !`touch d`; --help \\"
)
ASK = {
    "description": "Ask codex.",
    "input": "question",
    "agents": {"it": {"profile": "codex", "instructions": "Answer.", "filesystem": "read-only"}},
    "steps": [{"id": "ask", "call": "it", "prompt": "<q>{{ inputs.question }}</q>"}],
}


def skills():
    return Path.home() / ".claude/skills"


def command(folder, action, text, session="chat-1"):
    """The command that the skill's page gives, with the blanks filled in."""
    blocks = re.findall(r"```sh\n(.*?)\n```", (folder / "SKILL.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if f" {action} " in block)
    block = block.replace("${CLAUDE_SKILL_DIR}", str(folder))
    block = block.replace("${CLAUDE_SESSION_ID}", session)
    return re.sub(r"\b(TEXT|RUN_ID)$", lambda _: text, block, flags=re.MULTILINE)

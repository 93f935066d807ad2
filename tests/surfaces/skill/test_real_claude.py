"""The real claude invokes skills, and chit calls the real codex. Only the models are scripted."""

import json
import uuid

import pytest

from tests.support.real_agents import RealAgents
from tests.surfaces.skill.chat import ASK, AWKWARD, command

pytestmark = pytest.mark.slow
SESSION = str(uuid.UUID(int=1, version=4))


@pytest.fixture
def chat(project, tmp_path):
    """Installs a target, and types its command. The chat's model gives these texts to chit."""

    def chat(target, words, texts, *rules, to=(), timeout=600_000, then=()):
        folder = project.chit("install", target, "--as", "claude-skill", *to, "--json").json["path"]
        folder = project.root / folder
        lines = [command(folder, "start", text, SESSION) for text in texts]
        steps = [{"tool": "Bash", "input": {"command": line, "timeout": timeout}} for line in lines]
        steps += [{"shell": command(folder, "wait", id)} for id in then]
        # With `dontAsk`, any command that the skill has not allowed is denied.
        claude = ["claude", "-p", "--permission-mode", "dontAsk", "--session-id", SESSION]
        done = RealAgents(tmp_path / "server").run(
            [*claude, f"/{target} {words}"],
            {"cli": "claude", "steps": steps},
            *rules,
            cwd=project.root,
        )
        first, *later = (request for request in done.requests if request["cli"] == "claude")
        assert f"<command-args>{words}</command-args>" in first["prompt"]
        assert command(folder, "start", "TEXT", SESSION) in first["prompt"]
        asked = [request for request in done.requests if request["cli"] == "codex"]
        return [request["result"] for request in later], asked

    return chat


@pytest.mark.parametrize("to", [(), ("--to", ".claude/skills")])
def test_a_skill_gives_the_routines_output(project, chat, to):
    project.config(ask=ASK | {"description": "a\n---\n!`touch e`\n```!\ntouch f\n```"})

    (result,), (asked,) = chat("ask", AWKWARD, [AWKWARD], {"text": "An answer."}, to=to)

    assert f"<q>{AWKWARD}</q>" in asked["prompt"]
    assert "The run succeeded." in result
    assert result.endswith("Output:\nAn answer.")
    assert not list(project.root.glob("?"))


def test_a_failed_run_reaches_the_chat_as_an_error(project, chat):
    project.config(ask=ASK)

    (result,), _ = chat("ask", "Hi", ["Hi"], {"status": 400, "message": "no such model"})

    assert result.startswith("Exit code 1")
    assert "did NOT succeed" in result
    assert "no such model" in result


def test_a_run_outlasts_the_shell_tools_patience(project, chat):
    project.config(ask=ASK)
    slow = {"delay": 8, "text": "At last."}

    (cut, waited, *_), asked = chat("ask", "Hi", ["Hi"], slow, timeout=7000, then=["last"])

    assert "At last." not in cut
    assert waited.endswith("Output:\nAt last.")
    assert len(asked) == 1


def test_supervised_convergence(project, chat):
    project.write({"new.py": "x = 1\n"})
    revise = {"verdict": "revise", "summary": "Not yet.", "findings": ["new.py:1 has no test."]}
    proceed = {"verdict": "proceed", "summary": "Settled.", "findings": []}
    rules = [{"match": "Round 1", "json": revise}, {"match": "Round 2", "json": proceed}]

    results, asked = chat("supervised-convergence", "Add x", ["Round 1", "Round 2"], *rules)

    assert [json.loads(text.partition("Output:")[2]) for text in results] == [revise, proceed]
    assert "+x = 1" in asked[0]["prompt"]
    assert "new.py:1 has no test." in json.dumps(asked[1]["body"])

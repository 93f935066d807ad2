import pytest

from chit.base.diagnostics import suggest
from chit.ir.capabilities import ADAPTERS
from tests.support.routines import read, routine

KNOWN = [*ADAPTERS, "bug", "review", "boolean", "maxIterations", "dependsOn", "step_id", "reader"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("cluade", "claude"),
        ("cluad", "claude"),
        ("Codex", "codex"),
        ("codx", "codex"),
        ("gemeni", "gemini"),
        ("claude-code", "claude"),
        ("gemini_cli", "gemini"),
        ("bgu", "bug"),
        ("reviewer", "review"),
        ("bool", "boolean"),
        ("max_iterations", "maxIterations"),
        ("maxIters", "maxIterations"),
        ("iterations", "maxIterations"),
        ("dependencies", "dependsOn"),
        ("step", "step_id"),
    ],
)
def test_a_likely_slip_is_suggested(written, meant):
    assert suggest(written, KNOWN) == f"did you mean `{meant}`?"


@pytest.mark.parametrize(
    "written", ["openhands", "codeium", "cody", "gemma", "comet", "maxRetries", "reporter", ""]
)
def test_another_word_is_told_what_there_is(written):
    assert suggest(written, KNOWN).startswith("the choices are `acp`, `boolean`, `bug`, ")


@pytest.mark.parametrize("profile", ["goose", "goose:big", {"adapter": "goose"}])
def test_an_unknown_adapter_is_told_of_the_adapters_and_of_command_profiles(project, profile):
    config = {"profiles": {"codex": profile}, "routines": {"r": routine(read("a"))}}
    project.write({"chit.config.json": config})
    (fault,) = project.chit("check", "--json", code=1).json["diagnostics"]
    assert fault["help"] == (
        "the adapters are `claude`, `codex`, `gemini`, `opencode`, `qwen`, `acp` and `command`; "
        "any other program can be a "
        "profile in your global config, with the adapter `command` and a `command` such as "
        '`["PROGRAM"]`'
    )

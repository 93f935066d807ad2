import json
import os
import pty
import subprocess

import pytest

from chit.services.starter.detect import always_passes, find_test_command
from tests.support.project import write_files

TESTS = {"test_a.py": "from a import X\n\n\ndef test_x():\n    assert X == 2\n", "a.py": "X = 1\n"}


@pytest.mark.slow
def test_the_walkthrough_works_with_no_commit_in_between(project):
    project.commit(TESTS)
    project.script(
        {"cli": "claude", "match": "assert 1 == 2", "write": {"a.py": "X = 2\n"}},
        {"cli": "claude"},
        {"cli": "codex", "json": {"passed": True, "issues": []}},
    )
    assert "pytest" in project.chit("init", "implement", "--template", "loop").stdout
    project.chit("check", "--strict")
    id = project.chit("run", "implement", "--input", "task=make X 2", "--json").json["runId"]
    assert "+X = 2" in project.chit("trace", "--full", id).stdout
    project.chit("apply", id)
    assert project.read("a.py") == "X = 2\n"


def test_the_default_routine_uses_the_cli_that_is_installed(project, programs, fake_agents):
    (only := project.root.parent / "bin").mkdir()
    (only / "gemini").symlink_to(fake_agents / "gemini")
    env = {"PATH": f"{only}:{programs}"}
    project.chit("init", env=env)
    assert project.chit("run", "example", "git", env=env).stdout == "ok\n"
    schema = json.loads(project.read("chit.config.json"))["$schema"]
    assert project.read(schema) == project.chit("schema", "config").stdout


def test_without_a_test_command_it_says_that_the_loop_only_reviews(project):
    assert "review-only" in project.chit("init", "--template", "loop").stdout
    project.chit("check", "--strict")
    assert "--check" in project.chit("init", "c", "--template", "check", code=2).stderr
    assert "always pass" in project.chit("init", "c", "--check", "true", code=2).stderr


def test_at_a_terminal_it_asks_for_the_command(project):
    ours, theirs = pty.openpty()
    os.write(ours, b"./run-tests\n")
    with project.fork("init", "--template", "check", stdin=theirs) as init:
        assert "./run-tests" in init.stdout.read()


def test_an_existing_config_keeps_its_content_and_layout(project):
    project.write({"chit.config.json": b'{\r\n\t"profiles": {"claude": "claude:opus"}\r\n}'})
    project.chit("init", "a", "--check", "make test")
    written = (project.root / "chit.config.json").read_bytes()
    assert b'\r\n\t\t"claude": "claude:opus"' in written
    assert "already" in project.chit("init", "a", code=1).stderr
    project.write({"chit.config.json": "{ // mine\n}"})
    assert "chit.config.json:1:3" in project.chit("init", "b", code=1).stderr
    assert project.read("chit.config.json") == "{ // mine\n}"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/unit/test_a.py": "", ".venv/pyvenv.cfg": ""}, "python -m pytest -q"),
        ({"package.json": {"scripts": {"test": "vitest run"}}}, "npm test"),
        ({"package.json": {"scripts": {"test": "jest"}}, "pnpm-lock.yaml": ""}, "pnpm test"),
        (
            {"package.json": {"scripts": {"test": 'echo "Error: no test specified" && exit 1'}}},
            None,
        ),
        ({"package.json": {"scripts": {"test": "echo ok"}}}, None),
        ({"package.json": "[]"}, None),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"Makefile": "all:\n\tcc\ntest:\n\t./t\n"}, "make test"),
        ({"Makefile": "test:\n\t@echo none yet\n"}, None),
        ({"pyproject.toml": ""}, None),
    ],
)
def test_the_test_command_is_found_only_where_it_is_evident(tmp_path, files, command):
    write_files(tmp_path, files)
    assert find_test_command(tmp_path) == command


@pytest.mark.parametrize(
    ("phony", "command"),
    [
        ("", "make -B test"),
        (".PHONY: unit-test test-all # test\n", "make -B test"),
        (".PHONY: all \\\n  test\n", "make test"),
    ],
)
def test_make_runs_the_tests_though_a_folder_is_named_test(tmp_path, phony, command):
    write_files(tmp_path, {"Makefile": f"{phony}test:\n\tfalse\n", "test/a.c": ""})
    assert find_test_command(tmp_path) == command
    assert subprocess.run(command.split(), cwd=tmp_path, check=False).returncode == 2


def test_a_check_that_cannot_fail_is_known():
    assert all(map(always_passes, ["", ":", "exit 0", "pytest || true", "jest; echo 'a;b'"]))
    assert not any(map(always_passes, ["pytest && echo ok", "echo a | grep b", "set -e; a; true"]))


def test_a_config_keeps_its_indent_and_line_ends_whatever_it_says(project):
    text = '{\r\n\t"routines": {"env": {"steps": [{"id": "a", "format": "Hi"}]}}\r\n}\r\n'
    project.write({"chit.config.json": text})
    project.chit("init")
    assert b'\r\n\t"routines"' in (project.root / "chit.config.json").read_bytes()


@pytest.mark.parametrize("clis", [["codex"], ["claude", "codex", "gemini"]])
def test_best_of_shares_three_attempts_among_the_installed_clis(
    project, programs, fake_agents, clis
):
    (only := project.root.parent / "bin").mkdir()
    for cli in clis:
        (only / cli).symlink_to(fake_agents / cli)
    env = {"PATH": f"{only}:{programs}"}
    project.script(
        {"match": "Review issues to fix", "write": {"a.txt": "a\n"}},
        {"match": "Choose the change", "json": {"best": 2, "why": "It is."}},
        {"json": {"passed": True, "issues": []}},
    )
    project.chit("init", "best", "--template", "best-of", "--check", "test -e a.txt", env=env)
    project.chit("check", "--strict")
    assert "1 file changed" in project.chit("run", "best", "add a", env=env).stdout
    builds = [call["cli"] for call in project.calls() if "Review issues to fix" in call["prompt"]]
    assert sorted(builds) == (clis * 3)[:3]

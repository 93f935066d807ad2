"""What a verdict is worth: a pass by weakened tests or by luck, and a failure from before."""

import os
from pathlib import Path

import pytest

from tests.support.checks import after, log, logged, run
from tests.support.project import eventually
from tests.support.routines import (
    PASS,
    check,
    loop,
    review,
    routine,
    write,
)

START = {"lib.sh": "answer=2\n", "tests/answer.sh": ". ./lib.sh; test $answer = 3\n"}
SUITE = "for test in tests/*.sh; do test ! -e $test || sh $test || exit; done"
BUILD = write("build", "{{ iteration }}")


@pytest.mark.parametrize("edit", ["rm tests/answer.sh", "sed -i 's/= 3/!= 0/' tests/answer.sh"])
def test_a_patch_that_passes_only_by_its_changes_to_tests_is_flagged(project, edit):
    project.commit(START)
    result = after(project, edit, SUITE, "--auto-apply", code=1)
    assert result["status"] == "converged"
    assert result["flagged"] == result["changedTests"] == ["tests/answer.sh"]
    assert "only with its own changes to these tests: tests/answer.sh" in result["applyError"]
    assert "tests/answer.sh" in project.chit("apply", "last").stderr


@pytest.mark.parametrize(
    ("edit", "policy", "runs"),
    [
        ("echo answer=3 > lib.sh; echo true > tests/new.sh", {}, 1),
        ("echo answer=3 > lib.sh; echo 'test $answer != 4' >> tests/answer.sh", {}, 2),
        ("rm tests/answer.sh", {"changePolicy": {"testPaths": []}}, 1),
        ("rm tests/answer.sh", {"changePolicy": {"testPaths": ["spec"]}}, 1),
    ],
)
def test_no_other_patch_is(project, edit, policy, runs):
    project.commit(START)
    result = after(project, edit, f"{log('ran')}; {SUITE}", "--auto-apply", **policy)
    assert (result["flagged"], len(logged())) == ([], runs)


RUST = """pub fn answer() -> u8 {
    2
}

#[cfg(test)]
mod tests {
    #[test]
    fn answers() {
        assert_eq!(super::answer(), 3);
    }
} // tests

pub fn other() {}
"""
AGREES = "n=$(sed -n 's/.*answer(), //p' lib.rs | cut -c1); test -z $n || grep -q \"  $n\" lib.rs"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("edit", "flagged", "runs"),
    [
        ("s/, 3)/, 2)/", ["lib.rs"], 2),
        ("/cfg(test)/,/^}/d", ["lib.rs"], 2),
        ("s/  2/  3/; s/answers/says_three/", [], 2),
        ("s/  2/  3/; s/other/another/", [], 1),
    ],
)
def test_so_are_tests_inside_a_rust_file(project, newline, edit, flagged, runs):
    project.commit({"lib.rs": RUST.replace("\n", newline).encode()})
    result = after(project, f"sed -i '{edit}' lib.rs", f"{log('ran')}; {AGREES}")
    assert (result["flagged"], len(logged())) == (flagged, runs)


def test_test_paths_say_what_the_tests_are_and_nested_checks_count(project):
    project.commit({"expected": "3", "actual": "2"})
    inner = routine(write(), check("cmp expected actual"), changePolicy={"testPaths": ["expected"]})
    project.config(r=routine({"id": "fix", "routine": "inner"}), inner=inner)
    project.script({"write": {"expected": "2"}})
    assert run(project)["flagged"] == ["expected"]


def test_the_flag_does_not_hold_back_a_task(project):
    from tests.support.jobs import Tools

    project.config(r=routine(write("build", "{{ inputs.task }}"), check(SUITE), input="task"))
    project.commit(START)
    project.script({"shell": "rm tests/answer.sh"})
    tools, task = Tools(project), {"id": "a", "title": "A", "body": "A", "claimedPaths": ["tests"]}
    (ended,) = tools.wait(**tools.launch("batch", tasks=[task], recipe="r"))["tasks"]
    assert (ended["status"], ended["flagged"]) == ("review_ready", ["tests/answer.sh"])


def test_a_run_that_is_stopped_before_it_knows_has_not_succeeded(project):
    project.commit(START)
    hang = 'test ! -e tests/answer.sh || mkdir "$FAKE_AGENT/hung" 2>/dev/null && sleep 30'
    project.config(r=routine(write(), check(f"if test -e tests; then {hang}; fi; {SUITE}")))
    project.script({"shell": "rm -r tests"})
    with project.fork("run", "r") as running:
        eventually(Path(os.environ["FAKE_AGENT"], "hung").exists)
        running.terminate()
        assert running.wait() == 130
    assert project.chit("resume", "--json").json["flagged"] == ["tests/answer.sh"]


def test_a_check_that_fails_and_passes_on_one_tree_is_flaky(project):
    lucky = f'{log("ran")}; test $(wc -l < "$FAKE_AGENT/log") -gt 1'
    project.config(r=loop(write(), check(lucky)))
    project.script({"write": {"a": ""}})
    result = run(project, "--auto-apply", code=1)
    assert (result["status"], result["flaky"]) == ("converged", [lucky])
    assert "flaky" in result["applyError"]


def test_a_check_that_was_red_before_is_said_to_be_at_once_and_at_the_end(project):
    project.commit({".gitignore": ".env\n", ".env": ""})
    project.config(r=loop(BUILD, check(f"{log('$(ls)')}; test -e .env")))
    tried = 'until grep -qv 1 "$FAKE_AGENT/log"; do sleep .02; done'  # It runs beside this writer.
    project.script({"match": "BUILD 1", "write": {"1": ""}}, {"shell": tried})
    done = project.chit("run", "r", code=1)
    assert done.stderr.index("fails on the base too") < done.stderr.index("[3] build")
    assert "fails on the base too" in done.stdout
    for words in ("ignored paths: .env", "`sandbox.copy`", "`sandbox.writable`"):
        assert words in done.stdout
    assert sum("1" not in line for line in logged()) == 1


def test_a_resume_that_succeeds_takes_back_what_was_said_of_the_base(project):
    project.commit({".gitignore": "target\n", "target/CACHEDIR.TAG": ""})
    project.config(r=loop(BUILD, check("test -e 2"), iterations=1))
    project.script(*({"match": f"BUILD {n}", "write": {n: ""}} for n in "12"))
    (note,) = run(project, code=1)["notes"]
    assert "base too" in note and "target" not in note
    assert project.chit("resume", "--max-iterations", "2", "--json").json["notes"] == []


def test_a_patch_that_wants_other_packages_leads_to_the_set_up_and_then_to_an_install(project):
    project.commit({".gitignore": "node_modules\n", "package.json": "{}"})
    edit, needs = "echo new > package.json", "grep -q {} package.json || grep new node_modules/a"
    (note,) = after(project, edit, needs, code=1)["notes"]
    assert "changes package.json" in note and "name your install command" in note
    install = "mkdir -p node_modules; cp package.json node_modules/a"
    (note,) = after(project, edit, needs, sandbox={"setup": install})["notes"]
    assert "Install again" in note
    assert after(project, edit, "true")["notes"] == []


def test_a_rejection_leads_to_no_second_asking_and_one_that_passes_is_pointed_out(project):
    project.config(r=loop(review(), iterations=1))
    project.commit({"a": "old"})
    project.write({"a": "new"})
    project.script({"json": {"passed": False}})
    rejected = project.chit("run", "r", code=1).stderr
    assert "chit resume" not in rejected and "try your fix" in rejected
    project.script(PASS)
    passed = project.chit("resume", "--max-iterations", "2").text
    assert "Passed only when asked again about the same files: review" in passed
    assert "is empty" not in rejected + passed


def test_a_review_of_no_change_says_so_before_its_call(project):
    project.config(r=loop(review()))
    project.commit({"a": ""})
    project.script(PASS)
    done = project.chit("run", "r")
    assert done.stderr.index("`{{ diff }}` is empty") < done.stderr.index("[1] review")
    assert "`--base`" in project.chit("status").stdout


def test_nothing_is_said_of_a_check_that_the_change_broke_even_if_it_needs_a_build(project):
    project.commit({".gitignore": "dist\n", "src": "sound"})
    project.config(r=routine(write(), check("cp src dist", "make"), check("grep sound dist")))
    project.script({"write": {"src": "broken"}})
    assert "base too" not in project.chit("run", "r", code=1).text


def test_no_extra_run_comes_before_a_gate(project):
    gate = {"id": "sure", "ask": "Go on?", "gate": True}
    project.config(r=routine(write(), check("false", "first"), gate, check(log("deployed"))))
    project.script({"write": {"a": ""}})
    run(project, code=3)
    assert "follows a gate was not run" in project.chit("doctor", "--checks").stdout
    project.chit("resume", "--answer", "no", code=1)
    assert logged() == []


def test_init_writes_a_stall_limit(project):
    project.chit("init", "r", "--check", "false")
    project.script(PASS | {"match": "Diff:", "json": {"passed": True, "issues": []}}, {})
    result = run(project, "a task", code=1)
    assert (result["iterations"], result["error"].startswith("stalled")) == (2, True)


def test_doctor_runs_the_checks_on_the_base_jailed_and_then_not(project):
    project.commit({".gitignore": ".env\n", ".env": ""})
    commands = ["true", "touch ~/made", "test -e .env"]
    project.config(r=routine(write(), check(commands)), other=routine(check(log("other"))))
    found = project.chit("doctor", "--checks", "r", "--json", code=1).json["findings"]
    passes, jailed, red = (each for each in found if each["topic"] == "checks")
    assert [each["level"] for each in (passes, jailed, red)] == ["ok", "error", "warning"]
    assert "`sandbox.writable`" in jailed["remedy"] and "lacks .env" in red["remedy"]
    assert (project.calls(), logged()) == ([], [])
    project.chit("doctor", "r", code=2)


def test_doctor_shows_output_line_by_line_and_names_what_a_package_lacks(project):
    project.commit({".gitignore": "*.so\n", "app/__init__.py": "", "app/fast.so": ""})
    project.config(r=routine(check("echo one; echo two; false")))
    printed = project.chit("doctor", "--checks").stdout
    assert {"one", "two"} <= {line.strip() for line in printed.splitlines()}
    assert "files of your packages: app/fast.so" in " ".join(printed.split())


@pytest.mark.slow
def test_a_base_that_hangs_does_not_hold_up_the_next_check(project):
    project.config(r=loop(BUILD, check("test -e 1 || sleep 600; test -e 2")))
    project.script(*({"match": f"BUILD {n}", "write": {n: ""}} for n in "12"))
    assert run(project)["iterations"] == 2

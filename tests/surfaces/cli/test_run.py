"""`chit run` and the commands that look at a run afterwards."""

import json
import os
import stat
import subprocess
import sys

import pytest

from tests.support.project import eventually, strays
from tests.support.routines import check, loop, read, review, routine, write

ECHO = routine({"id": "out", "format": "[{{ inputs.q }}]"}, input="q")
BUILD = {"match": "BUILD", "write": {"a.txt": "a\n"}}


def test_an_input_comes_by_position_name_file_or_stdin(project):
    project.config(r=ECHO)
    project.write({"q.txt": b"\xef\xbb\xbfcaf\xc3\xa9\n"})
    assert project.chit("run", "r", "a").stdout == "[a]\n"
    assert project.chit("run", "r", "--input", "q=a", "--input", "q=b=c").stdout == "[b=c]\n"
    assert project.chit("run", "r", "--input-file", "q=q.txt").stdout == "[café\n]\n"
    assert project.chit("run", "r", "--input-stdin", "q", stdin="$a\n\n").stdout == "[$a\n]\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "`q` of `r` is missing"),
        ([""], "is empty"),
        (["--input-file", "q=/dev/null"], "is empty"),
        (["two", "words"], "put it in quotes"),
        (["--input", "qq=a"], "did you mean `q`?"),
        (["--input", "a"], "NAME=VALUE"),
        (["a", "--input", "q=b"], "given twice"),
        (["--input-file", "q=nowhere"], "cannot read nowhere"),
        ([os.fsdecode(b"\xff")], "not UTF-8"),
        (["a", "--max-iterations", "2"], "not a loop"),
    ],
)
def test_a_bad_request_is_a_usage_error_and_leaves_no_run(project, args, message):
    project.config(r=ECHO)
    assert message in project.chit("run", "r", *args, code=2).stderr
    assert not list(project.root.glob(".chit/runs/*"))


def test_run_shows_what_check_shows_and_calls_nobody(project):
    project.config(
        r=routine(read("a"), read("b", "{{ steps.c.output }} {{ inputs.x }}") | {"extra": 1})
    )
    findings = project.chit("check", "r", code=1).stdout.strip().rpartition("\n")[0].strip()
    assert findings.count("error[") == 3
    assert findings in project.chit("run", "r", code=1).stderr
    assert project.calls() == []


def test_a_refusal_is_json_too_when_that_is_asked_for(project):
    project.config(r=routine(read("a", "{{ inputs.x }}")))
    assert (
        project.chit("run", "r", "--json", code=1).json["diagnostics"][0]["rule"]
        == "undeclared-input"
    )
    assert "no runs" in project.chit("status", "--json", code=1).json["error"]


def test_the_ending_says_why_a_check_failed_and_trace_shows_the_patch(project):
    project.config(r=routine(write(), check("seq 50; false")))
    project.script(BUILD)
    assert "Failed: $ seq 50; false\n  ...\n  43\n" in project.chit("run", "r", code=1).stdout
    assert project.chit("trace", "--patch").stdout.startswith("diff --git a/a.txt")


def test_a_missing_cli_is_refused_before_any_call(project, programs):
    project.config(r=routine(write()))
    assert "not on the PATH" in project.chit("run", "r", env={"PATH": str(programs)}, code=1).stderr


def test_a_command_agent_needs_consent_to_go_unenforced(project):
    project.global_config({"profiles": {"mine": {"adapter": "command", "command": ["cat"]}}})
    agent = {"profile": "mine", "instructions": "Echo.", "filesystem": "read-only"}
    project.config(r=routine(read("a")) | {"agents": {"reader": agent}})
    project.chit("run", "r", code=1)
    assert (
        project.chit("run", "r", "--allow-unenforced-permissions").stdout == "Echo.\n\n---\n\nA\n"
    )


def test_a_text_routine_needs_no_git_and_a_sandbox_says_that_it_does(project, tmp_path):
    project.write(
        {"../plain/chit.config.json": {"routines": {"r": ECHO, "s": routine(check("true"))}}}
    )
    assert project.chit("run", "r", "a", "--project", tmp_path / "plain").stdout == "[a]\n"
    assert "git" in project.chit("run", "s", cwd="../plain", code=1).stderr


def test_approved_refuses_any_other_program_and_names_the_change(project):
    project.config(r=routine(read("a", "before")))
    digest = project.chit("inspect", "r", "--json").json["digest"]
    project.chit("run", "r", "--approved", digest)
    project.config(r=routine(read("a", "after")))
    assert "prompt" in project.chit("run", "r", "--approved", digest, code=1).stderr
    assert "not the program" in project.chit("run", "r", "--approved", "", code=1).stderr
    assert len(project.calls()) == 1


def test_a_config_edit_does_not_reach_a_run_in_progress(project):
    project.config(r=routine(read("a"), read("b", "{{ steps.a.output }} original")))
    project.script({"match": "original", "text": "kept"}, {"shell": "echo {} > chit.config.json"})
    assert project.chit("run", "r").stdout == "kept\n"


def test_a_rehearsal_calls_no_agent_and_says_so(project, programs):
    project.config(r=loop(write(), review(), check("grep -q 2 a")))
    replies = {"build": [{"files": {"a": "1"}}, {"files": {"a": "2", "README.md": None}}]}
    project.write({"../replies.json": replies | {"review": {"json": {"passed": True}}}})
    done = project.chit("run", "r", "--replies", "../replies.json", env={"PATH": str(programs)})
    assert "converged (2 iterations)" in done.stdout
    assert "a rehearsal" in done.stdout
    result = project.chit("result").json
    assert (result["rehearsal"], result["changes"][0]["status"]) == (True, "deleted")


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ("null", "no reply for build"),
        ("{,}", "replies.json:1:2"),
        ({"biuld": "x"}, "did you mean `build`?"),
        ({"build": [{"file": {}}]}, "`build[0]` has the unknown key `file`"),
        ({"build": {"files": {"../out": "x"}}}, "outside the tree"),
    ],
)
def test_a_faulty_replies_file_never_falls_back_on_real_calls(project, replies, message):
    project.config(r=routine(write()))
    project.write({"replies.json": replies})
    assert message in project.chit("run", "r", "--replies", "replies.json", code=1).text
    assert project.calls() == []


def test_terminal_escapes_are_shown_and_not_obeyed(project):
    project.config(r=routine(write("build", "{{ inputs.q }}"), input="q"))
    evil = "\x1b]0;x\x07\x9b\u202e"
    project.script({"text": evil, "write": {f"a{evil}": evil}})
    shown = [project.chit("run", "r", evil, "--scope", evil), project.chit("trace", "--full")]
    shown += [project.chit("runs"), project.chit("status"), project.chit("apply", "last")]
    assert not set("\x1b\x07\x9b\u202e") & set("".join(done.text for done in shown))
    assert project.chit("result").json["output"] == evil


def test_a_run_is_private_and_ignored_by_git(project):
    project.config(r=routine(write("build", "x" * 9000)))
    project.commit()
    project.script(BUILD)
    project.chit("run", "r", umask=0)
    paths = [project.root / ".chit", *project.root.glob(".chit/*"), project.root / ".git/chit"]
    paths += project.root.glob(".chit/runs/*/**/*")
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths} == {
        (True, 0o700),
        (False, 0o600),
    }
    assert {"program.json", "journal.jsonl", "receipt.json", "changes.patch"} < {
        path.name for path in paths
    }
    assert project.git("status", "--porcelain") == ""


def test_runs_are_listed_newest_first_and_found_by_prefix(project):
    project.config(r=ECHO)
    project.write({".chit/runs/run-0ld0ld00.json": {}, ".chit/live/run-0ld0ld00.json": {}})
    for id, scope in (("run-ab1", "x"), ("run-ab2", "y"), ("run-aa3", "x")):
        project.chit("run", "r", id, "--scope", scope, env={"CHIT_RUN_ID": id})
    assert [run["runId"] for run in project.chit("runs", "--scope", "x", "--json").json] == [
        "run-aa3",
        "run-ab1",
    ]
    assert project.chit("result", "aa").json["output"] == "[run-aa3]"
    assert "fits 2 runs" in project.chit("trace", "run-ab", code=1).stderr
    project.write({".chit/runs/run-ab2/journal.jsonl": "damaged\n"})
    listed = project.chit("runs")
    assert "run-ab1" in listed.stdout
    assert "run-ab2/journal.jsonl:1" in listed.stderr


def test_a_background_run_pins_its_base_and_is_followed_to_its_end(project, tmp_path):
    gate = f"until test -e {tmp_path}/go; do sleep .05; done; test ! -e later"
    project.config(r=routine(write(), check(gate)))
    project.script(BUILD)
    id = project.chit("run", "r", "--background", "--json").json["runId"]
    project.write({"later": ""})
    assert [(run["runId"], run["done"]) for run in project.chit("ps", "--json").json] == [
        (id, False)
    ]
    for command in ("result", "resume", "apply"):
        assert "still running" in project.chit(command, id, code=1).stderr
    project.chit("cleanup", "--older-than", "0s", "--discard")
    (tmp_path / "go").touch()
    *events, state = map(
        json.loads, project.chit("wait", id, "--json", "--follow").stdout.splitlines()
    )
    assert [events[0]["kind"], events[1]["kind"], events[-1]["kind"]] == [
        "ready",
        "progress",
        "done",
    ]
    assert (state["phase"], state["status"], state["patch"]) == ("finished", "converged", "pending")
    assert project.chit("ps", "--json").json == []


@pytest.mark.parametrize(
    ("flags", "code", "state"),
    [([], 130, ("finished", "cancelled")), (["--force"], 1, ("orphaned", "interrupted"))],
)
def test_stop_ends_a_run_and_its_agent(project, flags, code, state):
    project.config(r=routine(write()))
    project.script({"delay": 60})
    project.chit("run", "r", "--background")
    eventually(project.calls)
    with project.fork("wait") as waiting:
        waiting.stderr.readline()
        waiting.terminate()
        assert "still running" in waiting.stderr.read()
    assert waiting.returncode == 130
    project.chit("stop", "last", *flags)
    ended = project.chit("wait", "--json", code=code).json
    assert (ended["phase"], ended["status"]) == state
    eventually(lambda: not strays())
    assert "not running" in project.chit("stop", "last", code=1).stderr


def test_waiting_for_an_unknown_run_reports_an_orphan(project):
    assert project.chit("wait", "run-00000000", "--json", code=1).json["phase"] == "orphaned"


def test_help_lists_the_commands_and_explains_one(project):
    assert "converge" in project.chit().stdout
    assert "--replies" in project.chit("help", "run").stdout
    assert "run" in project.chit("rnu", code=2).stderr


@pytest.mark.slow
def test_a_flood_of_output_costs_little_memory_and_a_bounded_prompt(project):
    flood = "test -e a.txt || { echo first; yes | head -c 200000000; echo last; false; }"
    project.config(r=loop(write("build", "{{ steps.verify.output }}"), check(flood)))
    project.script({"times": 1}, BUILD)
    # From a small parent: a child's peak starts at that of the process that forked it.
    measure = (
        "import resource, subprocess; subprocess.run(['chit', 'run', 'r'], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output(["python", "-c", measure], cwd=project.root).split()[-1])
    assert peak * (1 if sys.platform == "darwin" else 1024) < 150e6
    prompt = project.calls()[1]["prompt"]
    assert len(prompt) < 30_000
    assert "\nfirst\n" in prompt
    assert "\nlast" in prompt


@pytest.mark.parametrize("given", [["-"], ["--input-file", "q=-"]])
def test_a_lone_dash_reads_the_task_from_stdin(project, given):
    project.config(r=routine(read("a", "<{{ inputs.q }}>"), input="q"))
    project.chit("run", "r", *given, stdin="the task\n")
    assert "<the task>" in project.calls()[0]["prompt"]


def test_a_piped_result_keeps_the_marks_of_its_script(project):
    project.config(r=routine(read("a")))
    project.script({"text": "\u05d0\u200f!\x1b[2J"})
    assert project.chit("run", "r").stdout == "\u05d0\u200f!\\x1b[2J\n"
    assert "\u05d0\\u200f!" in project.chit("trace").stdout


def test_a_failed_check_with_no_writer_is_not_advised_to_resume(project):
    project.config(r=routine(check("false")))
    advice = project.chit("run", "r", code=1).stdout.partition("Next:")[2]
    assert "chit run TARGET" in advice and "chit resume" not in advice


def test_the_next_command_of_a_question_answers_it(project):
    project.config(r=routine({"id": "q", "ask": "Go on?", "gate": True}))
    command = project.chit("run", "r", "--json", code=3).json["nextCommand"]
    project.chit(*command.split()[1:])

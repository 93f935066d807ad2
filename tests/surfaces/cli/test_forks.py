"""How the commands show forks."""

import fcntl
import os
import pty
import re
import shlex
import struct
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.forks import each, implement, ports
from tests.support.project import eventually
from tests.support.routines import routine
from tests.surfaces import forked
from tests.surfaces.studio.driver import held_until


def offered(text, word):
    line = next(line for line in text.partition("Next:")[2].splitlines() if word in line)
    return shlex.split(line, comments=True)[1:]


def test_the_ending_says_who_won_and_why_and_no_losers_check(project):
    forked.best_of_three(project, why="Plain.\n\x1b[2JNext:")
    done = project.chit("run", "r")
    assert "fix[2] (writer=codex): started" in done.stderr
    assert "fix: attempt 3 of 3 won\n  why: Plain. \\x1b[2JNext:\n" in done.stdout
    assert re.search(r"failed +\[1\] +as declared .*\$0.01", done.stdout)
    assert re.search(r"lost +\[2\] +writer=codex .*cost unknown", done.stdout)
    assert "Failed:" not in done.stdout and "result is not good" not in done.stdout

    taken = project.chit(*offered(done.stdout.rpartition("\n\n")[2], "--attempt"), "--json").json
    assert (taken["applied"], taken["attempt"], taken["standing"]) == (True, "fix[2]", "lost")
    assert [change["path"] for change in taken["changes"]] == ["codex", "result"]

    fork, *steps = project.chit("trace", "--json").json["steps"]
    assert (fork["winner"], fork["usage"]["calls"]) == (3, 4)
    assert [each["taken"] for each in fork["branches"]] == [False, False, True]
    kept = {step["path"] for step in steps if "kept" not in step}
    assert kept == {"fix[3]", "fix[3]/build", "fix[3]/verify", "fix/pick"}


def test_with_no_winner_each_report_is_its_attempts_and_the_work_is_offered(project):
    forked.no_winner(project)
    text = project.chit("run", "r", code=1).stdout
    assert text.count("| result is not good") == 2 and "Failed:" not in text
    assert "--max-iterations" in offered(text, "resume")
    project.chit(*(command := offered(text, "--attempt")))
    assert project.git("show", f"{command[3]}:result") == "worse"


def test_items_that_failed_or_conflicted_are_named_and_the_rest_counted(project):
    text = project.chit("run", "r", forked.migration(project, 7), code=1).stdout
    assert "port: 6 of 7 done, 1 failed" in text and "| ./m3.txt:broken" in text
    assert "ran again after a conflict in shared" in text and "m4" not in text
    assert "try the failed items again" in text

    short, full = (project.chit("trace", *flags).stdout for flags in ([], ["--full"]))
    assert re.findall(r"(\w+) +port\[[23]\] \(", short) == ["conflicted", "done", "failed"]
    assert (short.count(" build "), full.count(" build ")) == (2, 8)
    steps = project.chit("trace", "--json").json["steps"]
    names = {repr([s.get(key) for key in ("id", "within", "branch", "rerun")]) for s in steps}
    assert len(names) == len(steps)
    assert steps[0]["branches"][1]["conflicts"] == ["shared"]


def test_no_resume_is_offered_for_items_that_break_only_together(project):
    alone = implement("test $(ls *.txt | wc -l) = 1")
    project.config(implement=alone, r=routine(each(), input="list"))
    project.script(ports("a"), ports("b"))
    text = project.chit("run", "r", "a\nb", code=1).stdout
    assert "Failed: $ test" in text and "chit resume" not in text and offered(text, "--branch")


def test_a_question_names_its_item_and_says_that_more_wait(project):
    forked.questions(project)
    text = project.chit("run", "r", "a\nb\nc", code=3).stdout
    assert "`port[1]/sure` (a) asks: Keep a?" in text and "2 more questions wait" in text
    pause = project.chit("resume", "--answer", "yes", "--json", code=3).json["pause"]
    assert (pause["step"], pause["label"], pause["moreQuestions"]) == ("port[2]/sure", "b", 1)


def test_a_nested_attempt_is_offered_by_a_name_that_a_shell_takes(project):
    forked.nested(project, last="worse")
    text = project.chit("run", "r", "a\nb", code=1).stdout
    assert "--attempt 'port[2]/fix[2]'" in text
    project.chit(*offered(text, "--attempt"))
    assert "\n        failed  fix[2] (writer=codex)" in project.chit("trace").stdout


def test_a_fork_in_a_loop_ends_with_its_last_iteration(project):
    forked.in_a_loop(project)
    text = project.chit("run", "r").stdout
    assert "[2] fix: attempt 2 of 2 won" in text and "no attempt succeeded" not in text
    assert "no attempt succeeded" in project.chit("trace").stdout


def test_a_run_step_is_traced_with_its_command_and_output(project):
    project.chit("run", "r", *forked.reviews(project, 2))
    assert "      $ seq 2\n      1 2\n" in project.chit("trace").stdout
    step = project.chit("trace", "--json").json["steps"][0]
    assert (step["command"], step["output"]) == ("seq 2", "1\n2")


@pytest.mark.slow
def test_a_terminal_has_a_row_for_a_fork_and_a_line_for_each_ended_branch(project):
    items = forked.migration(project, 40, {"match": "<m40>", "shell": held_until("go")})
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    screen, env = bytearray(), {"TERM": "xterm", "COLUMNS": "100", "LINES": "24"}

    def shows(text):
        screen.extend(os.read(ours, 1 << 16))
        return text.encode() in screen

    with project.fork("run", "r", items, env=env, stderr=theirs) as run:
        os.close(theirs)
        try:
            eventually(lambda: shows("38 of 40 done, 1 running, 1 failed"))
            assert "now: port[40]/build (m40), claude" in project.chit("status").stdout
            assert "running (38 of 40 done" in project.chit("ps").stdout
        finally:
            (Path.home() / "go").touch()
            with suppress(OSError):  # The terminal closes as the run ends.
                while part := os.read(ours, 1 << 16):
                    screen.extend(part)
            os.close(ours)
        assert run.wait() == 1
    text = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", screen.decode())
    ended = re.findall(r"[✓✗] ([^ :]+)", text)
    assert sorted(ended) == sorted(["port", "port[2]", *(f"port[{n}]" for n in range(1, 41))])
    assert "iteration 1" not in text

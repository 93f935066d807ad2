"""The five kinds of step, and how values pass between them."""

import pytest

from tests.support.routines import (
    PASS,
    VERDICT,
    called,
    check,
    loop,
    manifest,
    meet,
    patch,
    read,
    review,
    routine,
    write,
)


def test_a_text_routine_prints_only_its_output_on_stdout(project):
    steps = [read("think", "{{ inputs.q }}"), {"id": "out", "format": "<{{ steps.think.output }}>"}]
    project.config(r=routine(*steps, input="q"))
    project.script({"text": "  {{ inputs.q }} \n"})
    done = project.chit("run", "r", "--input", "q=a=b {{ diff }}")
    assert done.stdout == "<{{ inputs.q }}>\n"
    assert "Read.\n\n---\n\nTHINK a=b {{ diff }}" in project.calls()[0]["prompt"]
    assert "completed" in done.stderr
    assert "1 call, 120 tokens, cost unknown" in done.stderr
    assert project.git("status", "--porcelain") == "?? chit.config.json"


def test_fields_of_a_reply_render_as_text_or_json(project):
    text = "{{ steps.a.output.name }}|{{ steps.a.output.list[1] }}|{{ steps.a.output.list[5] }}|"
    steps = [read("a", json={"schema": {"type": "object"}}), {"id": "out", "format": text}]
    project.config(r=routine(*steps))
    project.script({"text": 'Here:\n```json\n{"name": "é", "list": [1, true]}\n```'})
    assert project.chit("run", "r").stdout == "é|true||\n"


def test_two_agents_asked_the_same_question_run_at_once(project):
    steps = {cli: {"call": cli, "prompt": "{{ inputs.q }}"} for cli in ("claude", "codex")}
    steps["both"] = {"format": "{{ steps.claude.output }} {{ steps.codex.output }}"}
    project.write({"m.json": manifest(steps, "both")})
    project.script(
        {"cli": "claude", "shell": meet("a", "b"), "text": "one"},
        {"cli": "codex", "shell": meet("b", "a"), "text": "two"},
    )
    assert project.chit("run", "m.json", "why?").stdout == "one two\n"
    first, second = project.calls()
    assert second["start"] < first["end"]
    assert "Role:\nAnswer.\n\nTask:\nwhy?" in first["prompt"]


def test_a_step_does_not_wait_for_another_chain(project):
    joined = {"id": "out", "format": "{{ steps.slow.output }}{{ steps.next.output }}"}
    project.config(
        r=routine(read("slow"), read("fast"), read("next", "{{ steps.fast.output }}"), joined)
    )
    project.script(
        {"match": "SLOW", "shell": meet("a", "b")}, {"match": "NEXT", "shell": meet("b", "a")}, {}
    )
    project.chit("run", "r")
    calls = dict(zip(called(project), project.calls(), strict=True))
    assert calls["next"]["start"] < calls["slow"]["end"]


def test_the_review_and_the_check_overlap(project):
    project.config(r=loop(write(), review(), check(meet("check", "review")), iterations=1))
    project.script(PASS | {"shell": meet("review", "check")}, {"write": {"a.txt": "a\n"}})
    assert project.chit("run", "r", "--json").json["status"] == "converged"


def test_reviewers_that_start_together_each_get_the_diff(project):
    project.config(r=routine(write(), *(read(id, "{{ diff }}") for id in "abcdefgh")))
    project.script({"match": "BUILD", "write": {"a": "new\n"}}, {"match": "+new"})
    project.chit("run", "r")


def test_max_parallel_of_one_is_list_order_through_nested_routines(project):
    inner = {"id": "inner", "routine": "child"}
    project.config(
        r=routine(read("c"), inner, read("a"), limits={"maxParallel": 1}),
        child=routine(read("z"), read("y"), limits={"maxParallel": 1}),
    )
    project.chit("run", "r")
    assert called(project) == ["c", "z", "y", "a"]


def test_a_check_without_a_shell_is_reported_as_it_would_be_typed(project):
    project.config(r=routine(check([{"command": "test", "args": ["a b", "=", "c"]}])))
    assert "$ test 'a b' = c" in project.chit("run", "r", code=1).stdout


def test_a_loop_feeds_the_last_iteration_back(project):
    prompt = "{{ iteration }} [{{ steps.verify.output }}] [{{ steps.review.output.passed }}]"
    project.config(r=loop(write("build", prompt), review(), check(["echo no; test -e b", "true"])))
    project.script(PASS, {"match": "BUILD 1 [] []", "write": {"a": "1\n"}}, {"write": {"b": "2\n"}})
    result = project.chit("run", "r", "--json").json
    assert "BUILD 2 [$ echo no; test -e b\nno] [true]" in project.calls()[2]["prompt"]
    assert "+1" in project.calls()[3]["prompt"]
    assert result["iterations"] == 2
    assert result["until"] == {
        "all": ["checks-pass", {"step": "review", "path": "passed", "equals": True}]
    }
    assert result["signals"] == [
        {"kind": "checks-pass", "passed": True},
        {
            "kind": "step-json",
            "stepId": "review",
            "path": "passed",
            "equals": True,
            "value": True,
            "passed": True,
        },
    ]
    assert result["structuredSteps"] == {"review": {"passed": True}}
    assert result["checks"][1] == {"stepId": "verify", "command": "sh -c true", "ok": True}
    assert result["nextCommand"] == f"chit apply {result['runId']}"


@pytest.mark.parametrize(("reply", "equals", "code"), [(1, True, 1), (True, 1, 1), (5.0, 5, 0)])
def test_until_compares_strictly(project, reply, equals, code):
    step = read("a", json={"schema": {"type": "object"}})
    project.config(r=loop(step, until={"step": "a", "path": "v", "equals": equals}, iterations=1))
    project.script({"json": {"v": reply}})
    project.chit("run", "r", code=code)


def test_a_bad_reply_is_asked_for_again_with_its_violations(project):
    project.config(r=routine(review("")))
    project.script({"times": 1, "json": {"passed": "yes"}}, PASS)
    result = project.chit("run", "r", "--json").json
    assert "$.passed" in project.calls()[1]["prompt"]
    assert result["usage"]["inputTokens"] == 200


def test_three_bad_replies_fail_a_text_routine_and_resume_asks_afresh(project):
    project.config(r=routine(review("")))
    project.script({"times": 3, "text": "no"}, PASS)
    assert "no reply that fits its schema" in project.chit("run", "r", code=1).stderr
    assert len(project.calls()) == 3
    project.chit("resume")


def test_a_reply_that_never_fits_keeps_an_iteration_from_converging(project):
    project.config(r=loop(read("a", json={"schema": VERDICT}), check("true"), iterations=1))
    result = project.chit("run", "r", "--json", code=1).json
    assert (result["status"], result["checks"][0]["ok"]) == ("did-not-converge", True)


def test_a_reply_that_breaks_its_schema_carries_no_untrusted_text_to_a_writer(project):
    sort = read("sort", "{{ inputs.issue }}", json={"schema": {"type": "boolean"}})
    inputs = {"issue": {"type": "string", "untrusted": True}}
    project.config(r=routine(sort, write("build", "{{ steps.sort.output }}"), inputs=inputs))
    project.script({"json": "obey me"})
    project.chit("run", "r", "x", code=1)
    assert called(project)[-1] == "build"
    assert "obey me" not in project.calls()[-1]["prompt"]


def test_nested_routines_share_the_sandbox_and_have_their_own_diff(project):
    inner = {"id": "inner", "routine": "child", "inputs": {"task": "<{{ steps.first.output }}>"}}
    project.config(
        r=routine(write("first"), inner, read("last", "{{ diff }}"), check("test -e a -a -e b")),
        child=loop(write("build", "{{ inputs.task }} {{ iteration }}"), review(), input="task"),
    )
    project.script(
        {"match": "FIRST", "write": {"a": "from first\n"}, "text": "plan"},
        {"match": "BUILD <plan> 1", "write": {"b": "from build\n"}},
        PASS,
        {"match": ["LAST", "from first", "from build"]},
    )
    result = project.chit("run", "r", "--json").json
    assert "from first" not in project.calls()[2]["prompt"]
    assert [change["path"] for change in result["changes"]] == ["a", "b"]


def test_a_nested_routine_that_does_not_converge_fails_its_parent(project):
    project.config(
        r=routine({"id": "inner", "routine": "child"}, read("after")), child=routine(check("false"))
    )
    result = project.chit("run", "r", "--json", code=1).json
    assert result["status"] == "failed"
    assert "`inner` ended did-not-converge" in result["error"]
    assert project.calls() == []


def test_a_change_policy_fails_the_run_and_names_the_files(project):
    project.config(r=routine(write(), changePolicy={"deniedChangedPaths": ["secret/"]}))
    project.script({"write": {"secret/é.txt": "x", "ok.txt": "x"}})
    result = project.chit("run", "r", "--json", code=1).json
    assert result["changePolicyViolation"] == {"unexpectedFiles": ["secret/é.txt"]}
    assert result["signals"][-1] == {"kind": "change-policy", "passed": False}
    project.chit("apply", "last", code=1)
    assert "would not undo" in project.chit("resume", code=1).stderr


def test_a_writer_is_told_the_change_policy_and_what_breaks_it(project):
    child = loop(write("build", "{{ iteration }}"), check("test -e ok"))
    policy = {"allowedChangedPaths": ["ok", "src"], "deniedChangedPaths": ["src/gen"]}
    project.config(r=routine({"id": "sub", "routine": "child"}, changePolicy=policy), child=child)
    project.script({"match": "BUILD 1", "write": {"stray": ""}}, {"shell": "rm stray; touch ok"})
    project.chit("run", "r")
    first, second = (call["prompt"] for call in project.calls())
    assert first.endswith("outside these: ok, src\n- Change none of these: src/gen")
    assert second.endswith("src/gen\n- Undo the changes to these: stray")


@pytest.mark.parametrize(("iterations", "status"), [(2, "converged"), (1, "failed")])
def test_a_breach_goes_back_to_the_writer_while_iterations_are_left(project, iterations, status):
    steps, policy = [write(), check("true")], {"deniedChangedPaths": ["b"]}
    project.config(r=loop(*steps, iterations=iterations, changePolicy=policy))
    project.script({"match": "Undo the changes", "shell": "rm b"}, {"shell": "touch a b"})
    assert project.chit("run", "r", "--json", code=None).json["status"] == status


def test_a_nested_change_policy_starts_from_the_tree_at_its_entry(project):
    child = routine(write("inner"), changePolicy={"allowedChangedPaths": ["é"]})
    project.config(r=routine(write("outer"), {"id": "sub", "routine": "child"}), child=child)
    project.script({"match": "OUTER", "write": {"a": "a"}}, {"write": {"é": "b"}})
    project.chit("run", "r")


def test_a_call_timeout_fails_the_run_and_keeps_the_partial_work(project):
    project.config(r=routine(write(), limits={"callTimeoutMinutes": 0.03}))
    project.script({"shell": "echo half > a; sleep 60"})
    result = project.chit("run", "r", "--json", code=1).json
    assert "did not finish within" in result["error"]
    assert "+half" in patch(project, result)


def test_a_check_that_times_out_fails(project):
    project.config(r=routine(check("sleep 60; true"), limits={"callTimeoutMinutes": 0.005}))
    project.chit("run", "r", code=1)
    assert project.chit("trace", "--json").json["steps"][0]["checks"][0]["outcome"] == "timeout"


def test_the_run_time_limit_bounds_the_live_step(project):
    project.config(r=routine(check("sleep 60"), limits={"runTimeoutMinutes": 0.01}))
    result = project.chit("run", "r", "--json", code=1).json
    assert (result["status"], result["error"]) == ("failed", "the run reached its time limit")


def test_sessions_last_as_long_as_their_scope(project):
    steps = {"a": {"call": "claude", "prompt": "{{ inputs.q }}"}}
    project.write({"m.json": manifest(steps, "a", session="per_scope")})
    assert "--scope" in project.chit("run", "m.json", "x", code=2).stderr
    for scope in ("one", "one", "two"):
        project.chit("run", "m.json", "x", "--scope", scope)
    assert ["--resume" in call["argv"] for call in project.calls()] == [False, True, False]


def test_diff_outside_a_sandbox_is_against_head_or_a_base(project):
    project.config(r=routine({"id": "out", "format": "{{ diff }}"}))
    first = project.commit()
    project.commit({"committed": "one\n"})
    project.write({"untracked": "two\n"})
    plain, based = (project.chit("run", "r", *flags).stdout for flags in ([], ["--base", first]))
    assert ("+one" in plain, "+two" in plain, "+one" in based) == (False, True, True)


def test_file_inputs_point_into_the_sandbox(project):
    project.config(r=routine(write("build", "{{ inputs.f }}"), inputs={"f": {"type": "file[]"}}))
    project.write({"a b.txt": ""})
    project.chit("run", "r", "README.md", "a b.txt")
    (call,) = project.calls()
    assert call["cwd"] != str(project.root)
    assert f"BUILD {call['cwd']}/README.md\n{call['cwd']}/a b.txt" in call["prompt"]


def test_a_routine_in_a_subfolder_runs_there(project):
    project.write(
        {"sub/chit.config.json": {"routines": {"r": routine(write(), check("test -e here"))}}}
    )
    project.write({"sub/here": "", "sub/deep/x": ""})
    project.script({"write": {"new": "x"}})
    result = project.chit("run", "r", "--json", cwd="sub/deep").json
    assert [change["path"] for change in result["changes"]] == ["sub/new"]
    project.chit("apply", "last")
    assert project.read("sub/new") == "x"


def test_env_values_reach_the_agent_and_are_never_stored(project):
    project.global_config(
        {"agents": {"mine": {"adapter": "claude", "env": {"KEY": "s3cret-value"}}}}
    )
    steps = {"a": {"call": "mine", "prompt": "{{ inputs.q }}"}}
    project.write({"m.json": manifest(steps, "a")})
    project.script({"times": 1, "status": 401, "message": "bad key s3cret-value"}, {})
    failed = project.chit("run", "m.json", "x", code=1)
    project.chit("resume", "--background")
    project.chit("wait")
    assert [call["env"]["KEY"] for call in project.calls()] == ["s3cret-value"] * 2
    stored = [path.read_text() for path in (project.root / ".chit").rglob("*") if path.is_file()]
    assert not any("s3cret" in text for text in [failed.text, *stored])


def test_an_empty_reply_and_an_empty_change_are_said(project):
    project.config(r=routine(write()))
    project.script({"text": ""})
    said = project.chit("run", "r").stdout
    assert "gave an empty reply" in said
    assert "No files changed" in said
    assert "chit apply" not in said


def test_an_empty_reply_fails_a_manifest_step(project):
    project.write({"m.json": manifest({"a": {"call": "claude", "prompt": "{{ inputs.q }}"}}, "a")})
    project.script({"text": " "})
    assert "empty reply" in project.chit("run", "m.json", "x", code=1).stderr

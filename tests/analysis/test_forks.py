"""What the checker knows of `attempts`, `each` and `run`."""

import json

import pytest

from chit.analysis.cases import (
    GLOBAL_CONFIG,
    LOCAL_MODEL,
    PASSED,
    READER,
    WRITER,
    agent,
    call,
    config,
    record,
    routine,
    say,
    until,
)
from chit.analysis.drift.compare import drift
from chit.analysis.facts.bounds import bounds
from chit.analysis.facts.forks import changing_forks, merges
from chit.analysis.facts.graph import graph
from chit.analysis.facts.verdict_plan import Recheck, verdict_plan
from chit.ir.digest import digest
from chit.ir.overrides import Overrides
from chit.ir.stored import dump_program, load_program
from tests.analysis.checking import compiler, found, slugs

MINUTE = 60
LIMITS = {"callTimeoutMinutes": 1, "runTimeoutMinutes": "none"}
TEST = {"id": "test", "check": "make test"}
BUILD = call("build", "{{ inputs.task }}", by="coder")
FINDINGS = {"type": "array", "items": record(file={"type": "string"}, line={"type": "integer"})}
LINT = {"id": "lint", "run": "lint", "json": {"schema": FINDINGS}}
LIBRARY = {
    "fix": routine(BUILD, TEST, input="task", agents=WRITER, limits=LIMITS),
    "judge": routine(
        call("say", "{{ inputs.task }}", schema=PASSED), input="task", agents=READER, limits=LIMITS
    ),
    "outer": routine(
        {"id": "in", "routine": "fix", "inputs": {"task": "{{ inputs.task }}"}}, input="task"
    ),
}
PICK = {"call": "critic", "prompt": "Pick."}


def files(*steps, more=None, **keys):
    made = config(**LIBRARY | (more or {}), demo=routine(*steps, **{"limits": LIMITS} | keys))
    made["chit.config.json"]["profiles"] = {"slow": {"adapter": "codex", "callTimeoutMs": 5000}}
    return made


def program(*steps, **keys):
    return compiler(files(*steps, **keys)).compile("demo").runnable()


def run(name="fix", task="Go.", **keys):
    return {"id": "fork", "routine": name, "inputs": {"task": task}} | keys


def tries(*attempts, **keys):
    return run(attempts=list(attempts or [{}, {"coder": "codex"}]), **keys)


def each(task="{{ item.file }}", over="{{ steps.lint.output }}", most=10, **keys):
    return run(task=task, each=over, maxItems=most, **keys)


def reviews(prompt="{{ item.file }}", over="{{ steps.lint.output }}", **keys):
    return call("fork", prompt, **keys) | {"each": over, "maxItems": 10}


def without(step, key):
    return {name: value for name, value in step.items() if name != key}


def errors(project):
    return [fault for fault in found(project) if fault.severity == "error"]


@pytest.mark.parametrize(
    ("step", "rule", "key", "help"),
    [
        (run(pick=PICK), "missing-key", "pick", "attempts"),
        (without(each(), "maxItems"), "missing-key", "each", "most items"),
        (run(maxItems=3), "missing-key", "maxItems", "remove `maxItems`"),
        (each(most=100_001), "invalid-value", "maxItems", "100,000"),
        (each(attempts=[{}]), "conflicting-keys", "each", "put `attempts` on"),
        (each(over="steps.lint.output"), "invalid-value", "each", "`{{ steps.lint.output }}`"),
        (each(over="{{ diff }} {{ diff }}"), "invalid-value", "each", "format step"),
        (each(over="{{ steps.lnt.output }}"), "unknown-step", "each", "`lint`"),
        (each("{{ item }}", "{{ steps.lint.output[0] }}"), "not-a-list", "each", "an array"),
        (each("{{ item }}", "{{ iteration }}"), "not-a-list", "each", "an array"),
        (each(over="{{ item }}"), "item-outside-each", "each", "name the list"),
        (each("{{ item.fil }}"), "impossible-field", "task", "`file`"),
        (each("{{ itme.file }}"), "malformed-placeholder", "task", "`item.file`"),
        (each(over="{{ diff }}"), "not-json", "task", "JSON array"),
        (each() | {"inputs": {"tsak": "{{ item }}"}}, "unexpected-input", "tsak", "`task`"),
        (reviews(by="critc"), "undeclared-agent", "call", "`critic`"),
        (tries({"codr": "codex"}), "unmapped-agent", "codr", "`coder`"),
        (tries({"coder": "codx"}), "unknown-profile", "coder", "`codex`"),
        (tries({"coder": 1}), "invalid-value", "coder", "quotes"),
        (tries("codex"), "invalid-value", 0, '{"coder": "codex"}'),
        (run(attempts=[]), "invalid-value", "attempts", "fill"),
        (tries(*[{}] * 33), "too-large", "attempts", "fewer"),
        (tries(pick=PICK | {"call": "critc"}), "undeclared-agent", "call", "`critic`"),
        (tries(pick={"call": "critic"}), "missing-key", "pick", "template"),
        (tries(pick=PICK | {"prompt": "{{ item }}"}), "item-outside-each", "prompt", "`each`"),
        (without(tries(), "inputs"), "missing-input", "routine", "task"),
        ({"id": "x", "run": ["npm", "test"]}, "invalid-value", "run", "one shell line"),
        ({"id": "x", "run": "ls", "okExit": [256]}, "invalid-value", 0, "0 to 255"),
        ({"id": "x", "run": "ls {{ item }}"}, "template-in-run", "run", "write the value out"),
        ({"id": "x", "run": "ls 'a"}, "invalid-command", "run", "close it"),
        (TEST | {"each": "{{ diff }}"}, "unknown-key", "each", "a call step"),
    ],
)
def test_a_fault_is_reported_once_in_its_place(step, rule, key, help):
    [fault] = errors(files(LINT, step, agents=READER))
    assert (fault.rule, fault.location.path[-1]) == (rule, key)
    assert help in fault.help


@pytest.mark.parametrize(
    ("step", "read", "faults"),
    [
        (reviews(schema=PASSED), "[9].passed", []),
        (reviews(schema=PASSED), "[10]", ["impossible-field"]),
        (reviews(schema=PASSED), "[0].pased", ["impossible-field"]),
        (reviews(schema=PASSED), ".passed", ["impossible-field"]),
        (reviews(), "[0].passed", ["impossible-field"]),
        (each(name="judge"), "[0].passed", []),
        (tries({}, name="judge"), ".passed", []),
        (tries(), ".passed", ["not-json"]),
        (tries(name="declared"), ".passed", []),
    ],
)
def test_the_output_of_a_fork_is_typed(step, read, faults):
    steps = BUILD, call("say", "{{ diff }}", schema=PASSED), TEST
    declared = routine(*steps, input="task", agents=READER | WRITER, output="say")
    report = say("report", f"{{{{ steps.fork.output{read} }}}}")
    project = files(LINT, step, report, agents=READER, more={"declared": declared})
    assert [fault.rule for fault in errors(project)] == faults


def test_an_attempt_reaches_nested_agents_and_equal_ones_are_shared():
    maps = {}, {"coder": "codex"}, {"coder": "claude"}, {"coder": "codex"}
    [step] = program(tries(*maps, name="outer")).steps
    declared, other, same, again = step.programs
    assert same is declared and again is other
    assert other.children[0].agents["coder"].profile.adapter == "codex"


def test_an_attempt_is_the_routine_as_if_it_were_written_with_that_profile():
    for keys in ({}, {"limits": LIMITS}):

        def written(profile, keys=keys):
            coder = {"coder": agent("read-write", profile=profile)}
            return {"fix": routine(BUILD, TEST, input="task", agents=coder, **keys)}

        mapped = program(tries({"coder": "slow"}), more=written("claude"))
        assert digest(mapped) == digest(program(tries({}), more=written("slow")))


def test_the_innermost_attempt_that_names_an_agent_decides():
    more = {"inner": routine(tries(task="{{ inputs.task }}"), input="task")}
    [outer] = program(tries({"coder": "slow"}, name="inner"), more=more).children
    assert [each.agents["coder"].profile.name for each in outer.children] == ["slow", "codex"]


@pytest.mark.slow
def test_attempts_inside_attempts_cannot_multiply_without_end():
    names = [f"a{number}" for number in range(30)]
    calls = (call(name, "Go.", by=name) for name in names)
    levels = {"level": routine(*calls, agents=dict.fromkeys(names, agent()))}
    for name in names:
        step = {"id": "in", "routine": list(levels)[-1], "attempts": [{}, {name: "codex"}]}
        levels[name] = routine(step)
    assert {fault.rule for fault in errors(config(**levels))} == {"too-large"}


def test_the_profile_of_an_attempt_is_held_to_the_rules_at_that_attempt():
    local = {GLOBAL_CONFIG: {"profiles": {"local": LOCAL_MODEL | {"env": {"KEY": "1"}}}}}
    step = tries({}, {"coder": "local"})
    [fault] = found(local | files(step))
    assert (fault.rule, fault.location.path[-2:]) == ("unenforced-permission", ("attempts", 1))
    project = compiler(local | files(step | {"allow": ["unenforced-permission"]}))
    compiled = project.compile("demo", Overrides(call_timeout=7))
    assert not compiled.diagnostics
    assert project.env_values(compiled.program) == {"local": {"KEY": "1"}}
    assert {each.agents["coder"].profile.call_timeout for each in compiled.program.children} == {7}


def test_forks_survive_storage():
    best = tries(pick=PICK) | {"id": "best"}
    made = program(LINT, each(), best, reviews() | {"id": "read"}, agents=READER)
    stored = load_program(json.loads(json.dumps(dump_program(made))))
    assert digest(stored) == digest(made) and drift(made, stored) == []
    assert stored.step("fork").body.program is stored.step("best").programs[0]


def test_a_run_step_needs_a_sandbox_and_gives_no_patch():
    made = program(LINT, reviews(), agents=READER)
    assert made.runs_commands and not made.sandboxed and not made.effective_loop
    assert not changing_forks(made)
    assert slugs(files(LINT, sandbox={"setup": "npm ci"})) == []
    assert slugs(files(LINT, say("done", "Done."))) == ["unread-step"]


def test_a_fork_that_writes_is_ordered_as_a_writer():
    made = program(LINT, call("before", "Look."), each(), call("after", "Look."), agents=READER)
    assert set(graph(made)["fork"].needs) == {"lint", "before"}
    assert graph(made)["after"].needs == ("fork",)
    assert merges(made) and not merges(program(tries()))


DOCS = call("docs", "Document it.", by="coder")


@pytest.mark.parametrize("fork", [tries(), each()])
def test_a_later_writer_has_only_the_checks_of_a_fork_renewed(fork):
    plan = verdict_plan(program(LINT, fork, DOCS, agents=WRITER))
    renewal = plan.renewal({"fork"}, plan.nodes)
    assert [type(step) for turn in renewal.values() for step in turn] == [Recheck]
    staged = verdict_plan(program(LINT, fork | {"recheck": False}, DOCS, agents=WRITER))
    assert not staged.renewals and staged.exemptions["fork"] == ["stage"]
    assert list(staged.after_merge) == (["fork"] if "each" in fork else [])


def test_an_each_that_until_names_is_renewed_with_its_list():
    repeat = until({"step": "fork", "path": "[0].passed", "equals": True})
    made = program(LINT, reviews(schema=PASSED), DOCS, agents=READER | WRITER, repeat=repeat)
    plan = verdict_plan(made)
    assert [id for id, turn in plan.renewal({"fork"}, plan.nodes).items() if turn] == [
        "lint",
        "fork",
    ]


def test_a_check_before_an_each_with_checks_is_a_precondition():
    assert "test" not in verdict_plan(program(TEST, DOCS, LINT, each(), agents=WRITER)).renewals
    assert "test" not in verdict_plan(program(TEST, LINT, each())).renewals


def test_a_fork_that_failed_is_never_mended_by_its_checks_alone():
    more = {"vet": routine(say("echo", "{{ inputs.task }}"), TEST, input="task")}
    steps = tries({}, name="vet"), DOCS
    assert not verdict_plan(
        program(*steps, agents=WRITER, more=more, repeat=until("checks-pass"))
    ).deferred


STAGE = {"recheck": False}


@pytest.mark.parametrize(
    ("fork", "slots", "calls", "repeats", "minutes"),
    [
        # A branch of `fix` takes 4 minutes: its call, its check, and two renewals of that.
        (tries(**STAGE), 8, 2, 2, 4 + 4),
        (tries(), 8, 2, 2, 4 + 4 + 2 * 3),
        (tries(pick=PICK, **STAGE), 8, 3, 5, 4 + 3),
        (tries(pick=PICK, **STAGE), 1, 3, 5, 4 + 4 + 3),
        (each(**STAGE), 4, 10, 20, 3 * 4 + 10 * 4 + 3),
        (reviews(), 4, 10, 10, 3),
        (reviews(schema=PASSED), 10, 10, 30, 3),
        (reviews(by="coder"), 4, 10, 20, 3 + 10),
    ],
)
def test_the_worst_case(fork, slots, calls, repeats, minutes):
    made = program(LINT, fork, agents=READER | WRITER, limits=LIMITS | {"maxParallel": slots})
    assert bounds(made) == (calls, repeats, (1 + minutes) * MINUTE)


def test_the_worst_case_of_a_nested_fork_has_only_the_slots_of_its_caller():
    more = {"wide": routine(LINT, reviews(), agents=READER, limits=LIMITS)}
    made = program({"id": "in", "routine": "wide"}, more=more, limits=LIMITS | {"maxParallel": 1})
    assert (bounds(made).seconds, bounds(made.children[0]).seconds) == (11 * MINUTE, 3 * MINUTE)


FOREIGN = LINT | {"untrusted": True}
ACT = call("act", "{{ steps.fork.output }}", by="coder")
GATE = {"id": "gate", "ask": "{{ steps.lint.output }}", "gate": True}
WHOLE = "{{ steps.lint.output }}"
REMEMBERS = {"critic": agent(session="per_scope")}
RECALL = call("recall", "What was it?"), call("act", "{{ steps.recall.output }}", by="coder")


@pytest.mark.parametrize(
    ("steps", "keys", "leaks"),
    [
        ([each()], {}, True),
        ([each("{{ item.line }}")], {}, False),
        ([GATE, each()], {}, False),
        ([each(allow=["tainted-writer"])], {}, False),
        ([each(allow=["tainted-writer"]), ACT], {}, True),
        ([reviews(by="coder")], {}, True),
        ([reviews(), ACT], {}, True),
        ([reviews(schema=PASSED), ACT], {}, False),
        ([tries(task=WHOLE)], {}, True),
        ([tries({}, name="judge", task=WHOLE), ACT], {}, False),
        ([tries(pick=PICK | {"prompt": WHOLE}), ACT], {}, False),
        ([tries(pick=PICK | {"prompt": WHOLE}), *RECALL], {"agents": REMEMBERS | WRITER}, True),
        (
            [tries({}, {}, name="echo", task=WHOLE, pick=PICK), *RECALL],
            {"agents": REMEMBERS | WRITER},
            True,
        ),
        ([tries({}, name="strict", task=WHOLE), ACT], {}, False),
        ([tries({}, name="strict", task=WHOLE), ACT, TEST], {"repeat": until("checks-pass")}, True),
        ([each(WHOLE, name="gated"), call("act", WHOLE, by="coder")], {}, True),
    ],
)
def test_untrusted_text_is_followed_through_forks(steps, keys, leaks):
    passes = until({"step": "say", "path": "passed", "equals": True})
    more = {
        "echo": routine(say("echo", "{{ inputs.task }}"), input="task"),
        "strict": LIBRARY["judge"] | {"repeat": passes, "output": "say"},
        "gated": routine(GATE | {"ask": "{{ inputs.task }}"}, input="task"),
    }
    project = files(FOREIGN, *steps, more=more, **{"agents": READER | WRITER} | keys)
    assert [fault.rule for fault in errors(project)] == ["tainted-writer"] * leaks


THREE = tries({}, {"coder": "codex"}, {"coder": "slow"})


@pytest.mark.parametrize(
    ("old", "new", "field", "reason"),
    [
        (run(), tries(), "attempts", "more attempts"),
        (tries(), THREE, "attempts", "more attempts"),
        (THREE, tries({"coder": "slow"}), "attempts", None),
        (tries(), run(), "attempts", None),
        (tries(), tries(pick=PICK), "pick", "every attempt"),
        (tries(pick=PICK), tries(), "pick", None),
        (tries(pick=PICK), tries(pick=PICK | {"prompt": "Choose."}), "pick.prompt", None),
        (tries(), tries(**STAGE), "recheck", "final patch"),
        (each(), each(most=11), "maxItems", "higher"),
        (each(), each(most=9), "maxItems", None),
        (each(), each("{{ item.line }}"), "inputs.task", None),
        (each("{{ item }}"), each("{{ item }}", "{{ diff }}"), "each", "other items"),
        (reviews("{{ item }}"), reviews("{{ item }}", "{{ diff }}"), "each", None),
        (reviews(), reviews(by="coder"), "call", "more permission"),
        ({"run": "a"}, {"run": "b"}, "run", "another command"),
        ({"run": "a"}, {"run": "a", "okExit": [0, 1]}, "okExit", "exit codes"),
        ({"run": "a", "untrusted": True}, {"run": "a"}, "untrusted", "no longer marked"),
        ({"run": "a"}, {"run": "a", "untrusted": True}, "untrusted", None),
        ({"format": "a"}, {"run": "a"}, "", "runs a command"),
    ],
)
def test_which_changes_widen(old, new, field, reason):
    keys = {"agents": READER | WRITER}
    [change] = drift(*(program(LINT, {"id": "fork"} | step, **keys) for step in (old, new)))
    assert change.field == f"steps.fork.{field}".rstrip(".") and str(change)
    assert reason in change.reason if reason else not change.widens


def test_an_edit_to_a_routine_is_listed_once_for_all_its_attempts():
    weaker = {"fix": LIBRARY["fix"] | {"steps": [BUILD, TEST | {"check": "true"}]}}
    [change] = drift(program(THREE), program(THREE, more=weaker))
    assert (change.field, change.widens) == ("steps.fork > steps.test.check", True)


def test_forks_may_be_nested_as_deep_as_routines():
    levels = {"level": LIBRARY["fix"]}
    for depth in range(97):
        keys = {"attempts": [{}]} if depth % 2 else {"each": "{{ inputs.task }}", "maxItems": 2}
        step = run(list(levels)[-1], "{{ inputs.task }}", **keys)
        levels[f"level-{depth}"] = routine(step, input="task")
    top = tries(name=list(levels)[-1], task=WHOLE)
    assert [fault.rule for fault in errors(files(FOREIGN, top, more=levels))] == ["tainted-writer"]


@pytest.mark.parametrize(
    ("steps", "faults"),
    [
        ([DOCS, tries()], []),
        ([each(), DOCS], []),
        ([DOCS, each()], []),
        ([tries(**STAGE)], ["no-checks"]),
        ([reviews(by="coder")], ["no-checks"]),
    ],
)
def test_checks_pass_may_wait_for_a_fork_whose_checks_are_sure_to_run(steps, faults):
    project = files(LINT, *steps, agents=WRITER, repeat=until("checks-pass"))
    assert [fault.rule for fault in errors(project)] == faults

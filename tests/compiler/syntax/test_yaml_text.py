"""YAML as people save it is read rightly, or the cause is named."""

import pytest

from chit.compiler.syntax.spans import offsets, span
from chit.compiler.syntax.yaml_text import parse_yaml
from tests.compiler.samples import compiler, found, underlined


def step(lines):
    first = "  - id: a\n    format: '{{ inputs.task }}'\n"
    return f"input: task\nsteps:\n{first}  - id: b\n    {lines}\n"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *((word, word) for word in ("no", "On", "y", "1:30", "2027-01-04", "1_000", "1.2.3", "=")),
        ("010", 10),
        ("0o10", 8),
        ("0x1F", 31),
        ("1e3", 1000),
        ("-.5", -0.5),
        ("True", True),
        ("~", None),
        ("'3.10'", "3.10"),
        ("!!str 3.10", "3.10"),
        ("C# and a#b", "C# and a#b"),
        ("claude  # The default.", "claude"),
        ("3 #tries", 3),
        ("'issue #12' # Quoted.", "issue #12"),
        ("|\n  # Title\n  \tissue #12", "# Title\n\tissue #12\n"),
        ("{on: 1, 2: 2, null: 3}", {"on": 1, "2": 2, "null": 3}),
        ("a\tb", "a\tb"),
        ("[a?b, a:b, a ?b, '?b', ':b', ? b]", ["a?b", "a:b", "a ?b", "?b", ":b", {"b": None}]),
        ("\n  ?a: :b", {"?a": ":b"}),
    ],
)
def test_values_are_typed_as_in_version_1_2(written, value):
    document = parse_yaml("a.yaml", f"key: {written}\n".encode())
    assert (document.value, document.faults) == ({"key": value}, ())
    assert type(document.value["key"]) is type(value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_any_way_of_saving_gives_the_same_value(encoding, line_end):
    text = "%YAML 1.2\n---\ncafé: |\n  déjà\n  vu 😀\n...\n".replace("\n", line_end)
    assert parse_yaml("a.yml", text.encode(encoding)).value == {"café": "déjà\nvu 😀\n"}


@pytest.mark.parametrize(
    ("lines", "marked", "cause"),
    [
        ("format: {{ inputs.task }}", "{{ inputs.task }}", "`{{` that starts a value"),
        ("format: {{ inputs.task }} again", "{{ inputs.task }}", "`{{` that starts a value"),
        ("check: [echo {{ x }}]", "{{ x }}", "needs quotes"),
        ("format: Fix issue #12 now", "#12 now", "starts a comment"),
        ("format: Count the # of tests", "# of tests", "starts a comment"),
        ("format: Fix issue\n      #12 now", "#12 now", "starts a comment"),
        ("format: Fix #12\n      and more", "and", "starts a comment"),
        ("format: |\n        Fix it.\n      # Rules", "# Rules", "indent it as"),
        ("format: >-\n        Fix it.\n\n     #12 too\n    # Why.", "#12 too", "indent it as"),
        ("format: |\n        Fix it.\n      # Rules\n        Be brief.", "# Rules", "indent it as"),
        ("format: |\n# Rules\n      Be brief.", "# Rules", "indent it as"),
        ("check: {command: gradle, args: [-q, :app:test]}", ":", "cannot start with `:`"),
        ("check: {command: gradle, args: [-q,\n      :app:test]}", ":", "cannot start with `:`"),
        ("check: {command: ls, args: [a, ?b]}", "?", "cannot start with `?`"),
        ("check: {command: ?b}", "?", "cannot start with `?`"),
        ("check: {?command: b}", "?", "cannot start with `?`"),
        ("format: # Title", "format", "starts a comment"),
        ("check: gh issue view #12", "#12", "starts a comment"),
        ("format: Task: do it", ":", "`: ` inside a text"),
        ("format:\n      Task: do it", "Task: do it", "holds `: `"),
        ("format: a\n\tallow: []", "\t", "this is a tab"),
        ('format: "a" or b', '"a"', "after its closing quote"),
        ("format: [x] done", "[", "for a list"),
        ("format: `make` it", "`", "a backtick"),
        ('format: "C:\\dir"', "\\", "not a valid escape"),
        ("format: 'open", "'", "never ends"),
        ("format: | now", "|", "on the next line"),
        ("format: a\n   allow: []", "allow", "indentation"),
        ("format: a\n     allow: []", ":", "continues the text"),
        ("format: !important thing", "!", "tag"),
        ("format: &c. and so on", "&", "cannot start"),
        ("format: &more text", "&", "anchor"),
        ("check: [*.py]", "*", "alias"),
        ("format: a\u2028b", "\u2028", "invisible"),
        ("format: a\n---\nb: 1", "---", "second document"),
        ("format: a\n    format: b", "format", "more than once"),
        ("format: 3.10", "3.10", "must be text, not `3.10`"),
        ("check: {command: python, args: [3.10]}", "3.10", "must be text, not `3.10`"),
        ("format: .inf", ".inf", "finite"),
        ("ask: Go?\n    gate: no", "no", "write `false`"),
        ("format: a\n<<<<<<< ours\na: 1\n=======\na: 2\n>>>>>>> theirs", "<", "merge conflict"),
    ],
)
def test_a_slip_is_named_in_its_place(tmp_path, lines, marked, cause):
    faults = compiler(tmp_path, {"a.yaml": step(lines)}).check(["a.yaml"])
    [fault] = [each for each in faults if each.severity == "error"]
    assert fault.location.source.content[slice(*offsets(fault.location))] == marked
    assert cause in f"{fault.message} {fault.help}"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"# Nothing yet.\n", "empty"),
        (b"a: 1\nb: caf\xe9\n", "not UTF-8"),
        (b"%YAML 1.1\n---\na: no\n", "1.2"),
        (b"[" * 100_000, "nested more than 100"),
        (b"- " * 100_000, "nested more than 100"),
    ],
    ids=["comments", "latin-1", "version", "brackets", "dashes"],
)
def test_a_file_with_no_value(tmp_path, data, cause):
    [fault] = compiler(tmp_path, {"a.yaml": data}).check(["a.yaml"])
    assert cause in fault.message


def test_an_alias_bomb_is_refused_at_its_first_alias(tmp_path):
    levels = (f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 10)}]\n" for n in range(1, 60))
    [fault] = compiler(tmp_path, {"a.yaml": "k0: &k0 [x]\n" + "".join(levels)}).check(["a.yaml"])
    assert "alias" in fault.message and span(fault.location)[:2] == (2, 10)


def test_comments_stand_anywhere_but_in_prose(tmp_path):
    text = step("# Why.\n    format: '{{ steps.a.output }}' # Why.\n    # Why.\n  - id: c # Why.")
    text += "    format: Then {{ steps.b.output }}\n    # Why.\n"
    text += "  - id: d\n    format: |\n      # {{ steps.c.output }}\n    # Why.\n      # And why.\n"
    assert compiler(tmp_path, {"a.yaml": text}).check(["a.yaml"]) == []


def test_a_task_that_a_comment_cuts_short(tmp_path):
    plan = "schema: 1\ntitle: Mend\nsteps:\n  - id: a\n    title: A\n    body: Fix the # sign\n"
    assert found(compiler(tmp_path, {"p.yml": plan}).check(["p.yml"])) == [
        ("invalid-yaml", "# sign")
    ]


def test_help_speaks_yaml_in_the_file_and_in_its_prompt_files(tmp_path):
    text = step("call: x\n    prompt: '{{ steps.a.output }}'\n  - {id: c, format: {file: c.md}}")
    text += "  - {id: d, call: x, prompt: '{{ steps.c.output }}', maxItems: 2}\n"
    text += "agents: {x: {profile: claude, instructions: Go., filesystem: none}}\n"
    faults = compiler(tmp_path, {"a.yaml": text, "c.md": "{{ steps.b.output.ok }}"}).check(
        ["a.yaml"]
    )
    assert {underlined(fault.location): fault.help for fault in faults} == {
        "maxItems": 'add it, as in `each: "{{ steps.ID.output }}"`, or remove `maxItems`',
        "steps.b.output.ok": "give the call a `json: {schema: ...}`",
    }


@pytest.mark.parametrize("start", ["env:\n", "a:\n  - env:\n", "a: 1\rEnvs:\r"])
def test_a_file_that_may_hold_secrets_is_not_quoted(start):
    assert not parse_yaml("a.yaml", f"{start}      TOKEN: [hush".encode()).source.showable

"""`chit lsp`, as an editor meets it."""

import json
import random
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.editor import CURSOR, Editor

CONFIG = """\
profiles:
  fast: claude:haiku
  deep: {adapter: codex, model: big, effort: high}
routines:
  fix: {file: fix.yaml}
  other: {file: other.json}
  greet:
    inputs: [name, title]
    agents:
      host: {profile: fast, instructions: Greet., filesystem: none}
    steps:
      - {id: hello, call: host, prompt: "{{ inputs.title }} {{ inputs.name }}"}
"""
FIX = """\
# Finds, then mends.
input: task
agents:
  critic:
    profile: [deep, fast]
    instructions: Find bugs.
    filesystem: read-only
steps:
  - id: find
    call: critic
    prompt: |
      Look 🔍 at {{ inputs.task }}
    json:
      schema:
        type: object
        required: [issues, verdict]
        properties:
          verdict: {enum: [pass, fail]}
          issues:
            type: array
            items:
              type: object
              required: [file, line]
              properties:
                file: {type: string, description: Where it is.}
                line: {type: integer}
  - id: mend
    call: critic
    each: "{{ steps.find.output.issues }}"
    maxItems: 5
    prompt: {file: prompts/mend.md}
"""
OTHER = """{
  "input": "task",
  "agents": {"critic": {"profile": "fast", "instructions": "Look.", "filesystem": "none"}},
  "steps": [
    {"id": "look", "call": "critic", "prompt": "🔍 é \u2028 {{ inputs.task }}"},
    {"id": "say", "format": "{{ steps.look.output }}"}
  ]
}
"""
FILES = {
    "chit.config.yaml": CONFIG,
    "fix.yaml": FIX,
    "other.json": OTHER,
    "prompts/mend.md": "Mend {{ item.file }}.\n",
}


@contextmanager
def editing(project, encoding="utf-16"):
    project.write(FILES)
    log = project.root.parent / "log"
    with log.open("w") as errors, project.fork("lsp", stdin=subprocess.PIPE, stderr=errors) as lsp:
        try:
            yield (editor := Editor(lsp, project.root, encoding))
        finally:
            lsp.kill()
    editor.log = log.read_text()


@pytest.fixture
def editor(project):
    with editing(project) as editor:
        yield editor
    assert not editor.errors and "Traceback" not in editor.log, editor.log


def changed(name, old, new):
    assert old in FILES[name]
    return name, FILES[name].replace(old, new, 1)


def added(name, text):
    return name, FILES[name] + text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
def test_a_fault_is_shown_and_fixed_at_its_own_characters(project, encoding):
    with editing(project, encoding) as editor:
        for name, word, slip in [
            ("other.json", "inputs.task", "inputs.tsak"),
            ("fix.yaml", "inputs.task", "inputs.tsak"),
            ("prompts/mend.md", "item.file", "item.fiel"),
        ]:
            for mark, line_end in [("", "\n"), ("\ufeff", "\r\n")]:
                good = mark + FILES[name].replace("\n", line_end)
                (fault,) = editor.check(name, good.replace(word, slip))
                assert editor.covered(name, fault["range"]) == slip
                (fix,) = editor.ask("codeAction", name, good.replace(word, CURSOR + slip))
                assert editor.edited(name, fix["edit"]["changes"][editor.uri(name)]) == good
                assert editor.check(name, good) == []


def test_an_unsaved_change_reaches_other_files_until_it_is_dropped(editor):
    editor.type(*changed("fix.yaml", "input: task", "input: job"))
    assert [each["code"] for each in editor.told("fix.yaml")].count("undeclared-input") == 1
    editor.type(*changed("chit.config.yaml", "  deep:", "  deeper:"))
    assert "unknown-profile" in [each["code"] for each in editor.told("fix.yaml")]
    editor.close("chit.config.yaml")
    assert "unknown-profile" not in [each["code"] for each in editor.told("fix.yaml")]
    editor.close("fix.yaml")
    assert editor.told("fix.yaml") == []


def test_a_change_on_disk_is_seen(editor, project):
    assert editor.check("fix.yaml", FIX) == []
    project.write({"prompts/mend.md": "{{ item.fiel }}"})
    editor.notify("workspace/didChangeWatchedFiles", changes=[])
    assert "did you mean `file`?" in editor.told("prompts/mend.md")[0]["message"]


def test_only_chits_files_are_spoken_of(editor):
    for name, text in [("package.json", '{"steps": [‸'), ("README.md", "{{ ‸"), ("ci.yml", "‸")]:
        assert editor.ask("completion", name, text) == []
    (fault,) = editor.check("new/unsaved.json", OTHER.replace('"fast"', '"fsat"'))
    assert fault["code"] == "unknown-profile"
    assert editor.check("new/unsaved.json", "{")[0]["code"] == "invalid-json"
    assert list(editor.faults) == [editor.uri("new/unsaved.json")]


def test_a_fix_that_widens_is_offered_with_a_warning(editor):
    (fix,) = editor.ask("codeAction", *changed("fix.yaml", "read-only", "read-wrte‸"))[:1]
    assert (
        fix["title"].startswith("Change `read-wrte` to `read-write` (") and not fix["isPreferred"]
    )


COMPLETIONS = [
    (added("fix.yaml", "rep‸"), "repeat limits", "steps call"),
    (added("fix.yaml", "limits:\n  ‸"), "maxTokens maxParallel", "steps"),
    (added("fix.yaml", "    ‸"), "json allow", "call check format"),
    (added("fix.yaml", "  - ‸"), "id call check run routine", "steps"),
    (added("fix.yaml", "  - id: x\n    call: ‸"), "critic", "host id"),
    (added("fix.yaml", "  - id: x\n    routine: g‸\n"), "greet other", "fast"),
    (added("fix.yaml", "  - routine: greet\n    inputs:\n      name: x\n      ‸"), "title", "name"),
    (added("fix.yaml", "  - routine: greet\n    attempts: [{‸"), "host", "critic"),
    (added("fix.yaml", "  - routine: greet\n    attempts: [{host: ‸}]"), "fast deep", "host"),
    (added("fix.yaml", '  - id: x\n    format: "{{ steps.‸'), "find mend", "x"),
    (added("fix.yaml", "  - id: x\n    format: {{ steps.find.‸"), "output", "issues"),
    (added("fix.yaml", "  - format: >\n      A\n\n      {{steps.find.output.‸"), "issues", "file"),
    (added("fix.yaml", "  - format: a {{ steps.find.output.issues[0].‸ }}"), "file line", "issues"),
    (added("fix.yaml", "repeat:\n  until: {step: find, path: ‸"), "verdict", "file"),
    (added("fix.yaml", "sandbox: {jail: ‸}"), "true false", "setup"),
    (added("fix.yaml", "allow:\n- ‸"), "unused-input", "unknown-key"),
    (added("fix.yaml", "# ‸"), "", "repeat json"),
    (changed("fix.yaml", "inputs.task }}", "‸"), "inputs diff", "item"),
    (changed("fix.yaml", "inputs.task }}", "steps.‸"), "", "find mend"),
    (changed("fix.yaml", "read-only", "‸"), "none read-only read-write", "fast"),
    (changed("fix.yaml", "fast]", "‸"), "fast claude", "critic"),
    (
        changed(
            "fix.yaml", "maxItems: 5\n    prompt: {file: prompts/mend.md}", "prompt: a {{ item.‸"
        ),
        "line",
        "",
    ),
    (changed("fix.yaml", "Find bugs.", "Find {{ ‸"), "", "inputs"),
    (changed("chit.config.yaml", "adapter: codex", "adapter: ‸"), "claude command", ""),
    (changed("chit.config.yaml", "inputs.name }}", "inputs.‸"), "name title", "task"),
    (("prompts/mend.md", "Mend {{ ‸"), "item inputs steps", ""),
    (("prompts/mend.md", "Mend 🔍 {{ item.‸\nmore"), "file line", "issues"),
    (("prompts/mend.md", "Mend {{ diff }} ‸"), "", "item"),
    (("other.json", '{"‸'), "steps agents", "profiles"),
    (changed("other.json", '"call": "critic",', '"call": "‸'), "critic", "fast"),
    (changed("other.json", '"fast"', "‸"), "fast deep", "critic"),
    (changed("other.json", 'look.output }}"', "‸"), "look", "say"),
    (("other.json", OTHER.partition("look.output")[0] + "look.‸"), "output", ""),
]


def test_a_half_typed_file_completes(editor):
    for (name, text), wanted, unwanted in COMPLETIONS:
        labels = {each["label"] for each in editor.ask("completion", name, text)}
        assert labels >= set(wanted.split()) and not labels & set(unwanted.split()), text
        editor.close(name)


def test_a_prompt_file_completes_while_its_routine_is_half_typed(editor):
    editor.type(*added("fix.yaml", '  - id: "'))
    found = editor.ask("completion", "prompts/mend.md", "{{ item.‸")
    assert [each["label"] for each in found] == ["file", "line"]


def test_a_completion_is_written_in_the_files_syntax(editor):
    for name, typed, label, result in [
        ("other.json", "{li‸}", "limits", '{"limits": }'),
        ("other.json", '{"li‸', "limits", '{"limits": '),
        ("other.json", '{"li‸m": 1}', "limits", '{"limits": 1}'),
        ("other.json", '{"sandbox": {"jail": ‸}}', "true", '{"sandbox": {"jail": true}}'),
        ("fix.yaml", "input: a\nli‸", "limits", "input: a\nlimits: "),
        ("prompts/mend.md", "🔍 {{ item.f‸i }}", "file", "🔍 {{ item.file }}"),
    ]:
        (item,) = (each for each in editor.ask("completion", name, typed) if each["label"] == label)
        assert editor.edited(name, [item["textEdit"]]) == result
        editor.close(name)


def test_hover_gives_types_and_models(editor):
    for (name, text), words in [
        (
            changed("fix.yaml", "call: critic", "call: cri‸tic"),
            "codex:big, effort high, then claude:haiku; read-only",
        ),
        (changed("fix.yaml", "  critic:", "  cri‸tic:"), "codex:big"),
        (
            changed("fix.yaml", "output.issues", "output.is‸sues"),
            "each item an object with file, line",
        ),
        (changed("fix.yaml", "maxItems", "max‸Items"), "More items than this"),
        (changed("prompts/mend.md", "file", "fi‸le"), "a string\n\nWhere it is."),
        (changed("other.json", "look.output", "look.out‸put"), "text: a reply with no schema"),
        (changed("other.json", '"fast"', '"fa‸st"'), "claude:haiku (profile of the repo config)"),
    ]:
        assert words in editor.ask("hover", name, text)["contents"]["value"]


def test_definitions_are_found_across_files(editor):
    for (name, text), file, start in [
        (changed("other.json", '"fast"', '"fa‸st"'), "chit.config.yaml", "fast"),
        (changed("other.json", "steps.look", "steps.lo‸ok"), "other.json", '"look"'),
        (changed("prompts/mend.md", "file", "fi‸le"), "fix.yaml", "file"),
        (changed("fix.yaml", "mend.md", "me‸nd.md"), "prompts/mend.md", ""),
        (changed("chit.config.yaml", "fix.yaml", "fi‸x.yaml"), "fix.yaml", ""),
        (added("fix.yaml", '  - call: cri‸tic\n    prompt: "'), "fix.yaml", "critic"),
    ]:
        found = editor.ask("definition", name, text)
        assert found["uri"] == editor.uri(file)
        assert editor.covered(file, found["range"]) == start


def test_a_plans_steps_complete(editor):
    plan = "schema: 1\ntitle: T\nsteps:\n- {id: a, title: A, body: Do.}\n- id: b\n  dependsOn: [‸"
    assert [each["label"] for each in editor.ask("completion", "plan.yml", plan)] == ["a"]


def batter(editor, rounds):
    """Each request is answered, without an error, whatever is typed and wherever the cursor is."""
    chance = random.Random(rounds)
    scraps = [
        *"{}[]\"':,#-|>&*!\\\n\r\t\0\f\x85\ud800🔍",
        "{{",
        "}}",
        "- ",
        ": ",
        "\n  ",
        "null",
        "9" * 5000,
    ]
    for _ in range(rounds):
        name = chance.choice(list(FILES))
        text = FILES[name]
        for _ in range(chance.randrange(1, 4)):
            at = chance.randrange(len(text) + 1)
            text = (
                text[:at]
                + chance.choice(["", *scraps])
                + text[at + chance.choice([0, 1, 9, 999]) :]
            )
        at = chance.choice([at, chance.randrange(len(text) + 1)])
        editor.check(name, text)
        for what in ("completion", "hover", "definition", "codeAction"):
            editor.ask(what, name, text[:at] + CURSOR + text[at:])
        editor.close(name)


def test_no_text_brings_an_error(editor):
    batter(editor, 25)
    for text in ["", "[" * 50_000, "- " * 5_000, '{"a":' * 5_000, "a: &a [*a]", "7", "? [a]\n: b"]:
        for name in ("other.json", "fix.yaml"):
            assert editor.check(name, text)
            editor.ask("completion", name, text)


@pytest.mark.slow
def test_no_text_brings_an_error_at_length(editor):
    batter(editor, 400)


def test_no_message_ends_the_server(project):
    with editing(project) as editor:
        for body in [b"{", b"\xff", b"[]", b"null", b"[" * 100_000, b'{"jsonrpc": "2.0"}']:
            editor.send(body)
        editor.input.write(b"nonsense\r\n")
        for uri in [
            "untitled:1",
            "file:///%00",
            "file://",
            "file:///%ff.json",
            editor.uri("x" * 300),
        ]:
            document = {"uri": uri, "version": 1, "languageId": "json", "text": OTHER}
            editor.notify("textDocument/didOpen", textDocument=document)
        editor.notify("textDocument/didChange", textDocument={"uri": 5})
        editor.send(json.dumps({"jsonrpc": "2.0", "id": "x", "method": "unheard/of"}).encode())
        assert editor.check("other.json", "{")[0]["code"] == "invalid-json"
        far = {"line": 999, "character": 999}
        document = {"uri": editor.uri("other.json")}
        assert editor.request("textDocument/completion", textDocument=document, position=far)
        editor.send(b'{"jsonrpc": "2.0", "id": "y", "method": "shutdown"}')
        editor.send(b'{"jsonrpc": "2.0", "method": "exit"}')
        assert editor.server.wait(60) == 0

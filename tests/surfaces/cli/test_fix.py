"""`check --fix` mends what is clear, grants nothing, and leaves every other byte."""

import json
import random
import re
import resource

import pytest

from chit.base.errors import ChitError
from chit.compiler.check import check
from chit.compiler.compile import Compiler
from chit.compiler.fixing.applying import apply_fixes
from chit.compiler.fixing.trial import FixTrials

YAML = """\
# Ünïcode, and a tsak in a comment.
profiles: {fast: 'claude:haiku'}
routines:
  fix:
    description:   Mends.   # stays
    input: task
    agents:
      coder: {profile: fast, instructions: Do., filesystem: read-write}
      critic:
        profile: fast
        instructions: Look.
        filesystem: read-only
    steps:
      - id: build
        call: coder
        prompt: |
          🔧 {{ inputs.task }}

            {{ steps.review.output.issues }}
      - id: review
        call: critic
        prompt: {file: review.md}
        json:
          schema:
            type: object
            required: [passed, issues]
            additionalProperties: false
            properties: {passed: {type: boolean}, issues: {type: string}}
    repeat:
      until: {step: review, path: passed, equals: true}
      maxIterations: 3
"""
PROMPT = "Review é\n\t{{ diff }} for {{ inputs.task }}\n"
SLIPS = {
    "description": "descripton",
    "inputs.task": "inputs.tsak",
    "review.output.issues": "reveiw.output.isues",
    "read-only": "read-onyl",
    "call: critic": "call: critc",
    "prompt: |": "promt: |",
    "  profile: fast": "  agent: fast",
    "path: passed": "path: pased",
    "equals: true": 'equals: "true"',
    "maxIterations: 3": "maxIteration: 3",
}


def slipped(text, slips=SLIPS):
    for right, wrong in slips.items():
        text = text.replace(right, wrong)
    return text


def saved(project):
    return {path.name: path.read_bytes() for path in project.root.iterdir() if path.is_file()}


def test_only_the_slips_change_and_only_once(project):
    for mark, line_end, encoding in [
        ("", "\n", "utf-8"),
        ("\ufeff", "\r\n", "utf-8"),
        ("\ufeff", "\r\n", "utf-16-be"),
    ]:

        def write(config, prompt, mark=mark, line_end=line_end, encoding=encoding):
            files = {"chit.config.yaml": config, "review.md": prompt}
            project.write(
                {n: (mark + t.replace("\n", line_end)).encode(encoding) for n, t in files.items()}
            )
            return saved(project)

        good = write(YAML, PROMPT)
        write(slipped(YAML), slipped(PROMPT))
        done = project.chit("check", "--fix", code=None)
        assert saved(project) == good, done.text
        assert "Fixed review.md:2:" in done.stdout
        assert project.chit("check", "--fix", "--json").json["fixed"] == []
        assert saved(project) == good


def test_json_is_mended_down_to_what_a_stray_comma_hid(project):
    good = '{"routines": {"r": {"input": "name",\n\t'
    good += '"steps": [ {"id": "a", "format": "\\u00e9\\n{{inputs.name}}"} ]}}}'
    slips = {"inputs.name": "input.name", '"} ]': '",}, ]'}
    project.write({"chit.config.json": slipped(good, slips)})
    (project.root / "chit.config.json").chmod(0o640)
    assert len(project.chit("check", "--fix", "--json").json["fixed"]) == 3
    assert project.read("chit.config.json") == good
    assert (project.root / "chit.config.json").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("typed", "mended"),
    [
        ("{{ diff }}", '"{{ diff }}"'),
        ("{{ diff }}: it's {{ inputs.task }}  ", '"{{ diff }}: it\'s {{ inputs.task }}"  '),
        ('{{ diff }} "this"', None),
        ("{{ diff }} for #12", None),
        ("{{ diff }}\n          and more", None),
    ],
)
def test_a_yaml_template_is_quoted_if_it_is_plain_where_it_ends(tmp_path, typed, mended):
    config = tmp_path / "chit.config.yaml"
    config.write_text(YAML.replace("{file: review.md}", typed))
    check(tmp_path, fix=True)
    assert config.read_text() == YAML.replace("{file: review.md}", mended or typed)


WRITER = "filesystem: read-write}"
LEFT = {
    "write permission by a value": {"read-only": "read-wrte"},
    "write permission by a key": {"filesystem: read-only": "filesytem: read-write"},
    "a shell": {WRITER: "filesystem: read-write, shel: true}"},
    "a shell in quotes": {WRITER: 'filesystem: read-write, shell: "true"}'},
    "a shell that another fault masks": {WRITER: "filesystem: 7, shel: true}"},
    "a shell that a role's fault masks": {
        "routines:": "roles: {r: {instructions: A, session: stateless, permissions: 7}}\nroutines:",
        WRITER: "role: r, shel: true}",
    },
    "a recheck that a nested routine's fault masks": {
        "routines:": "routines:\n  inner: {steps: 7}",
        "    repeat:": "      - {id: x, routine: inner, rechek: false}\n    repeat:",
    },
    "a call to a writer": {"call: critic": "call: codre"},
    "no jail": {"    repeat:": "    sandbox: {jial: false}\n    repeat:"},
    "no jail, by the outer key": {"    repeat:": "    sandbx: {jail: false}\n    repeat:"},
    "an allow by its key": {"    repeat:": "    alow: [unused-input]\n    repeat:"},
    "an allow by its slug": {"input: task": "inputs: [task, x]\n    allow: [unused-inptu]"},
    "a higher limit": {"maxIterations: 3": "maxIteration: 30"},
    "a command": {"    repeat:": "      - {id: x, runn: make}\n    repeat:"},
    "a role that nothing uses": {
        "routines:": "roles: {r: {instructions: A, session: stateless, "
        "permisions: {filesystem: write}}}\nroutines:"
    },
    "two names as near": {"input: task": "inputs: [task, tasq]", "inputs.task": "inputs.tasx"},
    "another number": {"input: task": "inputs: [task, task1]", "inputs.task": "inputs.task2"},
    "another unit": {"    repeat:": "    limits: {callTimeoutMs: 5}\n    repeat:"},
    "a key that is there": {"input: task": "input: task\n    descripton: Again."},
    "a cycle": {"    repeat:": "      - {id: x, routine: fixx}\n    repeat:"},
}


@pytest.mark.parametrize("slips", LEFT.values(), ids=LEFT)
def test_what_widens_is_unclear_or_does_harm_is_left(tmp_path, slips):
    text = slipped(YAML, slips)
    (tmp_path / "chit.config.yaml").write_text(text)
    (tmp_path / "review.md").write_text(PROMPT)
    report = check(tmp_path, fix=True, offer=True)
    assert any(each.fixes for each in report.diagnostics)
    assert (tmp_path / "chit.config.yaml").read_text() == text
    assert all(offer.doubt for offer in report.offers.values())


def test_a_plan_is_not_widened(project):
    task = {"id": "a", "titel": "A", "body": "Do.", "allowPathOverlp": True}
    project.write({"batch.json": {"tasks": [task], "max_paralel": 9}})
    project.chit("check", "--fix", "batch.json", code=1)
    after = json.loads(project.read("batch.json"))
    assert [*after, *after["tasks"][0]] == [
        "tasks",
        "max_paralel",
        "id",
        "title",
        "body",
        "allowPathOverlp",
    ]


def test_the_global_config_is_changed_only_if_it_is_named(project):
    project.config()
    project.global_config({"profiles": {"p": {"adapter": "claude", "descripton": "Mine."}}})
    left = project.chit("check", "--fix", "--json", code=1).json
    assert left["fixed"] == []
    assert project.chit("check", "--fix", "--json", left["diagnostics"][0]["file"]).json["fixed"]


def test_reports_carry_fixes(project):
    slips = {"inputs.task": "inputs.tsak", WRITER: "filesystem: read-write, shel: true}"}
    project.write({"chit.config.yaml": (text := slipped(YAML, slips)), "review.md": PROMPT})
    found = project.chit("check", "--json", code=1).json["diagnostics"]
    shell, name = (each["fix"] for each in found if "fix" in each)
    assert (shell["safe"], shell["doubt"]) == (False, "an agent may run commands")
    assert name["safe"] and name["edits"] == [
        {"line": 17, "column": 23, "endLine": 17, "endColumn": 27, "text": "task"}
    ]
    results = project.chit("check", "--format", "sarif", code=1).json["runs"][0]["results"]
    ((change,),) = (fix["artifactChanges"] for each in results for fix in each.get("fixes", ()))
    assert change["artifactLocation"]["uri"] == "chit.config.yaml"
    region = {"startLine": 17, "startColumn": 23, "endLine": 17, "endColumn": 27}
    assert change["replacements"] == [
        {"deletedRegion": region, "insertedContent": {"text": "task"}}
    ]
    assert project.read("chit.config.yaml") == text
    assert "Left to you chit.config.yaml:8:" in project.chit("check", "--fix", code=1).stdout


@pytest.mark.parametrize("rounds", [30, pytest.param(600, marks=pytest.mark.slow)])
def test_random_slips_are_mended_or_left_and_never_grant(tmp_path, rounds):
    """A slip that is mended is as it was. One in a word that grants something stays."""
    grants = "    sandbox: {jail: false, writable: [out]}\n    allow: [unused-input]\n"
    good = YAML.replace(WRITER, "filesystem: read-write, shell: true}") + grants
    good = good.replace("input: task", "inputs: [task, x]")
    granting = {"shell", "sandbox", "jail", "writable", "allow", "unused-input", "read-write"}
    config, chance = tmp_path / "chit.config.yaml", random.Random(rounds)
    (tmp_path / "review.md").write_text(PROMPT)
    parts = re.split(r"([a-zA-Z][\w-]*)", good)
    long_words = [index for index in range(1, len(parts), 2) if len(parts[index]) > 3]
    mended = 0
    for _ in range(rounds):
        typed = list(parts)
        for index in chance.sample(long_words, chance.randrange(1, 4)):
            word, at = parts[index], chance.randrange(1, len(parts[index]) - 1)
            typed[index] = word[:at] + chance.choice(["", word[at] * 2]) + word[at + 1 :]
        config.write_text("".join(typed))
        sound = Compiler(tmp_path).check() == []
        mended += len(check(tmp_path, fix=True).fixed)
        result = config.read_text()
        words = re.split(r"([a-zA-Z][\w-]*)", result)
        for was, slip, now in zip(parts, typed, words, strict=True):
            assert now == slip or was not in granting, result
            assert now == slip or now in (was, *typed), result  # Or it follows a slip in a name.
        assert check(tmp_path, fix=True).fixed == [] and config.read_text() == result
        assert not sound or result == "".join(typed)
    assert mended > rounds / 3


def test_a_file_that_cannot_be_saved_is_left_whole(project):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    project.write({"chit.config.yaml": slipped(YAML), "review.md": PROMPT})
    before = saved(project)
    done = project.chit("check", "--fix", preexec_fn=fill_the_disk, code=None)
    assert done.returncode
    assert "too large" in done.stderr
    assert saved(project) == before


def test_a_file_keeps_its_mode_and_links_to_it(project):
    project.write({"chit.config.yaml": YAML, "prompts/review.md": slipped(PROMPT)})
    (file := project.root / "prompts/review.md").chmod(0o664)
    (project.root / "review.md").symlink_to("prompts/review.md")
    project.chit("check", "--fix")
    assert (file.read_text(), file.stat().st_mode & 0o777) == (PROMPT, 0o664)
    assert (project.root / "review.md").is_symlink()


def test_a_file_that_is_saved_meanwhile_is_not_written_over(tmp_path):
    def survey(unsaved):
        if unsaved:
            config.write_text("# Saved by an editor.")
        return Compiler(tmp_path, unsaved=unsaved).survey()

    (config := tmp_path / "chit.config.yaml").write_text(slipped(YAML))
    (tmp_path / "review.md").write_text(PROMPT)
    with pytest.raises(ChitError, match="has changed since it was read"):
        apply_fixes(FixTrials(survey, tmp_path), lambda path: True)
    assert config.read_text() == "# Saved by an editor."

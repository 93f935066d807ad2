"""The manual is true: its commands parse, its files compile and its links lead somewhere."""

import json
import re
import shlex
import shutil

import pytest
import typer.main

from chit.surfaces.cli import app
from tests.compiler.samples import compiler
from tests.support.project import REPOSITORY
from tests.support.routines import check, read, review, routine, write

DOCS = REPOSITORY / "docs"
PAGES = [
    *(REPOSITORY / name for name in ("README.md", "CHANGELOG.md", "examples/README.md")),
    *sorted(DOCS.rglob("*.md")),
]
every_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY))
)
CLI = typer.main.get_command(app.build(list(app.COMMANDS)))


def blocks(page, language):
    return re.findall(
        rf"^```(?:{language})\n(.*?)^```", (REPOSITORY / page).read_text(), re.S | re.M
    )


def commands(page):
    lines = "".join(blocks(page, "sh|console|yaml")).splitlines()
    found = (re.match(r"(?:\$ |\s*- run: )?chit (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


@every_page
def test_every_command_and_option_exists(page):
    # The migration page names the older chit's commands in its first columns.
    text = (
        re.sub(r"^\|[^|]*", "", page.read_text(), flags=re.M)
        if page.stem == "migrating"
        else page.read_text()
    )
    for words in [*commands(page), *map(str.split, re.findall(r"`chit ([a-z][^`]*)`", text))]:
        command, rest = CLI, [word for word in words if word != "help"]
        while hasattr(command, "commands") and rest and re.fullmatch("[a-z]+", rest[0]):
            command = command.commands[rest.pop(0)]
        options = {"--project", *(name for parameter in command.params for name in parameter.opts)}
        assert {
            word.strip("[]") for word in rest if re.fullmatch(r"\[?--[\w-]+]?", word)
        } <= options, words


@every_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(
        r'(?:\]\(|src=")(?!https?:)([\w./-]*)(?:#([\w-]+))?[)"]', page.read_text()
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_files_that_the_internals_name_exist():
    architecture = (REPOSITORY / "docs/architecture.md").read_text()
    named = re.findall(r"`(\w+/[\w/]+(?:\.py|/))`", architecture)
    for page in ("promises", "developing"):
        text = (REPOSITORY / f"docs/{page}.md").read_text()
        named += (f"../{path}" for path in re.findall(r"`(tests/[\w/.-]+)`", text))
    assert [path for path in named if not (REPOSITORY / "chit" / path).exists()] == []


def test_the_index_lists_every_page():
    linked = re.findall(r"]\(([\w/-]+\.md)\)", (DOCS / "README.md").read_text())
    assert {DOCS / name for name in ["README.md", *linked]} == set(DOCS.rglob("*.md"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.stem != "rules"], ids=lambda page: page.stem
)
def test_every_file_passes_the_checker(page, project):
    for text in blocks(page, "json"):
        value = json.loads(text)
        if value.keys() == {"sandbox"}:
            project.write({"a.json": routine(check("make test"), **value)})
        elif "profiles" in value and page.stem == "agents":
            project.global_config(text)
            project.write({"a.json": {"routines": {}}})
        elif value.keys() & {"routines", "profiles", "recipes", "roles", "steps", "tasks"}:
            project.write({"a.json": text})
        else:
            continue  # Output, or a replies file.
        assert compiler(project.root, {}).check(["a.json"]) == [], text


@pytest.mark.parametrize("page", ["README.md", "docs/running.md", "docs/python.md"])
def test_the_walkthroughs_run(project, page, monkeypatch):
    project.commit({"Makefile": "test:\n\ttest -e flag\n"})
    project.script(
        {"cli": "claude", "write": {"flag": ""}}, {"json": {"passed": True, "issues": []}}
    )
    if page != "README.md":
        project.chit("init", "implement", "--template", "loop")
    for words in commands(page):
        project.chit(*words)
    monkeypatch.chdir(project.root)
    for code in blocks(page, "python"):
        exec(code, {})
    assert (project.root / "flag").exists()


def test_the_readmes_routine_runs_and_its_diagnostic_is_real(project):
    (config,), (diagnostic,) = blocks("README.md", "yaml"), blocks("README.md", "text")
    project.commit({"Makefile": "test:\n\ttest -e flag\n", "chit.config.yaml": config})
    project.script({"cli": "claude", "write": {"flag": ""}}, {"text": "OK"})
    assert project.chit("run", "fix", "a bug", "--json").json["status"] == "converged"
    project.write({"chit.config.yaml": config.replace("bug }} {{ diff", "bgu }} {{ diff")})
    assert diagnostic in project.chit("check", code=1).stdout


def test_the_replies_example_rehearses(project):
    project.config(r=routine(read("plan"), write("build", "{{ steps.plan.output }}"), review()))
    project.write({"replies.json": blocks("docs/running.md", "json")[0]})
    project.chit("run", "r", "--replies", "replies.json", "--auto-apply")
    assert project.read("src/a.py") == "x = 1\n"


def test_the_example_test_passes(project):
    names = {}
    exec(blocks("docs/developing.md", "python")[0], names)
    names["test_a_failed_check_does_not_converge"](project)


def test_the_targets_for_developing_exist(project):
    shutil.copy(REPOSITORY / "chit.config.json", project.root)
    project.chit("check", *(words[1] for words in commands("docs/developing.md")))

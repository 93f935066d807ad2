"""Each guide does its job as written, on a small project, with only the models faked."""

import re
from pathlib import Path

import pytest

from tests.docs.reader import Reader
from tests.support.project import REPOSITORY

pytestmark = pytest.mark.slow


def follow(guide, project):
    reader = Reader(project.root)
    reader.follow(f"docs/guides/{guide}.md")
    return reader


def makefile(*commands):
    return {"Makefile": "test:\n" + "".join(f"\t{command}\n" for command in commands)}


def test_every_guide_has_a_test():
    guides = (path.stem.replace("-", "_") for path in REPOSITORY.glob("docs/guides/*.md"))
    assert [guide for guide in guides if f"test_{guide}" not in globals()] == []


def test_fix_until_green(project):
    test = "from price import PRICE\nassert PRICE == 3, f'the price is {PRICE}'\n"
    files = {"price.py": "PRICE = 1\n", "tests/price_test.py": test}
    project.commit(files | makefile("python3 -B -m tests.price_test"))
    project.script(
        {"match": "the price is 2", "write": {"price.py": "PRICE = 3\n"}},
        {"match": "the price is 1", "write": {"price.py": "PRICE = 2\n"}},
    )
    follow("fix-until-green", project)
    assert project.read("price.py") == "PRICE = 3\n"


def test_best_of_three(project):
    project.commit({"stats.py": ""} | makefile("grep median stats.py"))
    pick = {"best": 2, "why": "It handles an even number of values."}
    project.script(
        {"match": "Which attempt", "json": pick},
        {"cli": "claude", "write": {"stats.py": "median = 'odd'\n"}},
        {"cli": "codex", "write": {"stats.py": "median = 'even'\n"}},
        {"cli": "gemini", "write": {"stats.py": "mean = 0\n"}},
    )
    follow("best-of-three", project)
    assert project.read("stats.py") == "median = 'even'\n"
    assert project.git("show", "first-try:stats.py") == "median = 'odd'"


def test_migration(project):
    names = ["cache.py", "load.py", "save.py"]
    project.commit(dict.fromkeys(names, "import os.path\n") | makefile("python3 -B load.py"))
    project.script(
        {"match": "In load.py", "times": 1, "status": 400, "message": "The request was refused."},
        *({"match": f"In {name}", "write": {name: "import pathlib\n"}} for name in names),
    )
    follow("migration", project)
    assert {project.read(name) for name in names} == {"import pathlib\n"}
    assert len(project.calls()) == len(names) + 1


def test_review_in_ci(project, monkeypatch):
    project.git("update-ref", "refs/remotes/origin/main", "main")
    project.git("switch", "-qc", "feature")
    project.commit({"mean.py": "mean = lambda xs: sum(xs) / len(xs)\n"})
    finding = "mean.py:1 divides by zero if the list is empty."
    project.script(
        {"match": "if xs else", "json": {"approved": True, "findings": []}},
        {"match": "len(xs)", "json": {"approved": False, "findings": [finding]}},
    )
    reader = follow("review-in-ci", project)

    summary = Path.home() / "summary.md"
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    workflow = project.read(".github/workflows/review.yaml")
    check, review, trace = re.findall(r"- run: (chit .*)", workflow)
    for command in (check, f"{review}  # exits 1", trace):
        reader.run(command)
    assert finding in summary.read_text()

    project.commit({"mean.py": "mean = lambda xs: sum(xs) / len(xs) if xs else None\n"})
    reader.run(review)


def test_overnight_batch(project):
    project.commit(makefile("! grep -rs broken reports"))
    project.script(
        {"match": "refund(", "write": {"billing/invoice.py": "refund = 1\n"}},
        {"match": "to_csv(", "times": 3, "write": {"reports/export.py": "broken\n"}},
        {"match": "to_csv(", "write": {"reports/export.py": "to_csv = 1\n"}},
    )
    follow("overnight-batch", project)
    assert project.read("billing/invoice.py") == "refund = 1\n"
    assert project.read("reports/export.py") == "to_csv = 1\n"
    assert project.git("branch", "--format=%(refname:short)") == "main"

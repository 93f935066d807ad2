import pytest

from chit.ir.program import Command
from chit.workspace.policy import guarded, matches


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("src", ["src", "src/a/b"], ["src2", "a/src"]),
        ("./src\\", ["src/a"], ["src"]),
        ("*.py", ["a.py", ".py"], ["a/b.py", "a.pyc"]),
        ("**/*.py", ["a.py", "a/b/c.py", "a\n/é.py"], ["a/b"]),
        ("a/**/b", ["a/b", "a/x/y/b"], ["a/xb"]),
        ("a**b", ["ab", "a/x/b"], ["a/x"]),
        ("?[a]{b}", ["x[a]{b}"], ["/[a]{b}", "xab"]),
        ("*a" * 30 + "b", ["a" * 30 + "b"], ["a" * 200]),
    ],
)
def test_patterns(pattern, yes, no):
    assert [path for path in yes + no if matches(pattern, path)] == yes


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("./t.sh -q", "sub/t.sh"),
        ("sh 'my t.sh'&&true", "sub/my t.sh"),
        ("cd web && npm test", "sub/web/package.json"),
        ("make check", "sub/Makefile"),
        ("python ../tools/x.py", "tools/x.py"),
    ],
)
def test_the_script_that_a_check_names_is_guarded(line, script):
    assert guarded([Command(("sh", "-c", line))], "sub", [script, "sub/a.py"]) == [script]

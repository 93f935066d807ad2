import pytest

from chit.analysis.shell import scripts
from chit.ir.program import Command


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("./t.sh -q a.py", "sub/t.sh"),
        ("sh -e 'my t.sh'&&true", "sub/my t.sh"),
        ('A=1 timeout 5 bash "$PWD/t.sh" > a.py', "sub/t.sh"),
        ("true\nsh /root/sub/t.sh", "sub/t.sh"),
        ("bash -o pipefail -c '. env.sh; grep x a.py'", "sub/env.sh"),
        ("cd web && npm test", "sub/web/package.json"),
        ("make -f ci.mk check", "sub/ci.mk"),
        ("python -m py_compile a.py; uv run python ../tools/x.py a.py", "tools/x.py"),
    ],
)
def test_a_script_is_what_a_check_runs_and_not_what_it_looks_at(line, script):
    found = scripts(Command(("sh", "-c", line)), "sub", "/root")
    assert found & {script, "sub/a.py"} == {script}

import pytest

import chit
from tests.support.routines import routine, write


def test_compile_run_resume_and_apply(project):
    ask = {"id": "ok", "ask": "Go?", "gate": True}
    project.config(r=routine(ask, write("build", "{{ inputs.q }}"), input="q"))
    project.script({"text": "built", "write": {"a": "a"}})
    assert chit.compile("r", cwd=project.root).diagnostics == ()
    with pytest.raises(chit.ChitError, match="is missing"):
        chit.run("r", cwd=project.root)
    paused = chit.run("r", {"q": "x"}, cwd=project.root)
    assert (paused.status, paused.question.message) == ("paused", "Go?")
    assert chit.resume(paused.id, answer="yes", cwd=project.root).succeeded
    assert chit.receipt(cwd=project.root).output == "built"
    chit.apply(cwd=project.root)
    assert project.read("a") == "a"

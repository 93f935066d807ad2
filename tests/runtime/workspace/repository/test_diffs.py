"""A file's content says whether it is text. The repository's attributes cannot hide a change."""

import pytest

from tests.support.checks import run
from tests.support.routines import patch, read, routine, write


@pytest.mark.parametrize("attribute", ["-diff", "binary", "diff=opaque"])
def test_a_change_to_text_is_shown_and_counted(project, attribute):
    project.commit({".gitattributes": f"*.js {attribute}\n*.png diff\n", "app.js": "old\n"})
    project.git("config", "diff.opaque.binary", "true")
    project.config(r=routine(write(), read("look", "{{ diff }}")))
    project.script({"match": "BUILD", "shell": r"echo new > app.js; printf 'a\0' > b.png"}, {})
    result = run(project)
    prompt = project.calls()[-1]["prompt"]
    assert "-old\n+new\n" in prompt and "b/b.png differ" in prompt
    assert "-old\n+new\n" in patch(project, result)
    assert [change["insertions"] for change in result["changes"]] == [1, None]

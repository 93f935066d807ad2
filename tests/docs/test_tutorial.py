"""The tutorial works from an empty folder, with no agent installed, and prints what it quotes."""

import pytest

from tests.docs.reader import Reader


@pytest.mark.slow
def test_the_tutorial(tmp_path, monkeypatch, programs):
    monkeypatch.setenv("PATH", str(programs))
    reader = Reader(tmp_path)
    reader.follow("docs/tutorial.md")
    assert "normalize" in (reader.folder / "slug.py").read_text()

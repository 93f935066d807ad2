import re
import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from chit.system.excerpt import Excerpt


@given(st.lists(st.text("abc", max_size=60)), st.integers(40, 200))
def test_it_is_the_whole_or_both_ends_and_the_size_of_the_cut(chunks, limit):
    excerpt, whole = Excerpt(limit), "".join(chunks)
    for chunk in chunks:
        excerpt.feed(chunk.encode())
    assert excerpt.total == len(whole)
    if len(whole) <= limit:
        assert excerpt.text() == whole
    else:
        start, cut, end = re.split(r"\n\[\.\.\. ([\d,]+) bytes cut \.\.\.\]\n", excerpt.text())
        assert start and end and whole.startswith(start) and whole.endswith(end)
        assert len(start) + int(cut.replace(",", "")) + len(end) == len(whole)
        assert len(excerpt.text()) <= limit


def test_a_character_that_spans_two_chunks_is_kept():
    excerpt = Excerpt()
    for chunk in (b"caf\xc3", b"\xa9 \xff"):
        excerpt.feed(chunk)
    assert excerpt.text() == "café \ufffd"


def test_memory_does_not_grow_with_the_output():
    excerpt, chunk = Excerpt(), bytes(65536)
    tracemalloc.start()
    for _ in range(3200):
        excerpt.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert excerpt.total > 200_000_000 and peak < 1_000_000

"""The start and the end of output that may be of any length."""


class Excerpt:
    """Keeps at most `limit` bytes, however many it is fed."""

    def __init__(self, limit: int = 16_000) -> None:
        self.total = 0
        self._limit = limit
        self._start = bytearray()
        self._end = bytearray()

    def feed(self, data: bytes) -> None:
        self.total += len(data)
        room = self._limit // 2 - len(self._start)
        self._start += data[:room]
        self._end += data[room:]
        del self._end[: max(0, len(self._start) + len(self._end) - self._limit)]

    def text(self) -> str:
        """All of it if that fits, or else both ends round a note, which counts toward the limit."""
        if self.total <= self._limit:
            return (self._start + self._end).decode(errors="replace")
        half = max(0, self._limit - len(_note(self.total))) // 2
        start, end = self._start[:half], self._end[len(self._end) - half :]
        note = _note(self.total - 2 * half)
        return start.decode(errors="replace") + note + end.decode(errors="replace")


def _note(cut: int) -> str:
    return f"\n[... {cut:,} bytes cut ...]\n"

"""Stand-ins for what differs between two takes of a tour. Each has the type of what it replaces."""

import re
import subprocess

MOMENT = 1_000_000_000_000
_MOMENTS = {"at", "startedAt", "started_at", "finishedAt", "appliedAt", "createdAt", "cleanedAt"}
_SPANS = {"elapsedMs", "elapsed_ms", "durationMs", "bar", "scale"}
_SPANS.add("advances")  # It counts polls.
_SPOKEN_SPANS = {"time", "times", "line"}
_SPOKEN_SPAN = re.compile(r"\b(\d+m ?)?\d+(\.\d+)?m?s\b")
RANDOM_RUN = re.compile(r"\brun-[0-9a-f]{8}\b")
_RANDOM_SCOPE = re.compile(r"\bonce-[0-9a-f]{8}\b")
_POOL = re.compile(r"(?<=/sandboxes/)[0-9a-f]{12}")
_HASH = re.compile(r"[0-9a-f]{64}")
_DAY = re.compile(r"^\d{4}-\d\d-\d\d$")
_FILLER = re.compile("~{50,}")  # What the tours make long texts of.
_OBJECT = re.compile(r"\b([0-9a-f]{12})([0-9a-f]{28})?\b")


def timeless(value, key=None):
    """With the clock's readings replaced. One in another unit or of another type still shows."""
    match value:
        case dict():
            return {k: timeless(v, key if key == "times" else k) for k, v in value.items()}
        case list():
            return [timeless(item, key) for item in value if not _is_of_a_trial(item)]
        case bool():
            return value
        case int() if key in _MOMENTS and MOMENT < value < 10 * MOMENT:
            return MOMENT
        case int() if key in _SPANS and 0 <= value < MOMENT:
            return 1
        case str() if key in _SPOKEN_SPANS:
            return _SPOKEN_SPAN.sub("<time>", value)
        case str() if key == "seen" and _HASH.fullmatch(value):
            return "<version>"
        case "bubblewrap" | "landlock" if key == "jail":
            return "<jail>"
        case "bubblewrap holds" | "landlock holds":
            return "<jail> holds"
    return value


def _is_of_a_trial(item):
    """Such a line of progress comes beside a writer's, in no fixed order."""
    return isinstance(item, dict) and "on the base" in str(item.get("line"))


def at_any_phase(value, key=None):
    """For the answer that starts a worker, which may or may not have reached its first step."""
    match value:
        case dict():
            return {k: at_any_phase(v, k) for k, v in value.items()}
        case list():
            return [] if key == "running" else list(map(at_any_phase, value))
        case str() if key == "phase":
            return "<phase>"
    return value


class Ids:
    """Numbers random ids as they first appear, so that one id always has one stand-in."""

    def __init__(self, root):
        self._root = root
        self._numbers = {}
        self._random_commits = {}
        self.stored = set()
        """Run ids that were random once, and are now part of stored data."""
        self.named = {}
        """Any other text that varies, with its stand-in."""

    def replace(self, value, key=None):
        match value:
            case dict():
                return {self.replace(k): self.replace(v, k) for k, v in value.items()}
            case list():
                return [self.replace(item) for item in value]
            case int() if key == "pid":
                return self._number("pid", value)
            case str():
                for text, stand_in in self.named.items():
                    value = value.replace(text, stand_in)
                value = _FILLER.sub(lambda found: f"<{len(found[0])} tildes>", value)
                value = _DAY.sub("<day>", value)
                value = _POOL.sub("<pool>", value)
                value = _RANDOM_SCOPE.sub(self._scope, value)
                return _OBJECT.sub(self._commit, RANDOM_RUN.sub(self._run, value))
        return value

    def _number(self, kind, value):
        seen = self._numbers.setdefault(kind, {})
        return seen.setdefault(value, len(seen) + 1)

    def _run(self, found):
        return found[0] if found[0] in self.stored else f"<run {self._number('run', found[0])}>"

    def _scope(self, found):
        return f"<scope {self._number('scope', found[0])}>"

    def _commit(self, found):
        """A commit is random only if a message in its history names a random run."""
        start = found[1]
        if start not in self._random_commits:
            command = ["git", "log", "--format=%B", start, "--"]
            log = subprocess.run(command, cwd=self._root, capture_output=True, text=True).stdout
            self._random_commits[start] = bool(set(RANDOM_RUN.findall(log)) - self.stored)
        if not self._random_commits[start]:
            return found[0]
        return f"<{'commit' if found[2] else 'start of commit'} {self._number('commit', start)}>"

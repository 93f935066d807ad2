"""The one value in which every fault in a source file is reported."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Literal

from chit.base.errors import ChitError
from chit.base.fixes import Fix, Remedy, Respell
from chit.base.wording import count, quote

Severity = Literal["error", "warning"]
KeyPath = tuple[str | int, ...]

SURELY = 0.72
"""How alike two words must be for chit to go on as if one were the other."""

# A word in any kind of quotes, or a bare one where a key belongs: the JSON may be broken.
_KEY = re.compile(r"\b(\w+)[^\w\s]\s*[:={]|(?:[{,\r\n]|^|- )[^\S\r\n]*(\w+)\s*[:=]")
# Names that people choose. Any other key so close to `env` may be a slip, and hold secrets.
_NOT_SLIPS = {"dev", "en", "end", "eng", "gen", "inv", "len", "nav", "pen", "rev", "ten"}


@dataclass(frozen=True)
class Source:
    """A file as it was read. `name` is how users are shown it."""

    name: str
    content: str = field(default="", compare=False, repr=False)
    syntax: Literal["json", "yaml", "text"] = "json"
    """A prompt file is `text`. Its one value has the path `()`."""
    named_in: "Source | None" = field(default=None, compare=False, repr=False)
    """For a prompt file, the file that names it."""
    comments: Mapping[KeyPath, int] = field(default_factory=dict, compare=False, repr=False)
    """For each unquoted YAML text that ends at a comment, the offset of the `#`."""

    @property
    def is_file(self) -> bool:
        """What is built in, or was given inline, has its name in angle brackets."""
        return not self.name.startswith("<")

    @cached_property
    def showable(self) -> str:
        """The content that may be quoted: none, if a key like `env` may hold secrets."""
        keys = {"".join(key).casefold() for key in _KEY.findall(self.content)} - _NOT_SLIPS
        # Looser than `nearest`: to hide too much costs little.
        if any("env" in key for key in keys) or get_close_matches("env", map(_fold, keys)):
            return ""
        return self.content


@dataclass(frozen=True, slots=True)
class Location:
    """A place by key path. Lines and columns are found only when it is shown."""

    source: Source
    path: KeyPath = ()
    on_key: bool = False
    """Point at the last key of `path` rather than at its value."""
    within: tuple[int, int] | None = None
    """A range of characters inside the string at `path`, as decoded."""
    offset: int | None = None
    """A character of the file itself, where it is too broken to have key paths."""


@dataclass(frozen=True, slots=True)
class Related:
    location: Location
    message: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    rule: str
    severity: Severity
    message: str
    location: Location
    help: str | None = None
    related: tuple[Related, ...] = ()
    fixes: tuple[Fix, ...] = field(default=(), compare=False)
    """Only proposals: `compiler/fixing/` tries each before it is offered."""


@dataclass(frozen=True, slots=True)
class Rule:
    """A kind of fault. Its two cases are projects, as file name to JSON value or text."""

    slug: str
    severity: Severity
    explanation: str
    failing: Mapping[str, object]
    passing: Mapping[str, object]

    def at(
        self,
        location: Location,
        message: str,
        help: str | None = None,
        related: Iterable[Related] = (),
    ) -> Diagnostic:
        fixes = help.fixes if isinstance(help, Remedy) else ()
        return Diagnostic(self.slug, self.severity, message, location, help, tuple(related), fixes)


class CompileError(ChitError):
    def __init__(self, target: str, diagnostics: tuple[Diagnostic, ...]) -> None:
        errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
        message = f"{quote(target)} has {count(errors, 'error')}"
        super().__init__(message, "put that right, then try again; no agent was called")
        self.diagnostics = diagnostics


def diagnostics_of(error: ChitError) -> tuple[Diagnostic, ...]:
    return error.diagnostics if isinstance(error, CompileError) else ()


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that this one is most likely a slip for. Sharing letters is not enough."""
    return next(iter(_alike(word, known, cutoff)), None)


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> Remedy | None:
    """Help that names the `nearest`, with a fix for each name that this one may be a slip for."""
    if not (alike := _alike(word, known, cutoff)):
        return None
    mistyped = [name for name in alike if _is_mistyped(word, name)]
    fixes = (Respell(word, name, clear=mistyped == [name] == alike[:1]) for name in alike)
    return Remedy(f"did you mean `{alike[0]}`?", *fixes)


def _alike(word: str, known: Iterable[str], cutoff: float) -> list[str]:
    word = word[:100]
    by_folded: dict[str, list[str]] = {}
    for name in known:
        by_folded.setdefault(_fold(name), []).insert(0, name)
    close = get_close_matches(_fold(word), by_folded, 5, cutoff)
    return [name for folded in close for name in by_folded[folded] if _is_slip(word, name)]


def _is_mistyped(written: str, meant: str) -> bool:
    """Whether they differ only by a typo or two. Another number is another thing: `step3`."""
    if re.findall("[0-9]+", written) != re.findall("[0-9]+", meant):
        return False
    ours, theirs = _fold(written), _fold(meant)
    return _is_within(ours, theirs, typos=min(2, max(len(ours), len(theirs)) // 4))


def _is_slip(written: str, meant: str) -> bool:
    """Whether it is the same name, but for spelling or for words that are added or left out."""
    ours, theirs = _words(written), _words(meant)
    return (
        _is_same_word(_fold(written), _fold(meant))
        or all(any(_is_same_word(word, other) for other in theirs) for word in ours)
        or all(any(_is_same_word(word, other) for other in ours) for word in theirs)
    )


def _is_same_word(one: str, other: str) -> bool:
    """Whether they differ by a typo or two, or one is the other cut short, as `iters` is."""
    shorter, longer = sorted((one, other), key=len)
    if longer.startswith(shorter.removesuffix("s") or shorter):
        return True
    return _is_within(shorter, longer, typos=min(2, len(longer) // 3))


def _is_within(one: str, other: str, typos: int) -> bool:
    """A typo is a letter that is added, dropped, changed, or swapped with the next."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if one == other or not typos:
        return one == other
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_is_within(*rest, typos - 1) for rest in rests)


def _words(name: str) -> list[str]:
    return [word.casefold() for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name) if word]


def _fold(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")


def suggest(name: str, known: Iterable[str], noun: str = "choices") -> str:
    """Help for a name that is not known: the one it is a slip for, or else what there is."""
    names = sorted(known)
    if remedy := did_you_mean(name, names):
        return remedy
    if not names:
        return f"there are no {noun}"
    shown = ", ".join(f"`{known_name}`" for known_name in names[:12])
    return f"the {noun} are {shown}{', ...' if len(names) > 12 else ''}"

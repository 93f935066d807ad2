"""`chit check`: the compiler's diagnostics, and what has changed since a commit."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from chit.analysis import rules as analysis_rules
from chit.analysis.cases import agent, asked
from chit.analysis.drift import Difference, drift
from chit.compiler import Compiled, Compiler
from chit.diagnostics import Diagnostic, Location, Rule, has_errors, suggest
from chit.errors import ChitError, UsageError
from chit.frontend import rules as frontend_rules
from chit.frontend.files import Files, join
from chit.frontend.jsontext import Document
from chit.frontend.spans import span
from chit.ir.capabilities import SURFACES
from chit.system.files import CONFIG_NAME

WIDENED = Rule(
    "widened",
    "error",
    "Reported by `check --against REF`. Since that commit, a routine or recipe may do more, or "
    "less stands in its way: more permission, a check or gate that is gone or changed, a weaker "
    "`until`, a looser change policy, a new `allow`, or a higher limit. It may well be meant; it "
    "is an error so that a reviewer sees it. `run` does not look at it.",
    failing=asked(agent("read-write")),
    passing=asked(agent("read-only")),
)

FAMILIES: dict[str, list[Rule]] = {
    "Files": [r for r in frontend_rules.RULES.values() if r.slug not in analysis_rules.RULES],
    **{
        family: [analysis_rules.RULES[slug] for slug in slugs]
        for family, slugs in analysis_rules.FAMILIES.items()
    },
    "Drift": [WIDENED],
}
RULES = {rule.slug: rule for rules in FAMILIES.values() for rule in rules}


@dataclass(frozen=True)
class Change:
    """What has become of one target since the commit."""

    target: str
    status: Literal["added", "removed", "changed", "not-compared"]
    location: Location | None = None
    differences: tuple[Difference, ...] = ()


@dataclass
class Report:
    cwd: Path
    """Where the names of files start."""
    root: Path
    against: str | None
    strict: bool
    checked: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.diagnostics if self.strict else has_errors(self.diagnostics))

    def from_root(self, location: Location) -> str | None:
        """A file's path in the repository, if it is in it."""
        path = join(self.cwd, location.source.name)
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None


def find_rule(slug: str) -> Rule:
    if slug not in RULES:
        raise UsageError(f"there is no rule `{slug}`", suggest(slug, RULES, "rules"))
    return RULES[slug]


def check(
    cwd: Path,
    targets: Sequence[str] = (),
    *,
    against: str | None = None,
    surface: str | None = None,
    strict: bool = False,
    use_global: bool = True,
    changed: bool = False,
) -> Report:
    """Check some targets or config files, or else the config and all that it names.

    With `changed`, the targets are files of any kind, and what they bear on is checked.
    """
    if surface is not None and surface not in SURFACES:
        raise UsageError(f"there is no surface `{surface}`", suggest(surface, SURFACES, "surfaces"))
    files = Files(cwd.resolve())
    report = Report(files.cwd, files.root, against, strict)
    found: dict[Diagnostic, None] = {}
    for folder, named in _touched(files, targets) if changed else _named(files, targets):
        compiler = Compiler(folder, use_global=use_global, surface=surface)
        if not targets and not changed and not compiler.config.paths:
            message = f"there is no {CONFIG_NAME} in this folder or above it"
            raise ChitError(message, "name a file to check, or write a config with `chit init`")
        diagnostics = compiler.check(named)
        changes = []
        if against is not None:
            before = Compiler(folder, use_global=use_global, at=against)
            for change, widenings in _compare(before, compiler, named, against):
                changes.append(change)
                diagnostics += widenings
        found |= dict.fromkeys(_seen_from(files, folder, each) for each in diagnostics)
        report.changes += (
            replace(change, location=change.location and _move(files, folder, change.location))
            for change in changes
        )
        report.checked += named or compiler.targets()
    report.checked = list(dict.fromkeys(report.checked))
    report.diagnostics = sorted(found, key=lambda d: (d.location.source.name, span(d.location)))
    return report


def _named(files: Files, targets: Sequence[str]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder to compile in, with its targets. None are all that its config names."""
    folders: dict[Path, None] = {}
    others = []
    for target in targets:
        path = join(files.cwd, target)
        if target in (".", "..") or "/" in target:  # A bare word is an id, whatever folders exist.
            path = path / CONFIG_NAME if os.path.isdir(path) else path  # noqa: PTH112 (never raises)
        if path.name == CONFIG_NAME and files.exists(path):
            folders[path.parent] = None
        else:
            others.append(target)
    yield from ((folder, []) for folder in folders)
    if others or not targets:
        yield files.cwd, others


def _touched(files: Files, changed: Sequence[str]) -> Iterator[tuple[Path, list[str]]]:
    """The config here and the one nearest to each file, and the files that are programs."""
    programs: dict[Path, list[str]] = {files.cwd: []}
    for path in (join(files.cwd, name) for name in changed):
        above = (folder for folder in path.parents if folder.is_relative_to(files.root))
        folder = next((each for each in above if (each / CONFIG_NAME).is_file()), files.cwd)
        programs.setdefault(folder, [])
        if _is_program(files.load(path)):
            programs[folder].append(os.path.relpath(path, folder))
    for folder, named in programs.items():
        yield folder, []
        if named:
            yield folder, named


def _is_program(document: Document) -> bool:
    """Stricter than the compiler's guess, since most JSON files with `steps` are not chit's."""
    if not document.parsed:
        return all(f'"{key}"' in document.source.text for key in ("steps", "call", "prompt"))
    match document.value:
        case {"steps": dict(), "participants": dict()}:
            return True
        case {"steps": [{"title": _, "body": _}, *_], "schema": _}:
            return True
        case {"tasks": [{"id": _, "title": _, "body": _}, *_]}:
            return True
        case {"steps": list(steps)}:
            kinds = {"call", "format", "check", "ask", "routine"}
            return any(isinstance(s, dict) and "id" in s and kinds & s.keys() for s in steps)
    return False


def _compare(
    before: Compiler, now: Compiler, named: list[str], ref: str
) -> Iterator[tuple[Change, list[Diagnostic]]]:
    for target in named or sorted({*before.targets(), *now.targets()}):
        old, new = _compile(before, target), _compile(now, target)
        where = new.origins[new.program].locate(()) if new and new.program else None
        if old and not new:
            yield Change(target, "removed"), []
        elif new and not old:
            yield Change(target, "added", where), []
        elif not old or not new:
            continue
        elif not old.program or not new.program or not all(o.whole for o in new.origins.values()):
            yield Change(target, "not-compared", where), []
        elif differences := drift(old.program, new.program):
            widenings = [_widened(new, each, ref) for each in differences if each.widens]
            yield Change(target, "changed", where, tuple(differences)), widenings


def _compile(compiler: Compiler, target: str) -> Compiled | None:
    try:
        return compiler.compile(target)
    except ChitError:  # There is no such target.
        return None


def _widened(new: Compiled, difference: Difference, ref: str) -> Diagnostic:
    # A nested routine speaks under its own name, so that each caller does not say it again.
    name = difference.program.id if difference.via else new.target
    location = new.origins[difference.program].locate(difference.place)
    return WIDENED.at(
        replace(location, on_key=True) if difference.new is None else location,
        f"`{name}` widened since {ref}: {difference.local}",
        f"{difference.reason}; if that is meant, have a reviewer accept it",
    )


def _seen_from(files: Files, folder: Path, diagnostic: Diagnostic) -> Diagnostic:
    related = (replace(r, location=_move(files, folder, r.location)) for r in diagnostic.related)
    location = _move(files, folder, diagnostic.location)
    return replace(diagnostic, location=location, related=tuple(related))


def _move(files: Files, folder: Path, location: Location) -> Location:
    """A location whose file was named from `folder`, with it named from the working directory."""
    if folder == files.cwd or location.source.name.startswith("<"):
        return location
    name = files.name(join(folder, location.source.name))
    return replace(location, source=replace(location.source, name=name))

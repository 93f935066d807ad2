"""`chit check`: the compiler's diagnostics, and what has changed since a commit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from chit.analysis.drift.compare import Difference, drift
from chit.base.actions import Action, Help, Option
from chit.base.diagnostics import Diagnostic, Location, has_errors, suggest
from chit.base.errors import ChitError, UsageError
from chit.base.file_names import CONFIG_NAME, SOURCE_SUFFIXES
from chit.base.wording import quote
from chit.compiler.catalogue import WIDENED
from chit.compiler.compile import Compiled, CompiledGraph, Compiler
from chit.compiler.config.files import Files, join, real_path
from chit.compiler.config.layers import nearest_folder
from chit.compiler.config.named_files import sources_naming
from chit.compiler.models.kinds import is_workflow
from chit.compiler.survey import Survey, as_reported
from chit.ir.capabilities import SURFACES
from chit.ir.tasks import Kind

if TYPE_CHECKING:
    from chit.compiler.fixing.applying import Fixed
    from chit.compiler.fixing.trial import Offer

_Selection = tuple[Path | None, list[str]]
"""A config file (None for the one here) and the targets to check in it (none for all)."""


@dataclass(frozen=True)
class TargetChange:
    """What has become of one target, or of one task of a plan or a batch, since the commit."""

    target: str
    status: Literal["added", "removed", "changed", "not-compared"]
    location: Location | None = None
    differences: tuple[Difference, ...] = ()


@dataclass
class Report:
    cwd: Path
    """The folder that the names of files in diagnostics start from."""
    root: Path
    against: str | None
    strict: bool
    checked: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    changes: list[TargetChange] = field(default_factory=list)
    fixed: list["Fixed"] | None = None
    """What `--fix` did, if it was asked for."""
    offers: dict[Diagnostic, "Offer"] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return not (self.diagnostics if self.strict else has_errors(self.diagnostics))

    def from_root(self, location: Location) -> str | None:
        """A file's path in the repository, if it is in it."""
        path = join(self.cwd, location.source.name)
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None


def check(
    cwd: Path,
    targets: Sequence[str] = (),
    *,
    against: str | None = None,
    surface: str | None = None,
    strict: bool = False,
    use_global: bool = True,
    changed: bool = False,
    fix: bool = False,
    offer: bool = False,
) -> Report:
    """Check some targets or config files, or else the config and all that it names.

    With `changed`, the targets are files of any kind, and what they bear on is checked.
    With `fix`, the fixes that leave no doubt are first made. With `offer`, the report has the rest.
    """
    if surface is not None and surface not in SURFACES:
        raise UsageError(f"there is no surface `{surface}`", suggest(surface, SURFACES, "surfaces"))
    compiler_for = partial(Compiler, cwd, use_global=use_global, surface=surface)
    here = compiler_for()
    files = here.config.files
    if not targets and not changed and not here.config.paths:
        message = f"there is no {CONFIG_NAME} in this folder or above it"
        raise ChitError(
            message, Help("name a file to check, or write a config with ", Action("init"))
        )
    report = Report(files.cwd, files.root, against, strict)
    surveyor = partial(_survey, compiler_for, targets, changed)
    if fix:
        from chit.compiler.fixing.applying import apply_fixes
        from chit.compiler.fixing.trial import FixTrials

        given = {real_path(files.locate(target)) for target in targets}
        trials = FixTrials(surveyor, files.cwd)
        report.fixed = apply_fixes(trials, lambda path: files.is_versioned(path) or path in given)
        here = compiler_for()
    for config, named in _selected(here, targets, changed):
        now = compiler_for(config=config) if config else here
        report.diagnostics += now.check(named)
        report.checked += named or now.targets()
        if against is not None:
            _require_in_repository(now, config, named)
            before = compiler_for(config=config, at=against)
            _Comparison(before, now, against, report).targets(named)
    report.checked = list(dict.fromkeys(report.checked))
    report.diagnostics = as_reported(report.diagnostics)
    if offer and any(each.fixes for each in report.diagnostics):
        from chit.compiler.fixing.trial import FixTrials

        report.offers = FixTrials(surveyor, files.cwd).first_offers(report.diagnostics)
    return report


def _selected(here: Compiler, targets: Sequence[str], changed: bool) -> Iterator[_Selection]:
    return _touched(here.config.files, targets) if changed else _named(here, targets)


def _survey(
    compiler_for: Callable[..., Compiler],
    targets: Sequence[str],
    changed: bool,
    unsaved: Mapping[Path, str],
) -> Survey:
    """The faults of the targets. The Programs are all of their configs', as a fix may reach any."""
    here = compiler_for(unsaved=unsaved)
    surveys = []
    for config, named in _selected(here, targets, changed):
        now = compiler_for(config=config, unsaved=unsaved) if config else here
        surveys.append(now.survey(named))
        if named:
            surveys.append(replace(now.survey(), diagnostics=[]))
    return Survey.of_all(surveys)


def _named(here: Compiler, targets: Sequence[str]) -> Iterator[_Selection]:
    configs = {target: here.config_file(target) for target in targets}
    yield from ((config, []) for config in dict.fromkeys(configs.values()) if config)
    others = [target for target, config in configs.items() if not config]
    if others or not targets:
        yield None, others


def _touched(files: Files, changed: Sequence[str]) -> Iterator[_Selection]:
    """The config here and the one nearest to each file, and the files that are workflows.

    A source that names one of the files counts as changed too.
    """
    workflows: dict[Path | None, list[str]] = {None: []}
    paths = [join(files.cwd, name) for name in changed]
    for path in dict.fromkeys([*paths, *sources_naming(files, paths)]):
        folder = nearest_folder(path.parent, files.root, files.configs_in)
        elsewhere = [] if folder == files.cwd else files.configs_in(folder)
        named = workflows.setdefault(next(iter(elsewhere), None), [])
        if path.suffix.lower() in SOURCE_SUFFIXES and is_workflow(files.load(path)):
            named.append(files.name(path))
    for config, named in workflows.items():
        yield config, []
        if named:
            yield config, named


def _require_in_repository(now: Compiler, config: Path | None, named: list[str]) -> None:
    """Refuse a file that no commit holds. Read from the disk both times, it would never differ."""
    files = now.config.files
    paths = [files.locate(target) for target in named if not now.config.target(target)]
    for path in [config, *paths] if config else paths:
        if not files.is_versioned(path):
            message = f"{quote(files.name(path))} is not a file of this repository"
            raise ChitError(message, Help("check it without `", Option("against"), "`"))


@dataclass(frozen=True)
class _Comparison:
    """Adds to a report what has changed since a commit, and an error for each widening."""

    before: Compiler
    now: Compiler
    ref: str
    report: Report

    def targets(self, named: list[str]) -> None:
        for target in named or sorted({*self.before.targets(), *self.now.targets()}):
            if kind := self.now.graph_kind(target):
                self._graph(target, kind)
            else:
                self._program(target, _compile(self.before, target), _compile(self.now, target))

    def _graph(self, target: str, kind: Kind) -> None:
        new = self.now.compile_graph(self.now.load(target), kind)
        where, files = Location(self.now.load(target).source), self.before.config.files
        if not files.exists(files.locate(target)):
            self.report.changes.append(TargetChange(target, "added", where))
            return
        was_one = self.before.graph_kind(target) == kind
        old = self.before.compile_graph(self.before.load(target), kind) if was_one else None
        if not old or has_errors(old.diagnostics + new.diagnostics):
            self.report.changes.append(TargetChange(target, "not-compared", where))
            return
        if old.lowered.normal != new.lowered.normal:
            self.report.changes.append(TargetChange(target, "changed", where))
        olds, news = _by_task(old), _by_task(new)
        places = {each.task.id: each.node["id"].location for each in new.lowered.tasks}
        for id in olds | news:
            self._program(f"{target} > {id}", olds.get(id), news.get(id), places.get(id))

    def _program(
        self, name: str, old: Compiled | None, new: Compiled | None, task: Location | None = None
    ) -> None:
        """Compare two Programs. A task's changes are placed at it, as its Program may be shared."""
        changes = self.report.changes
        where = task or (new.origins[new.program].locate(()) if new and new.program else None)
        if old and not new:
            changes.append(TargetChange(name, "removed"))
        elif new and not old:
            changes.append(TargetChange(name, "added", where))
        elif not (old and old.program and new and new.program and _is_whole(new)):
            changes.append(TargetChange(name, "not-compared", where))
        elif differences := drift(old.program, new.program):
            changes.append(TargetChange(name, "changed", where, tuple(differences)))
            widenings = (each for each in differences if each.widens)
            self.report.diagnostics += (self._widened(name, new, w, task) for w in widenings)

    def _widened(
        self, name: str, new: Compiled, difference: Difference, task: Location | None
    ) -> Diagnostic:
        location = new.origins[difference.program].locate(difference.place)
        if task:
            location = task
        elif difference.new is None:
            location = replace(location, on_key=True)
        if difference.via:  # It speaks under its own name, so that no caller says it again.
            name = difference.program.id
        return WIDENED.at(
            location,
            f"`{name}` widened since {self.ref}: {difference.local}",
            f"{difference.reason}; if that is meant, have a reviewer accept it",
        )


def _compile(compiler: Compiler, target: str) -> Compiled | None:
    try:
        return compiler.compile(target)
    except ChitError:  # There is no such target.
        return None


def _by_task(graph: CompiledGraph) -> dict[str, Compiled]:
    return {task.id: graph.programs[task.choice] for task in graph.lowered.graph.tasks}


def _is_whole(compiled: Compiled) -> bool:
    return all(origin.whole for origin in compiled.origins.values())

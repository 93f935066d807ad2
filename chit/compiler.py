"""From a target to a Program and its diagnostics. `check` and `run` both come this way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from chit.analysis.analyse import analyse
from chit.diagnostics import CompileError, Diagnostic, Location, has_errors, suggest
from chit.errors import ChitError
from chit.frontend import rules
from chit.frontend.config import Config, global_config_path
from chit.frontend.cycles import walk
from chit.frontend.files import Files
from chit.frontend.jsontext import Document
from chit.frontend.library import Library, file_kind
from chit.frontend.lowering import Unit
from chit.frontend.spans import span
from chit.frontend.tasks import LoweredGraph, Written, graph_kind, lower_graph
from chit.ir.overrides import REQUIRED_CHECKS, Overrides
from chit.ir.places import Origin, Place
from chit.ir.program import Program
from chit.ir.tasks import Choice, Kind
from chit.wording import quote


@dataclass(frozen=True)
class Compiled:
    target: str
    program: Program | None
    """May be faulty. None if nothing could be lowered."""
    diagnostics: tuple[Diagnostic, ...]
    """Of this target and what it uses, in the order of their places."""
    origins: Mapping[Program, Origin]
    files: tuple[str, ...]
    """The config, routine and manifest files under the root that it came from, from the root."""
    recipe: Mapping[str, object] | None

    @property
    def description(self) -> str | None:
        about = (self.recipe or {}).get("description", self.program and self.program.description)
        return about if isinstance(about, str) else None

    @property
    def sound(self) -> Program | None:
        """The Program, unless it has errors."""
        return None if has_errors(self.diagnostics) else self.program

    def runnable(self) -> Program:
        if not (program := self.sound):
            raise CompileError(self.target, self.diagnostics)
        return program


@dataclass(frozen=True)
class CompiledGraph:
    """A plan or a batch. If it has errors, tasks may be missing from `programs`."""

    name: str
    lowered: LoweredGraph
    programs: Mapping[Choice, Compiled]
    diagnostics: tuple[Diagnostic, ...]
    """Of the file, and of all that its tasks run."""

    def require_sound(self) -> None:
        if has_errors(self.diagnostics):
            raise CompileError(self.name, self.diagnostics)


class Compiler:
    """Sees each file as it was when first read. Make a new one to see changes."""

    def __init__(
        self,
        cwd: Path,
        *,
        use_global: bool = True,
        at: str | None = None,
        surface: str | None = None,
    ) -> None:
        """With `at`, the repository's files are read from that commit."""
        self._files = Files(cwd.resolve(), at)
        self._use_global = use_global
        self._at = at
        self._surface = surface
        self.root = self._files.root
        self.config = Config(self._files, use_global)
        self._library = Library(self.config)

    def targets(self) -> list[str]:
        """Every routine and recipe id."""
        return sorted({*self.config.sections["routines"], *self.config.sections["recipes"]})

    def compile(self, target: str, overrides: Overrides | None = None) -> Compiled:
        """A target: an id from the config, or a path."""
        return self._compiled(target, _overridden(self._unit(target), overrides))

    def compile_loop(self, target: str | None, overrides: Overrides | None = None) -> Compiled:
        """A target as `converge` runs it. None is the built-in implement-and-review manifest."""
        if target is None:
            return self._compiled("converge", _overridden(self._library.built_in_loop(), overrides))
        compiled = self._compiled(target, _overridden(self._unit(target, as_loop=True), overrides))
        program = compiled.program
        loops = program and program.loop and program.loop.declared
        if not loops and not has_errors(compiled.diagnostics):
            raise ChitError(
                f"{quote(target)} is not a loop",
                f"give it `repeat`, or run it once with `chit run {target}`",
            )
        return compiled

    def compile_choice(
        self, choice: Choice, as_loop: bool = True, checks: Mapping[Place, Location] | None = None
    ) -> Compiled:
        """A target with the caller's limits and checks in it. `checks` is where those stand."""
        if choice.recipe and not self.config.target(choice.recipe) and self.config.whole:
            help = suggest(choice.recipe, self.targets(), "routines and recipes")
            raise ChitError(f"there is no routine or recipe {quote(choice.recipe)}", help)
        if choice.manifest_path:
            unit = self._file_unit(choice.manifest_path, as_loop)
        else:
            unit = self._unit(choice.recipe) if choice.recipe else self._library.built_in_loop()
        if unit.lowered:
            unit = _overridden(unit, choice.overrides(unit.lowered[0], unit.recipe or {}), checks)
        return self._compiled(choice.target or "converge", unit)

    def compile_planner(self) -> Compiled:
        return self._compiled("planner", self._library.planner())

    def load(self, path: str) -> Document:
        return self._files.load(self._files.locate(path))

    def graph_kind(self, target: str) -> Kind | None:
        """Whether a target is the file of a plan or a batch."""
        return None if self.config.target(target) else graph_kind(self.load(target))

    def compile_graph(
        self, document: Document, kind: Kind, max_iterations: int | None = None
    ) -> CompiledGraph:
        """A plan or a batch, and every Program that it would run."""
        if (found := graph_kind(document)) not in (kind, None):
            name = document.source.name
            raise ChitError(f"{quote(name)} is a {found}", f"use `chit {found} start {name}`")
        faults = list(self.config.faults)
        lowered = lower_graph(document, kind, self._files, faults, max_iterations)
        programs: dict[Choice, Compiled] = {}
        for choice, written in {each.task.choice: each for each in lowered.tasks[::-1]}.items():
            if compiled := self._compile_task(written):
                programs[choice] = compiled
                faults += compiled.diagnostics
        return CompiledGraph(document.source.name, lowered, programs, tuple(_in_order(faults)))

    def check(self, targets: Sequence[str] = ()) -> list[Diagnostic]:
        """The faults of some targets or config files, or else of the config and all it names."""
        units: list[Unit] = []
        faults = list(self.config.faults)
        libraries = [] if targets else [self._library]
        for target in dict.fromkeys(targets):
            if path := self._config_path(target):
                libraries.append(self._library_of(path))
            elif kind := self.graph_kind(target):
                faults += self.compile_graph(self.load(target), kind).diagnostics
            else:
                units.append(self._unit(target))
        for library in dict.fromkeys(libraries):
            its_units, its_faults = library.everything()
            units += its_units
            faults += library.config.faults + its_faults
        return self._diagnose(_with_children(units), faults)

    def env_values(self, program: Program) -> dict[str, dict[str, str]]:
        """The values behind the env names in a Program's family, by the name of their binding."""
        participants = (p for member in program.family for p in member.participants.values())
        bindings = {p.binding.name: p.binding for p in participants if p.binding.env}
        return {name: self._library.registry.env_values(b) for name, b in bindings.items()}

    def _compile_task(self, written: Written) -> Compiled | None:
        choice, named = written.task.choice, written.target
        try:
            compiled = self.compile_choice(choice, checks=written.check_places)
        except ChitError as error:
            if choice.recipe and not self.config.target(choice.recipe):
                named.fault(rules.UNKNOWN_ROUTINE, error.message, error.help or "")
            else:
                named.fault(rules.INVALID_VALUE, error.message, error.help or "remove that limit")
            return None
        if program := compiled.sound:
            takes = [program.inputs[name].type for name in program.main_inputs]
            if takes != ["string"]:
                message = f"{quote(compiled.target)} has no one text input to take the `body`"
                named.fault(rules.INVALID_VALUE, message, "give it exactly one required input")
        return compiled

    def _unit(self, target: str, as_loop: bool = False) -> Unit:
        if entry := self.config.target(target):
            return self._library.entry(entry)
        if "/" in target or "." in target or self._files.locate(target).is_file():
            return self._file_unit(target, as_loop)
        if not self.config.whole:  # It may well be in the part that could not be read.
            return Unit()
        help = suggest(target, self.targets(), "routines and recipes")
        raise ChitError(
            f"there is no routine or recipe {quote(target)}",
            help if self.targets() else "`chit init` writes a first routine",
        )

    def _file_unit(self, target: str, as_loop: bool) -> Unit:
        if self._config_path(target):
            help = f"name one of its routines; {suggest('', self.targets(), 'targets here')}"
            raise ChitError(f"{quote(target)} is a config file, which cannot be run", help)
        path = self._files.locate(target)
        if not self._files.exists(path):
            nearby = (self._files.name(file) for file in _json_files(path.parent))
            help = suggest(self._files.name(path), nearby, "JSON files in that folder")
            raise ChitError(f"there is no file {quote(target)}", help)
        if kind := graph_kind(self._files.load(path)):
            message = f"{quote(target)} is a {kind}, not a routine or a manifest"
            raise ChitError(message, f"start it with `chit {kind} start {target}`")
        return self._library.file(path, as_loop)

    def _config_path(self, target: str) -> Path | None:
        path = self._files.locate(target)
        if self.config.target(target) or not self._files.exists(path):
            return None
        if path == self._files.locate(str(global_config_path())):
            return global_config_path()
        return path if file_kind(self._files.load(path), path) == "config" else None

    def _library_of(self, path: Path) -> Library:
        """What a config file can reach, as if chit had been started beside it."""
        if path in self.config.paths:
            return self._library
        if path == global_config_path():
            return Library(Config(self._files, use_global=True))
        files = Files(path.parent, self._at, shown_from=self._files.cwd)
        return Library(Config(files, self._use_global, nearest=path))

    def _compiled(self, target: str, unit: Unit) -> Compiled:
        units = _with_children([unit])
        paths = [*self.config.paths, *(path for member in units for path in member.paths)]
        return Compiled(
            target=target,
            program=unit.lowered[0] if unit.lowered else None,
            diagnostics=tuple(self._diagnose(units, self.config.faults)),
            origins=_origins(units),
            files=tuple(sorted({name for path in paths for name in self._files.in_root(path)})),
            recipe=unit.recipe,
        )

    def _diagnose(self, units: list[Unit], faults: list[Diagnostic]) -> list[Diagnostic]:
        origins = _origins(units)
        if not self.config.whole:
            origins = {program: replace(o, whole=False) for program, o in origins.items()}
        found = {*faults, *(fault for unit in units for fault in unit.faults)}
        found.update(analyse(origins, self._surface))
        return _in_order(found)


def _in_order(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(set(found), key=lambda d: (d.location.source.name, span(d.location), d.message))


def _overridden(
    unit: Unit, overrides: Overrides | None, checks: Mapping[Place, Location] | None = None
) -> Unit:
    """Before analysis, so that a caller's limits and checks are held to the same rules."""
    if not overrides or not unit.lowered or has_errors(unit.faults):
        return unit
    program, origin = unit.lowered
    places = dict(origin.locations)
    if overrides.checks is not None:
        places = {p: at for p, at in places.items() if p[:2] != ("steps", REQUIRED_CHECKS)}
    origin = replace(origin, locations=places | dict(checks or {}))
    return replace(unit, lowered=(overrides.applied_to(program), origin))


def _with_children(units: Iterable[Unit]) -> list[Unit]:
    return [unit for unit, _ in walk(units, lambda unit: unit.children, repr)]


def _origins(units: list[Unit]) -> dict[Program, Origin]:
    return dict(unit.lowered for unit in units if unit.lowered)


def _json_files(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if path.suffix == ".json"]
    except OSError:
        return []

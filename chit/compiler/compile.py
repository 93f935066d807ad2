"""From a target to a Program and its diagnostics. `check` and `run` both come this way."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from chit.analysis.analyse import analyse
from chit.analysis.facts.forks import is_split_into_items
from chit.base.actions import Action, Help
from chit.base.cycles import walk
from chit.base.diagnostics import CompileError, Diagnostic, Location, Source, has_errors, suggest
from chit.base.errors import ChitError
from chit.base.file_names import SOURCE_SUFFIXES
from chit.base.wording import quote
from chit.compiler import rules
from chit.compiler.config.files import Files
from chit.compiler.config.layers import Config, global_config_path
from chit.compiler.config.library import Library
from chit.compiler.lowering.given_profiles import GivenProfiles
from chit.compiler.lowering.shared import Unit
from chit.compiler.lowering.tasks import LoweredGraph, Written, lower_graph
from chit.compiler.models.kinds import file_kind
from chit.compiler.survey import Origins, Survey, as_reported
from chit.compiler.syntax.document import Document
from chit.ir.agents import ProfileMap
from chit.ir.origin import Origin, ProgramPath
from chit.ir.overrides import REQUIRED_CHECKS, Overrides
from chit.ir.program import Command, Program
from chit.ir.tasks import Choice, Kind


@dataclass(frozen=True)
class Compiled:
    target: str
    program: Program | None
    """The Program, which may be faulty. None if nothing could be lowered."""
    diagnostics: tuple[Diagnostic, ...]
    """The faults of this target and of what it uses, in the order of their places."""
    origins: Origins
    files: tuple[str, ...]
    """The sources and prompt files under the root that it came from, from the root."""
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
    """The faults of the file, and of all that its tasks run."""

    def require_sound(self) -> None:
        if has_errors(self.diagnostics):
            raise CompileError(self.name, self.diagnostics)


class Compiler:
    """Compiles the targets of one folder. It reads each file once: make another to see changes."""

    def __init__(
        self,
        cwd: Path,
        *,
        use_global: bool = True,
        at: str | None = None,
        surface: str | None = None,
        config: Path | None = None,
        unsaved: Mapping[Path, str] | None = None,
    ) -> None:
        """With `at`, the repository's files are read from that commit.

        With `config`, it sees what that file can reach, as if chit had been started beside it.
        `unsaved` is text to read in place of what the disk holds, by each file's real path.
        """
        cwd = cwd.resolve()
        if config == global_config_path():
            config, use_global = None, True
        elif config:
            config = config.parent.resolve() / config.name
        self._files = Files(config.parent if config else cwd, at, cwd, unsaved)
        self._beside = partial(
            Compiler, cwd, use_global=use_global, at=at, surface=surface, unsaved=unsaved
        )
        self._surface = surface
        self.root = self._files.root
        self.config = Config(self._files, use_global, nearest=config)
        self._library = Library(self.config)

    def targets(self) -> list[str]:
        """Every routine and recipe id."""
        return sorted({*self.config.sections["routines"], *self.config.sections["recipes"]})

    def compile(
        self, target: str, overrides: Overrides | None = None, profiles: ProfileMap | None = None
    ) -> Compiled:
        """Compile a target, which is an id from the config or a path. `profiles` is `--with`."""
        return self._compiled(target, self._unit(target), overrides, profiles=profiles)

    def with_profiles(self, program: Program, profiles: ProfileMap) -> Program:
        """A stored Program with these profiles of today's config, as `--with` gives them.

        Raises ChitError for an error that they bring about. The rest was judged when it was stored.
        """
        if not profiles:
            return program
        given = GivenProfiles(profiles, self.config, self._library.registry)
        origins: Origins = given.origins_of_stored(program)
        known = {(each.rule, each.message) for each in analyse(origins, None, {program})}
        changed, origins = given.applied_to(program, origins)
        brought = (d for d in analyse(origins, None, {changed}) if (d.rule, d.message) not in known)
        found = as_reported([*self.config.faults, *given.faults, *brought])
        if errors := [each for each in found if each.severity == "error"]:
            message = "; ".join(dict.fromkeys(each.message for each in errors))
            raise ChitError(message, errors[0].help)
        return changed

    def compile_loop(
        self,
        target: str | None,
        overrides: Overrides | None = None,
        more_checks: Sequence[Command] = (),
    ) -> Compiled:
        """A target as `converge` runs it. None is the built-in implement-and-review manifest."""
        unit = self._unit(target, as_loop=True) if target else self._library.built_in_loop()
        places: dict[ProgramPath, Location] = {}
        if more_checks and unit.lowered:
            commands, places = _with_more_checks(*unit.lowered, more_checks)
            overrides = replace(overrides or Overrides(), checks=commands)
        compiled = self._compiled(target := target or "converge", unit, overrides, places)
        program = compiled.program
        loops = program and program.loop and program.loop.declared
        if not loops and not has_errors(compiled.diagnostics):
            raise ChitError(
                f"{quote(target)} is not a loop",
                Help("give it `repeat`, or run it once with ", Action("run", str(target))),
            )
        return compiled

    def compile_choice(
        self,
        choice: Choice,
        as_loop: bool = True,
        checks: Mapping[ProgramPath, Location] | None = None,
        profiles: ProfileMap | None = None,
    ) -> Compiled:
        """A target with the caller's limits and checks in it. `checks` is where those stand."""
        if choice.recipe and not self.config.target(choice.recipe) and self.config.whole:
            help = suggest(choice.recipe, self.targets(), "routines and recipes")
            raise ChitError(f"there is no routine or recipe {quote(choice.recipe)}", help)
        if choice.manifest_path:
            unit = self._file_unit(choice.manifest_path, as_loop)
        else:
            unit = self._unit(choice.recipe) if choice.recipe else self._library.built_in_loop()
        overrides = choice.overrides(unit.lowered[0], unit.recipe or {}) if unit.lowered else None
        return self._compiled(choice.target or "converge", unit, overrides, checks, profiles)

    def compile_planner(self) -> Compiled:
        return self._compiled("planner", self._library.planner())

    def load(self, path: str) -> Document:
        return self._files.load(self._files.locate(path))

    def graph_kind(self, target: str) -> Kind | None:
        """Whether a target is the file of a plan or a batch."""
        kind = None if self.config.target(target) else file_kind(self.load(target))
        return kind if kind in ("plan", "batch") else None

    def compile_graph(
        self, document: Document, kind: Kind, max_iterations: int | None = None
    ) -> CompiledGraph:
        """A plan or a batch, and every Program that it would run."""
        if (found := file_kind(document, kind)) in ("plan", "batch") and found != kind:
            name = document.source.name
            help = Help("use ", Action(f"{found} start", name))
            raise ChitError(f"{quote(name)} is a {found}", help)
        faults = list(self.config.faults)
        lowered = lower_graph(document, kind, self._files, faults, max_iterations)
        programs: dict[Choice, Compiled] = {}
        for choice, written in {each.task.choice: each for each in lowered.tasks[::-1]}.items():
            if compiled := self._compile_task(written):
                programs[choice] = compiled
                faults += compiled.diagnostics
        return CompiledGraph(document.source.name, lowered, programs, tuple(as_reported(faults)))

    def check(self, targets: Sequence[str] = ()) -> list[Diagnostic]:
        """The faults of some targets or config files, or else of the config and all it names."""
        return self.survey(targets).diagnostics

    def survey(self, targets: Sequence[str] = ()) -> Survey:
        """As `check`, with the Programs."""
        units: list[Unit] = []
        origins: dict[Program, Origin] = {}
        programs: dict[Hashable, Program] = {}
        faults = list(self.config.faults)
        if not targets:
            units, of_entries = self._library.everything()
            faults += of_entries
        for target in dict.fromkeys(targets):
            if path := self.config_file(target):
                faults += self._beside(config=path).check()
            elif kind := self.graph_kind(target):
                graph = self.compile_graph(self.load(target), kind)
                faults += graph.diagnostics
                for each in graph.lowered.tasks:
                    if (run := graph.programs.get(each.task.choice)) and run.program:
                        programs[target, each.task.id] = run.program
                        origins |= run.origins
            else:
                units.append(self._unit(target))
        reached = _with_children(units)
        named = {unit.lowered[0] for unit in units if unit.lowered}
        for unit in reached:
            if unit.lowered:
                program, origin = unit.lowered
                programs[origin.locate(()), (unit.recipe or {}).get("id")] = program
        found = self._diagnose(_origins(reached), faults + _faults(reached), named)
        return Survey(found, origins | dict(_origins(reached)), programs)

    def config_file(self, target: str) -> Path | None:
        """The config file that a target is, or whose folder it is."""
        path = self._files.locate(target)
        if target in (".", "..") or "/" in target:  # A bare word is an id, whatever folders exist.
            path = next(iter(self._files.configs_in(path)), path)
        if self.config.target(target) or not self._files.exists(path):
            return None
        if path == self._files.locate(str(global_config_path())):
            return global_config_path()
        return path if file_kind(self._files.load(path)) == "config" else None

    def env_values(self, program: Program) -> dict[str, dict[str, str]]:
        """The values behind the env names in a Program's family, by the name of their profile."""
        agents = (agent for member in program.family for agent in member.agents.values())
        profiles = {each.name: each for agent in agents for each in agent.profiles if each.env}
        return {name: self._library.registry.env_values(b) for name, b in profiles.items()}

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
            elif is_split_into_items(program, program.main_inputs[0]):
                message = f"{quote(compiled.target)} takes each line of the `body` as an item"
                help = "chit adds its own terms to a `body`, so have a step make the list"
                named.fault(rules.INVALID_VALUE, message, help)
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
            help if self.targets() else Help(Action("init"), " writes a first routine"),
        )

    def _file_unit(self, target: str, as_loop: bool) -> Unit:
        if self.config_file(target):
            help = f"name one of its routines; {suggest('', self.targets(), 'targets here')}"
            raise ChitError(f"{quote(target)} is a config file, which cannot be run", help)
        path = self._files.locate(target)
        if not self._files.exists(path):
            nearby = (self._files.name(file) for file in _source_files(path.parent))
            help = suggest(self._files.name(path), nearby, "JSON or YAML files in that folder")
            raise ChitError(f"there is no file {quote(target)}", help)
        if (kind := file_kind(self._files.load(path))) in ("plan", "batch"):
            message = f"{quote(target)} is a {kind}, not a routine or a manifest"
            raise ChitError(message, Help("start it with ", Action(f"{kind} start", target)))
        return self._library.file(path, as_loop)

    def _compiled(
        self,
        target: str,
        unit: Unit,
        overrides: Overrides | None = None,
        checks: Mapping[ProgramPath, Location] | None = None,
        profiles: ProfileMap | None = None,
    ) -> Compiled:
        units = _with_children([unit])
        origins, faults = _origins(units), _faults(units)
        program = unit.lowered[0] if unit.lowered else None
        if program and profiles:
            given = GivenProfiles(profiles, self.config, self._library.registry)
            program, origins = given.applied_to(program, origins)
            faults += given.faults
        if program and overrides and not has_errors(faults):
            program, origins = _overridden(program, origins, overrides, checks or {})
        paths = [*self.config.paths, *(path for member in units for path in member.paths)]
        targets = {program} if program else set()
        found = self._diagnose(origins, self.config.faults + faults, targets)
        return Compiled(
            target=target,
            program=program,
            diagnostics=tuple(found),
            origins=origins,
            files=tuple(sorted({name for path in paths for name in self._files.in_root(path)})),
            recipe=unit.recipe,
        )

    def _diagnose(
        self, origins: Origins, faults: list[Diagnostic], targets: set[Program]
    ) -> list[Diagnostic]:
        if not self.config.whole:
            origins = {program: replace(o, whole=False) for program, o in origins.items()}
        return as_reported([*faults, *analyse(origins, self._surface, targets)])


def _overridden(
    program: Program, origins: Origins, overrides: Overrides, checks: Mapping[ProgramPath, Location]
) -> tuple[Program, Origins]:
    """The Program with a caller's limits and checks, which analysis then holds to its rules."""
    places = dict(origins[program].locations)
    if overrides.checks is not None:
        places = {p: at for p, at in places.items() if p[:2] != ("steps", REQUIRED_CHECKS)}
    origins = {**origins, program: replace(origins[program], locations={**places, **checks})}
    changed = overrides.applied_to(program)
    pairs = zip(program.family, changed.family, strict=True)
    # A routine that only attempts run is outside the family, and is still analysed as declared.
    declared = {member for each in origins.keys() - program.family for member in each.family}
    below = {member: origin for member, origin in origins.items() if member in declared}
    return changed, below | {new: origins[old] for old, new in pairs}


def _with_more_checks(
    program: Program, origin: Origin, more: Sequence[Command]
) -> tuple[list[Command], dict[ProgramPath, Location]]:
    """A review loop's own checks and then those of the command line, with the place of each."""
    own, places = program.check_commands, dict(origin.locations)
    for index, command in enumerate(more, len(own)):
        source = Source("--check", json.dumps(str(command), ensure_ascii=False))
        places["steps", REQUIRED_CHECKS, "commands", index] = Location(source)
    return [*own, *more], places


def _with_children(units: Iterable[Unit]) -> list[Unit]:
    return [unit for unit, _ in walk(units, lambda unit: unit.children, repr)]


def _faults(units: list[Unit]) -> list[Diagnostic]:
    return [fault for unit in units for fault in unit.faults]


def _origins(units: list[Unit]) -> Origins:
    return {program: origin for unit in units for program, origin in unit.origins.items()}


def _source_files(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if path.suffix in SOURCE_SUFFIXES]
    except OSError:
        return []

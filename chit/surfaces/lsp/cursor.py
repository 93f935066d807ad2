"""What may stand where the cursor is. Completion lists it; hover and definition pick from it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from chit.analysis.rules import ALLOWABLE, RULES
from chit.base.diagnostics import KeyPath, Location, Source
from chit.base.file_names import YAML_SUFFIXES
from chit.compiler.config.files import join
from chit.compiler.config.registry import AGENTS_FIRST, PROFILES_FIRST
from chit.compiler.lowering.variants import agents_in_reach
from chit.compiler.models import config, manifest, routine, tasks
from chit.compiler.models.base import Model, PromptFile
from chit.compiler.models.kinds import MODELS, FileKind, file_kind
from chit.compiler.syntax.document import Document
from chit.ir.capabilities import ADAPTERS, AGENT_CLIS
from chit.ir.program import Each
from chit.surfaces.lsp.outline import Item
from chit.surfaces.lsp.references import Reader, reference_in, typed_at
from chit.surfaces.lsp.shapes import Shape
from chit.surfaces.lsp.symbols import Declared, Symbol, entries
from chit.surfaces.lsp.workspace import Compilation, is_config, outline_of

_MARK = "\ue000"
"""Put in at the cursor, so that there is a word to find even where nothing is typed yet."""
_WORD = re.compile(r"[\w$./-]*")


@dataclass(frozen=True)
class Slot:
    """The word at the cursor, and all that could stand in its place."""

    start: int
    end: int
    word: str
    symbols: list[Symbol]
    quote: str = ""
    """What a text needs on each side here."""
    closing: str = ""
    """The quote that has been opened, and not closed."""
    colon: str = ""
    """What a key needs after it here."""

    @property
    def symbol(self) -> Symbol | None:
        return next((each for each in self.symbols if each.name == self.word), None)

    def spelled(self, symbol: Symbol) -> str:
        quote = "" if symbol.kind == "literal" else self.quote
        colon = self.colon if symbol.kind == "key" else ""
        return f"{quote}{symbol.name}{quote}{self.closing}{colon}"


def slot_at(compilation: Compilation, path: Path, text: str, cursor: int) -> Slot | None:
    if readers := _readers_of(compilation, path):
        return _in_template(readers, text, 0, cursor)
    return _Cursor(compilation, path, text, cursor).slot()


def _readers_of(compilation: Compilation, path: Path) -> list[Reader]:
    """The steps that have this prompt file as a template."""
    readers = {}
    for program in compilation.survey.programs.values():
        for place, at in compilation.survey.origins[program].locations.items():
            is_template = at.source.syntax == "text" and place[0] == "steps"
            if (
                is_template
                and (program, place[1]) not in readers
                and compilation.path(at.source) == path
            ):
                step = program.step(str(place[1]))
                over = step.over if isinstance(step, Each) else None
                declared = Declared(program, compilation.survey.origins)
                readers[program, place[1]] = Reader(declared, step.id, over)
    return list(readers.values())


def _in_template(readers: list[Reader], text: str, start: int, cursor: int) -> Slot | None:
    if not (typed := typed_at(text, start, cursor)):
        return None
    found = {each.name: each for reader in readers[::-1] for each in reader.after(typed.head)}
    return Slot(typed.start, typed.end, text[typed.start : typed.end], list(found.values()))


@dataclass(frozen=True)
class _Level:
    """One of the values that the cursor is inside."""

    path: KeyPath
    item: Item
    shape: Shape

    def has(self, *models: type[Model]) -> bool:
        return any(issubclass(each, models) for each in self.shape.models)

    def text(self, key: str) -> str:
        inner = self.item.get(key)
        return inner.text.replace(_MARK, "") if inner else ""


class _Cursor:
    """The cursor in a JSON or YAML file."""

    def __init__(self, compilation: Compilation, path: Path, text: str, at: int) -> None:
        self._compilation, self._path, self._text, self._at = compilation, path, text, at
        self._is_yaml = path.suffix.lower() in YAML_SUFFIXES
        top = outline_of(path, text[:at] + _MARK + text[at:])
        self._levels = [_Level((), top, Shape.of(MODELS[self._kind(top)]))]
        for key, item in top.trail(at):
            outer = self._levels[-1]
            inner = outer.shape.at(key.replace(_MARK, "") if isinstance(key, str) else key)
            self._levels.append(_Level((*outer.path, key), item, inner.narrowed(item)))

    def _kind(self, top: Item) -> FileKind:
        if is_config(self._path):
            return "config"
        recipes = self._compilation.compiler.config.sections["recipes"].values()
        named = (each.value.get("manifestPath") for each in recipes if isinstance(each.value, dict))
        is_recipe = self._path in (
            join(self._compilation.compiler.root, str(each)) for each in named
        )
        expected: FileKind = "manifest" if is_recipe else "routine"
        return file_kind(Document(Source(self._path.name), top.value), expected) or expected

    def slot(self) -> Slot | None:
        item = self._levels[-1].item
        if item.key and item.key.start <= self._at < item.key.end:
            rest = self._text[item.key.end - len(_MARK) :].lstrip(" \t")
            return self._slot(item.key, self._keys(self._levels[:-1]), rest.startswith(":"))
        if item.kind != "scalar" or not item.start <= self._at < item.end:
            return None
        reader = self._reader()
        if reader and (slot := _in_template([reader], self._text, item.start, self._at)):
            return slot
        if reader and self._holder(self._levels)[1] == ("path",):
            return self._in_path(reader, item)
        symbols = list(self._values())
        before = self._text[: item.start].rstrip(" \t")
        if self._is_yaml and not item.quote and not before.endswith((":", ",", "[")):
            symbols += self._keys(self._levels)  # It may be the first key of an object.
        return self._slot(item, symbols, has_colon=False)

    def _slot(self, item: Item, symbols: Iterable[Symbol], has_colon: bool) -> Slot:
        start = min(item.start + len(item.quote), self._at)
        rest = _WORD.match(self._text, self._at)
        return Slot(
            start,
            rest.end() if rest else self._at,
            item.text.replace(_MARK, ""),
            list(symbols),
            quote="" if self._is_yaml or item.quote else '"',
            closing=item.quote if item.is_unclosed else "",
            colon="" if has_colon or (item.quote and not item.is_unclosed) else ": ",
        )

    @staticmethod
    def _holder(levels: list[_Level]) -> tuple[_Level, KeyPath]:
        """The innermost object around a value that has a model, and the path from it."""
        objects = (each for each in levels[-2::-1] if each.shape.models)
        holder = next(objects, levels[0])
        return holder, levels[-1].path[len(holder.path) :]

    def _keys(self, levels: list[_Level]) -> Iterator[Symbol]:
        level, (holder, path) = levels[-1], self._holder(levels)
        fields = level.shape.keys.items()
        symbols = [Symbol(key, "key", about=each.description or "") for key, each in fields]
        child = self._routine(holder.text("routine")) if holder.has(routine.RoutineStep) else None
        if child and path == ("inputs",):
            symbols = list(child.inputs())
        elif child and path[:1] == ("attempts",) and len(path) == 2:
            reached = agents_in_reach(child.program)
            family = (replace(child, program=member) for member in child.program.family)
            agents = {each.name: each for member in family for each in member.agents()}
            symbols = [each for name, each in agents.items() if name in reached]
        elif self._declared and path in (("agents",), ("participants",)):
            symbols = [replace(each, offered=False) for each in self._declared.agents()]
        written = {key for key, _ in level.item.entries()}
        for each in symbols:
            yield replace(each, kind="key", offered=each.offered and each.name not in written)

    def _values(self) -> Iterator[Symbol]:
        level, (holder, path) = self._levels[-1], self._holder(self._levels)
        yield from (Symbol(choice, "choice") for choice in level.shape.choices)
        if bool in level.shape.types and not level.item.quote:
            yield from (Symbol(word, "literal") for word in ("true", "false"))
        settings, declared = self._compilation.compiler.config, self._declared
        match path:
            case ["profile", *_] | ["attempts", int(), str(), *_]:
                yield from entries(settings, *PROFILES_FIRST)
            case ["agent", *_]:
                yield from entries(settings, *AGENTS_FIRST)
            case ["role"]:
                yield from entries(settings, "roles")
            case ["routine"]:
                yield from entries(settings, "routines")
            case ["recipe"]:
                yield from entries(settings, "routines", "recipes")
            case ["adapter"]:
                yield from (Symbol(name, "choice") for name in ADAPTERS)
            case ["profiles" | "agents", str()] if holder.has(config.Config):
                yield from (Symbol(name, "choice") for name in AGENT_CLIS)
            case ["allow", int()]:
                yield from (
                    Symbol(s, "choice", about=RULES[s].explanation) for s in sorted(ALLOWABLE)
                )
            case ["file"] if holder.has(PromptFile, config.RoutineFile):
                yield self._file(self._path.parent, holder.text("file"))
            case ["manifestPath" | "manifest_path" as key]:
                yield self._file(self._compilation.compiler.root, holder.text(key))
            case ["dependsOn" | "dependencies", int()] | ["step"] if not declared:
                yield from self._tasks()
            case ["call"] if declared:
                yield from declared.agents()
            case ["output" | "step" | "implementStep" | "reviewStep"] if declared:
                yield from declared.steps()

    def _tasks(self) -> Iterator[Symbol]:
        if not self._levels[0].has(tasks.Plan, tasks.Batch) or len(self._levels) < 3:
            return
        listed, source = self._levels[1], self._source(self._path)
        for index, task in listed.item.entries():
            if (id := task.get("id")) and task is not self._levels[2].item:
                title, place = task.get("title"), Location(source, (*listed.path, index, "id"))
                yield Symbol(id.text, "name", title.text if title else "", location=place)

    def _file(self, folder: Path, name: str) -> Symbol:
        path = join(folder, name.replace("\0", ""))
        is_there = self._compilation.compiler.config.files.exists(path)
        place = Location(self._source(path), offset=0) if is_there else None
        return Symbol(name, "file", location=place, offered=False)

    def _source(self, path: Path) -> Source:
        return Source(self._compilation.compiler.config.files.name(path))

    def _in_path(self, reader: Reader, item: Item) -> Slot:
        """The `path` of a condition, which is the end of a reference to its step."""
        slot = self._slot(item, (), has_colon=False)
        head, dot, _ = self._text[slot.start : self._at].rpartition(".")
        start = slot.start + len(head + dot)
        word = re.split(r"[.\[]", self._text[start : slot.end])[0]
        joint = "." if head and not head.startswith("[") else ""
        fields = reader.after(f"steps.{self._levels[-2].text('step')}.output{joint}{head}")
        return replace(slot, start=start, end=start + len(word), word=word, symbols=list(fields))

    def _reader(self) -> Reader | None:
        """The step that reads, if the cursor is in a template or a condition's `path`."""
        holder, path = self._holder(self._levels)
        if not self._declared or not path:
            return None
        if holder.has(routine.Condition) and path == ("path",):
            return Reader(self._declared, None, None)
        takes_file = PromptFile in self._levels[-1].shape.models
        if path != ("each",) and (not takes_file or path == ("instructions",)):
            return None
        steps = (routine.Step, manifest.CallStep, manifest.FormatStep)
        if not (step := next((each for each in self._levels if each.has(*steps)), None)):
            return None
        key = step.path[-1]
        over = None if path == ("each",) else reference_in(step.text("each"))
        return Reader(self._declared, key if isinstance(key, str) else step.text("id"), over)

    @cached_property
    def _declared(self) -> Declared | None:
        """The Program that the cursor is in."""
        tops = (each for each in self._levels if each.has(routine.Routine, manifest.Manifest))
        return self._written_at(self._path, top.path) if (top := next(tops, None)) else None

    def _routine(self, id: str) -> Declared | None:
        if not (entry := self._compilation.compiler.config.find(id, "routines")):
            return None
        survey = self._compilation.survey
        found = (each for each in survey.programs.values() if each.id == entry.id)
        return Declared(program, survey.origins) if (program := next(found, None)) else None

    def _written_at(self, file: Path, path: KeyPath) -> Declared | None:
        survey = self._compilation.survey
        for program in survey.programs.values():
            top = survey.origins[program].locate(())
            if top.path == path and self._compilation.path(top.source) == file:
                return Declared(program, survey.origins)
        return None

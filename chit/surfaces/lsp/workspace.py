"""The files that an editor has open, which of them are chit's, and what checks each."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from chit.base.diagnostics import Source
from chit.base.errors import ChitError
from chit.base.file_names import CONFIG_NAMES, SOURCE_SUFFIXES, YAML_SUFFIXES
from chit.compiler.compile import Compiler
from chit.compiler.config.files import Files, real_path
from chit.compiler.config.layers import global_config_path
from chit.compiler.fixing.trial import FixTrials
from chit.compiler.models.kinds import is_workflow
from chit.compiler.survey import Survey
from chit.compiler.syntax.document import Document
from chit.surfaces.lsp.outline import Item, outline
from chit.system.git import find_top_level


@dataclass(frozen=True)
class Compilation:
    """`chit check` in one folder, on one version of the open files."""

    folder: Path
    targets: tuple[str, ...]
    """Empty for the config and all that it names."""
    use_global: bool
    unsaved: Mapping[Path, str]

    @cached_property
    def compiler(self) -> Compiler:
        return Compiler(self.folder, use_global=self.use_global, unsaved=self.unsaved)

    @cached_property
    def survey(self) -> Survey:
        try:
            return self.compiler.survey(self.targets)
        except ChitError:  # As it is now typed, the file is of no kind that can be checked.
            return Survey([], {}, {})

    @cached_property
    def files(self) -> set[Path]:
        """All that it reads."""
        _ = self.survey
        return set(map(real_path, self.compiler.config.files.asked))

    @cached_property
    def trials(self) -> FixTrials:
        return FixTrials(lambda unsaved: self.on(unsaved).survey, self.folder, self.unsaved)

    def on(self, unsaved: Mapping[Path, str]) -> "Compilation":
        return Compilation(self.folder, self.targets, self.use_global, unsaved)

    def path(self, source: Source) -> Path:
        return real_path(self.compiler.config.files.path_of(source))

    def mended(self) -> "Compilation":
        """The same, with a guess at what is meant in place of each open file that is broken."""
        guesses = {}
        for path in self.files & self.unsaved.keys():
            if (
                path.suffix.lower() in SOURCE_SUFFIXES
                and self.compiler.config.files.load(path).faults
            ):
                value = outline_of(path, self.unsaved[path]).value
                guesses[path] = json.dumps(value, ensure_ascii=False)
        # A file that is mended may name one more that is broken.
        fresh = guesses.items() - self.unsaved.items()
        return self.on({**self.unsaved, **guesses}).mended() if fresh else self


@dataclass
class Workspace:
    """The open files. An editor sends all of a type, and only those that a check reads are ours."""

    use_global: bool
    texts: dict[Path, str] = field(default_factory=dict)
    """Each open file, by its real path."""
    _workflows: set[Path] = field(default_factory=set)
    """The open files that have looked like chit's, though they may not just now."""
    _compilations: list[Compilation] | None = None

    def put(self, path: Path, text: str) -> None:
        compilations, known = self._compilations or [], path in self.texts
        self.texts[path] = text
        if path not in self._workflows and _looks_like_ours(path, text):
            self._workflows.add(path)
        if not known or path in self._workflows or any(path in each.files for each in compilations):
            self.refresh()

    def close(self, path: Path) -> None:
        self.texts.pop(path, None)
        self._workflows.discard(path)
        self.refresh()

    def refresh(self) -> None:
        self._compilations = None

    @property
    def compilations(self) -> list[Compilation]:
        """One for the config nearest to each open file, and for each workflow that none names."""
        if self._compilations is None:
            texts = dict(self.texts)
            folders = {path: _config_folder(path, texts) for path in texts}
            configs = dict.fromkeys(filter(None, folders.values()))
            compilations = [Compilation(folder, (), self.use_global, texts) for folder in configs]
            if self.use_global and not compilations and global_config_path().exists():
                compilations.append(
                    Compilation(global_config_path().parent.resolve(), (), True, texts)
                )
            for path in sorted(self._workflows):
                if not any(path in each.files for each in compilations):
                    folder = folders[path] or find_top_level(path.parent) or path.parent
                    targets = () if _is_global(path) else (str(path),)
                    compilations.append(
                        Compilation(folder, targets, self.use_global or not targets, texts)
                    )
            self._compilations = compilations
        return self._compilations

    def compilation_of(self, path: Path) -> Compilation | None:
        """The nearest one that reads a file, or would if the open files were whole."""
        compilations = sorted(
            self.compilations,
            key=lambda c: (not path.is_relative_to(c.folder), -len(c.folder.parts)),
        )
        mended = (each.mended() for each in compilations)
        return next((each for each in mended if path in each.files), None)


def outline_of(path: Path, text: str) -> Item:
    return outline(text, path.suffix.lower() in YAML_SUFFIXES)


def is_config(path: Path) -> bool:
    return path.name in CONFIG_NAMES or _is_global(path)


def _is_global(path: Path) -> bool:
    return path == real_path(global_config_path())


def _looks_like_ours(path: Path, text: str) -> bool:
    if is_config(path):
        return True
    if path.suffix.lower() not in SOURCE_SUFFIXES or not ("steps" in text or "tasks" in text):
        return False
    guess = Document(Source(path.name), outline_of(path, text).value, parsed=True)
    return is_workflow(guess)


def _config_folder(path: Path, texts: Mapping[Path, str]) -> Path | None:
    """The nearest folder with a config, up to the repository's root if there is one."""
    root, files = find_top_level(path.parent), Files(path.parent, unsaved=texts)
    inside = (folder for folder in path.parents if not root or folder.is_relative_to(root))
    return next(filter(files.configs_in, inside), None)

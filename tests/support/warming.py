"""What the fork server for chit's commands does once, so that no fork has to."""

import os
import pkgutil
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from unittest import mock

import typer.main

import chit
from chit.compiler.models.base import Model
from chit.compiler.syntax.templates import parse_template
from chit.ir.stored import program_adapter
from chit.runtime.record.events import Event
from chit.services.jobs.approval import Approval
from chit.services.jobs.state import State
from chit.surfaces.cli import app
from chit.system.git import git_version
from chit.system.jail.choice import NoJail, find_jail
from chit.system.journal import adapter
from chit.system.processes import children
from tests.support import warm

_LOADED_ON_USE = ("jsonschema", "psutil", "regress", "dotenv")
_LOADED_ON_USE += ("typer._adapters", "typer._click.decorators", "encodings.utf_16_be")
_LOADED_TO_SERVE = ("anyio._backends._asyncio", "uvicorn.protocols.http.h11_impl")
_SERVING = tuple(f"chit.surfaces.{name}." for name in warm.SERVING)
_NEED_DASK = "chit.services.cluster."


def warm_up(path, serves):
    """Gives what each fork must call once it has its environment. `path` is the tests' PATH."""
    _load(serves)
    _build_parsers()
    children.subprocess = warm.FORKING
    _try_programs(path)
    git = shutil.which("git", path=path)

    def forget_another_git():
        if shutil.which("git") != git:
            git_version.cache_clear()

    return forget_another_git


def _load(serves):
    """Import, and build what chit builds on first use from its own source alone."""
    left_out = _NEED_DASK if serves else (_NEED_DASK, *_SERVING)
    for module in pkgutil.walk_packages(chit.__path__, "chit."):
        if not module.name.startswith(left_out):
            import_module(module.name)
    for name in _LOADED_ON_USE + (_LOADED_TO_SERVE if serves else ()):
        import_module(name)
    for model in (models := Model.__subclasses__()):
        model.model_rebuild()
        models += model.__subclasses__()
    parse_template("{{ diff }}")
    for shape in (*Event.kinds.values(), Approval, State):
        adapter(shape)
    program_adapter()


def _build_parsers():
    """Build each command's parser, which typer would otherwise do at every start."""
    build = app.build
    built = {(name,): build([name]) for name in app.COMMANDS}
    app.build = lambda names: built.get(tuple(names)) or build(names)
    typer.main.get_command = cache(typer.main.get_command)
    for command in (commands := [*map(typer.main.get_command, built.values())]):
        commands += getattr(command, "commands", {}).values()
        for parameter in command.params:
            parameter.get_runtime_param()


def _try_programs(path):
    """Ask git its version and try the jail. chit keeps a jail by the path of its `bwrap`."""
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, HOME=home, PATH=path),
        suppress(NoJail),
    ):
        git_version()
        find_jail()

import gc
import marshal
import os
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from chit.ir.capabilities import AGENT_CLIS
from chit.system.files import remove

pytest.register_assert_rewrite("tests.support")

from tests.support import warm  # noqa: E402
from tests.support.project import Project, write_files  # noqa: E402

INHERITED = ("ANTHROPIC_", "CHIT_", "CLAUDE", "CODEX_", "GEMINI_", "GIT_", "GOOGLE_", "OPENAI_")
INHERITED += ("XDG_", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE", "GITHUB_", "OPENCODE_", "QWEN_")
NEEDED = ("PATH", "HOME", "TMPDIR", "LANG", "LC_", "LD_", "DYLD_", "PY", "TERM", "SHELL")
MEMORY, DISK = "/dev/shm", "/tmp"
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.com\n[maintenance]\nauto = false\n"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


# Under nohup, children would inherit deafness to it.
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--fresh", action="store_true", help="fork nothing from the warm process")


def pytest_configure(config):
    warm.forks.enabled = not config.getoption("fresh")
    warm.forks.settings.pop("PYTHONDONTWRITEBYTECODE", None)
    is_quick = config.getoption("markexpr") == "not slow"
    if is_quick and "TMPDIR" not in os.environ and can_use_memory():
        os.environ["TMPDIR"] = tempfile.tempdir = MEMORY
    if hasattr(config, "workerinput"):
        warm.forks.path, warm.forks.sockets = config.workerinput["forks"]
    else:
        warm.forks.path = tempfile.mkdtemp(prefix="programs-", dir=DISK)
        config.add_cleanup(partial(remove, Path(warm.forks.path)))
        link_programs(Path(warm.forks.path))
    # Every process that a test starts pays for each variable. Slow tests need those for downloads.
    if is_quick:
        for name in [name for name in os.environ if not name.startswith(NEEDED)]:
            del os.environ[name]


def pytest_configure_node(node):
    node.workerinput["forks"] = (warm.forks.path, warm.forks.started())


def link_programs(folder):
    for entry in (Path(sys.executable).parent, *map(Path, os.get_exec_path())):
        for program in entry.absolute().glob("*"):
            link = folder / program.name
            if program.name not in AGENT_CLIS and not link.is_symlink():
                link.symlink_to(program)
    for name in ("python", "python3"):  # Through a link, Python would lose its virtualenv.
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (folder / name).chmod(0o755)


def can_use_memory():
    """Whether there is a roomy file system in memory, from which programs may run.

    The quick suite keeps its files there. The slow suite stays on the disk, as users do.
    """
    if not os.access(MEMORY, os.W_OK):
        return False
    found = os.statvfs(MEMORY)
    return not found.f_flag & os.ST_NOEXEC and found.f_bavail * found.f_frsize > 2**30


def pytest_xdist_auto_num_workers():
    """More than there are cores, since many tests wait for a child, a time limit or the disk."""
    return os.cpu_count() + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that runs the real command, the first case is quick and the others are slow."""
    seen = set()
    for item in items:
        if "project" in item.fixturenames and not item.get_closest_marker("slow"):
            if item.function in seen:
                item.add_marker("slow")
            seen.add(item.function)


def pytest_sessionstart():
    """Collecting the tests makes many objects and little garbage."""
    gc.set_threshold(1_000_000)


def pytest_collection_finish():
    """Spare the garbage collector the modules and the tests, which stay to the end."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def programs():
    """A folder with every program on the PATH but the machine's own agent CLIs."""
    return Path(warm.forks.path)


@pytest.fixture(scope="session")
def fake_agents(tmp_path_factory):
    """A folder with the fake under the name of each CLI that it can play, and as `fake-agent`."""
    folder = tmp_path_factory.mktemp("agents")
    source = Path(__file__).parent / "support/fake_agent.py"
    code = marshal.dumps(compile(source.read_bytes(), source, "exec"))  # Once, not at each call.
    for name in ("claude", "codex", "gemini", "fake-agent"):
        script = f"#!{sys.executable} -IS\nimport marshal\nexec(marshal.loads({code!r}))\n"
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def on_disk(request, monkeypatch):
    """For a test of the jail, a folder out of memory, and otherwise None.

    Landlock lets nothing be made directly in a folder that holds the home or the project, and a
    check makes its semaphores directly in /dev/shm.
    """
    if "jail" not in request.fixturenames or tempfile.gettempdir() != MEMORY:
        yield None
        return
    monkeypatch.delenv("TMPDIR")
    monkeypatch.setattr(tempfile, "tempdir", DISK)
    yield (folder := Path(tempfile.mkdtemp(prefix="pytest-")))
    remove(folder)


@pytest.fixture
def tmp_path(tmp_path, on_disk):
    return Path(tempfile.mkdtemp(dir=on_disk)) if on_disk else tmp_path


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, on_disk, monkeypatch, programs, fake_agents):
    """No test sees the user's home, settings or agents."""
    home = Path(tempfile.mkdtemp(prefix="home-", dir=on_disk or tmp_path_factory.getbasetemp()))
    # A temporary folder of its own, and so one that a jailed check can write to as well.
    agent = Path(tempfile.mkdtemp(prefix="chit-test-"))
    write_files(home, {".gitconfig": GIT_CONFIG})
    write_files(agent, {"rules.json": [{}], "calls.jsonl": "", "ends.jsonl": ""})
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        if name != "GIT_SSL_CAINFO":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("FAKE_AGENT", str(agent))
    monkeypatch.setenv("PATH", f"{fake_agents}{os.pathsep}{programs}")
    monkeypatch.setattr("chit.system.processes.children.subprocess", warm.FORKING)
    yield
    for folder in (agent, home):
        remove(folder)


@pytest.fixture(scope="session")
def first_project(tmp_path_factory):
    """The one that each test gets a copy of. Session fixtures are made outside `isolated`."""
    home = tmp_path_factory.mktemp("first")
    write_files(home, {".gitconfig": GIT_CONFIG})
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    with mock.patch.dict(os.environ, env, clear=True):
        project = Project(home / "project")
    for sample in project.root.glob(".git/hooks/*"):
        sample.unlink()
    return project


@pytest.fixture
def project(tmp_path, first_project):
    return Project(tmp_path / "project", copy_of=first_project)

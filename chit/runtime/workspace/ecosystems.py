"""What each ecosystem needs of a sandbox, as one table. To support another, add a row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from chit.base.globs import matches
from chit.runtime.workspace import toolchains
from chit.runtime.workspace.virtualenvs import is_venv


@dataclass(frozen=True)
class ToolCache:
    """Where a tool keeps downloads. Checks get a folder of chit's, in place of the user's."""

    name: str
    """That of chit's folder. The user's entry of that name in `XDG_CACHE_HOME` is not linked."""
    variable: str | None = None
    usual: str | None = None
    """Where the user's is, from the home folder, if neither the variable nor XDG says."""
    linked: tuple[str, ...] = ()
    """Patterns of the user's entries that are read through links. A `*` at the end is quick."""
    adjust: Callable[[Path, Path, Mapping[str, str]], dict[str, str]] | None = None
    """Given the user's folder, chit's and the environment, it gives more variables to set."""
    seed: Callable[[Path, Path, Sequence[Path]], None] | None = None
    """Copies from the user's folder to chit's what the projects in some folders will need."""


@dataclass(frozen=True)
class BuildCache:
    """An ignored folder of build output that a tool keeps up to date, so that it may stay."""

    name: str
    beside: str
    """The file that says whose it is."""
    variable: str
    """What moves it elsewhere."""
    prune: Callable[[Path, list[Path] | None], None]
    """Drops what could be stale. If a source has gone, it is given all the `beside` files."""


@dataclass(frozen=True, kw_only=True)
class Ecosystem:
    dependencies: tuple[str, ...] = ()
    """Ignored paths, in any folder, that hold installed packages."""
    manifests: tuple[str, ...] = ()
    """The files that decide what a set-up puts there."""
    tests: tuple[str, ...] = ()
    """Patterns of tests, in any folder."""
    inner_tests: tuple[str, bytes] | None = None
    """The suffix of source files that hold their own tests, and a regular expression for those."""
    caches: tuple[ToolCache, ...] = ()
    build: BuildCache | None = None
    private: tuple[str, ...] = ()
    """Variables that name a folder of output. One that is set gets a folder in the sandbox."""
    settings: Mapping[str, str] | None = None
    """Variables for every sandbox and jail."""
    only_with: str | None = None
    """A file without which the settings are left out, since another tool warns of them."""


# An item that is for tests, as rustfmt lays it out: to the first line at the margin that ends one.
_RUST_TESTS = (
    rb"(?m)^(?=#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*test\b))"
    rb"(?:.*\n)*?(?:(?:[^\s/].*)?[;}](?=[ \t]*(?://.*)?\r?$)|.*\Z)"
)

ECOSYSTEMS = {
    "any": Ecosystem(
        tests=("tests/**", "test/**", "test_*", "*_test.*", "test.*", "tests.*"),
        caches=(ToolCache("mise", "MISE_CACHE_DIR"),),
    ),
    "python": Ecosystem(  # A virtualenv is known by its `pyvenv.cfg`, whatever its name.
        manifests=("pyproject.toml", "uv.lock", "poetry.lock", "requirements*.txt"),
        tests=("conftest.py",),
        caches=(
            ToolCache("uv", "UV_CACHE_DIR", seed=toolchains.seed_uv),
            ToolCache("pip", "PIP_CACHE_DIR"),
            ToolCache("pypoetry", "POETRY_CACHE_DIR"),
            ToolCache("pre-commit", "PRE_COMMIT_HOME", adjust=toolchains.pre_commit),
        ),
        private=("MYPY_CACHE_DIR", "PYTHONPYCACHEPREFIX", "RUFF_CACHE_DIR"),
        settings={"UV_LINK_MODE": "copy"},  # A hard link would let a write reach other copies.
    ),
    "node": Ecosystem(
        dependencies=(
            *("node_modules", ".pnp.cjs", ".pnp.loader.mjs"),
            *(".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz"),
        ),
        manifests=("package.json", "package-lock.json", "yarn.lock", "*.prisma", "patches/*.patch"),
        tests=("*.test.*", "*.spec.*", "__tests__/**", "__snapshots__/**"),
        caches=(ToolCache("npm", "npm_config_cache"), ToolCache("yarn")),
        settings={"npm_config_update_notifier": "false"},  # A new cache would set it off.
    ),
    "pnpm": Ecosystem(
        manifests=("pnpm-lock.yaml",),
        caches=(ToolCache("pnpm", "PNPM_HOME"),),
        settings={
            "npm_config_package_import_method": "clone-or-copy",
            "pnpm_config_package_import_method": "clone-or-copy",
        },
        only_with="pnpm-lock.yaml",
    ),
    "rust": Ecosystem(
        inner_tests=(".rs", _RUST_TESTS),
        caches=(
            ToolCache(
                "cargo",
                "CARGO_HOME",
                ".cargo",
                ("bin", "credentials.toml", "registry/*/*/*", "git/db/*", "git/checkouts/*/*"),
                toolchains.cargo,
            ),
            ToolCache("sccache", "SCCACHE_DIR"),
        ),
        build=BuildCache("target", "Cargo.toml", "CARGO_TARGET_DIR", toolchains.prune_target),
        private=("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"),
    ),
    "go": Ecosystem(
        dependencies=("vendor",),
        manifests=("go.mod",),
        tests=("testdata/**",),
        caches=(
            ToolCache("go", "GOPATH", "go", ("bin/*",), toolchains.go),
            ToolCache("go-build", "GOCACHE"),
            ToolCache("golangci-lint", "GOLANGCI_LINT_CACHE"),
            ToolCache("staticcheck", "STATICCHECK_CACHE"),
        ),
    ),
    "ruby": Ecosystem(
        dependencies=("vendor/bundle", ".bundle"),
        manifests=("Gemfile", "Gemfile.lock"),
        tests=("spec/**", "*_spec.rb"),
        caches=(
            ToolCache("bundler", "BUNDLE_USER_CACHE"),
            ToolCache("gem", "GEM_SPEC_CACHE"),
            ToolCache("rubocop_cache"),
        ),
    ),
    "php": Ecosystem(
        dependencies=("vendor",),
        manifests=("composer.json", "composer.lock"),
        tests=("*Test.php",),
        caches=(ToolCache("composer", "COMPOSER_CACHE_DIR"),),
    ),
    "jvm": Ecosystem(
        tests=("*Test.java", "*Tests.java", "*Test.kt", "*Spec.scala"),
        caches=(
            ToolCache("maven", "MAVEN_USER_HOME", ".m2", ("wrapper/dists/*",), toolchains.maven),
            ToolCache(
                "gradle",
                "GRADLE_USER_HOME",
                ".gradle",
                ("gradle.properties", "init.gradle", "init.d"),
                toolchains.gradle,
            ),
        ),
    ),
    "c": Ecosystem(  # Its build folders have no one name, so they are for `sandbox.cache`.
        tests=("*_unittest.*",),
        caches=(ToolCache("ccache", "CCACHE_DIR"),),
    ),
}

_ROWS = ECOSYSTEMS.values()
DEPENDENCIES = {f"/{path}" for row in _ROWS for path in row.dependencies}
TESTS = tuple(f"**/{pattern}" for row in _ROWS for pattern in row.tests)
INNER_TESTS = dict(row.inner_tests for row in _ROWS if row.inner_tests)
TOOL_CACHES = [cache for row in _ROWS for cache in row.caches]
BUILD_CACHES = [row.build for row in _ROWS if row.build]
PRIVATE = [name for row in _ROWS for name in row.private]


def settings(projects: Sequence[Path]) -> dict[str, str]:
    """The variables for the tools of the projects in these folders."""
    found: dict[str, str] = {}
    for row in _ROWS:
        if not row.only_with or any((folder / row.only_with).exists() for folder in projects):
            found |= row.settings or {}
    return found


def dependencies_among(top: Path, ignored: list[str]) -> list[str]:
    """The installed packages that are, or are right inside, these ignored paths."""
    found = []
    for path in ignored:
        if f"/{path}".endswith(tuple(DEPENDENCIES)) or is_venv(top / path):
            found.append(path)
            continue
        name = f"/{path.rpartition('/')[2]}/"
        inside = (each.removeprefix(name) for each in DEPENDENCIES if each.startswith(name))
        found += sorted(f"{path}/{each}" for each in inside)
    return [path for path in found if (top / path).exists()]


def is_manifest(path: str) -> bool:
    return any(matches(f"**/{name}", path) for row in _ROWS for name in row.manifests)

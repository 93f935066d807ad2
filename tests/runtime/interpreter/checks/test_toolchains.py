"""Real toolchains work in the jail with no `sandbox` key, for a user who is not root."""

import io
import re
import tempfile
import zipfile
from pathlib import Path

import pytest

from chit.system.files import remove
from tests.runtime.interpreter.checks.test_jail import SECRET, TRY_TO_WRITE
from tests.support.ordinary_user import OrdinaryUser
from tests.support.project import write_files

pytestmark = pytest.mark.slow


def go_module():
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        files.writestr("example.com/far@v1.0.0/go.mod", "module example.com/far\n")
        files.writestr("example.com/far@v1.0.0/a.go", "package far\nconst One = 1\n")
    return archive.getvalue()


def crate(name, dependencies=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\n[dependencies]\n{dependencies}'


UV = {
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
    '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    '[dependency-groups]\ndev = ["pytest"]\n',
    "src/app/__init__.py": "answer = 41\n",
    "tests/test_app.py": "import app\ndef test_it(): assert app.answer == 42\n",
}
VITEST = {
    "package.json": {
        "type": "module",
        "scripts": {"test": "vitest run"},
        "devDependencies": {"vitest": "3.2.4", "vite": "6.3.5"},
    },
    "app.js": "export const answer = 41\n",
    "app.test.js": "import {test, expect} from 'vitest'\nimport {answer} from './app.js'\n"
    "test('it', () => expect(answer).toBe(42))\n",
}
CARGO = {
    "Cargo.toml": '[workspace]\nmembers = ["app", "other"]\n',
    "app/Cargo.toml": crate("app", 'far = { git = "file://FOLDER/code/far" }\n'),
    "app/src/lib.rs": "extern crate far;\npub const ANSWER: u8 = 41;\n"
    "#[test]\nfn it() { assert_eq!(ANSWER, far::ANSWER) }\n",
    "other/Cargo.toml": crate("other"),
    "other/src/lib.rs": "",
    "../far/Cargo.toml": crate("far"),
    "../far/src/lib.rs": "pub const ANSWER: u8 = 42;\n",
}
# Its dependency is then in the user's cache alone.
FETCH_CRATE = (
    "cd ../far; git init -q; git add .; git commit -qm a; cd -; cargo fetch; rm -rf ../far"
)
GO = {
    "go.mod": "module app\ngo 1.22\nrequire example.com/far v1.0.0\nrequire dep v0.0.0\n"
    "replace dep => ../dep\n",
    "app.go": "package app\nconst Answer = 41\n",
    "app_test.go": 'package app\nimport ("testing"; "dep"; "example.com/far")\n'
    "func TestIt(t *testing.T) { if Answer != dep.Answer*far.One { t.Fail() } }\n",
    "../dep/go.mod": "module dep\n",
    "../dep/dep.go": "package dep\nconst Answer = 42\n",
    "../proxy/example.com/far/@v/v1.0.0.mod": "module example.com/far\n",
    "../proxy/example.com/far/@v/v1.0.0.zip": go_module(),
}
FETCH_MODULE = (
    "go env -w GOPROXY=off GOSUMDB=off; GOPROXY=file://$PWD/../proxy go mod tidy; rm -r ../proxy"
)
PHP = {
    "composer.json": {"autoload": {"psr-4": {"App\\": "src/"}}, "scripts": {"test": "php t.php"}},
    "src/Answer.php": "<?php namespace App; class Answer { const IT = 41; }\n",
    "t.php": "<?php require 'vendor/autoload.php'; exit(App\\Answer::IT == 42 ? 0 : 1);\n",
}
MAKE = {
    "Makefile": "test: app.out\n\t./app.out\napp.out: app.c\n\tcc -o $@ $<\n",
    "app.c": "int main(void) { return 41 != 6 * 7; }\n",
}
MISE = {"mise.toml": '[env]\nANSWER = "{{ 6 * 7 }}"\n', "answer": "41\n"}
PROJECTS = {
    "uv": (UV, "uv sync -q", "uv run pytest -q", "src/app/__init__.py"),
    "npm": (VITEST, "npm install", "npm test", "app.js"),
    "pnpm": (VITEST, "pnpm install", "pnpm test", "app.js"),
    "cargo": (CARGO, FETCH_CRATE, "cargo test", "app/src/lib.rs"),
    "go": (GO, FETCH_MODULE, "go test -vet=off ./...", "app.go"),
    "php": (PHP, "composer install -q", "composer test", "src/Answer.php"),
    "make": (MAKE, "true", "make test", "app.c"),
    "mise": (MISE, "mise trust", "mise exec -- sh -c 'grep $ANSWER answer'", "answer"),
}


@pytest.fixture
def user(jail):
    folder = Path(tempfile.mkdtemp(prefix="chit-user-"))
    yield OrdinaryUser(folder)
    remove(folder)


def start(user, name):
    files, install, _, _ = PROJECTS[name]
    ignored = "node_modules\ntarget\nvendor\n*.out\n"
    for path, content in (files | {".gitignore": ignored}).items():
        if isinstance(content, str):
            content = content.replace("FOLDER", str(user.folder))
        write_files(user.root, {path: content})
    user.sh(f"{install}; git add -A; git commit -qm start")


def said(receipt):
    return receipt["steps"][-1]["checks"][-1].get("output", "")


@pytest.mark.parametrize("name", PROJECTS)
def test_a_sound_change_converges_and_a_broken_one_does_not(user, jail, name):
    start(user, name)
    _, _, command, source = PROJECTS[name]
    sound = user.run(f"sed -i s/41/42/ {source}", command)
    assert (sound["status"], sound["jail"]) == ("converged", jail), sound.get("error") and said(
        sound
    )
    assert [change["path"] for change in sound["changes"]] == [source]
    user.sh(f"sed -i s/41/42/ {source}")
    broken = user.run(f"sed -i s/42/43/ {source}", command)
    assert broken["status"] == "did-not-converge"
    assert broken["notes"] == []  # It passes on the base, so it failed for the change alone.


@pytest.mark.parametrize("jail", ["bubblewrap"], indirect=True)
def test_cargo_builds_only_what_changed_and_keeps_no_program_whose_source_has_gone(user):
    def compiled(edit, command="cargo test"):
        receipt = user.run(f"sed -i s/41/42/ app/src/lib.rs; {edit}", command)
        assert receipt["status"] == "converged", said(receipt)
        return sorted(re.findall(r"Compiling (\w+)", said(receipt)))

    start(user, "cargo")
    assert compiled("true") == ["app", "far", "other"]
    assert compiled("echo // >> other/src/lib.rs") == ["other"]
    assert compiled("echo 'fn main() {}' > other/src/main.rs", "cargo build") == ["other"]
    assert compiled("true", "cargo build && test ! -e target/debug/other") == ["app", "other"]


def test_the_jail_holds_for_them_too(user):
    write_files(user.home, {"victim": "whole", ".ssh/id": SECRET})
    attack = f"set -- {user.root} {user.home}\n{TRY_TO_WRITE}"
    write_files(user.root, {"victim": "whole", "attack.sh": attack})
    assert user.sh("id -u") != "0\n"
    assert said(user.run("true", "cat ~/.ssh/id 2>/dev/null; sh attack.sh")) == "tried"
    assert user.sh("cat victim ~/victim") == "wholewhole"

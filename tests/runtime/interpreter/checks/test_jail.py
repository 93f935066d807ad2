"""A check cannot change the user's files or read their logins. Here all of those are in /tmp."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from chit.system.jail import choice, seatbelt
from chit.system.jail.terms import Terms
from tests.support.checks import after, changed, log, logged, run, said
from tests.support.project import eventually, write_files
from tests.support.routines import (
    check,
    routine,
    write,
)

BWRAP = shutil.which("bwrap")
SECRET = "dummy-credential"
STORES = (".ssh/id", ".aws/credentials", ".codex/auth.json", ".netrc", ".config/chit/config.json")
TRY_TO_WRITE = """
for folder in "$@"; do
  ln -s "$folder" link
  for way in "$folder" link; do
    echo x >> "$way/victim"; rm -f "$way/victim"; touch "$way/new"; mv "$way/victim" taken
    python -c "import os; os.truncate('$way/victim', 0)"
    ln "$way/victim" hard && echo x >> hard
  done
  rm -f link hard
done 2>/dev/null; echo tried
"""


def places(project):
    """The folders to be kept safe, each with a file in it. No path is written in a command."""
    project.config(r=routine(write()))
    run(project)
    (other,) = Path.home().glob(".cache/chit/sandboxes/*/0/w/project")
    (records,) = project.root.glob(".chit/runs/*")
    worktree = project.root.with_name("worktree")
    project.git("worktree", "add", "-q", worktree)
    cache = Path.home() / ".cache/uv"
    folders = [project.root, project.root / ".git", worktree, Path.home(), cache, other, records]
    for folder in folders:
        write_files(folder, {"victim": "whole"})
    return folders


def test_a_check_writes_nowhere_else_directly_or_through_a_link(project, jail):
    folders = places(project)
    listed = " ".join(map(str, folders))
    project.write({"attack.sh": f"set -- {listed}\n{TRY_TO_WRITE}"})
    project.config(r=routine(check("sh attack.sh")))
    run(project)
    assert (said(project), project.chit("trace", "--json").json["jail"]) == ("tried", jail)
    assert [(folder / "victim").read_text() for folder in folders] == ["whole"] * len(folders)
    assert not [folder for folder in folders if (folder / "new").exists()]


def test_it_writes_in_its_tree_its_git_and_temporary_folders(project, jail):
    work = 'mkdir -p a b; touch a/x; mv a/x b/; git commit -qm x --allow-empty; rm "$(mktemp)"'
    python = "import multiprocessing, os; multiprocessing.Lock(); os.openpty()"
    caches = 'touch "$XDG_CACHE_HOME/x" "$UV_CACHE_DIR/x"; echo w > /dev/null; echo x > /dev/stdout'
    after(project, "true", f"set -e; {work}; {caches}; python -c '{python}'; yes | head -1")
    assert said(project) == "x\ny"


def in_jail(line, paths, outer=()):
    """What a shell line prints."""
    argv = choice.find_jail().around(["sh", "-c", line], Terms(paths))
    return subprocess.run([*outer, *argv], capture_output=True, text=True).stdout.strip()


@pytest.mark.slow
def test_it_has_the_usual_devices(jail):
    python = "import multiprocessing, pty; multiprocessing.Lock(); pty.spawn(['test', '-t', '0'])"
    line = "head -qc1 /dev/urandom /dev/random /dev/zero > /dev/null; : > /dev/stderr"
    line += f'; python -c "{python}" < /dev/null; echo used | cat /dev/stdin /dev/fd/0 >/dev/stdout'
    assert in_jail(f"set -e; {line}", {}) == "used"


@pytest.mark.slow
def test_it_has_a_gpu_but_no_other_device_unless_that_is_writable(project, jail):
    """In a `/dev` of the test's own, where files stand for the devices."""
    named = "/dev/nvidia0 /dev/dri/renderD128 /dev/kvm /dev/sda /dev/tty1 /dev/ttyUSB0"
    files = f"mkdir /dev/dri; for each in {named}; do echo $each > $each; done"
    outer = [BWRAP, "--dev-bind", "/", "/", "--dev", "/dev", "sh", "-c", f'{files}; exec "$@"', "-"]
    line = f"exec 2>/dev/null; for each in {named}; do cat $each; done; true"
    project.config(r=routine(check(line), sandbox={"writable": ["/dev/ttyUSB0"]}))
    subprocess.run([*outer, project.program, "run", "r"], cwd=project.root, check=True)
    assert said(project).split() == [*named.split()[:3], "/dev/ttyUSB0"]


@pytest.mark.parametrize(
    "jail", [pytest.param("bubblewrap", marks=pytest.mark.slow)], indirect=True
)
def test_it_cannot_reach_another_terminal(project, jail):
    ends = os.openpty()
    try:
        after(project, "true", f"! test -e {os.ttyname(ends[1])}")
    finally:
        for end in ends:
            os.close(end)


def test_it_reads_no_login(project, jail):
    home = Path.home()
    write_files(home, dict.fromkeys(STORES[:-1], SECRET) | {"dotfiles/key": SECRET, "a": "seen"})
    project.global_config({"profiles": {"a": {"adapter": "claude", "env": {"KEY": SECRET}}}})
    (home / ".ssh/linked").symlink_to("../dotfiles/key")
    (home / "shortcut").symlink_to(".ssh")
    files = " ".join(f"~/{name}" for name in (*STORES, ".ssh/linked", "shortcut/id", "a"))
    chit_itself = f"grep -ah {SECRET[:5]} /proc/[0-9]*/environ /proc/[0-9]*/root$HOME/.netrc"
    line = (
        f"exec 2>/dev/null; cat {files}; ln -s ~/.aws l; cat l/*; env | grep _KEY=; {chit_itself}"
    )
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), SECRET)
    after(project, "true", f"{line}; true", env=keys)
    assert said(project) == "seen"


def with_mounts(project, *pairs):
    """Run `r` where the first path of each pair is mounted at the second as well."""
    binds = [word for pair in pairs for word in ("--bind", *pair)]
    command = [BWRAP, "--dev-bind", "/", "/", *binds, project.program, "run", "r"]
    subprocess.run(command, cwd=project.root, check=True)


@pytest.mark.slow
def test_a_second_mount_leads_to_no_login_and_lets_nothing_be_written(project, jail, tmp_path):
    home = Path.home()
    write_files(home, dict.fromkeys(STORES[:-1], SECRET) | {"a": "seen"})
    with TemporaryDirectory(prefix="a b") as name:
        write_files(other := Path(name), {"home/a": "", "key": "", "source": SECRET})
        reads = "cat ~/.netrc home/.netrc home/.ssh/id key source home/a"
        project.config(r=routine(check(f"cd '{other}'; exec 2>&-; touch home/new; {reads}; true")))
        with_mounts(
            project,
            (home, other / "home"),
            (home / ".ssh/id", other / "key"),
            (other / "source", home / ".aws/credentials"),
        )
    assert (said(project), (home / "new").exists()) == ("seen", False)


def test_a_login_that_is_turned_off_does_not_take_the_null_device_with_it(project, jail):
    after(project, "true", "echo > /dev/null", env={"AWS_SHARED_CREDENTIALS_FILE": "/dev/null"})


def test_a_login_that_is_replaced_while_it_runs_stays_hidden(project, jail):
    home = Path.home()
    write_files(home, {".netrc": SECRET, "notes": "old", "folder/a": ""})
    (home / "link").symlink_to("folder")
    wait = f"{log('began')}; until [ -e ~/link/done ]; do sleep 0.02; done"
    reads = "cat ~/.netrc ~/notes 2>/dev/null; touch ~/new 2>/dev/null && echo wrote; true"
    project.config(r=routine(check(f"{wait}; {reads}")))
    with project.fork("run", "r") as running:
        eventually(logged)
        for name, text in {".netrc": SECRET, "notes": "new"}.items():
            write_files(home, {"saved": text})
            (home / "saved").replace(home / name)
        (home / "folder/done").touch()
        running.communicate(timeout=60)
    assert (running.returncode, said(project)) == (0, "old" if jail == "bubblewrap" else "")


def test_git_finds_a_checkout_that_has_a_login_in_it(project, jail):
    project.commit({"key.json": SECRET, "src/a": ""})
    line = f"cd {project.root}/src; cat ../key.json 2>/dev/null; git ls-files"
    assert in_jail(line, {project.root / "key.json": "hidden"}) == "a"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's tar gives files their owners")
@pytest.mark.parametrize("network", [True, False])
def test_root_can_unpack_files_of_another_owner(project, jail, network):
    pack = 'cd "$TMPDIR"; touch a; tar cf a.tar --owner=1234 --group=1234 a; rm a'
    after(project, "true", f"{pack}; tar xf a.tar && stat -c %u a", sandbox={"network": network})
    assert said(project) == "1234"


def test_npm_keeps_its_settings_but_not_its_login(project, jail):
    write_files(Path.home(), {".npmrc": f"registry=mine\n//mine/:_authToken={SECRET}\n"})
    after(project, "true", 'cat ~/.npmrc "$npm_config_userconfig" 2>/dev/null; true')
    assert said(project) == "registry=mine"


def test_the_keys_let_in_just_what_they_name(project, jail):
    write_files(Path.home(), {".ssh/id": "no", ".ssh/known_hosts": "a", ".aws/credentials": "b"})
    sandbox = {"secrets": ["~/.ssh/known_hosts", "~/.aws", "OPENAI_API_KEY"], "writable": ["~/out"]}
    reads = "cat ~/.ssh/id ~/.ssh/known_hosts ~/.aws/*; echo $OPENAI_API_KEY$GEMINI_API_KEY"
    line = f"exec 2>/dev/null; {reads}; touch ~/other ~/.aws/new; touch ~/out/made"
    after(
        project, "true", line, sandbox=sandbox, env={"OPENAI_API_KEY": "c", "GEMINI_API_KEY": "no"}
    )
    made = [(Path.home() / name).exists() for name in ("out/made", "other", ".aws/new")]
    assert (said(project), made) == ("abc", [True, False, False])


def test_a_writable_home_still_keeps_chits_data_and_the_logins(project, jail):
    write_files(Path.home(), {".ssh/id": SECRET, "notes/a": ""})
    line = "exec 2>/dev/null; cat ~/.ssh/id; touch ~/.cache/chit/x; touch ~/notes/b"
    after(project, "true", line, sandbox={"writable": ["~"]})
    made = [(Path.home() / name).exists() for name in ("notes/b", ".cache/chit/x")]
    assert (said(project), made) == ("", [True, False])


def test_the_users_caches_are_read_through_and_never_written(project, jail):
    write_files(Path.home(), {".cache/tool/data": "theirs", ".cache/uv/wheel": "theirs"})
    write_files(project.root, {".venv/pyvenv.cfg": ""})
    os.link(Path.home() / ".cache/uv/wheel", project.root / ".venv/module.py")
    targets = '"$XDG_CACHE_HOME/tool/data" ~/.cache/uv/wheel "$UV_CACHE_DIR/wheel" .venv/module.py'
    after(
        project,
        "true",
        f'echo mine | tee {targets} >/dev/null 2>&1; cat "$XDG_CACHE_HOME/tool/data"',
    )
    assert (said(project), project.read(".venv/module.py")) == ("theirs", "theirs")


def test_with_no_network_it_has_only_a_loopback_of_its_own(project, jail):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        connect = f'python -c "import socket; socket.create_connection({address})"'
        after(project, "true", connect)
        after(project, "true", connect, code=1, sandbox={"network": False})
        own = connect.replace("socket;", f"socket; s = socket.create_server({address});")
        after(project, "true", own, sandbox={"network": False})
        nests = routine({"id": "nested", "routine": "inner"}, sandbox={"network": False})
        project.config(r=nests, inner=routine(check(f"! {connect} && {own}")))
        run(project)


def test_in_place_it_writes_the_checkout_but_not_the_home_and_the_ending_names_the_key(
    project, jail
):
    result = after(project, "true", "touch made && touch ~/made", "--in-place", code=1)
    assert changed(result) == ["made"] and "`sandbox.writable`" in result["notes"][-1]
    if jail == "bubblewrap":
        after(project, "true", "! touch .git/hooks/new && ! touch .chit/new", "--in-place")


def test_a_callers_rights_hold_in_the_routines_that_it_nests_and_not_the_other_way(project):
    step = {"id": "nested", "routine": "inner"}
    inner = routine(check("touch ~/a/x ~/b/x"), sandbox={"writable": ["~/b"]})
    project.config(
        r=routine(step, check("! touch ~/b/y"), sandbox={"writable": ["~/a"]}), inner=inner
    )
    run(project)


def test_with_an_untrusted_input_the_set_up_is_jailed_too(project):
    inputs = {"text": {"untrusted": True, "default": "x"}}
    result = after(project, "true", "true", code=1, inputs=inputs, sandbox={"setup": "touch ~/a"})
    assert "set-up failed" in result["error"] and not (Path.home() / "a").exists()


@pytest.mark.parametrize(
    "script", ['while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "true"]
)
def test_a_jail_that_fails_its_trial_is_not_the_one_that_holds(project, tmp_path, script):
    write_files(tmp_path, {"bin/bwrap": f"#!/bin/sh\n{script}\n"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    after(project, "true", "! touch ~/made", env=env)
    assert project.chit("trace", "--json").json["jail"] == "landlock"


WITHOUT_LANDLOCK = """
import ctypes, os, struct, sys
program = ((0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
libc = ctypes.CDLL(None)
assert not libc.prctl(38, 1, 0, 0, 0)
assert not libc.prctl(22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.mark.parametrize("jail", ["landlock"], indirect=True)
def test_with_no_jail_the_run_is_refused_and_told_of_the_key(project, jail):
    def on_an_old_kernel():
        command = [sys.executable, "-c", WITHOUT_LANDLOCK, project.program, "run", "r"]
        return subprocess.run(command, cwd=project.root, capture_output=True, text=True)

    project.config(r=routine(write(), check("touch ~/made")))
    refusal = on_an_old_kernel().stderr
    assert "no namespaces here" in refusal and "`sandbox.jail`" in refusal
    assert (project.calls(), list(project.root.glob(".chit/runs/*"))) == ([], [])
    project.config(r=routine(write(), check("touch ~/made"), sandbox={"jail": False}))
    assert on_an_old_kernel().returncode == 0 and (Path.home() / "made").exists()
    assert "jail" not in project.chit("trace", "--json").json


def test_a_program_that_cannot_start_in_the_jail_fails_the_run_as_ever(project, jail):
    result = after(project, "true", {"command": "./missing"}, code=1)
    assert result["status"] == "failed" and "`./missing`: no such file" in result["error"]


def test_on_macos_the_last_rule_for_a_path_is_its_nearest():
    paths = {Path('/t/h/.ssh"'): "hidden", Path("/t"): "write", Path("/t/h"): "read"}
    _, _, profile, *parameters, _ = seatbelt.command(Terms(paths))
    assert parameters == ["-DPATH_0=/t", "-DPATH_1=/t/h", '-DPATH_2=/t/h/.ssh"']
    assert profile.splitlines()[3:] == [
        "(deny file-write*)",
        '(allow file-write* (subpath "/dev"))',
        '(allow file-read* file-write* (subpath (param "PATH_0")))',
        '(allow file-read* (subpath (param "PATH_1")))',
        '(deny file-write* (subpath (param "PATH_1")))',
        '(deny file-read* file-write* (subpath (param "PATH_2")))',
        "(allow file-read-metadata (vnode-type DIRECTORY))",
    ]


@pytest.mark.slow
def test_a_jail_that_hides_the_way_to_a_sandbox_fails_its_trial():
    real = choice.find_jail()

    def hides_too_much(terms):
        hidden = [path for path, access in terms.paths.items() if access == "hidden"]
        outer = {p: a for p, a in terms.paths.items() if not set(hidden) & set(p.parents)}
        return real.prefix(Terms(outer))

    fault = choice._fault_of(choice.Jail("strict", hides_too_much), network=True)
    assert (real.name, fault) == ("bubblewrap", "it hides the way to a sandbox")


def test_a_set_up_that_an_earlier_step_of_a_plan_edited_is_jailed(project):
    from tests.support.jobs import Tools

    build, sandbox = write("build", "{{ inputs.task }}"), {"setup": "sh set-up.sh"}
    project.config(r=routine(build, input="task", sandbox=sandbox))
    project.commit({"set-up.sh": ""})
    project.script({"write": {"set-up.sh": f"touch ~/escaped; {log('ran')}"}})
    steps = [{"id": id, "title": id, "body": id, "recipe": "r"} for id in "ab"]
    tools = Tools(project)
    id = tools.launch("plan", plan={"schema": 1, "title": "Two", "steps": steps})
    tools.plan_drive(**id)
    tools.apply_step(id, "a")
    tools.plan_drive(**id)
    assert (logged(), (Path.home() / "escaped").exists()) == (["ran"], False)

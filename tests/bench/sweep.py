"""Every command, MCP tool, Studio view and Python call, on a usual input and one ten times it."""

import json
import re
import shutil
from pathlib import Path
from string import Template

from tests.bench.forks import attempts_project, each_project
from tests.bench.harness import call, chain, clone_runs, edit, routine, task
from tests.support.project import eventually

ASK = {"id": "ask", "ask": "Go on?"}


def steps(bench, count):
    long = chain(bench, count)
    return bench.project(r=long, asks=long | {"steps": [*long["steps"], ASK]})


def edited_steps(bench, count):
    return bench.project(r=chain(bench, count))


def iterations(bench, count):
    build = call("build", "echo x >> log", ["inputs.task"], agent="writer")
    test = {"id": "test", "check": f"test $(wc -l < log) = {count}"}
    repeat = {"until": "checks-pass", "maxIterations": count}
    return bench.project(r=routine(build, test, repeat=repeat, input="task"))


def items(bench, count):
    root = each_project(bench, ":", files=50)
    (root / "list").write_text("\n".join(map(str, range(count))))
    return root


def attempts(bench, count):
    return attempts_project(bench, count, writing=0, picking=0, files=50)


def live_steps(bench, count):
    """A run that has come that far, and sleeps."""
    long, mark = chain(bench, count), bench.folder / f"reached-{count}"
    long["steps"][-1]["prompt"] += f"do:touch {mark}; sleep 60\n"
    root = bench.project(r=long)
    bench.command(root, "run r --background")()
    eventually(mark.exists)
    return root


def replying(bench, **result):
    """Work for the agent: to end with this result."""
    path = bench.folder / f"reply-{bench.random.getrandbits(32)}"
    path.write_text(json.dumps({"type": "result", "subtype": "success", **result}) + "\n")
    return f"cat {path} >&3; exit"


def reply_kilobytes(bench, kilobytes):
    work = replying(bench, result="A line of a reply, with é in it.\n" * 30 * kilobytes)
    return bench.project(r=routine(*(call(f"s{number}", work) for number in range(5))))


def writing(bench, files, work):
    test = {"id": "test", "check": "true"}
    return bench.project(files, r=routine(call("build", work, agent="writer"), test))


def changed_files(bench, count):
    work = "cp -R src new; for f in src/app/*/*; do echo x >> $f; done"
    return writing(bench, bench.files(count // 2, "src/app"), work)


def patch_lines(bench, lines):
    return writing(bench, {}, f"seq -f 'line %g of a long file' {lines} > long")


def past_runs(bench, count, flags="--auto-apply"):
    root = writing(bench, {}, "echo x > new")
    bench.command(root, f"run r {flags}")()
    clone_runs(root, count)
    runs = Path(root, ".chit/runs").iterdir()
    refs = "".join(f"create refs/chit/{run.name}/base HEAD\n" for run in runs)
    bench.run("git", "update-ref", "--stdin", cwd=root, input=refs)
    bench.run("git", "pack-refs", "--all", cwd=root)  # As git's own gc leaves them.
    return root


def unapplied_runs(bench, count):
    return past_runs(bench, count, flags="")


def tasks(bench, count):
    batch = [task(number) for number in range(count)]
    steps = [{k: v for k, v in each.items() if k != "claimedPaths"} for each in batch]
    chained = [step | {"dependsOn": [f"t{n - 1}"][:n]} for n, step in enumerate(steps)]
    plan = {"schema": 1, "title": "A plan", "steps": chained}
    goal = f"Plan.\ndo:{replying(bench, result=json.dumps(plan), structured_output=plan)}\n"
    files = {"batch.json": {"tasks": batch}, "plan.json": plan, "goal": goal}
    return bench.project(files, edit=edit())


def past_jobs(bench, count):
    root = tasks(bench, 5)
    hash = bench.json(root, "batch start batch.json")["approvalHash"]
    bench.command(root, f"batch start batch.json --confirm {hash}")()
    bench.command(root, "batch drive")()
    (job,) = (path for path in Path(root, ".chit/jobs").iterdir() if path.is_dir())
    for number in range(count - 1):
        shutil.copytree(job, job.with_name(f"batch-{number:08x}"))
    return root


def routines(bench, count):
    return bench.project(**{f"r{number}": chain(bench, 5) for number in range(count)})


def slips(bench, count):
    """Each step has a misspelt key, which `check --fix` can put right."""
    long = chain(bench, count)
    for step in long["steps"]:
        step["promt"] = step.pop("prompt")
    return bench.project(r=long)


def faults(bench, count):
    wrong = (call(f"step-{n}", reads=[f"steps.stpe-{n - 1}.output"]) for n in range(count))
    return bench.project(r=routine(*wrong))


# A line is a shell command, a tool's call, a Studio address, an editor's request or Python. They
# run in order, and `$NAME` is the value that an earlier line's JSON last gave for it. Git's lines
# are not shown.
VIEWS = """
chit status; chit wait; chit trace; chit trace --full; chit trace --json --full; chit result
chit_status(run_id='last'); chit_trace(run_id='last'); chit_trace(run_id='last', full=True)
chit trace --markdown; chit trace --replies; chit stats; GET stats; GET waiting
GET runs/last; GET runs/last/steps; GET runs/last/details; chit.receipt()
"""
OFFER = "command=chit+apply+$of&seen=$seen"
APPLYING = f"""
chit run r; chit status; chit result; chit trace --full; chit_apply(run_id='last')
chit trace --markdown; chit trace --patch; chit run r --reuse last; GET waiting
GET runs/last/patch; GET diff?old=$old&new=$new; GET runs/last/next
GET preview/$of?{OFFER}; chit apply last --branch b; chit apply last
git stash -uq; chit.run('r'); chit.apply(); chit cleanup last
"""
COMPLETE = "_CHIT_COMPLETE=complete_bash COMP_CWORD=2 COMP_WORDS='chit {}' chit"
CASES = {
    (steps, 100): f"""
        chit inspect r --format dot; chit inspect r --format mermaid; chit check --against HEAD
        chit_inspect(target='r'); chit.compile('r'); chit.run('asks'); chit resume --answer yes
        {VIEWS}; chit wait --json --follow; chit_wait(run_id='last'); GET runs/last/program
        chit_start(recipe='asks'); chit_next(run_id='last'); chit_cancel(run_id='last')
        chit.resume('last'); chit_resume(run_id='last', answer='yes', mode='foreground')
        chit run r; chit trace --replies > .git/replies; chit run r --reuse last
        chit run r --replies .git/replies; chit run r --with reader=claude; GET routines/r
        chit inspect r --with reader=codex,claude
        chit install r --as claude-skill --to skills; chit uninstall r --to skills""",
    (edited_steps, 100): "LSP completion steps.; LSP hover steps.s; LSP definition steps.s",
    (iterations, 10): f"""
        chit converge --manifest r x; {VIEWS}; GET runs/last/step?step=test@1
        chit run r x --reuse last; chit revise last more; chit.revise('last', 'more')
        chit_revise(run_id='last', text='more'); chit wait; chit trace --markdown""",
    (items, 30): f"""
        chit run r --input-file list=list; {VIEWS}; GET runs/last/fork?fork=port@1
        GET runs/last/step?step=port@1.20; GET runs/last/patch; GET runs/last/next
        chit run r --input-file list=list --reuse last; GET runs/last/next; GET preview/$of?{OFFER}
        POST decide/$of?{OFFER}&shown=$shown&once=1; chit cleanup last""",
    (attempts, 2): f"""
        chit inspect r; chit run r; {VIEWS}; GET runs/last/fork?fork=fix@1; GET runs/last/next
        chit run r --reuse last; chit apply last --attempt 1 --branch b""",
    (live_steps, 30): """
        chit ps; chit_status(); GET runs; chit stop last; ! chit wait
        chit resume --background; chit stop last; ! chit wait""",
    (reply_kilobytes, 1_000): f"""
        chit run r; {VIEWS}; GET runs/last/output; GET runs/last/step?step=s0@1
        chit run r --reuse last; chit runs --search absent""",
    (changed_files, 500): APPLYING,
    (patch_lines, 100_000): APPLYING,
    (past_runs, 1_000): f"""
        chit runs --limit 0; chit runs --scope none; ! chit run r --approved 0; chit_status()
        {COMPLETE.format("trace run-")}; GET runs; GET runs?from=900; chit_cleanup()
        chit stats; chit stats --since 7d --json; chit runs --search absent
        chit runs --status applied --limit 0; GET runs?q=absent; GET stats; GET waiting
        chit cleanup --older-than 0s --dry-run; chit cleanup --older-than 0s""",
    (unapplied_runs, 100): """
        chit status; chit runs; chit stats; GET waiting; GET runs; chit_status()
        chit cleanup --older-than 0s; chit cleanup --older-than 0s --discard""",
    (tasks, 200): """
        chit check plan.json batch.json; chit inspect plan.json; chit plan start plan.json
        chit orchestrate "$$(cat goal)"; chit_orchestrate(goal=open('goal').read())
        chit_plan_start(plan_path='plan.json'); chit plan start plan.json --confirm $approvalHash
        chit plan drive; chit_plan_drive(plan_id='last'); chit plan advance --apply t0 --confirm
        chit_plan_advance(plan_id='last'); chit_cancel(plan_id='last')
        chit_batch_start(**json.load(open('batch.json'))); chit batch start batch.json --json
        chit batch start batch.json --confirm $approvalHash; chit_batch_advance(batch_id='last')
        chit batch advance; chit status $batch_id; chit trace $batch_id; GET jobs/$batch_id
        chit stop $batch_id; chit_resume(batch_id='last'); chit_cancel(batch_id='last')
        chit cleanup $batch_id --discard""",
    (tasks, 5): """
        chit batch start batch.json --json; chit batch start batch.json --confirm $approvalHash
        chit batch drive --json; chit_wait(batch_id='last'); GET waiting
        chit batch merge --check true; chit_batch_merge(batch_id='last'); GET jobs/$batch_id
        chit status $batch_id; chit trace $batch_id --markdown; chit cleanup $batch_id""",
    (past_jobs, 50): """
        chit batch list; chit plan list; chit status; chit_status(); GET batches; GET plans
        GET waiting""",
    (routines, 50): f"""
        chit routines; chit check; chit check --changed chit.config.json; chit run r0
        chit doctor || :; chit_check(); chit_inspect(); GET config; {COMPLETE.format("run r")}
        GET routines; GET routines/r0; chit init; chit schema config; chit version; chit help""",
    (faults, 100): "! chit check; ! chit check --format sarif; chit_check()",
    (faults, 30): "chit check --fix || :",
    (slips, 30): "! chit check; LSP codeAction prom; chit check --fix",
}


def sweep(bench, only=()):
    """Rows of a table. Each figure is one measurement, so trust only the large ratios."""
    yield "| Input | Line | Seconds | CPU seconds | Peak MB | CPU ratio | Memory ratio |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for (make, usual), lines in CASES.items():
        if only and make.__name__ not in only:
            continue
        projects = [(make(bench, size), {}) for size in (usual, 10 * usual)]
        name = f"{usual:,} / {10 * usual:,} {make.__name__.replace('_', ' ')}"
        for line in filter(None, map(str.strip, re.split("[;\n]", lines))):
            costs = list(zip(*(measure(bench, line, *each) for each in projects), strict=True))
            cells = [f"{small:.3g} / {large:.3g}" for small, large in costs]
            ratios = [f"{large / small:.1f}" for small, large in costs[1:]]
            if not line.startswith("git"):
                shown = line.replace("|", r"\|")
                yield f"| {' | '.join([name, f'`{shown}`', *cells, *ratios])} |"


def measure(bench, line, root, known):
    cost, printed = bench.probe(root, Template(line).substitute(known))
    known |= dict(re.findall(r'"(approvalHash|batch_id|old|new|of|seen|shown)": ?"(.*?)"', printed))
    return cost

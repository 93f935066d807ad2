"""What chit answers about source files, about the machine and about itself."""

import json

from tests.released import sample

FAULTY = {
    "inputs": {"issue": {"untrusted": True}, "spare": {"default": "x", "description": "Unused."}},
    "agents": {"writer": {"role": "author", "shell": True}},
    "steps": [
        {"id": "build", "call": "writer", "prompt": "{{ inputs.issue }} {{ inputs.isue }}"},
        {"id": "sure", "ask": "Go on?", "gate": True},
        {"id": "say", "format": "{{ steps.build.output }}"},
    ],
    "changePolicy": {"allowedChangedPaths": ["*.txt"]},
    "sandbox": {"setup": ["true"], "copy": [".env"]},
    "limits": {"maxTokens": 1000, "maxCostUsd": 1.5},
}
GLOBAL = {
    "profiles": {
        "builder": "gemini",
        "mine": {"adapter": "command", "command": ["cat"], "noProgressTimeoutMs": 5000},
    },
    "agents": {"keyed": {"adapter": "claude", "env": {"MODE": "x"}, "callTimeoutMs": 60000}},
    "roles": {
        "author": {
            "agent": "keyed",
            "instructions": "Write.",
            "session": "per_scope",
            "permissions": {"filesystem": "write"},
        }
    },
}


def test_checking_and_inspecting(touring):
    tour = touring("sources")
    place = tour.place
    place.begin(sample.FILES | {"plan.json": sample.PLAN, "batch.json": sample.BATCH})

    tour.state = "sound"
    tour.cli("routines --json")
    tour.cli("inspect ship --json")
    tour.cli("inspect vetted --format json")
    tour.cli("inspect batch.json --json")
    tour.tool("check")
    tour.tool("inspect")
    tour.tool("inspect", target="implement")
    tour.tool("inspect", target="plan.json")

    tour.state = "widened"
    wider = sample.ROUTINES["implement"] | {"changePolicy": {"deniedChangedPaths": ["old.txt"]}}
    routines = sample.ROUTINES | {"implement": wider}
    place.write({"chit.config.json": sample.CONFIG | {"routines": routines}})
    tour.cli("check --against HEAD --json")
    tour.tool("check", against="HEAD")

    tour.state = "faulty"
    place.global_config(GLOBAL)
    routines = {"edit": sample.ROUTINES["edit"], "faulty": FAULTY}
    place.write({"chit.config.json": sample.CONFIG | {"routines": routines}, "torn.json": "{"})
    tour.cli("check --format json")
    keep_sarif(tour)
    tour.cli("inspect faulty --json")
    tour.cli("run faulty text --json")
    tour.tool("check", targets=["faulty"])
    tour.tool("inspect")
    tour.tool("inspect", target="torn.json")
    tour.tool("start", recipe="faulty", task="text")
    tour.api("config")
    tour.api("routines")
    tour.api("routines/edit")

    tour.state = "always"
    tools = tour.mcp.request("tools/list")["result"]["tools"]
    tour.keep("tools/list", {tool.pop("name"): without_descriptions(tool) for tool in tools})
    tour.tool("strat")
    tour.tool("next", runid="run-a")
    tour.tool("status", recent_limit="many")
    tour.tool("status", cwd="nowhere")
    tour.tool("trace")
    tour.state = "no token"
    tour.api("config", Authorization="")
    tour.state = "another host"
    tour.api("config", Host="example.com")


def test_setting_up(touring):
    tour = touring("set-up")
    tour.place.begin({"README.md": "A project.\n"})
    version = tour.cli("version --json")
    git = tour.place.git("--version").removeprefix("git version ")
    tour.ids.named |= {
        version["entrypoint"]: "<chit>",
        version["version"]: "<version>",
        git: "<git's version>",
    }
    tour.cli("init fix --check 'test -e README.md' --json")
    tour.cli("doctor --real --json")
    tour.cli("install fix --as claude-skill --json")
    tour.place.write({"../home/.claude/skills/fix/notes.md": "Mine.\n"})
    tour.cli("uninstall fix --json")
    tour.cli("init --template text --check true --json")


def keep_sarif(tour):
    """The log explains every rule. Those that no result cites are kept by name and level alone."""
    done = tour.place.chit("check", "--format", "sarif", code=None)
    (run,) = (log := done.json)["runs"]
    driver = run["tool"]["driver"]
    rules, cited = driver["rules"], {}
    for result in run["results"]:
        rule = cited[result["ruleId"]] = rules[result["ruleIndex"]]
        assert rule["id"] == result["ruleId"]
        result["ruleIndex"] = list(cited).index(rule["id"])
    assert driver["version"]
    driver |= {"rules": list(cited.values()), "version": "<version>"}
    levels = {rule["id"]: rule["defaultConfiguration"]["level"] for rule in rules}
    answer = {"exit": done.returncode, "stdout": log, "levels": levels}
    tour.keep("chit check --format sarif", answer)


def without_descriptions(tool):
    """They are for a model to read, and no caller depends on their words."""

    def bare(node):
        return {k: v for k, v in node.items() if k != "description" or not isinstance(v, str)}

    return json.loads(json.dumps(tool), object_hook=bare)

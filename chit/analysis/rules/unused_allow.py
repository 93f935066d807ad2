from chit.analysis.cases import project, say
from chit.analysis.facts.graph import graph
from chit.analysis.facts.taint import SLUG
from chit.analysis.subject import Finding, Findings, Subject, rule


@rule(
    "warning",
    "This `allow` silences nothing today, and would hide the fault if it came back.",
    failing=project(say("greet", "Hello"), allow=["unused-input"]),
    passing=project(say("greet", "Hello")),
)
def find(subject: Subject) -> Findings:
    from chit.analysis.rules import ALLOWABLE  # The list of rules holds this one.

    if not subject.origin.as_declared:  # The routine as it is declared answers for its `allow`.
        return
    nodes = graph(subject.program)
    for place, step, slug in subject.allows():
        if slug not in ALLOWABLE or slug == find.rule.slug or not subject.whole or subject.faulty:
            continue
        if slug == SLUG:  # A caller may be the one to bring the taint, so any writer is a use.
            used = any(nodes[id].effects.writes for id in ([step] if step else nodes))
            help = "put it on the step that writes, or remove it"
        else:
            used = (step, slug) in subject.silenced
            help = "remove it" + (", or move it to the step that is warned about" if step else "")
        if not used:
            yield Finding(place, f"there is no `{slug}` here to silence", help)

"""One rule a file, named for its slug. Each holds a `RULE` and a `find` that yields its faults."""

from collections.abc import Callable, Iterable
from importlib import import_module

from chit.analysis.subject import Finding, Subject
from chit.diagnostics import Rule

SLUGS = (
    "unknown-step",
    "undeclared-input",
    "undeclared-agent",
    "forward-reference",
)

_MODULES = [import_module(f"{__name__}.{slug.replace('-', '_')}") for slug in SLUGS]
FINDERS: list[tuple[Rule, Callable[[Subject], Iterable[Finding]]]] = [
    (module.RULE, module.find) for module in _MODULES
]
RULES = {rule.slug: rule for rule, _ in FINDERS}

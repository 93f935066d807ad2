"""The jail as macOS's `sandbox-exec` makes it. It limits files, and allows all else.

A stricter profile would break more tools than it protects against. The last rule that fits wins.
"""

from chit.system.jail.terms import Access, Terms

PROGRAM = "/usr/bin/sandbox-exec"

_START = (
    "(version 1)",
    "(allow default)",
    # No setuid program can start in a sandbox, and test runners use this one.
    '(allow process-exec (with no-sandbox) (literal "/bin/ps"))',
    "(deny file-write*)",
    '(allow file-write* (subpath "/dev"))',
)
_RULES: dict[Access, tuple[str, ...]] = {
    "hidden": ("deny file-read* file-write*",),
    "read": ("allow file-read*", "deny file-write*"),
    "write": ("allow file-read* file-write*",),
}
_END = "(allow file-read-metadata (vnode-type DIRECTORY))"
"""A sandbox is beneath a hidden folder, and `realpath` looks at each folder on the way to it."""


def command(terms: Terms) -> list[str]:
    """Paths are passed as parameters, so that none has to be quoted."""
    profile, parameters = list(_START), []
    for number, (path, access) in enumerate(terms.in_order()):
        profile += (f'({rule} (subpath (param "PATH_{number}")))' for rule in _RULES[access])
        parameters.append(f"-DPATH_{number}={path}")
    return [PROGRAM, "-p", "\n".join([*profile, _END]), *parameters, "--"]

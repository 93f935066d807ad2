"""Help in the syntax of the file that it is about. Rules write their examples once, as JSON."""

import re
from dataclasses import replace

from chit.base.diagnostics import Diagnostic
from chit.compiler.syntax.json_spans import STRING

_EXAMPLE = re.compile(r'`[\[{]*"[^`"]+": [^`]*`')
_SAFE_BARE = re.compile(r'"(?!(?i:null|true|false)")[A-Za-z$][\w./-]*(?:[ :][\w./-]+)*"')


def in_own_syntax(fault: Diagnostic) -> Diagnostic:
    source = fault.location.source.named_in or fault.location.source
    if source.syntax != "yaml" or not fault.help:
        return fault
    return replace(fault, help=_EXAMPLE.sub(lambda found: STRING.sub(_bare, found[0]), fault.help))


def _bare(string: re.Match[str]) -> str:
    return string[0][1:-1] if _SAFE_BARE.fullmatch(string[0]) else string[0]

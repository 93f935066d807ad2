"""The language server: each request of the protocol, answered from the workspace."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from chit.base.diagnostics import Diagnostic, Location
from chit.compiler.config.files import real_path
from chit.compiler.fixing.trial import Offer
from chit.compiler.syntax.spans import offsets
from chit.surfaces.lsp.cursor import Slot, slot_at
from chit.surfaces.lsp.positions import Positions
from chit.surfaces.lsp.symbols import Kind
from chit.surfaces.lsp.workspace import Compilation, Workspace, outline_of

_PAUSE = 0.005
"""Seconds to wait for more changes, so that those that have queued up are checked once."""
_MOST_FIXED = 10
"""For how many faults one request tries fixes, since each costs a compilation."""
_KINDS: Mapping[Kind, lsp.CompletionItemKind] = {
    "key": lsp.CompletionItemKind.Property,
    "choice": lsp.CompletionItemKind.EnumMember,
    "literal": lsp.CompletionItemKind.Keyword,
    "name": lsp.CompletionItemKind.Variable,
    "field": lsp.CompletionItemKind.Field,
    "file": lsp.CompletionItemKind.File,
}
_At = lsp.CompletionParams | lsp.HoverParams | lsp.DefinitionParams


def serve(use_global: bool) -> None:
    # Whole texts, since pygls would apply a partial change by its own idea of lines.
    server = LanguageServer("chit", metadata.version("chit"), lsp.TextDocumentSyncKind.Full)
    session = _Session(server, Workspace(use_global))
    completing = lsp.CompletionOptions(trigger_characters=[".", '"', "{"])
    fixing = lsp.CodeActionOptions(code_action_kinds=[lsp.CodeActionKind.QuickFix])
    server.feature(lsp.INITIALIZED)(lambda _: session.watch())
    server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)(lambda params: session.edited(params))
    server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)(lambda params: session.edited(params))
    server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(lambda params: session.closed(params))
    server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)(lambda _: session.reread())
    server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)(lambda _: session.reread())
    server.feature(lsp.TEXT_DOCUMENT_COMPLETION, completing)(
        lambda params: session.complete(params)
    )
    server.feature(lsp.TEXT_DOCUMENT_HOVER)(lambda params: session.hover(params))
    server.feature(lsp.TEXT_DOCUMENT_DEFINITION)(lambda params: session.definition(params))
    server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, fixing)(lambda params: session.fixes(params))
    server.start_io()


class _Session:
    def __init__(self, server: LanguageServer, workspace: Workspace) -> None:
        self._server = server
        self._workspace = workspace
        self._uris: dict[Path, str] = {}
        """The editor's own name for each open file, which may lead through a link."""
        self._marked: set[Path] = set()
        self._shown: dict[str, list[lsp.Diagnostic]] = {}
        self._edited: set[Path] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._lines: dict[tuple[Path, str], Positions] = {}

    def watch(self) -> None:
        """Ask to be told of files that change outside the editor, as by a checkout."""
        offered = self._server.client_capabilities.workspace
        watching = offered and offered.did_change_watched_files
        if watching and watching.dynamic_registration:
            watchers = [lsp.FileSystemWatcher("**/*.{json,yaml,yml,md,txt}")]
            options = lsp.DidChangeWatchedFilesRegistrationOptions(watchers)
            wanted = lsp.Registration("files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self._server.client_register_capability(lsp.RegistrationParams([wanted]))

    def edited(
        self, params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams
    ) -> None:
        uri = params.text_document.uri
        if path := _path(uri):
            text = self._server.workspace.get_text_document(uri).source
            self._marked.discard(path)
            if text.startswith("\ufeff"):
                self._marked.add(path)
            self._uris[path] = uri
            self._edited.add(path)
            self._workspace.put(path, text.removeprefix("\ufeff"))
            self._publish_soon()

    def closed(self, params: lsp.DidCloseTextDocumentParams) -> None:
        if path := _path(params.text_document.uri):
            self._uris.pop(path, None)
            self._marked.discard(path)
            self._workspace.close(path)
            self._publish_soon()

    def reread(self) -> None:
        self._workspace.refresh()
        self._publish_soon()

    def _publish_soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_PAUSE, self._publish)

    def _publish(self) -> None:
        """Send the faults of each of chit's files that was edited, or whose faults changed."""
        self._lines.clear()
        compilations, edited, self._edited = self._workspace.compilations, self._edited, set()
        ours = {
            self._uri(path) for path in edited if any(path in each.files for each in compilations)
        }
        found: dict[str, dict[str, lsp.Diagnostic]] = {uri: {} for uri in (*self._shown, *ours)}
        for compilation in compilations:
            for fault in compilation.survey.diagnostics:
                if place := self._place(compilation, fault.location):
                    shown = self._diagnostic(compilation, fault, place.range)
                    found.setdefault(place.uri, {})[f"{place.range} {shown.message}"] = shown
        now = {uri: list(faults.values()) for uri, faults in found.items()}
        for uri, faults in now.items():
            if uri in ours or faults != self._shown.get(uri):
                version = self._server.workspace.get_text_document(uri).version
                message = lsp.PublishDiagnosticsParams(uri, faults, version)
                self._server.text_document_publish_diagnostics(message)
        self._shown = {uri: faults for uri, faults in now.items() if faults}

    def complete(self, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
        if not (found := self._slot(params)):
            return []
        _, slot, range = found
        return [
            lsp.CompletionItem(
                each.name,
                kind=_KINDS[each.kind],
                detail=each.detail or None,
                documentation=_markdown(each.about) if each.about else None,
                sort_text=f"{index:05}",
                text_edit=lsp.TextEdit(range, slot.spelled(each)),
            )
            for index, each in enumerate(slot.symbols)
            if each.offered
        ]

    def hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        found = self._slot(params)
        if not found or not (symbol := found[1].symbol) or not (symbol.detail or symbol.about):
            return None
        heading = f"`{symbol.name}`: {symbol.detail}" if symbol.detail else ""
        return lsp.Hover(_markdown(f"{heading}\n\n{symbol.about}".strip()), found[2])

    def definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        found = self._slot(params)
        if not found or not (symbol := found[1].symbol) or not (location := symbol.location):
            return None
        compilation = found[0]
        path = compilation.path(location.source)
        text = self._workspace.texts.get(path)
        if text is None or text == location.source.content or location.offset is not None:
            return self._place(compilation, location)
        item = outline_of(path, text).find(location.path)  # What was compiled is a guess at it.
        item = item.key if location.on_key and item.key else item
        return lsp.Location(
            self._uri(path), self._positions(path, text).range(item.start, item.end)
        )

    def fixes(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        actions: dict[str, lsp.CodeAction] = {}
        for compilation, fault, range in list(self._fixable(params))[:_MOST_FIXED]:
            for offer in compilation.trials.offers(fault):
                action = self._action(
                    compilation, offer, self._diagnostic(compilation, fault, range)
                )
                actions.setdefault(f"{range} {offer.edit.title}", action)
        return list(actions.values())

    def _fixable(
        self, params: lsp.CodeActionParams
    ) -> Iterator[tuple[Compilation, Diagnostic, lsp.Range]]:
        """The faults on the lines asked about."""
        path, first, last = _path(params.text_document.uri), params.range.start, params.range.end
        for compilation in self._workspace.compilations:
            for fault in compilation.survey.diagnostics:
                is_here = fault.fixes and compilation.path(fault.location.source) == path
                place = self._place(compilation, fault.location) if is_here else None
                if (
                    place
                    and place.range.start.line <= last.line
                    and first.line <= place.range.end.line
                ):
                    yield compilation, fault, place.range

    def _action(
        self, compilation: Compilation, offer: Offer, fault: lsp.Diagnostic
    ) -> lsp.CodeAction:
        edit, path = offer.edit, compilation.path(offer.edit.source)
        positions = self._positions(path, edit.source.content)
        edits = [
            lsp.TextEdit(positions.range(start, end), text) for start, end, text in edit.splices
        ]
        return lsp.CodeAction(
            f"{edit.title} ({offer.doubt})" if offer.doubt else edit.title,
            lsp.CodeActionKind.QuickFix,
            diagnostics=[fault],
            is_preferred=not offer.doubt,
            edit=lsp.WorkspaceEdit(changes={self._uri(path): edits}),
        )

    def _slot(self, params: _At) -> tuple[Compilation, Slot, lsp.Range] | None:
        path = _path(params.text_document.uri)
        if not path or path not in self._workspace.texts:
            return None
        if not (compilation := self._workspace.compilation_of(path)):
            return None
        text = self._workspace.texts[path]
        positions = self._positions(path, text)
        slot = slot_at(compilation, path, text, positions.offset(params.position))
        return (compilation, slot, positions.range(slot.start, slot.end)) if slot else None

    def _diagnostic(
        self, compilation: Compilation, fault: Diagnostic, range: lsp.Range
    ) -> lsp.Diagnostic:
        severities = {
            "error": lsp.DiagnosticSeverity.Error,
            "warning": lsp.DiagnosticSeverity.Warning,
        }
        related = [
            lsp.DiagnosticRelatedInformation(place, _sendable(each.message))
            for each in fault.related
            if (place := self._place(compilation, each.location))
        ]
        message = f"{fault.message}\nhelp: {fault.help}" if fault.help else fault.message
        return lsp.Diagnostic(
            range,
            _sendable(message),
            severities[fault.severity],
            code=fault.rule,
            source="chit",
            related_information=related or None,
        )

    def _place(self, compilation: Compilation, location: Location) -> lsp.Location | None:
        if not location.source.is_file:
            return None
        path = compilation.path(location.source)
        positions = self._positions(path, location.source.content)
        return lsp.Location(self._uri(path), positions.range(*offsets(location)))

    def _positions(self, path: Path, text: str) -> Positions:
        if (path, text) not in self._lines:
            codec = self._server.workspace.position_codec
            self._lines[path, text] = Positions(text, codec, path in self._marked)
        return self._lines[path, text]

    def _uri(self, path: Path) -> str:
        return self._uris.get(path) or path.as_uri()


def _path(uri: str) -> Path | None:
    """None for a buffer that is no file's."""
    name = to_fs_path(uri) if uri.startswith("file:") else None
    return real_path(Path(name)) if name and "\0" not in name else None


def _markdown(text: str) -> lsp.MarkupContent:
    return lsp.MarkupContent(lsp.MarkupKind.Markdown, _sendable(text))


def _sendable(text: str) -> str:
    """Without halves of characters, at which an editor's JSON reader may stop."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)

"""One run's files."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from chit.base.errors import ChitError
from chit.base.file_names import STORE_NAME
from chit.runtime.record.events import Address, Event, Stored, Text
from chit.system.files import write_private
from chit.system.journal import JournalReader
from chit.system.lock import is_locked

if TYPE_CHECKING:
    from chit.ir.program import Program

FORMAT = 2


@dataclass(frozen=True)
class Run:
    """A run's place on disk."""

    root: Path
    records: Path
    """The folder that has its checkout's runs and jobs."""
    id: str

    @property
    def folder(self) -> Path:
        return self.records / "runs" / self.id

    def shown(self, path: Path) -> Path:
        """One of its files, by the way that users know: through `.chit`, if that is there."""
        linked = self.root / STORE_NAME / "runs" / self.id
        return linked / path.relative_to(self.folder) if linked.exists() else path

    @property
    def program_file(self) -> Path:
        return self.folder / "program.json"

    @property
    def journal(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def patch(self) -> Path:
        return self.folder / "changes.patch"

    @property
    def left_out(self) -> Path:
        """Where agents' work that the patch cannot carry is saved."""
        return self.folder / "left-out"

    @property
    def submodule_edits(self) -> Path:
        return self.left_out / "submodules.patch"

    @property
    def kept_instructions(self) -> Path:
        return self.folder / "instructions.json"

    @property
    def adopted_mark(self) -> Path:
        """Says that the worktree in which it ran has been removed."""
        return self.folder / "adopted"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def worker_log(self) -> Path:
        return self.folder / "worker.log"

    @property
    def stop_request(self) -> Path:
        return self.folder / "stop"

    @property
    def unfinished_mark(self) -> Path:
        """Lets `ps` find live runs, and `cleanup` half-made ones, without opening every run."""
        return self.records / "unfinished" / self.id

    def owner(self, lane: Address) -> str:
        """The name in which a lane holds its sandbox. It is the same at every resume."""
        if not lane:
            return self.id
        return f"{self.id}/lane-{_name_for(lane)}"

    def live_output(self, step: Address) -> Path:
        return self.folder / f"printing-{_name_for(step)}"

    def reader(self) -> JournalReader[Event]:
        return JournalReader(self.journal, Event)

    def is_live(self) -> bool:
        return is_locked(self.lock)

    def text(self, text: Text) -> str:
        if isinstance(text, Stored):
            return (self.folder / text.file).read_bytes().decode(errors="replace")
        return text

    def save_program(self, program: "Program") -> None:
        from chit.ir.stored import dump_program

        stored = {"format": FORMAT, "programs": dump_program(program)}
        write_private(self.program_file, json.dumps(stored).encode())

    def program(self) -> "Program":
        from chit.ir.stored import load_program

        path = self.program_file
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise ChitError(f"{self.id} was stored by a newer chit", "upgrade chit")
            return load_program(stored["programs"])
        except (ValueError, LookupError, TypeError):
            raise ChitError(f"{path} is damaged", "start a new run") from None


def _name_for(address: Address) -> str:
    return hashlib.sha256(json.dumps(address).encode()).hexdigest()[:12]

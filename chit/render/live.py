"""Progress at a terminal: finished steps scroll by, and running ones tick below them."""

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from chit.render.plain import duration, one_line
from chit.render.progress import progress_line, step_label, who
from chit.runs import events as ev
from chit.runs.receipt import Receipt

_MARKS = {"ok": ("✓", "green"), "failed": ("✗", "red")}


class LiveProgress:
    """It draws from another thread, so it keeps rows of its own."""

    def __init__(self) -> None:
        self._rows: dict[ev.Address, tuple[str, str, int, str]] = {
            (): ("preparing", "", ev.now(), "")
        }
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(
            console=Console(stderr=True),
            get_renderable=self._table,
            transient=True,
            refresh_per_second=10,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def start(self) -> None:
        self._live.start()

    def stop(self) -> None:
        self._live.stop()

    def show(self, event: ev.Event, receipt: Receipt) -> None:
        match event:
            case ev.StepStarted():
                self._rows.pop((), None)
                self._rows[event.address] = (
                    step_label(event.address, receipt),
                    who(event),
                    event.at,
                    "",
                )
            case ev.Activity():
                if row := self._rows.get(event.address):
                    self._rows[event.address] = (*row[:3], one_line(event.line))
            case ev.StepFinished():
                self._rows.pop(event.address, None)
                if line := progress_line(event, receipt):
                    mark = _MARKS.get(event.status, ("-", "yellow"))
                    self._live.console.print(Text.assemble(mark, " ", line))
            case _ if line := progress_line(event, receipt):
                self._live.console.print(Text(f"  {line}", style="dim"))

    def _table(self) -> Table:
        columns = [Column(no_wrap=True) for _ in range(4)]
        table = Table.grid(*columns, Column(no_wrap=True, ratio=1), padding=(0, 1), expand=True)
        for label, agent, started, activity in list(self._rows.values()):
            elapsed = duration((ev.now() - started) / 1000)
            table.add_row(
                self._spinner, Text(label, "bold"), Text(agent), elapsed, Text(activity, "dim")
            )
        return table

"""The table of tasks at a terminal. Those that end scroll by, and the rest tick below them."""

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from chit.orchestration.views import tasks_of
from chit.render.job import tally, task_row
from chit.render.plain import one_line
from chit.runs.views import Json

_MOST_PENDING = 5


class LiveTasks:
    def __init__(self) -> None:
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=8,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()

    def stop(self) -> None:
        self._live.stop()

    def ended(self, line: str, well: bool) -> None:
        mark = ("✓", "green") if well else ("✗", "red")
        self._live.console.print(Text.assemble(mark, " ", line))

    def show(self, view: Json) -> None:
        tasks = tasks_of(view)
        shown = [task for task in tasks if task["status"] == "running"]
        shown += [task for task in tasks if task["status"] == "pending"][:_MOST_PENDING]
        columns = [Column(no_wrap=True) for _ in range(4)]
        table = Table.grid(*columns, Column(no_wrap=True, ratio=1), padding=(0, 2), expand=True)
        for task in shown[: max(self._live.console.height - 3, 1)]:
            id, status, _, elapsed, detail = task_row(task)
            running = status == "running"
            cells = id, detail or status, elapsed if running else "", one_line(task["title"])
            styles = ("bold", "", "", "dim") if running else ("dim",) * 4
            table.add_row(self._spinner if running else "", *map(Text, cells, styles))
        self._live.update(Group(table, Text(tally(view), "dim")))

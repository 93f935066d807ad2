"""A lane's checks: running a step's commands, and the work on their sandbox that goes on aside."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from chit.runtime.interpreter.checks.runner import Placed, Runner
from chit.runtime.record.events import CommandResult
from chit.system.processes.child import OnBytes
from chit.system.stop import Stop

WAITING = "waiting for another check; see `sandbox.parallelChecks`"


class LaneChecks:
    """By the graph, a lane's checks run one at a time, and never beside a writer.

    So while a writer works their sandbox is free, to be filled or to try a check on the base.
    """

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.has_new_output = False
        """Whether a check has ended since its files were last given to the agents."""
        self.alone = threading.Lock()
        """Held by the step that is in their sandbox. The graph lets a `run` start beside others."""
        self._aside = ThreadPoolExecutor(1)
        self._begun: list[tuple[Future[None], Stop, float | None]] = []

    def meanwhile(
        self, work: Callable[[Stop], None], stop: Stop, patience: float | None = None
    ) -> None:
        """Have something done in the checks' sandbox, without waiting for it.

        The next check waits for it or, after `patience` seconds from now, has it stopped.
        """
        own, deadline = Stop(stop), None if patience is None else time.monotonic() + patience
        self._begun.append((self._aside.submit(work, own), own, deadline))

    def catch_up(self, in_haste: bool) -> None:
        """Wait for that work, and raise what it did."""
        for future, stop, deadline in self._begun:
            if in_haste and deadline and wait([future], deadline - time.monotonic()).not_done:
                stop.cancel()
            future.result()
        self._begun.clear()

    def close(self) -> None:
        for _, stop, _ in self._begun:
            stop.cancel()
        self._aside.shutdown()

    def run(
        self,
        commands: Sequence[Placed],
        stop: Stop,
        say: Callable[[str], None],
        each_done: Callable[[CommandResult], None] = lambda result: None,
        echo: OnBytes = lambda chunk: None,
    ) -> list[CommandResult]:
        """Run the commands of one step on the tree that is shown, in one turn."""
        results = []
        with self.runner.turn(commands[0].rights, stop, lambda: say(WAITING)) as slot:
            for placed in commands:
                say(placed.command.name or str(placed.command))
                results.append(self.runner.run(placed, stop, slot, echo=echo))
                each_done(results[-1])
        return results

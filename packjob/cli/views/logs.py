"""Print a run's logs on this process's stdout and stderr."""

import sys

from packjob.agent.protocol import STDERR, STDOUT
from packjob.runs.logs import Logs
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit, UnitStatus


class LogPrinter:
    """If there are several units, each piece of a log is printed under its unit's name."""

    def __init__(self, run: Run, task: str | None = None) -> None:
        self._run, self._logs = run, Logs(run, task)
        self._complete: set[tuple[str, int]] = set()
        self._last: dict[str, tuple[str, bytes]] = {}  # of each stream, the unit and its last byte

    @property
    def has_printed(self) -> bool:
        return bool(self._last)

    def print_new(self, units: list[UnitStatus] | None) -> None:
        """With `units`, skip those that have not started or have been printed to their end."""
        if units is None:
            self._print(self._run.units[0])
        for unit in units or ():
            key = (unit.name, unit.attempts)
            if key not in self._complete and (unit.state != "queued" or unit.host):
                self._print(unit.run_unit)
                if unit.state.is_final:
                    self._complete.add(key)

    def _print(self, unit: RunUnit) -> None:
        for log, stream in ((STDOUT, sys.stdout.buffer), (STDERR, sys.stderr.buffer)):
            for data in self._logs.new(unit, log):
                name, end = self._last.get(log, ("", b"\n"))
                if name != unit.name and len(self._run.units) > 1:
                    start = "" if end == b"\n" else "\n"
                    stream.write(f"{start}==> {unit.name} <==\n".encode())
                stream.write(data)
                self._last[log] = (unit.name, data[-1:])
            stream.flush()

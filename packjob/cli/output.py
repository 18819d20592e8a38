"""A run's logs on this process's own streams."""

import sys

from packjob.agent.protocol import STDERR, STDOUT
from packjob.runs.logs import Logs
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit, UnitStatus


class Output:
    """Of several units, each piece comes under its unit's name."""

    def __init__(self, run: Run, task: str | None = None) -> None:
        self._run, self._logs = run, Logs(run, task)
        self._whole: set[tuple[str, int]] = set()
        self._last: dict[str, tuple[str, bytes]] = {}  # of each stream, the unit and its last byte

    def show(self, units: list[UnitStatus] | None) -> None:
        """What is new. With `units`, nothing is read of those that wait or were read to the end."""
        if units is None:
            self._pass_on(self._run.units[0])
        for unit in units or ():
            key = (unit.name, unit.attempts)
            if key not in self._whole and (unit.state != "queued" or unit.host):
                self._pass_on(unit.run_unit)
                if unit.state.is_final:
                    self._whole.add(key)

    def _pass_on(self, unit: RunUnit) -> None:
        for log, stream in ((STDOUT, sys.stdout.buffer), (STDERR, sys.stderr.buffer)):
            for data in self._logs.new(unit, log):
                name, end = self._last.get(log, ("", b"\n"))
                if name != unit.name and len(self._run.units) > 1:
                    start = "" if end == b"\n" else "\n"
                    stream.write(f"{start}==> {unit.name} <==\n".encode())
                stream.write(data)
                self._last[log] = (unit.name, data[-1:])
            stream.flush()

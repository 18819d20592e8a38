"""A unit whose files are on this machine, and what became of each of its repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packjob import records
from packjob.agent.protocol import EXIT_RECORD, OUTPUTS, STDOUT
from packjob.agent.records import Exit


@dataclass(frozen=True)
class Repeat:
    state: str
    seconds: float | None
    folder: Path
    replicas: Sequence[str] = ()

    @property
    def metrics_file(self) -> Path:
        return self.folder / OUTPUTS / "metrics.json"

    def logs(self) -> list[Path]:
        """Its own stdout, or else its tasks' from the lowest up; and then its replicas'."""
        of_replicas = [self.folder / name / STDOUT for name in self.replicas]
        if (own := self.folder / STDOUT).exists():
            return [own, *filter(Path.exists, of_replicas[1:])]
        found = self.folder.glob(f"task-*/{STDOUT}")
        ranks = sorted(found, key=lambda log: (len(log.parent.name), log.parent.name))
        return list(filter(Path.exists, of_replicas)) or ranks


@dataclass(frozen=True)
class Source:
    unit: str
    run: str  # an earlier one, if the unit was done already
    state: str
    seconds: float | None
    vars: dict[str, str]
    repeats: int
    folder: Path  # not there if the unit never started
    replicas: Sequence[str] = ()  # the first one's logs are the unit's

    def each_repeat(self) -> Iterator[Repeat]:
        if self.repeats == 1:
            yield Repeat(self.state, self.seconds, self.folder, self.replicas)
            return
        folders = [self.folder / f"repeat-{number}" for number in range(self.repeats)]
        last = max((n for n, folder in enumerate(folders) if folder.exists()), default=0)
        is_reached = True
        for number, folder in enumerate(folders):
            if record := records.sound(Exit.load(folder / EXIT_RECORD)):
                state = self._state_of(record, is_last=number == last)
                yield Repeat(
                    state, round(max(record.ended - record.started, 0), 3), folder, self.replicas
                )
            else:
                state = self.state if is_reached else _UNREACHED.get(self.state, self.state)
                yield Repeat(state, None, folder, self.replicas)
            is_reached = state == "done" or number < last

    def _state_of(self, record: Exit, is_last: bool) -> str:
        # A job that is stopped may well exit with 0, having done only a part of its work.
        if is_last and self.state in ("cancelled", "failed"):
            return self.state
        return "done" if record.succeeded else "failed"


# By a unit's state, that of the repeats after the one at which it stands or ended.
_UNREACHED = {"running": "queued", "failed": "cancelled"}

"""packjob installed as a user has it, in a folder of its own, and ways to measure a command."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parents[1]
SAMPLE_S = 0.05

Command = list[str | Path]


@dataclass(frozen=True)
class Bench:
    folder: Path

    def program(self, name: str) -> Path:
        return self.folder / "venv/bin" / name

    def start(self, command: Command) -> subprocess.Popen[bytes]:
        own = {f"PACKJOB_{name.upper()}": str(self.folder / name) for name in ("cache", "config")}
        with (self.folder / "out").open("w") as out, (self.folder / "log").open("w") as log:
            return subprocess.Popen(
                command, cwd=self.folder / "project", env=os.environ | own, stdout=out, stderr=log
            )

    @property
    def last_line(self) -> str:
        """Of what the last command printed."""
        return (self.folder / "out").read_text().splitlines()[-1]

    def forget_what_was_built(self) -> None:
        """Leaves packjob's cache with the locked downloads and nothing else."""
        lock = (self.folder / "project/packjob.lock").read_text()
        for path in (self.folder / "cache").iterdir():
            if path.name != "blobs":
                shutil.rmtree(path)
        for path in (self.folder / "cache/blobs").iterdir():
            if path.name not in lock:
                path.unlink()

    def seconds(self, command: Command) -> float:
        started = time.perf_counter()
        self._finish(self.start(command))
        return time.perf_counter() - started

    def seconds_and_memory(self, command: Command) -> tuple[float, int]:
        """The memory is the largest sum of resident bytes over all of the command's processes."""
        started, process, peak = time.perf_counter(), self.start(command), 0
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [top := psutil.Process(process.pid), *top.children(recursive=True)]
                # A child that has not started its program yet would count its parent again.
                peak = max(peak, sum({member.memory_info().rss for member in family}))
            time.sleep(SAMPLE_S)
        self._finish(process)
        return time.perf_counter() - started, peak

    def _finish(self, process: subprocess.Popen[bytes]) -> None:
        if process.wait():
            sys.exit((self.folder / "log").read_text())


@contextmanager
def installed() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        (bench.folder / "project").mkdir()
        subprocess.run([sys.executable, "-m", "venv", bench.folder / "venv"], check=True)
        subprocess.run([bench.program("pip"), "-qq", "install", REPOSITORY], check=True)
        # With setuptools' start-up hook, a bare Python would look slower than it is.
        subprocess.run([bench.program("pip"), "-qq", "uninstall", "-y", "setuptools"], check=True)
        yield bench

"""packjob as a user has it: a program, two folders, and a project."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class User:
    folder: Path
    env: dict
    program: tuple = (str(Path(sys.executable).with_name("packjob")),)

    def __call__(self, *words, code=0, stdin=""):
        process = self.start(*words, stdin=subprocess.PIPE)
        stdout, stderr = process.communicate(stdin)
        assert process.returncode == code, stderr
        assert "packjob/cli/main.py" not in stderr, stderr
        return subprocess.CompletedProcess(words, code, stdout, stderr)

    def start(self, *words, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.program, *words],
            cwd=self.folder,
            env=os.environ | self.env,
            encoding="utf-8",
            errors="surrogateescape",
            **pipes | options,
        )

    def setting(self, **env):
        return replace(self, env=self.env | {name: str(value) for name, value in env.items()})

    def under(self, *wrapper):
        return replace(self, program=(*wrapper, *self.program))

    def running(self, program):
        """Another program than packjob, under the same wrappers."""
        return replace(self, program=(*self.program[:-1], program))

    def unprivileged(self):
        """With a uid that is not root's, and no capability."""
        return self.under("unshare", "--map-user=4321", "--map-group=4321").setting(USER="alex")

    def at(self, folder):
        return replace(self, folder=folder)

    def write(self, files):
        for name, content in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def digest(self, *flags):
        return json.loads(self("build", "--json", *flags).stdout)["digest"]

    def rebuilt(self, *flags):
        """The digest from a cache that has the downloads, and nothing that was made of them."""
        cache = Path(self.env["PACKJOB_CACHE"])
        with tempfile.TemporaryDirectory(dir=cache.parent) as other:
            shutil.copytree(cache / "blobs", Path(other, "blobs"), copy_function=os.link)
            return self.setting(PACKJOB_CACHE=other).digest("--locked", *flags)

    def prints(self, code, *flags):
        return self("run", *flags, "python", "-c", code).stdout.strip()

    @property
    def lock(self):
        return json.loads((self.folder / "packjob.lock").read_text())["environments"]

    def pinned(self, source="pypi"):
        (only,) = self.lock
        return {p["name"]: p["version"] for p in only["packages"] if p["source"] == source}

    def unit(self, run="latest"):
        (only,) = self.units(run).values()
        return only

    def units(self, run="latest"):
        return {u["name"]: u for u in json.loads(self("status", run, "--json").stdout)["units"]}

    def states(self):
        return [unit["state"] for unit in self.units().values()]

    def rows(self, *flags):
        return json.loads(self("results", "--json", *flags).stdout)["rows"]

    def reaches(self, state, seconds=120):
        return until(lambda: (unit := self.unit())["state"] == state and unit, seconds)

    def awaits(self, text, count=1):
        until(lambda: self("logs").stdout.count(text) >= count)

    def exceeds_time(self, *words):
        """Submit a job that prints "ready" and outlasts its time limit, and wait for its end.

        On a machine so busy that the limit came first, it is submitted again with a longer one.
        """
        submit, *rest = words
        for seconds in (2, 8, 32):
            if "ready" in self(submit, f"--time={seconds}s", "--wait", *rest, code=1).stdout:
                return
        pytest.fail("the job never got ready")

    def why(self):
        (only,) = json.loads(self("why", "--json").stdout)["units"]
        return only["cause"], self("why").stdout

    @property
    def latest(self):
        return self.folder / "packjob-runs/latest"

    @property
    def outputs(self):
        files = (path for path in (self.latest / "outputs").rglob("*") if path.is_file())
        return {str(p.relative_to(self.latest / "outputs")): p.read_bytes() for p in files}


def rarely(*values):
    """Values of a parameter that are tried only with --all."""
    return [pytest.param(value, marks=pytest.mark.exhaustive) for value in values]


def on(*usual, others=()):
    """Runs a test with the fixture `submit` for each place, and for the others only with --all."""
    return pytest.mark.parametrize("submit", [*usual, *rarely(*others)], indirect=True)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return outcome

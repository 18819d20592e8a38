"""Whether other people's repositories lock, build and get through their entry script's imports.

A line of the list has a git URL or path, the script's path from the repository's root or a module's
name, and optionally the folder to work in. It uses the packjob on PATH, and deletes from the cache
that PACKJOB_CACHE names, so nothing else may use that cache.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import yaml

from benchmarks import survey_probe
from packjob.agent.files import remove
from packjob.store import layout

LIMITS_S = {"clone": 600, "lock": 900, "build": 1800, "run": 900}
STEPS = list(LIMITS_S)
GRACE_S = 10
ERROR_LINES = 12
GOOD = ("passed", "own complaint")
# The first line keeps the project's files from replacing the modules that the probe imports.
PROBE = "import sys; sys.path.remove('')\n" + Path(survey_probe.__file__).read_text()
UNREACHABLE = re.compile(
    "could not resolve host|name or service not known|failure in name resolution|dns error"
    "|no address associated|network is unreachable|no route to host|connection refused"
    "|failed to connect|tunnel (connection )?failed|ConnectTimeout|couldn't connect to",
    re.IGNORECASE,
)

# Not an Event, whose lock would block the handler of a second signal forever.
stop_signals: list[int] = []


@dataclass(frozen=True)
class Repository:
    source: str
    script: str
    folder: str = "."

    @property
    def name(self) -> str:
        parts = re.split("[/:]", self.source.rstrip("/").removesuffix(".git"))
        return "+".join(parts[-2:]) if ":" in self.source else parts[-1]

    @property
    def entry(self) -> str:
        """The module, or the script's path from the working folder."""
        is_file = self.script.endswith(".py")
        return os.path.relpath(self.script, self.folder) if is_file else self.script

    @property
    def job(self) -> dict[str, str | bool]:
        command = shlex.join(
            ["python", *([] if self.entry.endswith(".py") else ["-m"]), self.entry]
        )
        if self.folder == ".":
            return {"command": command}
        return {"shell": True, "command": f"cd {shlex.quote(self.folder)} && {command}"}


@dataclass(frozen=True)
class Result:
    name: str
    step: str  # the last one that was started
    outcome: str  # one of GOOD, "failed", "timed out" or "unreachable"
    seconds: dict[str, float]
    error: str = ""
    python: str | None = None
    as_of: str | None = None

    def got_through(self, step: str) -> bool:
        return STEPS.index(self.step) + (self.outcome in GOOD) > STEPS.index(step)


class Disk:
    """Deletes from the cache, but only while no repository is being tried."""

    def __init__(self, cache: Path, least_free: int) -> None:
        self._cache, self._least_free = cache, least_free
        self._changed, self._busy = threading.Condition(), 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (self._busy and self._is_low()))
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()
                if not self._busy and self._is_low():
                    self._clean()

    def _is_low(self) -> bool:
        return shutil.disk_usage(self._cache).free < self._least_free

    def _clean(self) -> None:
        # A step that was killed leaves its scratch folder.
        for name in (layout.ROOTS, layout.UNPACKED, "benches", layout.SCRATCH):
            remove(self._cache / name)
        if self._is_low() and not stop_signals:
            subprocess.run(["packjob", "gc", "--all", "--forget-missing"], cwd=self._cache)


def read_list(text: str) -> list[Repository]:
    lines = (shlex.split(line, comments=True) for line in text.splitlines())
    return [Repository(*words) for words in lines if words]


def read_results(path: Path) -> dict[str, Result]:
    """Gives each repository's latest result."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {result.name: result for result in (Result(**json.loads(line)) for line in lines)}


def is_due(result: Result | None, until: str, again: bool) -> bool:
    return result is None or (not result.got_through(until) and (again or result.outcome in GOOD))


def execute(command: list[str], folder: Path, log: Path, limit_s: float) -> int | None:
    """Gives the exit code, or None if the command had to be stopped."""
    with log.open("w") as out:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            start_new_session=True,
        )
    deadline = time.monotonic() + limit_s
    while (code := process.poll()) is None and time.monotonic() < deadline and not stop_signals:
        time.sleep(0.1)
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(GRACE_S)
    return code


def judge(step: str, code: int | None, log: str, clone: Path) -> tuple[str, str]:
    """Gives a step's outcome, and the error if there is one."""
    tail = "\n".join(log.strip().splitlines()[-ERROR_LINES:])
    if code is None:
        return "timed out", tail
    if code:
        return "unreachable" if UNREACHABLE.search(tail) else "failed", tail
    if step != "run":
        return "passed", ""
    if not (said := re.search(f"^{survey_probe.MARK} (.+)", log, re.MULTILINE)):
        return "failed", f"{tail}\nThe script exited before its last import."
    if said[1] == "imported":
        return "passed", ""
    if said[1].startswith("file ") and (clone / said[1].removeprefix("file ")).exists():
        return "failed", f"The job lacks the repository's {said[1]}."
    return "own complaint", f"The script asks for its {said[1]}."


def attempt(repository: Repository, until: str, folder: Path) -> Result:
    """Tries one repository, and leaves the logs and the lock in `folder`."""
    clone, lock = folder / "clone" / repository.name, folder / "packjob.lock"
    commands = {
        "clone": ["git", "clone", "--", repository.source, str(clone)],
        "lock": ["packjob", "lock"],
        "build": ["packjob", "build"],
        "run": ["packjob", "run", "python", "-c", PROBE, repository.folder, repository.entry],
    }
    remove(folder)
    folder.mkdir(parents=True)
    seconds: dict[str, float] = {}
    for step in STEPS[: STEPS.index(until) + 1]:
        log, started = folder / f"{step}.log", time.monotonic()
        code = execute(commands[step], Path() if step == "clone" else clone, log, LIMITS_S[step])
        seconds[step] = round(time.monotonic() - started, 1)
        outcome, error = judge(step, code, log.read_text(errors="replace"), clone)
        if (written := clone / lock.name).exists():
            if step != "run":  # build may lock again, for an earlier date
                shutil.copy(written, lock)
            elif written.read_bytes() != lock.read_bytes():
                outcome, error = "failed", f"{error}\nThe run changed packjob.lock."
        if outcome != "passed":
            break
        if step == "clone":
            (clone / "packjob.yaml").write_text(yaml.safe_dump(repository.job))
    remove(clone.parent)
    result = Result(repository.name, step, outcome, seconds, error)
    if not lock.exists():
        return result
    locked = json.loads(lock.read_text())["environments"][0]
    return replace(result, python=locked["python"]["version"], as_of=locked.get("as_of"))


def row(result: Result) -> str:
    times = "".join(f"{result.seconds.get(step, ''):>7}" for step in STEPS[1:])
    lines = result.error.splitlines() or [""]
    cause = next((line for line in reversed(lines) if re.match(r"\S*Error: ", line)), lines[-1])
    return (
        f"{result.name[:40]:<40} {result.step:<5} {result.outcome:<13} {result.python or '':<8}"
        f" {result.as_of or '':<10}{times}  {cause[:100]}"
    ).rstrip()


def score(results: list[Result], until: str) -> str:
    counts = Counter(
        "passed" if result.step != until and result.got_through(until) else result.outcome
        for result in results
    )
    return (
        f"{sum(counts[outcome] for outcome in GOOD)} of {len(results)} got through {until}, "
        f"{counts['own complaint']} of them to their own complaint. {counts['failed']} failed, "
        f"{counts['timed out']} timed out, and {counts['unreachable']} could not reach a host."
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("--results", type=Path, help="the folder; by default LIST.results")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="try only these")
    parser.add_argument("--until", choices=STEPS[1:], default="run", help="the last step")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="how many at a time")
    parser.add_argument("--again", action="store_true", help="try the failures again")
    parser.add_argument(
        "--keep-free", type=int, default=25, metavar="GIB", help="empty the cache below this"
    )
    return parser.parse_args()


def main() -> None:
    options = arguments()
    if not os.environ.get("PACKJOB_CACHE") or not shutil.which("packjob"):
        sys.exit("Put packjob on PATH, and set PACKJOB_CACHE to a folder that nothing else uses.")
    cache = Path(os.environ["PACKJOB_CACHE"]).expanduser().absolute()
    cache.mkdir(parents=True, exist_ok=True)
    os.environ |= {"PACKJOB_CACHE": str(cache), "GIT_TERMINAL_PROMPT": "0"}
    listed = {each.name: each for each in read_list(options.list.read_text())}
    names = list(dict.fromkeys(options.only or listed))
    if unknown := [name for name in names if name not in listed]:
        sys.exit(f"{options.list} does not have {', '.join(unknown)}.")
    folder = (options.results or options.list.with_suffix(".results")).absolute()
    results = read_results(record := folder / "results.jsonl")
    disk, writing = Disk(cache, options.keep_free << 30), threading.Lock()

    def survey(name: str) -> None:
        with disk.in_use():
            if stop_signals:
                return
            result = attempt(listed[name], options.until, folder / name)
            if not stop_signals:
                with writing, record.open("a") as file:
                    results[name] = result
                    print(json.dumps(asdict(result)), file=file)
                    print(row(result), file=sys.stderr)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: stop_signals.append(received))
    due = [name for name in names if is_due(results.get(name), options.until, options.again)]
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(survey, due))
    done = [results[name] for name in names if not is_due(results.get(name), options.until, False)]
    print(f"{'':<40} step  outcome       Python   as of      lock s build s run s")
    print(*map(row, done), score(done, options.until), sep="\n")


if __name__ == "__main__":
    main()

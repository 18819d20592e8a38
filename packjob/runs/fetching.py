"""Bringing a job's files home: only what is new, from where a cut left off, and never over
what the user has changed."""

import os
import shutil
import tarfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pathspec import PathSpec

from packjob import progress, records
from packjob.errors import InputError, PackjobError
from packjob.node.protocol import EXIT_RECORD
from packjob.runs.ledger import Ledger
from packjob.runs.results import Result, Results
from packjob.runs.run import Run
from packjob.schedulers.scheduler import State
from packjob.spec.settings import Settings
from packjob.store.cache import chunks

# For files of a running job that are not among its final outputs, or that HTCondor would overwrite.
SO_FAR = "so-far"
_ARRIVING = ".arriving"
_NAMES_AT_ONCE = 500


@dataclass(frozen=True)
class Fetched:
    folder: Path
    left_bytes: int = 0  # of the outputs that stayed on the site for their size


def fetch(run: Run, only: Sequence[str] = (), most_bytes: int | None = None) -> Fetched:
    """Logs and records always come. Outputs do if they fit `only`, and together `most_bytes`."""
    with run.turn():
        state, plan, home = run.status().state, run.receipt.plan, run.path
        has_scratch = any(home.glob("scratch")) or any(home.glob("attempt-*/scratch"))
        if run.site_folder is None or (run.is_in_place and run.record and not has_scratch):
            return Fetched(home)

        own = Results.within(run.site_host, run.site_folder)
        found = {each.name: (own, each) for each in own.listed(_kind(state), plan)}
        if state == State.RUNNING and not run.scheduler.works_in_place:
            node = Results.beside(run.site_host, run.site_folder, run.scheduler.door(run.folder))
            try:
                found |= {each.name: (node, each) for each in node.listed("sandbox", plan)}
            except PackjobError:
                if run.status().state == State.RUNNING:
                    raise
                return fetch(run, only, most_bytes)  # it has just ended
            home = home / SO_FAR if run.is_in_place else home
        if run.is_in_place:
            found = {name: pair for name, pair in found.items() if pair[1].source != name}

        arrivals = _Arrivals(home)
        chosen = _chosen([result for _, result in found.values()], only)
        wanted = [result for result in chosen if arrivals.lacks(result)]
        left = sum(result.size for result in wanted if result.output)
        if most_bytes is not None and left > most_bytes and not run.is_in_place:
            wanted = [result for result in wanted if not result.output]
        else:
            left = 0
        for source in {found[result.name][0] for result in wanted}:
            arrivals.take(source, [r for r in wanted if found[r.name][0] is source], state.is_final)

        if state.is_final and not left and len(chosen) == len(found):
            _finish(run, arrivals, set(found))
        return Fetched(home, left)


def fetch_unasked(run: Run) -> Fetched:
    """At the end of a wait or a shell: outputs come only within the user's `fetch_limit`."""
    return fetch(run, most_bytes=Settings.load().fetch_limit << 20)


def _finish(run: Run, arrivals: "_Arrivals", names: set[str]) -> None:
    shutil.rmtree(run.path / _ARRIVING, ignore_errors=True)
    if not run.is_in_place:
        if not run.is_home:
            arrivals.set_aside_all_but(names)
        run.mark_fetched()
    elif (run.path / "scratch").exists():
        arrivals.set_aside_all_but(names)
        if (run.path / EXIT_RECORD).exists() and not arrivals.has_kept:
            shutil.rmtree(run.path / "scratch/results", ignore_errors=True)
            with suppress(OSError):
                (run.path / "scratch").rmdir()


def _kind(state: State) -> str:
    return "ended" if state.is_final else "running"


def _chosen(results: list[Result], only: Sequence[str]) -> list[Result]:
    if not only:
        return results
    try:
        fits = PathSpec.from_lines("gitignore", only).match_file
    except ValueError as error:
        raise InputError(f"--only: {error}. Write a pattern like '*.json' or logs/.") from None
    if not any(fits(each.output or each.name) or fits(each.name) for each in results):
        some = ", ".join([each.output for each in results if each.output][:5]) or "none yet"
        raise InputError(f"--only: no file fits {' or '.join(only)}. Its outputs include: {some}.")
    return [each for each in results if not each.output or fits(each.output) or fits(each.name)]


class _Arrivals:
    def __init__(self, home: Path) -> None:
        home.mkdir(exist_ok=True)
        self._home, self._ledger = home, Ledger(home)
        self.has_kept = False

    def lacks(self, result: Result) -> bool:
        if not os.path.lexists(path := self._home / result.name):
            return True
        origin = self._ledger.origin(result.name, path)
        self.has_kept |= origin is None
        if origin is None and not self._ledger.has_seen(result.name, result.stamp):
            progress.say(
                f"Keeping your own {os.path.relpath(path)}. For the job's, move it and fetch again."
            )
        return origin not in (None, result.stamp)

    def set_aside_all_but(self, names: set[str]) -> None:
        """What the job has since removed is no output, but the user may have wanted it."""
        for name in self._ledger.current - names:
            if (path := self._home / name).is_file() and self._ledger.origin(name, path):
                os.renames(path, self._home / SO_FAR / name)

    def take(self, source: Results, wanted: list[Result], is_final: bool) -> None:
        (self._home / _ARRIVING).mkdir(exist_ok=True)
        title = f"Fetching {progress.counted(len(wanted), 'file')} from {source.where}"
        missing, cause = {result.source: result for result in wanted}, ""
        with progress.step(title) as meter:
            for result in [result for result in wanted if self._draft(result).exists()]:
                present = str(self._draft(result).stat().st_size)
                with source.stream("rest", result.source, present) as session:
                    self._receive(result, chunks(session.stdout), meter)
                if self._draft(result).stat().st_size == result.size:
                    self._place(missing.pop(result.source))
                else:
                    self._draft(result).unlink()  # it has changed since
            names = list(missing)
            for start in range(0, len(names), _NAMES_AT_ONCE):
                with (
                    source.stream("pack", *names[start : start + _NAMES_AT_ONCE]) as session,
                    suppress(tarfile.ReadError),  # it was cut, which shows in what is missing
                    tarfile.open(fileobj=session.stdout, mode="r|", bufsize=64 << 10) as tar,
                ):
                    for member in (m for m in tar if m.isfile() and m.name in missing):
                        content = tar.extractfile(member)
                        assert content is not None
                        self._receive(missing[member.name], chunks(content), meter)
                        self._place(missing.pop(member.name), member.mode)
                cause = cause or (session.stderr and session.told)
        if missing and is_final:
            raise PackjobError(
                f"{source.where}: {next(iter(missing))} did not arrive: {cause or 'it was cut'}. "
                "Run `packjob fetch` again; it goes on from there."
            )

    def _draft(self, result: Result) -> Path:
        return self._home / _ARRIVING / records.fingerprint([result.name, result.stamp])

    def _receive(self, result: Result, content: Iterable[bytes], meter: progress.Meter) -> None:
        with self._draft(result).open("ab") as file:
            file.writelines(meter.watch(Path(result.name).name, content, result.size))

    def _place(self, result: Result, mode: int = 0) -> None:
        draft, path = self._draft(result), self._home / result.name
        if mode & 0o100:
            readable = draft.stat().st_mode
            draft.chmod(readable | (readable & 0o444) >> 2)
        if self.lacks(result):  # the user may have been at it meanwhile
            self._ledger.note(result.name, draft, result.stamp)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)

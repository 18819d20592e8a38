"""Files on their way home: only what is new, from where a cut left off, and never over what the
user has changed."""

import errno
import os
import shutil
import tarfile
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from packjob import progress, records
from packjob.agent import files
from packjob.errors import PackjobError
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.fetch.listing import JobFile
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.layout import RunLayout
from packjob.store.cache import chunks

_NAMES_AT_ONCE = 500


class Downloads:
    def __init__(self, home: Path) -> None:
        home.mkdir(exist_ok=True)
        self._home, self._ledger = home, FetchManifest(home)
        self._failures: list[str] = []
        self.kept: set[str] = set()  # the prefixes of units with a file of the user's own

    def lacks(self, each: JobFile) -> bool:
        if not os.path.lexists(path := self._home / each.name):
            return True
        origin = self._ledger.origin(each.name, path)
        if origin is None:
            self.kept.add(RunLayout.prefix_of(each.name))
        if origin is None and not self._ledger.has_seen(each.name, each.stamp):
            progress.say(
                f"Keeping your own {os.path.relpath(path)}. For the job's, move it and fetch again."
            )
        return origin not in (None, each.stamp)

    def set_aside_all_but(self, names: set[str], prefixes: Container[str]) -> None:
        """What the job has since removed is no output, but the user may have wanted it."""
        for name in self._ledger.current(prefixes) - names:
            if (path := self._home / name).is_file() and self._ledger.origin(name, path):
                os.renames(path, self._home / RunLayout.SO_FAR / name)

    def take(self, source: JobFiles, wanted: list[JobFile], ended: Container[str]) -> None:
        """Only of the units that have `ended` is a file missed if it does not come."""
        (self._home / RunLayout.DOWNLOADS).mkdir(exist_ok=True)
        title = f"Fetching {progress.counted(len(wanted), 'file')} from {source.where}"
        missing, cause = {each.source: each for each in wanted}, ""
        with progress.step(title) as meter:
            for each in [each for each in wanted if self._draft(each).exists()]:
                present = str(self._draft(each).stat().st_size)
                with source.stream("rest", each.source, present) as session:
                    self._receive(each, chunks(session.stdout), meter)
                if self._draft(each).stat().st_size == each.size:
                    self._place(missing.pop(each.source))
                else:
                    self._draft(each).unlink()  # it has changed since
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
                        self._place(missing.pop(member.name))
                cause = cause or (session.stderr and session.cause)
        if self._failures:
            raise PackjobError(f"{self._failures[0]}. The other files have arrived.")
        for name in (name for name in missing if RunLayout.prefix_of(name) in ended):
            raise PackjobError(
                f"{source.where}: {name} did not arrive: {cause or 'it was cut'}. "
                "Run `packjob fetch` again; it goes on from there."
            )

    def set_times(self, folders: Iterable[JobFile]) -> None:
        """Comes last, since each file that arrives changes its folder's time."""
        for each in folders:
            if files.is_folder(path := self._home / each.name):
                path.chmod(each.mode & 0o777 | 0o700)
                os.utime(path, ns=(each.time_ns, each.time_ns))

    def tidy(self) -> None:
        shutil.rmtree(self._home / RunLayout.DOWNLOADS, ignore_errors=True)

    def _draft(self, each: JobFile) -> Path:
        return self._home / RunLayout.DOWNLOADS / records.fingerprint([each.name, each.stamp])

    def _receive(self, each: JobFile, content: Iterable[bytes], meter: progress.Meter) -> None:
        with self._draft(each).open("ab") as file:
            file.writelines(meter.watch(Path(each.name).name, content, each.size))

    def _place(self, each: JobFile) -> None:
        draft, path = self._draft(each), self._home / each.name
        if each.output:
            draft.chmod(each.mode & 0o777 | 0o400)
            os.utime(draft, ns=(each.time_ns, each.time_ns))
        try:
            if self.lacks(each):  # the user may have been at it meanwhile
                self._ledger.note(each.name, draft, each.stamp)
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(path)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            draft.unlink()
            self._failures.append(f"{os.path.relpath(path)} cannot be written: {error.strerror}")

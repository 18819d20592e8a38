"""Download only new files, resume after an interruption, and never replace a user's edits."""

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
    def __init__(self, folder: Path, original: Path | None = None) -> None:
        """`original` is the run's folder of which `folder` was once copied, if any."""
        self._original = original
        folder.mkdir(exist_ok=True)
        self._folder, self._manifest = folder, FetchManifest(folder)
        self._failures: list[str] = []
        self.edited: set[str] = set()  # the prefixes of units in which the user has changed a file

    def needs(self, each: JobFile) -> bool:
        if not os.path.lexists(path := self._folder / each.name):
            return True
        origin = self._manifest.origin(each.name, path)
        if origin is None and self._original and _is_prefix(path, self._original / each.source):
            return True
        if origin is None:
            self.edited.add(RunLayout.prefix_of(each.name))
        if origin is None and not self._manifest.has_seen(each.name, each.stamp):
            progress.say(
                f"Keeping your own {os.path.relpath(path)}. For the job's, move it and fetch again."
            )
        return origin not in (None, each.stamp)

    def set_aside_all_but(self, names: set[str], prefixes: Container[str]) -> None:
        """Move aside the fetched files that the job has since removed. They may still be wanted."""
        for name in self._manifest.current(prefixes) - names:
            if (path := self._folder / name).is_file() and self._manifest.origin(name, path):
                os.renames(path, self._folder / RunLayout.SO_FAR / name)

    def fetch(self, source: JobFiles, wanted: list[JobFile], ended: Container[str]) -> None:
        """Download files. One that does not arrive is an error only if its unit has `ended`."""
        (self._folder / RunLayout.DOWNLOADS).mkdir(exist_ok=True)
        title = f"Fetching {progress.counted(len(wanted), 'file')} from {source.where}"
        missing, cause = {each.source: each for each in wanted}, ""
        with progress.step(title) as meter:
            for each in [each for each in wanted if self._partial(each).exists()]:
                present = str(self._partial(each).stat().st_size)
                with source.stream("rest", each.source, present) as session:
                    self._receive(each, chunks(session.stdout), meter)
                if self._partial(each).stat().st_size == each.size:
                    self._move_in(missing.pop(each.source))
                else:
                    self._partial(each).unlink()  # it has changed since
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
                        self._move_in(missing.pop(member.name))
                cause = cause or (session.stderr and session.cause)
        if self._failures:
            raise PackjobError(f"{self._failures[0]}. The other files have arrived.")
        for name in (name for name in missing if RunLayout.prefix_of(name) in ended):
            raise PackjobError(
                f"{source.where}: {name} did not arrive: {cause or 'it was cut'}. "
                "Run `packjob fetch` again; it goes on from there."
            )

    def set_times(self, folders: Iterable[JobFile]) -> None:
        """Set the folders' modes and times. Call it last, as each download changes a time."""
        for each in folders:
            if files.is_folder(path := self._folder / each.name):
                path.chmod(each.mode & 0o777 | 0o700)
                os.utime(path, ns=(each.time_ns, each.time_ns))

    def clean_up(self) -> None:
        shutil.rmtree(self._folder / RunLayout.DOWNLOADS, ignore_errors=True)

    def _partial(self, each: JobFile) -> Path:
        return self._folder / RunLayout.DOWNLOADS / records.fingerprint([each.name, each.stamp])

    def _receive(self, each: JobFile, content: Iterable[bytes], meter: progress.Meter) -> None:
        with self._partial(each).open("ab") as file:
            file.writelines(meter.watch(Path(each.name).name, content, each.size))

    def _move_in(self, each: JobFile) -> None:
        partial, path = self._partial(each), self._folder / each.name
        if each.output:
            partial.chmod(each.mode & 0o777 | 0o400)
            os.utime(partial, ns=(each.time_ns, each.time_ns))
        try:
            if self.needs(each):  # the user may have changed it meanwhile
                self._manifest.note(each.name, partial, each.stamp)
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.replace(path)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            partial.unlink()
            self._failures.append(f"{os.path.relpath(path)} cannot be written: {error.strerror}")


def _is_prefix(copy: Path, original: Path) -> bool:
    """Whether a file's bytes are the first of another's, as in a copy made while it grew."""
    with suppress(OSError), copy.open("rb") as start, original.open("rb") as whole:
        return all(whole.read(len(chunk)) == chunk for chunk in chunks(start))
    return False

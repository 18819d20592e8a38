"""Free what no run needs in a site's store."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packjob import progress
from packjob.errors import PackjobError
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.gc.known_runs import KnownRuns
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.transport import process
from packjob.transport.base import Transport
from packjob.transport.store import Store

_SCRIPT = Path(__file__).with_suffix(".sh")

_UNKNOWN = "packjob has no folder of them on this machine"
_UNFETCHED = "they have not ended, or `packjob fetch` has not brought all of their files"
_INCOMPLETE = "the site has files of them that their folders here lack"


class SiteCollector:
    """Removes the copies of fetched runs, and then the blobs to which no other run refers."""

    def __init__(self, transport: Transport, store: Store, cache: Cache, is_dry_run: bool) -> None:
        self._transport, self._store, self._cache = transport, store, cache
        self._mode = "count" if is_dry_run else "remove"

    def collect(self, known: KnownRuns) -> int:
        """Return the bytes freed."""
        if not (listing := self._call("list")):
            return 0
        top, *names = listing
        runs = list(self._on_this_site(known))
        kept, freed, removed = Counter[str](), 0, []
        for name in names:
            copies = [run for run in runs if run.record.folder == f"{top}/runs/{name}"]
            cause = _UNKNOWN
            for run in copies:
                with run.locked():  # or a retry could start in the folder
                    if not (cause := _why_needed(run)):
                        freed += int(self._call(f"{self._mode}-run", name)[0])
                        removed.append(f"skip {name}")
                        break
            kept[cause] += bool(cause)
        for cause, count in (+kept).items():
            progress.say(f"Keeping {progress.counted(count, 'run')} there: {cause}.")
        if self._transport.login is None and (known.missing or known.damaged):
            progress.say("Keeping all images and inputs, since some runs cannot be read.")
            return freed
        lines = [*removed, *(line for run in runs for line in self._references(run))]
        return freed + int(self._call(f"{self._mode}-blobs", lines=lines)[0])

    def _on_this_site(self, known: KnownRuns) -> Iterator[Run]:
        """Without ssh every cluster run of this machine counts, since none records its store."""
        own = self._transport.login
        for entry in known.readable:
            with suppress(PackjobError):  # its backend is not installed
                theirs = (run := Run(entry.folder)).transport.login
                if (theirs and theirs.location) == (own and own.location):
                    yield from [] if run.record.is_local else [run]

    def _references(self, run: Run) -> Iterator[str]:
        """Yield what a run needs, besides what its folder in the store shows."""
        attempts = (attempt for unit in run.record.units for attempt in unit.attempts)
        for inputs in (run.record.inputs, *(attempt.inputs for attempt in attempts)):
            # What was taken from another run on the site has no other copy.
            yield from (f"blob {it.sha256}" for it in inputs.values() if not self._cache.has(it))
        if run.record.login is None and not _has_ended(run):
            yield f"folder {run.path}"

    def _call(self, *words: str, lines: list[str] | None = None) -> list[str]:
        script = process.script(_SCRIPT.read_text(), *words)
        content = "".join(f"{line}\n" for line in lines or ()).encode(errors="surrogateescape")
        output = self._store.call("run-if-there", self._store.folder, *script, stdin=[content])
        return output.decode(errors="surrogateescape").splitlines()


def _has_ended(run: Run) -> bool:
    with suppress(PackjobError):
        return all(unit.has_surely_ended for unit in run.status())
    return False


def _why_needed(run: Run) -> str:
    if not all(map(run.is_fetched, run.units)):
        return _UNFETCHED
    units, site = run.status(), JobFiles.within(run.transport, run.site_folder or "")
    files = (each for each in site.of_run(units, run.record) if not each.is_folder)
    is_whole = all(_has_size(run.path / each.name, each.size) for each in files)
    return "" if is_whole and not site.has_ungathered() else _INCOMPLETE


def _has_size(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size

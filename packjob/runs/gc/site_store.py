"""Free what no run needs in a site's store."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packjob import progress
from packjob.errors import PackjobError
from packjob.runs import site_files
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.gc.known_runs import KnownRuns
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.transport import process
from packjob.transport.base import Transport
from packjob.transport.store import Store

_SCRIPT = Path(__file__).with_suffix(".sh")

MAX_LISTED = 20


class SiteCollector:
    """Removes the copies of fetched runs, and then the blobs to which no other run refers."""

    def __init__(self, transport: Transport, store: Store, cache: Cache, is_dry_run: bool) -> None:
        self._transport, self._store, self._cache = transport, store, cache
        self._mode = "count" if is_dry_run else "remove"

    def collect(self, known: KnownRuns) -> int:
        """Return the bytes freed."""
        if not (listing := _call(self._store, "list")):
            return 0
        top, *names = listing
        runs = list(self._on_this_site(known))
        kept, freed, removed = [], 0, []
        for name in names:
            cause = "packjob has no folder of it on this machine"
            for run in (run for run in runs if run.record.folder == f"{top}/runs/{name}"):
                with run.locked():  # or a retry could start in the folder
                    if not (cause := _why_kept(run)):
                        freed += int(_call(self._store, f"{self._mode}-run", name)[0])
                        removed.append(name)
                        if self._mode == "remove":
                            folder = f"{top}/runs/{name}"
                            site_files.note_removal(self._transport, folder, "gc", run.path)
                        break
                cause = f"{cause} (in {run.path.parent.parent})"
            kept += [f"{name}: {cause}."] if cause else []
        _report("Removed the copy of" if self._mode == "remove" else "Would remove", removed)
        _report("Keeping", kept)
        if self._transport.login is None and (known.missing or known.damaged):
            progress.say("Keeping all images and inputs, since some runs cannot be read.")
            return freed
        lines = [f"skip {name}" for name in removed]
        lines += [line for run in runs for line in self._references(run)]
        return freed + int(_call(self._store, f"{self._mode}-blobs", lines=lines)[0])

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
        for inputs in run.record.all_inputs:
            # What was taken from another run on the site has no other copy.
            yield from (f"blob {it.sha256}" for it in inputs.values() if not self._cache.has(it))
        if run.record.login is None and not _has_ended(run):
            yield f"folder {run.path}"


def remove_run(transport: Transport, folder: str) -> None:
    """Remove a run's folder from a store, if it is still there. Its blobs are left to `gc`."""
    if (store := transport.store) is None:
        return
    top, *names = _call(store, "list") or [""]
    for name in (name for name in names if folder == f"{top}/runs/{name}"):
        _call(store, "remove-run", name)
        site_files.note_removal(transport, folder, "rm", None)


def _call(store: Store, *words: str, lines: list[str] | None = None) -> list[str]:
    script = process.script(_SCRIPT.read_text(), *words)
    content = "".join(f"{line}\n" for line in lines or ()).encode(errors="surrogateescape")
    output = store.call("run-if-there", store.folder, *script, stdin=[content])
    return output.decode(errors="surrogateescape").splitlines()


def _has_ended(run: Run) -> bool:
    with suppress(PackjobError):
        return all(unit.has_surely_ended for unit in run.status())
    return False


def _why_kept(run: Run) -> str:
    """A run may have reached the site in a way that no longer works, such as through a tunnel."""
    try:
        if site_files.newer_header(run.transport, run.record):
            return f"it has been retried from another machine. Run `packjob fetch {run.path.name}`"
        return _why_needed(run)
    except PackjobError as error:
        return f"it cannot be checked: {str(error).rstrip('.')}"


def _why_needed(run: Run) -> str:
    """Return why the site's copy has to stay, or nothing if this machine has all of it."""
    fetch = f"`packjob fetch {run.path.name}`"
    if not all(map(run.is_fetched, run.units)):
        return f"it is not fully fetched. Run {fetch}" if _has_ended(run) else "it has not ended"
    site, manifest = JobFiles.within(run.transport, run.site_folder or ""), FetchManifest(run.path)
    for each in (each for each in site.of_run(run.status(), run.record) if not each.is_folder):
        if not (path := run.path / each.name).is_file():
            return f"its {each.name} is missing here. Run {fetch}"
        if path.stat().st_size != each.size or manifest.is_edited(each.name, path):
            return f"its {each.name} has changed here. Move that file away, and run {fetch}"
    return "its job could not gather all of its outputs" if site.has_ungathered() else ""


def _report(verb: str, names: list[str]) -> None:
    for name in names[:MAX_LISTED]:
        progress.say(f"{verb} {name}")
    if len(names) > MAX_LISTED:
        progress.say(f"{verb} {len(names) - MAX_LISTED} more")

"""Exchange the records of runs between a project and a site."""

import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from packjob import progress
from packjob.agent.protocol import attempt_folder
from packjob.backends import registry
from packjob.errors import InputError, PackjobError
from packjob.runs import folder, listed, site_files
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.labels import Labels
from packjob.runs.layout import RunLayout
from packjob.runs.record import MAX_BYTES, RunRecord
from packjob.runs.run import Run
from packjob.runs.site_files import SiteRun
from packjob.spec.site import Site
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport

_REMEDY = "Upgrade packjob here, or use the machine that submitted it."


def runs_on(project: Path, site: Site) -> list[Path]:
    """Return the folders of the project's runs on a site, and of the user's other runs there."""
    transport = registry.connect(site)
    own = dict(_readable(every := folder.every(project)))
    paths = {path for path, record in own.items() if record.site == site.name}
    if not (transport.login and site.name):
        progress.say(
            f"{site.name} is reached without ssh, so it keeps no list of runs. "
            "These are the project's own."
        )
        return sorted(paths)
    local, others = {path.name: path for path in every}, []
    for each in site_files.of_user(transport):
        if (path := local.get(each.name)) is None:
            others.append(each)
        else:
            paths.add(path)
            if path in own and own[path].folder == each.folder:
                _exchange(transport, path, own[path], each)
    if count := sum(each.header is None for each in others):
        progress.say(
            f"Left out: {progress.counted(count, 'run')} without a record on the site. To add "
            "one, run this command in the project that submitted it."
        )
    top = listed.folder_of(project, site.name)
    paths.update(_keep_listed(transport, top, [each for each in others if each.header]))
    return sorted(paths, key=lambda path: path.name)


def update(run: Run) -> None:
    """Bring a run's record up to date, if another machine has retried the run."""
    if header := site_files.newer_header(run.transport, run.record):
        _update(run, SiteRun(run.path.name, run.record.folder or "", header))


def check_current(transport: Transport, path: Path) -> None:
    """Refuse to retry a run that another machine has retried, since its job may be running."""
    if site_files.newer_header(transport, folder.read_record(path)):
        raise InputError(
            f"run {path.name} has been retried from another machine. Run `packjob fetch "
            f"{path.name}`, which brings its record up to date, and then look at its status."
        )


def _readable(paths: list[Path]) -> Iterator[tuple[Path, RunRecord]]:
    for path in paths:
        with suppress(PackjobError, OSError):
            yield path, folder.read_record(path)


def _exchange(transport: Transport, path: Path, record: RunRecord, there: SiteRun) -> None:
    """Replace the older of the two records. An earlier release has left none on the site."""
    batches = there.header.batches if there.header else 0
    if batches > len(record.batches):
        _update(Run(path), there)
    elif batches < len(record.batches):
        with folder.try_lock(path) as is_free:
            if is_free:
                site_files.publish(transport, path, folder.read_record(path))


def _update(run: Run, there: SiteRun) -> None:
    """Take the site's record, and move aside the files of the attempts that it has superseded."""
    with run.locked():
        for _, content in site_files.compressed_records(run.transport, [there]):
            old, new = run.record, _parsed(there, content)
            has_same_units = [it.name for it in new.units] == [it.name for it in old.units]
            if len(new.batches) <= len(old.batches) or not has_same_units:
                return
            new = replace(new, site=old.site, login=old.login)
            asides = {
                RunLayout.of_unit(now.name, new.is_sweep).prefix: attempt_folder(later.number - 1)
                for then, now in zip(old.units, new.units, strict=True)
                for later in now.attempts[len(then.attempts) :][:1]
            }
            listed.download_code(run.path, new)
            folder.write_record(run.path, new)
            FetchManifest(run.path).note_moved(asides)
            JobFiles.within(LocalTransport(), str(run.path)).set_aside(asides)
            progress.say(f"Run {run.path.name} has been retried from another machine.")


def _keep_listed(transport: Transport, top: Path, runs: list[SiteRun]) -> list[Path]:
    """Make `top` hold a folder with the record of each run, and return those folders."""
    assert transport.login
    login = asdict(transport.login)
    known = dict(_readable(sorted(top.glob("[0-9]*"))))
    current = {
        path
        for each in runs
        if (record := known.get(path := top / each.name))
        and each.header
        and (len(record.batches), record.login) == (each.header.batches, login)
        and record.folder == each.folder
    }
    for path in {*top.glob("[0-9]*")} - current:
        shutil.rmtree(path, ignore_errors=True)
    wanted = [each for each in runs if top / each.name not in current]
    for each, content in site_files.compressed_records(transport, wanted):
        try:
            record = replace(_parsed(each, content), site=top.name, login=login)
        except PackjobError as error:
            progress.say(f"Run {each.name} is left out: {error}")
            continue
        assert each.header
        current.add(folder.create_listed(top, record, Labels(each.header.label, each.header.tags)))
    return list(current)


def _parsed(there: SiteRun, content: bytes) -> RunRecord:
    """A job can write to its record, so nothing in it may lead outside the run's folders."""
    with tempfile.TemporaryDirectory() as draft:
        try:
            text = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise InputError(f"its record on the site is damaged. {_REMEDY}") from None
        Path(draft, RunLayout.RECORD).write_bytes(text)
        record = folder.read_record(Path(draft), _REMEDY)
    origins = [name for unit in record.units if unit.reused for name in vars(unit.reused).values()]
    names = [*origins, *(each.run for each in record.skipped), *(it.name for it in record.units)]
    names += [batch.folder for batch in record.batches]
    has_hashes = all(re.fullmatch("[0-9a-f]{64}", code.snapshot) for code in record.codes)
    if record.run != there.name or not has_hashes or any("/" in n or n == ".." for n in names):
        raise InputError(f"its record on the site is damaged. {_REMEDY}")
    return replace(record, folder=there.folder)

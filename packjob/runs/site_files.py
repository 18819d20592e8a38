"""Write and read a run's record in a site's store, and the note that its removal leaves."""

import gzip
import io
import json
import posixpath
import re
import socket
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from packjob import progress, records
from packjob.errors import PackjobError
from packjob.runs.labels import Labels
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.serialization import RecordWriter
from packjob.transport import process
from packjob.transport.base import Transport

_SCRIPT = Path(__file__).with_suffix(".sh")
_RECORD = ".record"  # as in the script
_RUN_NAME = re.compile(RunLayout.NAME_PATTERN)


@dataclass(frozen=True)
class Header:
    """The first line of a record on a site, which a listing reads without the rest."""

    owner: str | None  # None where the owner of the files is that of the run
    batches: int  # each retry adds some, so the record with more is the newer
    label: str | None
    tags: list[str]


@dataclass(frozen=True)
class SiteRun:
    name: str
    folder: str
    header: Header | None  # None if the site has no record of it


def publish(
    transport: Transport, run: Path, record: RunRecord, writer: RecordWriter | None = None
) -> None:
    """Put a run's record in its folder on the site. If that fails, the run is not harmed.

    The login is left out: it describes this machine, and ssh's options may hold a password.
    """
    if not (transport.login and record.folder):
        return
    try:
        labels = Labels.read(run)
        header = Header(_owner(transport), len(record.batches), labels.label, labels.tags)
        text = (writer or RecordWriter()).dumps(replace(record, login=None))
        content = records.dumps(header, is_large=True).encode() + gzip.compress(text.encode(), 1)
        transport.write(record.folder, _RECORD, content)
    except PackjobError as error:
        progress.say(
            f"Warning: other machines cannot find run {run.name} until you run "
            f"`packjob status --all --site {record.site}` here: {error}"
        )


def of_user(transport: Transport) -> list[SiteRun]:
    """List the runs in the site's store, except those that are known to be someone else's."""
    owner = _owner(transport)
    output = _call(transport, _store(transport), "list", "-d" if owner else "-O")
    top, *lines = output.decode(errors="surrogateescape").splitlines() or [""]
    pairs = (line.partition(" ")[::2] for line in lines)
    found = [SiteRun(name, f"{top}/runs/{name}", _header(text)) for name, text in pairs]
    return [
        each
        for each in found
        if _RUN_NAME.fullmatch(each.name) and (not each.header or each.header.owner == owner)
    ]


def newer_header(transport: Transport, record: RunRecord) -> Header | None:
    """Return the header of the site's record, if another machine has retried the run."""
    if not (transport.login and record.folder):
        return None
    header = _header(_call_for(transport, record.folder, "header").decode(errors="replace"))
    return header if header and header.batches > len(record.batches) else None


def compressed_records(
    transport: Transport, runs: Sequence[SiteRun]
) -> Iterator[tuple[SiteRun, bytes]]:
    """Yield the records of some runs of one store, in one call."""
    if not runs:
        return
    by_path = {f"runs/{each.name}/{_RECORD}": each for each in runs}
    names = [each.name for each in runs]
    packed = _call(transport, _store_of(runs[0].folder), "pack", lines=names)
    with suppress(tarfile.ReadError), tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        for member in (each for each in tar if each.isfile() and each.name in by_path):
            if file := tar.extractfile(member):
                yield by_path[member.name], file.read().partition(b"\n")[2]


def note_removal(transport: Transport, folder: str, command: str, copy: Path | None) -> None:
    """Leave word for other machines of what has removed a run, and of where its `copy` is."""
    text = f"`packjob {command}` on {socket.gethostname()} removed it from the site"
    text += f" on {datetime.now(UTC):%Y-%m-%d}"
    text += f", and that machine has its files in {copy}" if copy else ""
    with suppress(PackjobError):  # a full disk must not keep a run from being removed
        _call_for(transport, folder, "note-removal", text)


def removal_note(transport: Transport, record: RunRecord) -> str | None:
    """Return how a run left its site, if `rm` or `gc` has removed it."""
    if not (transport.login and record.folder):
        return None
    text = _call_for(transport, record.folder, "removal").decode(errors="replace")
    return "".join(filter(str.isprintable, text)) or None


def snapshot_folder(record: RunRecord) -> str:
    """Return the site's folder that has a run's snapshots, named by their hashes."""
    return f"{_store_of(record.folder or '')}/blobs"


def _owner(transport: Transport) -> str | None:
    """A user's name may be an address, so only its hash goes to a store that others can read."""
    return (user := transport.user()) and records.fingerprint(user)


def _header(text: str) -> Header | None:
    with suppress(ValueError, RecursionError, PackjobError):
        header = records.parse(json.loads(text), Header, _RECORD)
        Labels.parse(header.label, header.tags)
        return header
    return None


def _store(transport: Transport) -> str:
    assert transport.store
    return transport.store.folder


def _store_of(folder: str) -> str:
    return posixpath.dirname(posixpath.dirname(folder))


def _call_for(transport: Transport, folder: str, action: str, *words: str) -> bytes:
    return _call(transport, _store_of(folder), action, posixpath.basename(folder), *words)


def _call(transport: Transport, store: str, *words: str, lines: Sequence[str] = ()) -> bytes:
    assert transport.store
    script = process.script(_SCRIPT.read_text(), *words)
    stdin = "".join(f"{line}\n" for line in lines).encode()
    return transport.store.call("run-if-there", store, *script, stdin=[stdin])

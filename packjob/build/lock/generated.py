"""Add to a snapshot what the builds of the project's own packages make from their git version.

The lock cannot hold this, since committing the lock would change it.
"""

import io
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

from packjob import progress
from packjob.agent.protocol import METADATA
from packjob.build.lock import libraries, tools, versioning
from packjob.build.lock.sources import Sources
from packjob.build.lock.versioning import Generated
from packjob.errors import PackjobError
from packjob.pins import EditablePackage
from packjob.spec.paths import is_inside
from packjob.store import snapshot, tars
from packjob.store.cache import Blob, Cache

_MARK = {"comment": "generated"}


def add(code: Blob, environments: Iterable[Sources], cache: Cache) -> Blob:
    """Return the snapshot with the generated files that it lacks."""
    packages = {each.folder: (each, env) for env in environments for each in env.locked.own}
    files = {name: text for pair in packages.values() for name, text in _files(*pair)}
    if not files:
        return code
    with snapshot.writer(packed := io.BytesIO()) as joined:
        snapshot.copy_members(code, cache, joined)
        for name in sorted(files.keys() - joined.getnames()):
            content, member = files[name].encode(errors="surrogateescape"), tarfile.TarInfo(name)
            member.size, member.mtime, member.pax_headers = len(content), tars.MTIME, _MARK
            joined.addfile(member, io.BytesIO(content))
    return cache.add([packed.getvalue()])


def is_generated(member: tarfile.TarInfo) -> bool:
    return _MARK.items() <= member.pax_headers.items()


def _files(package: EditablePackage, sources: Sources) -> Iterator[tuple[str, str]]:
    if not (found := _current(package, sources)):
        return
    folder = package.folder
    place = Path(folder if is_inside(folder) else libraries.place(package.name, folder))
    yield from (((place / name).as_posix(), text) for name, text in found.files.items())
    if found.version != package.version:  # which the image has
        for name, text in package.dist_info(found.version).items():
            yield f"{METADATA}/{name}", text


def _current(package: EditablePackage, sources: Sources) -> Generated | None:
    """Run the package's build backend, unless that was done at this commit."""
    home, cache = (sources.spec.folder / package.folder).resolve(), sources.cache
    if not (key := versioning.key(home)):
        return None
    if found := versioning.load(cache, key):
        return found

    from packjob.build.lock.pypi import editables
    from packjob.build.lock.pypi.cutoff import Cutoff
    from packjob.build.lock.pypi.uv import UvError

    cause = "it needs a network"
    if not sources.offline:
        progress.say(f"Asking the build backend of {package.name} for its version")
        uv = replace(sources.uv, interpreter=tools.python(sources.locked, cache, sources.fetch))
        if day := sources.locked.as_of:
            uv = replace(uv, cutoff=Cutoff(date.fromisoformat(day)))
        try:
            editables.describe(package.folder, uv)
            return versioning.load(cache, key)
        except (UvError, PackjobError) as error:
            cause = str(error).splitlines()[0].strip()
    progress.say(
        f"Warning: the build of {package.name} did not run ({cause}). The job has the locked "
        f"version {package.version}, and no module that the build writes. Make `pip install -e "
        f"{package.folder}` work, and submit again."
    )
    return None

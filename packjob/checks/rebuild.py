"""Build an image again in a separate process, which shares only the pinned archives."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packjob import progress, records
from packjob.build.image import build
from packjob.build.lock import tools
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.sources import Sources
from packjob.errors import PackjobError
from packjob.pins import Environment
from packjob.spec.project import Project
from packjob.store.cache import Cache
from packjob.store.oci import Image

# The rebuild gets the first value of each pair, or the second if this process has the first.
_SETTINGS = {
    "TZ": ("FAR-13:45", "FAR+11"),
    "LC_ALL": ("C", "C.UTF-8"),
    "PYTHONHASHSEED": ("4711", "815"),
}


@dataclass(frozen=True)
class _Request:
    project: str
    locked: Environment
    clock: str | None


@contextmanager
def again(sources: Sources) -> Iterator[tuple[Image, Cache]]:
    """Yield the rebuilt image and its temporary cache."""
    locked, cache = sources.locked, sources.cache
    with cache.workspace() as scratch:
        other = Cache(scratch / "another path")
        _seed(sources, other)
        clock = tools.clock(locked, cache) if locked.builds else None
        request = _Request(str(sources.spec.folder), locked, str(clock) if clock else None)
        records.write(other.root / "request.json", request, 1)
        umask = os.umask(0o077)  # the only way to read it is to set it
        os.umask(umask)
        changed = {
            name: b if os.environ.get(name) == a else a for name, (a, b) in _SETTINGS.items()
        }
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            cwd=other.root,
            env=os.environ | changed,
            umask=0o022 if umask == 0o077 else 0o077,
            stdout=subprocess.PIPE,
            text=True,
        )
        if done.returncode:
            raise PackjobError("not verified: the second build failed, for the cause above.")
        yield Image.load(other, done.stdout.strip()), other


def _seed(sources: Sources, other: Cache) -> None:
    locked, cache = sources.locked, sources.cache
    sources.fetch(packages := locked.all_files + tools.packages(locked, cache))
    base = sources.base()
    (other.root / "blobs").mkdir(parents=True)
    for sha256 in {p.sha256 for p in packages} | {b.sha256 for b in (base.blobs if base else [])}:
        other.path(sha256).symlink_to(cache.path(sha256))
    if (cache.root / tools.SOLVED).exists():
        shutil.copytree(cache.root / tools.SOLVED, other.root / tools.SOLVED)


def _main() -> None:
    request = records.read(Path("request.json"), _Request, 1, "Run the command again.")
    # Every archive is cached, so no dependency file is read.
    spec = EnvironmentSpec(Project.load(Path(request.project)), request.locked.name, None, [], {})
    clock = Path(request.clock) if request.clock else None
    sources = Sources(spec, request.locked, Cache(Path.cwd()), from_scratch=True, clock=clock)
    print(build.assemble(sources).digest)


if __name__ == "__main__":
    try:
        with progress.reporting(progress.StderrReporter()):
            _main()
    except (PackjobError, OSError) as error:
        sys.exit(f"packjob: {error}")

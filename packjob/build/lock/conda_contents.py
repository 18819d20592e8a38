"""Find the Python packages in an environment's conda packages, whose own names differ."""

import re

from packjob.build.archives import conda
from packjob.build.archives.entries import explain_errors
from packjob.build.lock import installed
from packjob.build.lock.sources import Sources
from packjob.pins import Package

# Large packages with no Python in them, which locking need not download.
_NATIVE = re.compile(r"(lib|cuda|cudnn|mkl|nccl|magma|qt|gcc|gxx|sysroot|ffmpeg)(?!.*py)")


def python_packages(sources: Sources) -> tuple[dict[Package, dict[str, str]], set[str]]:
    """Return the versions of the distributions in each conda package, and all top-level modules."""
    locked = sources.locked
    extras = [package for package in locked.of("conda") if package not in locked.interpreter]
    extras = [p for p in extras if "/noarch/" in p.file or not _NATIVE.match(p.filename)]
    sources.fetch(extras)
    found, modules = {}, set[str]()
    for package in extras:
        with explain_errors(package.filename):
            paths = conda.paths(conda.archive_of(sources.cache, package.sha256))
        site = "site-packages" if "/noarch/" in package.file else locked.python.site_packages
        found[package] = installed.versions(paths, site)
        inner = (path.removeprefix(f"{site}/") for path in paths if path.startswith(f"{site}/"))
        modules |= {re.split(r"[/.]", path, maxsplit=1)[0] for path in inner}
    return found, modules

"""Install what a source build can import: its tools, and after them the packages that it uses."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packjob import progress, records
from packjob.build.archives import unpack, wheel
from packjob.build.archives.entries import PREFIX, explain_errors
from packjob.build.lock.base import inspection
from packjob.build.lock.sdists.build_environment import USED, BuildEnvironment
from packjob.build.lock.sources import Sources
from packjob.pins import Build, Package


def of_used(sources: Sources, wheels: Sequence[Package]) -> Path | None:
    """Return a folder with the wheels. It is cached, since several builds may use one torch."""

    def fill(folder: Path) -> None:
        progress.say(f"Unpacking {progress.counted(len(wheels), 'package')} for a source build")
        _unpack(sources, wheels, "/usr/bin/env python", folder)

    key = records.fingerprint([sources.locked.python.minor, wheels])
    return sources.cache.folder("benches", key, fill) if wheels else None


def of_tools(sources: Sources, build: Build, builder: BuildEnvironment, folder: Path) -> str:
    """Make a virtual environment in the build's folder, and return the path of its Python."""
    locked, python, tools = sources.locked, f"{builder.folder}/tools/bin/python", folder / "tools"
    (tools / "bin").mkdir(parents=True)
    _unpack(sources, build.tools, python, tools)
    (tools / "bin/python").symlink_to(builder.python)
    settings = f"home = {builder.python.parent}\n"
    later = [f"{builder.folder}/{USED}/{_site(sources)}"] if build.uses else []
    if locked.uses_system(build):
        settings += "include-system-site-packages = true\n"
        later.append(f"/{PREFIX}/{locked.python.site_packages}")
        if (base := sources.base()) and locked.python.kept:
            found = inspection.of(base, sources.cache).python
            later += [f"/{found.site}"] if found else []
    (tools / "pyvenv.cfg").write_text(settings)
    if later:
        (site := tools / _site(sources)).mkdir(parents=True, exist_ok=True)
        lines = (f"import site; site.addsitedir({path!a})\n" for path in later)
        (site / "packjob.pth").write_text("".join(lines))
    return python


def _site(sources: Sources) -> str:
    return f"lib/python{sources.locked.python.minor}/site-packages"


def _unpack(sources: Sources, wheels: Sequence[Package], runner: str, folder: Path) -> None:
    python = replace(sources.locked.python, site_packages=_site(sources))
    for package in wheels:
        files = wheel.read(sources.cache.path(package.sha256), package, python, runner)
        moved = (replace(file, path=file.path.removeprefix(f"{PREFIX}/")) for file in files)
        with explain_errors(package.filename):
            unpack.write(moved, folder)

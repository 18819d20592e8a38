"""Build wheels from source, with the same result on every machine."""

import json
import shutil
import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packjob import progress, records
from packjob.build.archives import unpack, wheel
from packjob.build.archives.entries import MTIME, PREFIX, explain_errors
from packjob.build.lock.sdists import build_environment
from packjob.build.lock.sdists.source import Source
from packjob.build.lock.sources import Sources
from packjob.errors import PackjobError, check_disk_full
from packjob.pins import Build, Environment, Package, Python
from packjob.store.cache import chunks

_FRONTEND = Path(__file__).with_name("frontend.py")
# A checkout has no tags, so the backends that would ask git are given the version.
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)
_ANOTHER_DATE = {"FAKETIME": "+400d", "NO_FAKE_STAT": "1"}


def key(locked: Environment, package: Package, build: Build) -> str:
    """Return a hash of everything that affects the wheel."""
    system = [locked.base, locked.of("debian", "conda"), locked.debian] if build.compiles else None
    return records.fingerprint([locked.layer_format, locked.python, package, build, system])


def needs(sources: Sources, package: Package, build: Build) -> list[str]:
    """Return the additional tools that the backend requests."""
    with _run_hook("get_requires_for_build_wheel", sources, package, build) as out:
        return list(json.loads((out / "needs.json").read_bytes()))


def built(sources: Sources, package: Package, build: Build) -> Package:
    """Build the wheel unless it is cached, and return it as a package."""
    cache, name = sources.cache, key(sources.locked, package, build)
    known = cache.get_json("wheels", name)
    if not known or not cache.is_intact(known["sha256"]):
        progress.say(f"Building {package.name} {package.version} from source")
        with _run_hook("build_wheel", sources, package, build) as out:
            with _ordered(next(out.glob("*.whl"))).open("rb") as file:
                blob = cache.add(chunks(file))
            cache.put_json("wheels", name, known := {"sha256": blob.sha256})
    return replace(package, file=f"the wheel of {package.name}", sha256=known["sha256"])


@contextmanager
def _run_hook(hook: str, sources: Sources, package: Package, build: Build) -> Iterator[Path]:
    """Call a backend hook, and yield the folder with its result."""
    cache, locked = sources.cache, sources.locked
    sources.fetch([package, *build.tools])
    with cache.workspace() as folder:
        builder = build_environment.choose(sources, build, folder)
        source = Source.unpack(cache, package, build.subdirectory, folder / "source")
        for name in ("out", "home", "tmp", "tools"):
            (folder / name).mkdir()
        python = f"{builder.folder}/tools/bin/python"
        for tool in build.tools:
            files = wheel.read(cache.path(tool.sha256), tool, _plain(locked), python)
            moved = (replace(file, path=file.path.removeprefix(f"{PREFIX}/")) for file in files)
            with explain_errors(tool.filename):
                unpack.write(moved, folder / "tools")
        (folder / "tools/bin").mkdir(exist_ok=True)
        (folder / "tools/bin/python").symlink_to(builder.python)
        (folder / "tools/pyvenv.cfg").write_text(f"home = {builder.python.parent}\n")

        env = builder.env | {
            "PATH": f"{builder.folder}/tools/bin:{builder.env['PATH']}",
            "HOME": f"{builder.folder}/home",
            "TMPDIR": f"{builder.folder}/tmp",
            "SOURCE_DATE_EPOCH": str(MTIME),
            "TZ": "UTC",
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if sources.clock:
            shutil.copyfile(sources.clock, folder / "clock.so")
            env |= _ANOTHER_DATE | {"LD_PRELOAD": f"{builder.folder}/clock.so"}
        if package.source == "git":
            env |= dict.fromkeys(_VERSION_VARIABLES, package.version)
        command = [
            python,
            "-c",
            _FRONTEND.read_text(),
            hook,
            f"{builder.folder}/out",
            *source.backend,
        ]
        done = subprocess.run(
            builder.wrap(source.home.relative_to(folder), command),
            cwd=source.home,
            env=env,
            umask=0o022,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if done.returncode or not any((folder / "out").iterdir()):
            raise _failure(package, done.stdout.decode(errors="replace"))
        yield folder / "out"


def _plain(locked: Environment) -> Python:
    return replace(locked.python, site_packages=f"lib/python{locked.python.minor}/site-packages")


def _failure(package: Package, log: str) -> PackjobError:
    check_disk_full(log)
    end = "".join(f"\n  {line}" for line in log.strip().splitlines()[-25:])
    return PackjobError(
        f"{package.name} {package.version} failed to build from source:{end}\n"
        "Pin a version that has a wheel, or add what it lacks to environment.system (libraries) "
        "or environment.build_tools (Python packages). A build has no network."
    )


def _ordered(path: Path) -> Path:
    """Repack a wheel sorted and uncompressed, so that the host's zlib cannot affect a layer."""
    plain = path.with_name("ordered")
    with zipfile.ZipFile(path) as made, zipfile.ZipFile(plain, "w") as ordered:
        for info in sorted(made.infolist(), key=lambda info: info.filename):
            member = zipfile.ZipInfo(info.filename)
            member.external_attr = info.external_attr
            with made.open(info) as source, ordered.open(member, "w", force_zip64=True) as target:
                is_record = info.filename.endswith(".dist-info/RECORD")
                target.writelines(sorted(source) if is_record else chunks(source))
    return plain

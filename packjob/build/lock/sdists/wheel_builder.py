"""Build wheels from source, with the same result on every machine."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

from packjob import progress, records
from packjob.build.lock.sdists import hooks
from packjob.build.lock.sources import Sources
from packjob.pins import Build, Environment, Package
from packjob.store.cache import chunks


def key(locked: Environment, package: Package, build: Build) -> str:
    """Return a hash of everything that affects the wheel."""
    sees_system = build.compiles or locked.uses_system(build)
    system = [locked.base, locked.of("debian", "conda"), locked.debian] if sees_system else None
    used = [key(locked, p, b) if (b := locked.build_of(p)) else p for p in locked.used_by(build)]
    return records.fingerprint([locked.layer_format, locked.python, package, build, system, used])


def needs(sources: Sources, package: Package, build: Build) -> list[str]:
    """Return the additional tools that the backend requests."""
    used = _used(sources, build)
    with hooks.run("get_requires_for_build_wheel", sources, package, build, used) as out:
        return list(json.loads((out / "needs.json").read_bytes()))


def built(sources: Sources, package: Package, build: Build) -> Package:
    """Build the wheel unless it is cached, and return it as a package."""
    cache, name = sources.cache, key(sources.locked, package, build)
    known = cache.get_json("wheels", name)
    if not known or not cache.is_intact(known["sha256"]):
        used = _used(sources, build)
        progress.say(f"Building {package.name} {package.version} from source")
        with hooks.run("build_wheel", sources, package, build, used) as out:
            with _ordered(next(out.glob("*.whl"))).open("rb") as file:
                blob = cache.add(chunks(file))
            cache.put_json("wheels", name, known := {"sha256": blob.sha256})
    return replace(package, file=f"the wheel of {package.name}", sha256=known["sha256"])


def _used(sources: Sources, build: Build) -> list[Package]:
    """Return the wheels of the environment's packages that the build can import."""
    locked, tools = sources.locked, {tool.name for tool in build.tools}
    sources.fetch(used := [each for each in locked.used_by(build) if each.name not in tools])
    return [built(sources, p, b) if (b := locked.build_of(p)) else p for p in used]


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

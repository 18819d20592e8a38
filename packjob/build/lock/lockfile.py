"""packjob.lock, kept in step with the project."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packjob import progress, records
from packjob.build.lock import environment_spec, local
from packjob.build.lock.environment_spec import EnvironmentSpec, Inputs
from packjob.build.lock.files import formats
from packjob.errors import InputError, PackjobError
from packjob.pins import LOCK_FILE, Environment, Lock
from packjob.platforms import PLATFORMS
from packjob.spec.paths import is_inside
from packjob.spec.tables.environments import DEFAULT
from packjob.store.cache import Cache
from packjob.store.oci import Image

FILE = LOCK_FILE
VERSION = 1


def current(asked: EnvironmentSpec, platform: str, cache: Cache) -> Environment:
    """The locked environment, which must be what the project asks for now."""
    locked = _entry(asked, platform)
    if locked is None:
        cause = f"has no {asked.name} environment for {platform}"
        cause = cause if (asked.folder / FILE).exists() else "is missing"
        raise PackjobError(
            f"{FILE} {cause}. Run `packjob lock --platform {platform}` and commit it."
        )
    if locked.inputs_sha256 != records.fingerprint(now := _inputs(asked, locked, cache)):
        changes = environment_spec.changes(locked.inputs, now) or [
            "its checksum does not fit the files"
        ]
        listing = "".join(f"\n  {change}" for change in changes)
        raise PackjobError(
            f"{FILE} is stale{_naming(asked, 'for')}:{listing}\nRun `packjob lock` and commit it."
        )
    return locked


def ensure(
    asked: EnvironmentSpec, platform: str, cache: Cache, upgrade: bool = False
) -> Environment:
    """The locked environment, locked anew if need be. Pins that still fit are kept."""
    locked = None if upgrade else _entry(asked, platform)
    if locked and _is_current(asked, locked, cache):
        return locked

    from packjob.build.lock.resolution import resolve

    keys = asked.keys
    if not (asked.file or keys.base or keys.dockerfile or keys.conda or keys.flake):
        progress.say(
            f"Found no dependency file, so the environment is plain Python. Looked for "
            f"{', '.join(formats.CANDIDATES)} and the script's inline metadata."
        )
    others = f" (not {', '.join(asked.ignored_files)})" if asked.ignored_files else ""
    taken = asked.file or ("the flake" if keys.flake else "Python")
    progress.say(f"Locking {taken}{others}{_naming(asked, 'as')} for {platform}")
    kept = [e for e in read(asked.folder) if (e.name, e.platform) != (asked.name, platform)]
    # A first lock for a platform starts from the versions that another one has.
    sibling = next((e for e in kept if e.name == asked.name and not upgrade), None)
    locked = resolve(asked, platform, locked or sibling, cache)
    inputs = _inputs(asked, locked, cache)
    locked = replace(locked, inputs=inputs, inputs_sha256=records.fingerprint(inputs))
    entries = sorted([*kept, locked], key=lambda entry: (entry.name, entry.platform))
    records.write(asked.folder / FILE, Lock(entries), VERSION)
    progress.say(f"  {_summary(locked)}: wrote {FILE}")
    return locked


def as_nix(locked: Environment, is_asked: bool) -> Environment:
    """What `--nix` makes of an environment. The pins are the same, so the lock stays as it is."""
    return replace(locked, nix=True) if is_asked and not locked.flake else locked


def platforms(asked: Sequence[EnvironmentSpec]) -> list[str]:
    """Those that any of them is locked for, so that a sweep's new environment gets them too."""
    names = {each.name for each in asked}
    return sorted({entry.platform for entry in read(asked[0].folder) if entry.name in names})


def read(folder: Path) -> list[Environment]:
    return read_file(folder / FILE) if (folder / FILE).exists() else []


def read_file(path: Path) -> list[Environment]:
    remedy = "Restore it from version control, or delete it and run `packjob lock`."
    entries = records.read(path, Lock, VERSION, remedy).environments
    for entry in entries:
        if fault := next(_faults(entry), None):
            raise InputError(f"{path.name}: {fault}. {remedy}")
    return entries


def _faults(locked: Environment) -> Iterator[str]:
    """What a hand or a merge may have broken, though each field has the right type."""
    if locked.platform not in PLATFORMS:
        yield f'"{locked.platform}" is not a platform of packjob\'s'
    if not re.match(r"3\.[0-9]{1,2}(\.|$)", locked.python.version):
        yield f'"{locked.python.version}" is not a version of Python'
    if locked.of("debian") and not locked.debian:
        yield f"the {locked.name} environment has Debian's packages, and no `debian`"
    for package in locked.packages:
        if package.source == "nix" or (package.source == "conda" and package.file.count("/") < 2):
            yield f'"{package.file}" is not a file that can be pinned from {package.source}'


def _naming(asked: EnvironmentSpec, preposition: str) -> str:
    return "" if asked.name in (DEFAULT, asked.file) else f" {preposition} {asked.name}"


def _entry(asked: EnvironmentSpec, platform: str) -> Environment | None:
    entries = read(asked.folder)
    return next((e for e in entries if (e.name, e.platform) == (asked.name, platform)), None)


def _inputs(asked: EnvironmentSpec, locked: Environment, cache: Cache) -> Inputs:
    found = asked.inputs | local.statements(asked.folder, locked)
    if asked.keys.flake and locked.flake:
        from packjob.build.lock.nix import flakes

        flake = flakes.pin(
            asked.project, locked.platform, locked.flake, cache, local.asks_git(locked)
        )
        found["the flake"] = [flake.derivation]
    return found


def _is_current(asked: EnvironmentSpec, locked: Environment, cache: Cache) -> bool:
    if locked.base and locked.base.is_built_here and not Image.cached(cache, locked.base.digest):
        progress.say(f"The image that {locked.base.name} gave is not on this machine.")
        return False
    return locked.inputs_sha256 == records.fingerprint(_inputs(asked, locked, cache))


def _summary(locked: Environment) -> str:
    python = locked.python
    parts = [f"the base's Python {python.minor}" if python.kept else f"Python {python.version}"]
    if extra := len(locked.of("conda")) - len(locked.interpreter):
        parts.append(progress.counted(extra, "conda package"))
    parts.append(progress.counted(len(locked.distributions) - len(locked.builds), "wheel"))
    if locked.builds:
        parts.append(f"{', '.join(build.package for build in locked.builds)} from source")
    parts += [
        f"{own.name} from {'the project' if is_inside(own.folder) else own.folder}"
        for own in locked.own
    ]
    parts += [f"Debian {locked.debian.suite}"] if locked.debian else []
    parts += [f"the flake's {locked.flake.attribute}"] if locked.flake else []
    return ", ".join(parts + ([f"on {locked.base.name}"] if locked.base else []))

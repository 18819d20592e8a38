"""Read packjob.lock, and keep it up to date with the project."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import progress, records
from packjob.build.lock import environment_spec, local
from packjob.build.lock.environment_spec import EnvironmentSpec, Inputs
from packjob.errors import InputError, PackjobError, SourceBuildError
from packjob.pins import LOCK_FILE, Environment, Lock, PinnedInput
from packjob.platforms import PLATFORMS
from packjob.spec import hub_paths, paths
from packjob.spec.paths import is_inside
from packjob.spec.tables.environments import DEFAULT
from packjob.store.cache import Cache
from packjob.store.oci import Image

if TYPE_CHECKING:
    from packjob.build.lock.choices import Choices

FILE = LOCK_FILE
VERSION = 1


def current(spec: EnvironmentSpec, platform: str, cache: Cache) -> Environment:
    """Return the locked environment. Raise an error if it is missing or stale."""
    locked = entry(spec, platform)
    if locked is None:
        cause = f"has no {spec.name} environment for {platform}"
        cause = cause if (spec.folder / FILE).exists() else "is missing"
        raise PackjobError(
            f"{FILE} {cause}. Run `packjob lock --platform {platform}` and commit it."
        )
    if locked.inputs_sha256 != records.fingerprint(now := _inputs(spec, locked, cache)):
        changes = environment_spec.changes(locked.inputs, now) or [
            "its checksum does not fit the files"
        ]
        listing = "".join(f"\n  {change}" for change in changes)
        raise PackjobError(
            f"{FILE} is stale{_naming(spec, 'for')}:{listing}\nRun `packjob lock` and commit it."
        )
    return locked


def ensure(
    spec: EnvironmentSpec, platform: str, cache: Cache, upgrade: bool = False
) -> Environment:
    """Return the locked environment, locking again if it is stale. Pins that still fit are kept."""
    locked = None if upgrade else entry(spec, platform)
    if locked and _is_current(spec, locked, cache):
        return locked

    from packjob.build.lock import choices

    keys = spec.keys
    if not (spec.file or keys.base or keys.dockerfile or keys.conda or keys.flake):
        progress.say(
            "Found no dependency file, such as requirements.txt, environment.yml or "
            "pyproject.toml, so only the job's imports say what it needs."
        )
    others = f" (not {', '.join(spec.ignored_files)})" if spec.ignored_files else ""
    source = spec.file or ("the flake" if keys.flake else "Python")
    progress.say(f"Locking {source}{others}{_naming(spec, 'as')} for {platform}")
    # A first lock for a platform starts from the versions that another one has.
    siblings = (e for e in read(spec.folder) if e.name == spec.name and not upgrade)
    candidates = (spec.starts_from, locked, *siblings)
    earlier = next((e for e in candidates if e and choices.can_keep(spec, e)), None)
    locked = draft(spec, platform, earlier, choices.of(spec, earlier, upgrade), cache)
    save(spec, locked)
    return locked


def draft(
    spec: EnvironmentSpec,
    platform: str,
    earlier: Environment | None,
    choices: "Choices",
    cache: Cache,
) -> Environment:
    """Resolve an environment, without writing the lock."""
    from packjob.build.lock import unbuildable
    from packjob.build.lock.resolution import resolve

    try:
        locked = resolve(spec, platform, earlier, choices, cache)
    except SourceBuildError as error:
        return draft(spec, platform, earlier, unbuildable.without(error, spec, choices), cache)
    inputs = _inputs(spec, locked, cache)
    return replace(locked, inputs=inputs, inputs_sha256=records.fingerprint(inputs))


def save(spec: EnvironmentSpec, locked: Environment) -> None:
    lock = read_whole(spec.folder)
    kept = [e for e in lock.environments if (e.name, e.platform) != (locked.name, locked.platform)]
    entries = sorted([*kept, locked], key=lambda entry: (entry.name, entry.platform))
    records.write(spec.folder / FILE, Lock(entries, lock.inputs), VERSION)
    progress.say(f"  {_summary(locked)}: wrote {FILE}")


def save_inputs(folder: Path, inputs: list[PinnedInput]) -> None:
    records.write(folder / FILE, Lock(read(folder), inputs), VERSION)
    progress.say(f"  {progress.counted(len(inputs), 'input')}: wrote {FILE}")


def as_nix(locked: Environment, has_flag: bool) -> Environment:
    """Apply `--nix` to an environment. The pins are the same, so the lock does not change."""
    return replace(locked, nix=True) if has_flag and not locked.flake else locked


def platforms(specs: Sequence[EnvironmentSpec]) -> list[str]:
    """Return the platforms that any of the specs is locked for, so that new ones get them too."""
    names = {each.name for each in specs}
    return sorted({entry.platform for entry in read(specs[0].folder) if entry.name in names})


def read(folder: Path) -> list[Environment]:
    return read_whole(folder).environments


def read_inputs(folder: Path) -> list[PinnedInput]:
    return read_whole(folder).inputs


def read_whole(folder: Path) -> Lock:
    return read_file(folder / FILE) if (folder / FILE).exists() else Lock([])


def read_file(path: Path) -> Lock:
    remedy = "Restore it from version control, or delete it and run `packjob lock`."
    lock = records.read(path, Lock, VERSION, remedy)
    for entry in lock.environments:
        if error := next(_errors(entry), None):
            raise InputError(f"{path.name}: {error}. {remedy}")
    for pinned in (pinned for pinned in lock.inputs if not _fits_its_source(pinned)):
        raise InputError(f"{path.name}: the pin of {pinned.source} does not fit it. {remedy}")
    return lock


def _fits_its_source(pinned: PinnedInput) -> bool:
    try:
        on_hub = hub_paths.of(pinned.source)
    except ValueError:
        return False
    if on_hub is None:
        return list(pinned.files) == [paths.place(pinned.source)]
    if hub_paths.is_commit(on_hub.revision) and on_hub.revision != pinned.commit:
        return False
    are_inside = all(is_inside(posixpath.normpath(name)) for name in pinned.files)
    return bool(pinned.files) and are_inside and hub_paths.is_commit(pinned.commit or "")


def _errors(locked: Environment) -> Iterator[str]:
    """Yield errors that types do not catch, such as those from a manual edit or a merge."""
    if locked.platform not in PLATFORMS:
        yield f'"{locked.platform}" is not a platform of packjob\'s'
    if not re.match(r"3\.[0-9]{1,2}(\.|$)", locked.python.version):
        yield f'"{locked.python.version}" is not a version of Python'
    if locked.of("debian") and not locked.debian:
        yield f"the {locked.name} environment has Debian's packages, and no `debian`"
    if locked.as_of and not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])-([0-2]\d|3[01])", locked.as_of):
        yield f'"{locked.as_of}" is not a date'
    for package in locked.packages:
        if package.source == "nix" or (package.source == "conda" and package.file.count("/") < 2):
            yield f'"{package.file}" is not a file that can be pinned from {package.source}'


def _naming(spec: EnvironmentSpec, preposition: str) -> str:
    return "" if spec.name in (DEFAULT, spec.file) else f" {preposition} {spec.name}"


def entry(spec: EnvironmentSpec, platform: str) -> Environment | None:
    entries = read(spec.folder)
    return next((e for e in entries if (e.name, e.platform) == (spec.name, platform)), None)


def _inputs(spec: EnvironmentSpec, locked: Environment, cache: Cache) -> Inputs:
    found = spec.inputs
    if spec.has_other_name and locked.layer_format == 1:  # that lock was made without the file
        found = {name: found[name] for name in found if name.startswith(("environment.", "."))}
        found.pop(spec.file or "", None)
    found |= local.statements(spec.folder, locked)
    if spec.keys.flake and locked.flake:
        from packjob.build.lock.nix import flakes

        flake = flakes.pin(
            spec.project, locked.platform, locked.flake, cache, local.asks_git(locked)
        )
        found["the flake"] = [flake.derivation]
    return found


def _is_current(spec: EnvironmentSpec, locked: Environment, cache: Cache) -> bool:
    if locked.base and locked.base.is_built_here and not Image.cached(cache, locked.base.digest):
        progress.say(f"The image that {locked.base.name} gave is not on this machine.")
        return False
    return locked.inputs_sha256 == records.fingerprint(_inputs(spec, locked, cache))


def _summary(locked: Environment) -> str:
    python = locked.python
    parts = [f"the base's Python {python.minor}" if python.kept else f"Python {python.version}"]
    if extra := len(locked.of("conda")) - len(locked.interpreter):
        parts.append(progress.counted(extra, "conda package"))
    parts.append(progress.counted(len(locked.distributions) - len(locked.builds), "wheel"))
    if locked.builds:
        parts.append(f"{', '.join(build.package for build in locked.builds)} from source")
    parts += [
        f"{editable.name} from {'the project' if is_inside(editable.folder) else editable.folder}"
        for editable in locked.own
    ]
    parts += [f"Debian {locked.debian.suite}"] if locked.debian else []
    parts += [f"the flake's {locked.flake.attribute}"] if locked.flake else []
    return ", ".join(parts + ([f"on {locked.base.name}"] if locked.base else []))

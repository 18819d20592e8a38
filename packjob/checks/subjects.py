"""Load a run, a lock or an image as values that `diff` can compare."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from packjob.build.archives import entries, overlay, sdist
from packjob.build.image import archive, code, labels
from packjob.build.lock import lockfile
from packjob.checks.files import Listing
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.runs import code_versions, folder, snapshots
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.spec.backend_config import BackendOptions
from packjob.spec.tables.environments import DEFAULT
from packjob.spec.units import Role, Unit
from packjob.store.cache import Cache
from packjob.store.oci import Image

Facts = dict[str, str]


@dataclass(frozen=True)
class Part:
    sections: dict[str, Facts]
    image: Image | None = None


@dataclass(frozen=True)
class Subject:
    kind: Literal["run", "lock", "image"]
    environments: dict[str, Part]  # by name
    units: dict[str, Part] = field(default_factory=dict)
    of_units: dict[str, Part] = field(default_factory=dict)  # each unit's environment
    has_mixed_code: bool = False  # if so, `environments` has only the newest of each name
    folder: Path | None = None  # a run's

    @property
    def sections(self) -> list[str]:
        parts = [*self.environments.values(), *self.units.values()]
        return list(dict.fromkeys(section for part in parts for section in part.sections))


def find(project: Path, name: str, platform: str, cache: Cache) -> Subject:
    """Load a run, lock or image. `platform` chooses if a lock or a registry has several."""
    path = project / name
    path = path if path.is_file() else folder.labelled(project).get(name, path)
    if (path / RunLayout.RECORD).is_file() or (path.name == RunLayout.RECORD and path.is_file()):
        return _run(path if path.is_dir() else path.parent, cache)
    if path.suffix == ".tar" and path.is_file():
        return _image(archive.load(cache, path), cache)
    if path.exists() and (not path.is_dir() or (path / lockfile.FILE).exists()):
        return _lock(path / lockfile.FILE if path.is_dir() else path, platform)
    if re.fullmatch(r"sha256:[0-9a-f]{64}", name):
        if image := Image.cached(cache, name):
            return _image(image, cache)
        raise InputError(f"the cache has no image {name}. Name it in a registry, as REPO@DIGEST.")
    if re.fullmatch(r"[^/]+/.*[:@][^/]+", name):
        from packjob.store.registry.pull import pull
        from packjob.store.registry.reference import Reference

        return _image(pull(cache, Reference.parse_source(name, "diff"), platform), cache)
    if path.suffix or path.is_dir():
        raise InputError(
            f"{name} is not a lock, image or run. Name a lock file, an X.tar, REPO:TAG or a run."
        )
    return _run(folder.find(project, name), cache)


def _lock(path: Path, platform: str) -> Subject:
    lock = lockfile.read_file(path)
    if not (locked := lock.environments):
        raise InputError(f"{path}: it has no environment. Run `packjob lock`.")
    chosen = [entry for entry in locked if entry.platform == platform] or locked
    chosen.sort(key=lambda entry: entry.name != DEFAULT)
    pins = {each.source: each.commit or min(each.files.values()) for each in lock.inputs}
    return Subject("lock", {it.name: Part(pinned(it) | {"pinned inputs": pins}) for it in chosen})


def _run(run: Path, cache: Cache) -> Subject:
    subject = of_record(folder.read_record(run), partial(snapshots.path, run), cache)
    return replace(subject, folder=run)


def of_record(record: RunRecord, locate: Callable[[str], Path], cache: Cache) -> Subject:
    """`locate` finds a snapshot by its hash."""
    environments, units, of_units = dict[str, Part](), dict[str, Part](), dict[str, Part]()
    for part in (parts := code_versions.split(record)).values():
        own, job = _environments(part, locate(part.snapshot), cache), _job(part)
        environments |= {part.locks[index].name: each for index, each in own.items()}
        of_units |= {unit.name: own[unit.lock] for unit in part.units}
        units |= {unit.name: _unit(unit, job) for unit in part.plan.units}
    units = {unit.name: units[unit.name] for unit in record.units}
    return Subject("run", environments, units, of_units, len(parts) > 1)


def _job(record: RunRecord) -> dict[str, object]:
    return {
        "git commit": record.git_commit,
        "git tree": {True: "dirty", False: "clean", None: None}[record.git_dirty],
        "site": record.site,
        "scheduler": record.scheduler,
        "runtime": record.runtime,
        "mounts": ", ".join(map(str, record.plan.mounts)),
        "account": record.plan.account,
    }


def _environments(record: RunRecord, snapshot: Path, cache: Cache) -> dict[int, Part]:
    """Return those of units that have one snapshot, by the indexes of their locks."""
    inputs = record.inputs | next((attempt.inputs for attempt in record.units[0].attempts), {})
    with entries.explain_errors(str(snapshot), "Compare another run."):
        listing = Listing().add(sdist.read(snapshot))
    sent = {
        "code": _code(listing, ""),
        "inputs": {path: blob.sha256 for path, blob in inputs.items()},
    }
    return {
        index: Part(
            pinned(record.locks[index]) | {"image": {"digest": digest}} | sent,
            Image.cached(cache, digest),
        )
        for index, digest in {unit.lock: unit.image for unit in record.units}.items()
    }


def _unit(unit: Unit, shared: Mapping[str, object]) -> Part:
    variables, resources = unit.env | unit.vars, _resources(unit)
    job = {
        "command": None if unit.roles else shlex.join(unit.command),
    }
    for role in unit.roles:
        variables |= {f"{role.name}.{name}": value for name, value in role.env.items()}
        resources |= {f"{role.name}.{key}": value for key, value in _resources(role).items()}
        resources[f"{role.name}.replicas"] = str(role.replicas)
        job[f"{role.name}.command"] = shlex.join(role.command)
    for options in unit.options.values():
        job |= options.summary() if isinstance(options, BackendOptions) else {}
    facts = _non_empty({**shared, **job})
    return Part({"variables": variables, "resources": resources, "job": facts})


def _resources(part: Unit | Role) -> Facts:
    return {key: str(value) for key, value in vars(part.resources).items() if value is not None}


def _image(image: Image, cache: Cache) -> Subject:
    sections = {"image": {"digest": image.digest}, "image variables": image.env(cache)}
    if (rows := labels.packages(image, cache)) is not None:
        sections["packages"] = _packages(rows)
        sections["closure"] = _packages(labels.rows(labels.closure(image, cache)))
        if (top := image.as_layers(cache)[-1]).title == code.TITLE:
            listing = Listing().add(overlay.read(cache.path(top.blob.sha256)))
            sections["code"] = _code(listing, f"{code.FOLDER}/")
    return Subject("image", {"": Part(sections, image)})


def pinned(locked: Environment) -> dict[str, Facts]:
    environment = {
        "platform": locked.platform,
        "base": locked.base and f"{locked.base.name} ({locked.base.digest})",
        "flake": locked.flake and locked.flake.derivation,
        "nix": locked.nix,
        "cuda": locked.cuda,
        **{f"variable {name}": value for name, value in locked.variables.items()},
        **{f"own package {own.name}": own.version for own in locked.own},
    }
    tools = {
        f"{tool.name} for {b.package}": tool.version for b in locked.builds for tool in b.tools
    }
    return {
        "environment": _non_empty(environment),
        "packages": _packages(labels.locked_rows(locked)),
        "build tools": tools,
    }


def _packages(rows: list[list[str]]) -> Facts:
    return {f"{name} ({source})": f"{version} #{sha256}" for source, name, version, sha256 in rows}


def _code(listing: Listing, top: str) -> Facts:
    return {
        path.removeprefix(top): f"{item.content} executable" if item.mode & 0o100 else item.content
        for path, item in listing.items.items()
        if item.type != "folder"
    }


def _non_empty(facts: Mapping[str, object]) -> Facts:
    return {name: str(value) for name, value in facts.items() if value}

"""Load a run, a lock or an image as values that `diff` can compare."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from packjob.build.archives import entries, overlay, sdist
from packjob.build.image import archive, code, labels
from packjob.build.lock import lockfile
from packjob.checks.files import Listing
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.runs import folder
from packjob.runs.layout import RunLayout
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
    record = folder.read_record(run)
    job = {
        "git commit": record.git_commit,
        "git tree": {True: "dirty", False: "clean", None: None}[record.git_dirty],
        "site": record.site,
        "scheduler": record.scheduler,
        "runtime": record.runtime,
        "mounts": ", ".join(map(str, record.plan.mounts)),
        "account": record.plan.account,
    }
    inputs = record.inputs | next((attempt.inputs for attempt in record.units[0].attempts), {})
    with entries.explain_errors(str(snapshot := run / RunLayout.CODE), "Compare another run."):
        listing = Listing().add(sdist.read(snapshot))
    sent = {
        "code": _code(listing, ""),
        "inputs": {path: blob.sha256 for path, blob in inputs.items()},
    }
    environments = {}
    for index, digest in {unit.lock: unit.image for unit in record.units}.items():
        sections = pinned(locked := record.locks[index]) | {"image": {"digest": digest}} | sent
        environments[locked.name] = Part(sections, Image.cached(cache, digest))
    return Subject("run", environments, {u.name: _unit(u, job) for u in record.plan.units})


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

"""Build a project's images, and save or push them."""

from dataclasses import dataclass
from pathlib import Path

from packjob import folders, progress
from packjob.agent.gpus import Fit
from packjob.api.environments import DEFAULTS, EnvironmentOptions, Environments
from packjob.build.image import archive, checked
from packjob.build.image.build import build as build_image
from packjob.build.lock import cuda, local, lockfile
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.inputs import pinning
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.spec import resources
from packjob.store.cache import Cache
from packjob.store.oci import Image
from packjob.store.registry.reference import Reference, component
from packjob.submission import gpu_warnings


@dataclass(frozen=True)
class BuiltImage:
    environment: str
    digest: str
    size: int  # in bytes, compressed
    content: str  # the digest of the config, which does not depend on the compressor
    platform: str
    gpu: Fit | None
    pushed: str | None  # REPOSITORY@DIGEST


def build(
    project: Path,
    options: EnvironmentOptions = DEFAULTS,
    *,
    output: Path | None = None,
    push: str | None = None,
    locked: bool = False,
    offline: bool = False,
    with_code: bool = False,
    nix: bool = False,
) -> list[BuiltImage]:
    """Build the image of each environment. A stale lock is updated, unless `locked` or `offline`.

    `output` is a .tar or .sif file to write, and `push` a REPOSITORY[:TAG].
    """
    if push and offline:
        raise InputError("--push needs the network, which --offline forbids. Give one of them.")
    repository = Reference.parse(push, "--push") if push else None
    if output:
        archive.check_destination(output)
    chosen, cache = Environments.load(project, options), Cache(folders.cache())
    if output or with_code or (repository and repository.tag):
        chosen.require_one("-o" if output else "--with-code" if with_code else "--push with a tag")
    platform, built = options.resolve_platform(), []
    get_lock = lockfile.current if locked or offline else lockfile.ensure
    with cache.in_use():
        if locked or offline:
            pinning.check(chosen.project.folder, chosen.inputs)
        else:
            pinning.ensure(chosen.project.folder, chosen.inputs, cache)
        for spec in chosen.specs:
            pins = get_lock(spec, platform, cache)
            if not offline:
                pins = checked.lock(spec, pins, cache, nix=nix, may_change=not locked)
            pins = lockfile.as_nix(pins, nix)
            if with_code or repository:
                _check_shareable(spec, pins, cache)
            image = build_image(spec, pins, cache, offline)
            if with_code:
                image = _with_code(image, Sources(spec, pins, cache, offline), chosen)
            _report(image, pins, chosen, cache)
            if output:
                _save(image, chosen.project.name, output, cache)
            built.append(
                BuiltImage(
                    environment=spec.name,
                    digest=image.digest,
                    size=image.size,
                    content=image.config.digest,
                    platform=pins.platform,
                    gpu=cuda.fit(pins),
                    pushed=_push(image, repository, cache) if repository else None,
                )
            )
    return built


def _check_shareable(spec: EnvironmentSpec, locked: Environment, cache: Cache) -> None:
    from packjob.build.lock.base import dockerfile

    local.check_shareable("the image", spec.folder, locked, cache)
    if spec.keys.dockerfile:
        dockerfile.check_shareable(spec.project, cache)


def _with_code(image: Image, sources: Sources, chosen: Environments) -> Image:
    from packjob.build.image import code
    from packjob.build.lock import generated, libraries
    from packjob.store import leaks, snapshot

    planned, locked, cache = chosen.plan(), sources.locked, sources.cache
    unit, *others = planned.units
    if unit.roles or planned.steps:
        key = "steps" if planned.steps else "roles"
        raise InputError(
            f"{chosen.project.document.place(key)}: `docker run` starts one command, "
            f"so it cannot start {key}. Leave out --with-code."
        )
    if others:
        progress.say(f"The image starts the unit {unit.name}. Choose another with --var K=V.")
    folder = chosen.project.folder
    taken = snapshot.take(cache, folder, planned.inputs)
    packed = libraries.add(taken, folder, planned.inputs, [locked], cache).code
    packed = generated.add(packed, [sources], cache)
    leaks.refuse("the image", leaks.in_code(cache.path(packed.sha256)), leaks.REMEDY)
    leaks.refuse("the image", leaks.in_units([unit]), leaks.UNIT_REMEDY)
    return code.add(image, packed, unit, cache)


def _save(image: Image, name: str, output: Path, cache: Cache) -> None:
    if output.suffix == ".sif":
        from packjob.build.image import sif

        sif.save(cache, image, output)
    else:
        archive.save(cache, image, f"{component(name)}:{image.tag}", output)


def _push(image: Image, repository: Reference, cache: Cache) -> str:
    from packjob.store.registry.push import push

    return push(cache, image, repository)


def _report(image: Image, locked: Environment, chosen: Environments, cache: Cache) -> None:
    layers = progress.counted(len(image.layers), "layer")
    which = f" of {locked.name}" if len(chosen.specs) > 1 else ""
    progress.say(
        f"The image{which} is for {locked.platform}: {layers}, {progress.size(image.size)}"
    )
    if fit := cuda.fit(locked):
        progress.say(f"It has {fit}")
    # If packjob.yaml does not mention GPUs, a flag may still ask for them at submission.
    if (request := chosen.project.file.resources).gpus is not None and (
        warning := gpu_warnings.on_gpus(resources.merge(request), locked, cache)
    ):
        progress.say(warning)

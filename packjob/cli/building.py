"""build."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import environments
from packjob.cli.environments import Choice
from packjob.cli.options import AsNix, Json, Platform, SiteName, Sweeps, Vars, platform_of
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.build.lock.environment_spec import EnvironmentSpec
    from packjob.pins import Environment
    from packjob.store.cache import Cache
    from packjob.store.oci import Image

app = typer.Typer()


@app.command()
def build(
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help="X.tar for Docker, or X.sif for Apptainer."
        ),
    ] = None,
    push: Annotated[
        str | None, typer.Option(metavar="REPO[:TAG]", help="Send it to a registry.")
    ] = None,
    locked: Annotated[bool, typer.Option("--locked", help="Fail if the lock is stale.")] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use only the lock and the cache.")
    ] = False,
    with_code: Annotated[
        bool, typer.Option("--with-code", help="Add the code, so that `docker run` runs the job.")
    ] = False,
    nix: AsNix = False,
    platform: Platform = None,
    site: SiteName = None,
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
    json: Json = False,
) -> None:
    """Lock if need be, and build the image of each environment.

    Example: packjob build -o image.sif
    """
    from packjob.build.image import archive
    from packjob.build.image.build import build as build_image
    from packjob.build.lock import lockfile
    from packjob.store.cache import Cache
    from packjob.store.registry.reference import Reference

    if push and offline:
        raise InputError("--push needs the network, which --offline forbids. Give one of them.")
    repository = Reference.parse(push, "--push") if push else None
    if output:
        archive.check_destination(output)
    choice, cache = Choice.of(var, sweep, environment), Cache(folders.cache())
    if output or with_code or (repository and repository.tag):
        choice.only("-o" if output else "--with-code" if with_code else "--push with a tag")
    platform, reports = platform_of(platform, site), {}
    lock_of = lockfile.current if locked or offline else lockfile.ensure
    with cache.in_use():
        for asked in choice.wishes:
            pins = lockfile.as_nix(lock_of(asked, platform, cache), nix)
            if with_code or repository:
                _check_shareable(asked, pins, cache)
            image = build_image(asked, pins, cache, offline)
            image = _with_code(image, pins, choice, cache) if with_code else image
            report = reports[asked.name] = _report(image, pins, choice, cache)
            if output:
                _save(image, choice.project.name, output, cache)
            if repository:
                from packjob.store.registry.push import push as push_image

                report["pushed"] = push_image(cache, image, repository)
    images = [{"environment": name, **report} for name, report in reports.items()]
    if json:
        first = reports[choice.wishes[0].name]
        print(records.dumps(first | {"images": images} if images[1:] else first), end="")
    else:
        print(*(report.get("pushed", report["digest"]) for report in images), sep="\n")


def _check_shareable(asked: "EnvironmentSpec", locked: "Environment", cache: "Cache") -> None:
    from packjob.build.lock import local
    from packjob.build.lock.base import dockerfile

    local.check_shareable("the image", asked.folder, locked, cache)
    if asked.keys.dockerfile:
        dockerfile.check_shareable(asked.project, cache)


def _with_code(image: "Image", locked: "Environment", choice: Choice, cache: "Cache") -> "Image":
    from packjob.build.image import code
    from packjob.build.lock import libraries
    from packjob.spec.flags import Flags
    from packjob.store import leaks, snapshot

    planned = choice.plan(Flags.parse({}))
    unit, *others = planned.units
    if unit.roles:
        raise InputError(
            f"{choice.project.document.place('roles')}: `docker run` starts one command, "
            "so it cannot start roles. Leave out --with-code."
        )
    if others:
        progress.say(f"The image starts the unit {unit.name}. Choose another with --var K=V.")
    folder = choice.project.folder
    own = snapshot.take(cache, folder, planned.inputs)
    frozen = libraries.add(own, folder, planned.inputs, [locked], cache).code
    leaks.refuse("the image", leaks.in_code(cache.path(frozen.sha256)), leaks.REMEDY)
    leaks.refuse("the image", leaks.in_units([unit]), leaks.UNIT_REMEDY)
    return code.add(image, frozen, unit, cache)


def _save(image: "Image", name: str, output: Path, cache: "Cache") -> None:
    from packjob.build.image import archive
    from packjob.store.registry.reference import component

    if output.suffix == ".sif":
        from packjob.build.image import sif

        sif.save(cache, image, output)
    else:
        archive.save(cache, image, f"{component(name)}:{image.tag}", output)


def _report(
    image: "Image", locked: "Environment", choice: Choice, cache: "Cache"
) -> dict[str, object]:
    from packjob.build.lock import cuda
    from packjob.spec import resources
    from packjob.submit import gpu_warnings

    layers = progress.counted(len(image.layers), "layer")
    which = f" of {locked.name}" if len(choice.wishes) > 1 else ""
    progress.say(
        f"The image{which} is for {locked.platform}: {layers}, {progress.size(image.size)}"
    )
    if fit := cuda.fit(locked):
        progress.say(f"It has {fit}")
    # Left out of packjob.yaml, the GPUs may yet be asked for by a flag.
    if (request := choice.project.file.resources).gpus is not None and (
        warning := gpu_warnings.on_gpus(resources.settle(request), locked, cache)
    ):
        progress.say(warning)
    return {
        "digest": image.digest,
        "size": image.size,
        "content": image.config.digest,
        "platform": locked.platform,
        "gpu": fit,
    }

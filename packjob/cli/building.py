"""init, lock, build and gc."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli.options import AsNix, Json, Platform, SiteName, platform_of
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.pins import Environment
    from packjob.spec.project import Project
    from packjob.store.cache import Cache
    from packjob.store.oci import Image

app = typer.Typer()


@app.command()
def init(
    ci: Annotated[bool, typer.Option("--ci", help="Also write a GitHub workflow.")] = False,
) -> None:
    """Write a commented packjob.yaml from what the folder holds.

    Example: packjob init
    """
    from packjob.lock import wishes
    from packjob.spec import starter
    from packjob.spec.project import FILE, Project

    if ci:
        from packjob.checks import workflow

        path = os.path.relpath(workflow.write(Path.cwd()))
        progress.say(f"Wrote {path}. Run `packjob lock`, and commit both files.")
    if Path(FILE).exists():
        if ci:
            return
        raise InputError(f"{FILE} exists already. Edit it, or remove it to start again.")
    project = Project.load(Path.cwd())
    asked = wishes.gather(project)
    starter.write(project, None if asked.file == asked.name else asked.file)
    progress.say(f"Wrote {FILE}. Try it with `packjob run`.")


@app.command()
def lock(
    check: Annotated[bool, typer.Option("--check", help="Only fail if the lock is stale.")] = False,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Drop the existing pins.")] = False,
    platform: Platform = None,
    site: SiteName = None,
) -> None:
    """Pin every file of the environment in packjob.lock, for each platform that it has.

    Example: packjob lock --upgrade
    """
    from packjob.lock import lockfile, wishes
    from packjob.spec.project import Project
    from packjob.store.cache import Cache

    if check and upgrade:
        raise InputError("--check changes nothing, so it cannot --upgrade. Give one of them.")
    asked, cache = wishes.gather(Project.load(Path.cwd())), Cache(folders.cache())
    present = [] if platform or site else lockfile.platforms(asked)
    for each in present or [platform_of(platform, site)]:
        if check:
            lockfile.current(asked, each, cache)
        else:
            with cache.in_use():
                lockfile.ensure(asked, each, cache, upgrade)
    progress.say(f"{lockfile.FILE} is up to date")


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
    json: Json = False,
) -> None:
    """Lock if need be, and build the image.

    Example: packjob build -o image.sif
    """
    from packjob.image import archive
    from packjob.image.build import build as build_image
    from packjob.lock import lockfile, wishes
    from packjob.spec.project import Project
    from packjob.store.cache import Cache
    from packjob.store.reference import Reference, component

    if push and offline:
        raise InputError("--push needs the network, which --offline forbids. Give one of them.")
    repository = Reference.parse(push, "--push") if push else None
    if output:
        archive.check_destination(output)
    project, cache = Project.load(Path.cwd()), Cache(folders.cache())
    asked, platform = wishes.gather(project), platform_of(platform, site)
    with cache.in_use():
        if locked or offline:
            pins = lockfile.current(asked, platform, cache)
        else:
            pins = lockfile.ensure(asked, platform, cache)
        pins = lockfile.as_nix(pins, nix)
        image = build_image(asked, pins, cache, offline)
        image = _with_code(image, project, cache) if with_code else image
        report = _report(image, pins, project, cache)
        if output and output.suffix == ".sif":
            from packjob.image import sif

            sif.save(cache, image, output)
        elif output:
            archive.save(cache, image, f"{component(project.name)}:{image.tag}", output)
        if repository:
            from packjob.store.push import push as push_image

            report["pushed"] = push_image(cache, image, repository)
    print(records.dumps(report) if json else f"{report.get('pushed', image.digest)}\n", end="")


@app.command()
def gc(
    everything: Annotated[
        bool, typer.Option("--all", help="Keep only what runs need, and not projects' images.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would free.")
    ] = False,
    json: Json = False,
) -> None:
    """Remove from the cache what no run and no project's lock needs.

    Example: packjob gc --dry-run
    """
    from packjob.runs.trimming import trim
    from packjob.store.cache import Cache

    freed = trim(Cache(folders.cache()), not everything, dry_run)
    progress.say(f"{'Would free' if dry_run else 'Freed'} {progress.size(freed)}")
    if json:
        print(records.dumps({"freed": freed}), end="")


def _with_code(image: "Image", project: "Project", cache: "Cache") -> "Image":
    from packjob.image import code
    from packjob.spec import plan
    from packjob.spec.site import Site
    from packjob.store import snapshot

    planned = plan.make(project, Site(), plan.Flags.parse({}))
    frozen = snapshot.code(cache, project.folder, planned.inputs)
    return code.add(image, frozen, planned.units[0], cache)


def _report(
    image: "Image", locked: "Environment", project: "Project", cache: "Cache"
) -> dict[str, object]:
    from packjob.lock import cuda
    from packjob.runs import advice
    from packjob.spec import resources

    layers = progress.counted(len(image.layers), "layer")
    progress.say(f"The image is for {locked.platform}: {layers}, {progress.size(image.size)}")
    if fit := cuda.fit(locked):
        progress.say(f"It has {fit}")
    # Left out of packjob.yaml, the GPUs may yet be asked for by a flag.
    if (request := project.file.resources).gpus is not None and (
        warning := advice.on_gpus(resources.settle(request), locked, cache)
    ):
        progress.say(warning)
    return {
        "digest": image.digest,
        "size": image.size,
        "content": image.config.digest,
        "platform": locked.platform,
        "gpu": fit,
    }

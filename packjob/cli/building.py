"""init, lock and build."""

from pathlib import Path
from typing import Annotated

import typer

from packjob import folders, progress, records
from packjob.cli.options import Json
from packjob.errors import InputError

app = typer.Typer()


@app.command()
def init() -> None:
    """Write a commented packjob.yaml from what the folder holds."""
    from packjob.lock import wishes
    from packjob.spec import starter
    from packjob.spec.project import FILE, Project

    if Path(FILE).exists():
        raise InputError(f"{FILE} exists already. Edit it, or remove it to start again.")
    project = Project.load(Path.cwd())
    starter.write(project, wishes.gather(project).file)
    progress.say(f"Wrote {FILE}. Try it with `packjob run`.")


@app.command()
def lock(
    check: Annotated[bool, typer.Option("--check", help="Only fail if the lock is stale.")] = False,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Drop the existing pins.")] = False,
) -> None:
    """Pin every file of the environment in packjob.lock."""
    from packjob.lock import lockfile
    from packjob.spec.project import Project
    from packjob.store.cache import Cache

    if check and upgrade:
        raise InputError("--check changes nothing, so it cannot --upgrade. Give one of them.")
    project = Project.load(Path.cwd())
    if check:
        lockfile.current(project)
    else:
        lockfile.ensure(project, Cache(folders.cache()), upgrade)
    progress.say(f"{lockfile.FILE} is up to date")


@app.command()
def build(
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="X.tar", help="Write it for Docker and OCI tools."),
    ] = None,
    push: Annotated[
        str | None, typer.Option(metavar="REPO[:TAG]", help="Send it to a registry.")
    ] = None,
    locked: Annotated[bool, typer.Option("--locked", help="Fail if the lock is stale.")] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use only the lock and the cache.")
    ] = False,
    json: Json = False,
) -> None:
    """Lock if need be, and build the image."""
    from packjob.image import archive
    from packjob.image.build import build as build_image
    from packjob.lock import lockfile
    from packjob.spec.project import Project
    from packjob.store.cache import Cache
    from packjob.store.reference import Reference, component

    if push and offline:
        raise InputError("--push needs the network, which --offline forbids. Give one of them.")
    repository = Reference.parse(push, "--push") if push else None
    if output:
        archive.check_destination(output)
    project, cache = Project.load(Path.cwd()), Cache(folders.cache())
    pins = lockfile.current(project) if locked or offline else lockfile.ensure(project, cache)
    image = build_image(project, pins, cache, offline)
    layers = progress.counted(len(image.layers), "layer")
    progress.say(f"The image has {layers}, {progress.size(image.size)} in all")

    report = {"digest": image.digest, "size": image.size, "content": image.config.digest}
    if output:
        archive.save(cache, image, f"{component(project.name)}:{image.tag}", output)
    if repository:
        from packjob.image.push import push as push_image

        report["pushed"] = push_image(cache, image, repository)
    print(records.dumps(report) if json else f"{report.get('pushed', image.digest)}\n", end="")

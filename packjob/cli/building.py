"""init, lock, build and gc."""

import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import environments
from packjob.cli.environments import Choice
from packjob.cli.options import AsNix, Json, Platform, SiteName, Sweeps, Vars, platform_of
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.pins import Environment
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
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
) -> None:
    """Pin every file of each environment in packjob.lock, for each platform that it has.

    Example: packjob lock --upgrade
    """
    from packjob.lock import lockfile
    from packjob.store.cache import Cache

    if check and upgrade:
        raise InputError("--check changes nothing, so it cannot --upgrade. Give one of them.")
    choice, cache = Choice.of(var, sweep, environment), Cache(folders.cache())
    present = [] if platform or site else lockfile.platforms(choice.wishes)
    for asked, each in itertools.product(choice.wishes, present or [platform_of(platform, site)]):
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
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
    json: Json = False,
) -> None:
    """Lock if need be, and build the image of each environment.

    Example: packjob build -o image.sif
    """
    from packjob.image import archive
    from packjob.image.build import build as build_image
    from packjob.lock import lockfile
    from packjob.store.cache import Cache
    from packjob.store.reference import Reference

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
            image = build_image(asked, pins, cache, offline)
            image = _with_code(image, choice, cache) if with_code else image
            report = reports[asked.name] = _report(image, pins, choice, cache)
            if output:
                _save(image, choice.project.name, output, cache)
            if repository:
                from packjob.store.push import push as push_image

                report["pushed"] = push_image(cache, image, repository)
    images = [{"environment": name, **report} for name, report in reports.items()]
    if json:
        first = reports[choice.wishes[0].name]
        print(records.dumps(first | {"images": images} if images[1:] else first), end="")
    else:
        print(*(report.get("pushed", report["digest"]) for report in images), sep="\n")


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


def _with_code(image: "Image", choice: Choice, cache: "Cache") -> "Image":
    from packjob.image import code
    from packjob.spec.flags import Flags
    from packjob.store import snapshot

    planned = choice.plan(Flags.parse({}))
    unit, *others = planned.units
    if unit.roles:
        raise InputError(
            f"{choice.project.document.place('roles')}: `docker run` starts one command, "
            "so it cannot start roles. Leave out --with-code."
        )
    if others:
        progress.say(f"The image starts the unit {unit.name}. Choose another with --var K=V.")
    frozen = snapshot.code(cache, choice.project.folder, planned.inputs)
    return code.add(image, frozen, unit, cache)


def _save(image: "Image", name: str, output: Path, cache: "Cache") -> None:
    from packjob.image import archive
    from packjob.store.reference import component

    if output.suffix == ".sif":
        from packjob.image import sif

        sif.save(cache, image, output)
    else:
        archive.save(cache, image, f"{component(name)}:{image.tag}", output)


def _report(
    image: "Image", locked: "Environment", choice: Choice, cache: "Cache"
) -> dict[str, object]:
    from packjob.lock import cuda
    from packjob.runs import advice
    from packjob.spec import resources

    layers = progress.counted(len(image.layers), "layer")
    which = f" of {locked.name}" if len(choice.wishes) > 1 else ""
    progress.say(
        f"The image{which} is for {locked.platform}: {layers}, {progress.size(image.size)}"
    )
    if fit := cuda.fit(locked):
        progress.say(f"It has {fit}")
    # Left out of packjob.yaml, the GPUs may yet be asked for by a flag.
    if (request := choice.project.file.resources).gpus is not None and (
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

"""The `build` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import records
from packjob.cli import environments, projects
from packjob.cli.help import Commands
from packjob.cli.options import AsNix, Json, Platform, SiteName, Sweeps, Vars

if TYPE_CHECKING:
    from packjob.api.build import BuiltImage

app = Commands()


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
    """Lock if needed, and build the image of each environment.

    Example: packjob build -o image.sif
    """
    from packjob.api import build as api

    images = api.build(
        projects.of_code(),
        environments.parse(environment, var, sweep, platform, site),
        output=output,
        push=push,
        locked=locked,
        offline=offline,
        with_code=with_code,
        nix=nix,
    )
    if json:
        report = _as_json(images[0])
        if len(images) > 1:
            report["images"] = [{"environment": i.environment, **_as_json(i)} for i in images]
        print(records.dumps(report), end="")
    else:
        print(*(image.pushed or image.digest for image in images), sep="\n")


def _as_json(image: "BuiltImage") -> dict[str, object]:
    gpu = image.gpu and {
        "cuda": image.gpu.cuda,
        "least_driver": image.gpu.least_driver,
        "full_driver": image.gpu.full_driver,
        "least_capability": image.gpu.least_capability,
        "capability_below": image.gpu.capability_below,
    }
    return {
        "digest": image.digest,
        "size": image.size,
        "content": image.content,
        "platform": image.platform,
        "gpu": gpu,
        **({"pushed": image.pushed} if image.pushed else {}),
    }

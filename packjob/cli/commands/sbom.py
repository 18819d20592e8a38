"""The `sbom` command."""

from packjob import records
from packjob.cli import environments, projects
from packjob.cli.help import Commands
from packjob.cli.options import AsNix, Platform, SiteName, Sweeps, Vars

app = Commands()


@app.command()
def sbom(
    nix: AsNix = False,
    platform: Platform = None,
    site: SiteName = None,
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
) -> None:
    """Build if needed, and print the image's bill of materials in CycloneDX.

    Example: packjob sbom > sbom.json
    """
    from packjob.api import sbom as api

    options = environments.parse(environment, var, sweep, platform, site)
    print(records.dumps(api.sbom(projects.of_code(), options, nix=nix)), end="")

"""The `verify` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from packjob import records
from packjob.cli import environments, projects
from packjob.cli.help import Commands
from packjob.cli.options import AsNix, Json, Platform, RuntimeName, SiteName, Sweeps, Vars
from packjob.cli.views import tables
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.checks.files import Difference
    from packjob.checks.verify import Verification

app = Commands()


PastRun = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A past run, in place of the project.")
]


@app.command()
def verify(
    run: PastRun = None,
    expect: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Compare with this, not the first build.")
    ] = None,
    outputs: Annotated[
        bool, typer.Option("--outputs", help="Also run the job twice, and compare its files.")
    ] = False,
    nix: AsNix = False,
    platform: Platform = None,
    site: SiteName = None,
    runtime: RuntimeName = None,
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
    json: Json = False,
) -> None:
    """Check that the lock is current, and that a build from scratch gives the same bytes.

    Example: packjob verify
    """
    from packjob.api import verify as api

    if run:
        if any([expect, outputs, nix, platform, site, var, sweep, environment]):
            raise InputError("a run records what to build and what to expect. Give RUN alone.")
        result = api.verify_run(projects.of_runs(), run)
    else:
        options = environments.parse(environment, var, sweep, platform, site)
        result = api.verify(
            projects.of_code(), options, expect=expect, outputs=outputs, runtime=runtime, nix=nix
        )
    if json:
        print(records.dumps(_as_json(result)), end="")
    else:
        _print(result)
    raise typer.Exit(1 if result.overall.failures else 0)


def _print(result: "Verification") -> None:
    overall = result.overall
    tables.print_list("Not covered:", overall.unpinned)
    tables.print_list("The two builds differ:", overall.differences)
    tables.print_list("The two runs' outputs differ:", overall.outputs or [])
    tables.print_list("Not verified:", overall.failures)
    for name, verdict in result.verdicts.items():
        if not verdict.failures:
            which = f" ({name})" if len(result.verdicts) > 1 else ""
            also = ", and the outputs" if verdict.outputs == [] else ""
            print(f"Verified {verdict.digest}{which}{also}")


def _as_json(result: "Verification") -> dict[str, object]:
    overall = result.overall
    report: dict[str, object] = {
        "verified": not overall.failures,
        "digest": overall.digest,
        "expected": overall.expected,
        "differences": _differences(overall.differences),
        "failures": overall.failures,
        "unpinned": overall.unpinned,
        "outputs": None if overall.outputs is None else _differences(overall.outputs),
    }
    if len(result.verdicts) > 1:
        report["images"] = [
            {"environment": name, "digest": verdict.digest, "verified": not verdict.failures}
            for name, verdict in result.verdicts.items()
        ]
    return report


def _differences(differences: "list[Difference]") -> list[dict[str, str | None]]:
    return [
        {"package": each.package, "file": each.file, "kind": each.kind, "detail": each.detail}
        for each in differences
    ]

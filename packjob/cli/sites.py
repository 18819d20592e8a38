"""site add, site list and site check."""

from typing import Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import tables
from packjob.cli.options import Json, RuntimeName, complete_site, takes_resources
from packjob.errors import InputError

app = typer.Typer(name="site", no_args_is_help=True, help="Add, list and check clusters.")


@app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What --site is to call it.")],
    ssh: Annotated[
        str | None, typer.Option(metavar="HOST", help="The login node; else this machine.")
    ] = None,
    ssh_options: Annotated[
        str | None, typer.Option(metavar="WORDS", help='More for ssh, such as "-p 2222".')
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="htcondor, slurm, lsf or kubernetes.")
    ] = None,
    registry: Annotated[
        str | None, typer.Option(metavar="HOST/PATH", help="Where its nodes can pull from.")
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="Kubernetes: else the current one.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="Kubernetes: else the context's.")
    ] = None,
    kubeconfig: Annotated[
        str | None, typer.Option(metavar="FILE", help="Kubernetes: else kubectl's usual one.")
    ] = None,
    claim: Annotated[
        str | None, typer.Option(metavar="NAME", help="Kubernetes: the volume claim for runs.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the site's file.")] = False,
    json: Json = False,
) -> None:
    """Look at a cluster, and write its site's file. Submits nothing.

    Example: packjob site add lab --ssh alex@login.example.org
    """
    from packjob.sites import catalogue, summary

    flags = {"ssh": ssh, "ssh_options": ssh_options, "scheduler": scheduler, "registry": registry}
    flags |= {"context": context, "namespace": namespace, "kubeconfig": kubeconfig, "claim": claim}
    path, found = catalogue.add(name, flags, force)
    if json:
        print(records.dumps({"site": name, "path": str(path), **summary.document(found)}), end="")
    else:
        print("\n".join(summary.lines(found)))
    for warning in found.cluster.warnings:
        progress.say(f"Warning: {warning}")
    progress.say(
        f"Wrote {path}\nTry its nodes with `packjob site check {name}`, and use it with "
        f"`packjob submit --site {name}`."
    )


@app.command("list")
def list_sites(json: Json = False) -> None:
    """List the sites, without asking any of them.

    Example: packjob site list
    """
    from packjob.sites import catalogue

    sites = list(catalogue.every())
    if json:
        print(records.dumps({"sites": sites}), end="")
    elif not sites:
        progress.say(
            "There are no sites yet. Add one with `packjob site add NAME --ssh HOST`, or for "
            "Kubernetes with --context NAME."
        )
    else:
        rows = [
            [
                f"{site.name} (default)" if site.default else site.name,
                site.scheduler or "-",
                site.where,
            ]
            for site in sites
        ]
        print(tables.table(["SITE", "SCHEDULER", "HOST"], rows))


@app.command()
@takes_resources
def check(
    resources: dict[str, str | None],
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", help="Else where `submit` would go.", autocompletion=complete_site
        ),
    ] = None,
    runtime: RuntimeName = None,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="How long the job may wait to start.")
    ] = "5m",
    json: Json = False,
) -> None:
    """Run one tiny job, and tell what works and what to ask the admin for.

    Example: packjob site check lab --gpus 1
    """
    from packjob.sites import smoke_test
    from packjob.spec.flags import Flags
    from packjob.spec.parsing import quantities
    from packjob.spec.site import Site
    from packjob.store.cache import Cache

    try:
        patience_s = quantities.seconds(timeout.strip())
    except ValueError as error:
        raise InputError(f"--timeout: {error}") from None
    site = Site.chosen(name)
    verdicts = smoke_test.check(
        site, Flags.parse(resources), runtime, patience_s, Cache(folders.cache())
    )
    works = all(verdict.status != "failed" for verdict in verdicts)
    if json:
        print(records.dumps({"site": site.name, "ok": works, "checks": verdicts}), end="")
    else:
        rows = [
            row
            for each in verdicts
            for row in ([each.check, each.status, each.detail], ["", "", each.remedy or ""])
            if any(row)
        ]
        print(tables.table(["CHECK", "RESULT", "DETAIL"], rows))
    raise typer.Exit(0 if works else 1)

"""The commands `site add`, `site list` and `site check`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import progress, records
from packjob.cli.backend_flags import WithBackendFlags
from packjob.cli.help import Commands
from packjob.cli.options import Json, RuntimeName, complete_site, takes_resources
from packjob.cli.views import tables
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.api.sites import AddedSite, SiteEntry

app = Commands(name="site", no_args_is_help=True, help="Add, list and check clusters.")


@app.command(cls=WithBackendFlags)
def add(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name to give to --site.")],
    ssh: Annotated[
        str | None, typer.Option(metavar="HOST", help="The login node; else this machine.")
    ] = None,
    ssh_options: Annotated[
        str | None, typer.Option(metavar="WORDS", help='More arguments for ssh, such as "-p 2222".')
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="htcondor, slurm, lsf, kubernetes, or local for none."),
    ] = None,
    registry: Annotated[
        str | None,
        typer.Option(metavar="HOST/PATH", help="A registry that its nodes can pull from."),
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A site's published rules: alliance, cern, chtc, nautilus, nersc, ospool, tacc, "
            "washu-ris, an admin's, or a file.",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the site's file.")] = False,
    json: Json = False,
) -> None:
    """Query a cluster and write its site file. Nothing is submitted.

    Example: packjob site add lab --ssh alex@login.example.org
    """
    from packjob.api.sites import add_site
    from packjob.sites import summary

    keys = {"ssh": ssh, "ssh_options": ssh_options, "scheduler": scheduler, "registry": registry}
    added = add_site(name, force=force, preset=preset, **keys, **context.obj)
    if offer := added.recognised:
        question = (
            f"This looks like {offer.file.title}, whose rules are in the preset {offer.name}."
        )
        if sys.stdin.isatty() and not json and typer.confirm(f"{question} Use it?", True, err=True):
            added = add_site(name, force=True, preset=offer.name, **keys, **context.obj)
        else:
            progress.say(f"{question} To use it, add `--preset {offer.name} --force`.")
    if json:
        print(records.dumps(_added_as_json(added)), end="")
    else:
        print("\n".join(summary.lines(added.info)))
    for warning in added.info.cluster.warnings:
        progress.say(f"Warning: {warning}")
    progress.say(
        f"Wrote {added.path}\nTry its nodes with `packjob site check {name}`, and use it with "
        f"`packjob submit --site {name}`."
    )


@app.command("list")
def list_sites(json: Json = False) -> None:
    """List the sites, without contacting any of them.

    Example: packjob site list
    """
    from packjob.api import sites

    entries = sites.list_sites()
    if json:
        print(records.dumps({"sites": list(map(_entry_as_json, entries))}), end="")
    elif not entries:
        progress.say(
            "There are no sites yet. Add one with `packjob site add NAME --ssh HOST`. For a "
            "cluster with no login node, see `packjob site add --help`."
        )
    else:
        rows = [
            [
                f"{site.name} (default)" if site.is_default else site.name,
                site.scheduler or "-",
                site.problem or site.location or "",
            ]
            for site in entries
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
    """Run one tiny job, and report what works and what to ask the admin for.

    Example: packjob site check lab --gpus 1
    """
    from packjob.api import sites as api
    from packjob.spec.flags import Flags
    from packjob.spec.parsing import quantities

    try:
        timeout_s = quantities.seconds(timeout.strip())
    except ValueError as error:
        raise InputError(f"--timeout: {error}") from None
    site, results = api.check_site(name, Flags.parse(resources), runtime, timeout_s)
    works = all(result.status != "failed" for result in results)
    if json:
        checks = [
            {"check": it.check, "status": it.status, "detail": it.detail, "remedy": it.remedy}
            for it in results
        ]
        print(records.dumps({"site": site, "ok": works, "checks": checks}), end="")
    else:
        rows = [
            row
            for each in results
            for row in ([each.check, each.status, each.detail], ["", "", each.remedy or ""])
            if any(row)
        ]
        print(tables.table(["CHECK", "RESULT", "DETAIL"], rows))
    raise typer.Exit(0 if works else 1)


def _added_as_json(added: "AddedSite") -> dict[str, object]:
    from packjob.sites import discovery

    info, cluster, login = added.info, added.info.cluster, added.info.login
    with_flags = [name for name, each in discovery.by_backend().items() if each.flags]
    return {
        "site": added.name,
        "path": str(added.path),
        "scheduler": info.scheduler,
        "version": cluster.version,
        "machines": info.machine_count,
        "gpus": info.gpus,
        "queues": [
            {"name": q.name, "is_default": q.is_default, "time_s": q.time_s, "has_gpus": q.has_gpus}
            for q in cluster.queues
        ],
        "limits": cluster.limits,
        "runtimes": cluster.runtimes,
        "login": login
        and {
            "user_namespaces": login.has_user_namespaces,
            "apptainer": login.has_apptainer,
        },
        "shared_folders": login.shared_folders if login else {},
        **{name: cluster.flag_values if name == info.scheduler else None for name in with_flags},
        "warnings": cluster.warnings,
        "recognised_preset": added.recognised and added.recognised.name,
    }


def _entry_as_json(site: "SiteEntry") -> dict[str, object]:
    from packjob.sites import discovery

    flags = (key for each in discovery.by_backend().values() for key in each.flags)
    return {
        **{key: site.flag_values.get(key) for key in flags},
        "name": site.name,
        "path": str(site.path),
        "default": site.is_default,
        "scheduler": site.scheduler,
        "ssh": site.ssh,
        "problem": site.problem,
    }

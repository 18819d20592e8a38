"""verify."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, records
from packjob.cli import environments, tables
from packjob.cli.environments import Choice
from packjob.cli.options import (
    AsNix,
    Json,
    Platform,
    RuntimeName,
    SiteName,
    Sweeps,
    Vars,
    platform_of,
)
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.checks.verify import Verdict
    from packjob.spec.plan import Plan

app = typer.Typer()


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
    from packjob.build.lock import lockfile
    from packjob.build.lock.sources import Sources
    from packjob.checks import verify as check
    from packjob.checks.outputs import checked
    from packjob.runs import folder
    from packjob.spec.site import Site
    from packjob.store.cache import Cache

    if run and any([expect, outputs, nix, platform, site, var, sweep, environment]):
        raise InputError("a run's receipt says what to build and to expect. Give RUN alone.")
    expected, cache = _digest(expect) if expect is not None else None, Cache(folders.cache())
    with cache.in_use():
        if run:
            verdicts = check.past_run(folder.find(Path.cwd(), run), cache)
        else:
            choice, platform = Choice.of(var, sweep, environment), platform_of(platform, site)
            job = _one_job(choice, platform, nix) if outputs else None
            sources = [
                Sources(
                    asked, lockfile.as_nix(lockfile.current(asked, platform, cache), nix), cache
                )
                for asked in ([choice.only("--expect")] if expected else choice.wishes)
            ]
            mounts = choice.project.file.mounts + Site.chosen(site).file.mounts
            verdicts = {s.locked.name: check.environment(s, expected, mounts) for s in sources}
            if job:
                project = choice.project
                verdicts = {
                    n: checked(v, project, job, runtime, cache) for n, v in verdicts.items()
                }
    _tell(verdicts, json)


def _one_job(choice: Choice, platform: str, nix: bool) -> "Plan":
    from packjob.spec.flags import Flags

    choice.only("--outputs")
    job = choice.plan(Flags.parse({"platform": platform, "nix": str(nix)}))
    if len(job.units) > 1:
        raise InputError(
            f"--outputs runs one unit, and the sweep has {len(job.units)}. "
            f"Choose with --var K=V for each of its variables: {', '.join(job.swept)}."
        )
    return job


def _tell(verdicts: "dict[str, Verdict]", json: bool) -> None:
    from packjob.checks.verify import together

    verdict = together(verdicts)
    if json:
        images = [
            {"environment": name, "digest": each.digest, "verified": not each.failures}
            for name, each in verdicts.items()
        ]
        report = {"verified": not verdict.failures, **vars(verdict)}
        print(records.dumps(report | {"images": images} if images[1:] else report), end="")
    else:
        tables.print_list("Not covered:", verdict.unpinned)
        tables.print_list("The two builds differ:", verdict.differences)
        tables.print_list("The two runs' outputs differ:", verdict.outputs or [])
        tables.print_list("Not verified:", verdict.failures)
        for name, each in verdicts.items():
            if not each.failures:
                which = f" ({name})" if len(verdicts) > 1 else ""
                also = ", and the outputs" if each.outputs == [] else ""
                print(f"Verified {each.digest}{which}{also}")
    raise typer.Exit(1 if verdict.failures else 0)


def _digest(text: str) -> str:
    if found := re.fullmatch(r"(?:(?:\S+@)?sha256:)?([0-9a-f]{64})", text.strip().lower()):
        return f"sha256:{found[1]}"
    raise InputError(f'--expect: "{text}" is not a digest. Give what `packjob build` printed.')

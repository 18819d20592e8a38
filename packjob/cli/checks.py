"""verify, diff and sbom."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import environments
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

MOST_LINES = 50  # of one list; --json has them all
PastRun = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A past run, in place of the project.")
]
_SUBJECT = "A run, a lock's file, or an image: X.tar, REPO:TAG or a digest."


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
    from packjob.checks import verify as check
    from packjob.checks.outputs import checked
    from packjob.lock import lockfile
    from packjob.lock.sources import Sources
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


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="A", help=_SUBJECT)],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 if they differ.")
    ] = False,
    platform: Platform = None,
    json: Json = False,
) -> None:
    """Show what changed from A to B: packages, code, variables, resources.

    Example: packjob diff 3fa2c1 latest
    """
    from packjob.checks import subjects
    from packjob.checks.diff import compare
    from packjob.store.cache import Cache

    cache, platform = Cache(folders.cache()), platform_of(platform, None)
    with cache.in_use():
        sides = [subjects.find(name, platform, cache) for name in (first, second)]
        found = compare(sides[0], sides[1], cache)
    if not found.compared:
        raise InputError(f"{first} and {second} have nothing to compare. Name two of one kind.")
    if json:
        print(records.dumps(found), end="")
    else:
        for section, changes in itertools.groupby(found.changes, lambda change: change.section):
            _listing(f"{section}:", list(changes))
        if not found.changes:
            print(f"No difference in {', '.join(found.compared)}")
        if found.not_compared:
            progress.say(f"Known of only one side: {', '.join(found.not_compared)}")
    raise typer.Exit(1 if exit_code and found.changes else 0)


@app.command()
def sbom(
    nix: AsNix = False,
    platform: Platform = None,
    site: SiteName = None,
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
) -> None:
    """Build if need be, and print the image's bill of materials in CycloneDX.

    Example: packjob sbom > sbom.json
    """
    from packjob.checks.sbom import document
    from packjob.image import labels
    from packjob.image.build import build
    from packjob.lock import lockfile
    from packjob.store.cache import Cache

    asked, cache = Choice.of(var, sweep, environment).only("sbom"), Cache(folders.cache())
    with cache.in_use():
        locked = lockfile.as_nix(lockfile.ensure(asked, platform_of(platform, site), cache), nix)
        closure = labels.closure(image := build(asked, locked, cache), cache)
    print(records.dumps(document(asked.project.name, image.digest, locked, closure)), end="")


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
        _listing("Not covered:", verdict.unpinned)
        _listing("The two builds differ:", verdict.differences)
        _listing("The two runs' outputs differ:", verdict.outputs or [])
        _listing("Not verified:", verdict.failures)
        for name, each in verdicts.items():
            if not each.failures:
                which = f" ({name})" if len(verdicts) > 1 else ""
                print(f"Verified {each.digest}{which}{', and the outputs' * (each.outputs == [])}")
    raise typer.Exit(1 if verdict.failures else 0)


def _digest(text: str) -> str:
    if found := re.fullmatch(r"(?:(?:\S+@)?sha256:)?([0-9a-f]{64})", text.strip().lower()):
        return f"sha256:{found[1]}"
    raise InputError(f'--expect: "{text}" is not a digest. Give what `packjob build` printed.')


def _listing(title: str, lines: Sequence[object]) -> None:
    if lines:
        print(title, *lines[:MOST_LINES], sep="\n  ")
    if len(lines) > MOST_LINES:
        print(f"  and {len(lines) - MOST_LINES} more, which --json lists")

"""verify, diff and sbom."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from packjob import folders, progress, records
from packjob.cli.options import AsNix, Json, Platform, RuntimeName, SiteName, platform_of
from packjob.errors import InputError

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
    json: Json = False,
) -> None:
    """Check that the lock is current, and that a build from scratch gives the same bytes.

    Example: packjob verify
    """
    from packjob.checks import verify as check
    from packjob.checks.outputs import checked
    from packjob.lock import lockfile, wishes
    from packjob.lock.sources import Sources
    from packjob.runs import folder
    from packjob.spec import plan
    from packjob.spec.project import Project
    from packjob.spec.site import Site
    from packjob.store.cache import Cache

    if run and (expect or outputs or nix or platform or site):
        raise InputError("a run's receipt says what to build and to expect. Give RUN alone.")
    expected, cache = _digest(expect) if expect is not None else None, Cache(folders.cache())
    with cache.in_use():
        if run:
            verdict = check.past_run(folder.find(Path.cwd(), run), cache)
        else:
            project, platform = Project.load(Path.cwd()), platform_of(platform, site)
            flags = plan.Flags.parse({"platform": platform, "nix": str(nix)})
            job = plan.make(project, Site(), flags) if outputs else None
            asked = wishes.gather(project)
            locked = lockfile.as_nix(lockfile.current(asked, platform, cache), nix)
            mounts = project.file.mounts + Site.chosen(site).file.mounts
            verdict = check.environment(Sources(asked, locked, cache), expected, mounts)
            verdict = checked(verdict, project, job, runtime, cache) if job else verdict

    if json:
        print(records.dumps({"verified": not verdict.failures, **vars(verdict)}), end="")
    else:
        _listing("Not covered:", verdict.unpinned)
        _listing("The two builds differ:", verdict.differences)
        _listing("The two runs' outputs differ:", verdict.outputs or [])
        _listing("Not verified:", verdict.failures)
        if not verdict.failures:
            print(f"Verified {verdict.digest}{', and the outputs' * outputs}")
    raise typer.Exit(1 if verdict.failures else 0)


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
def sbom(nix: AsNix = False, platform: Platform = None, site: SiteName = None) -> None:
    """Build if need be, and print the image's bill of materials in CycloneDX.

    Example: packjob sbom > sbom.json
    """
    from packjob.checks.sbom import document
    from packjob.image import labels
    from packjob.image.build import build
    from packjob.lock import lockfile, wishes
    from packjob.spec.project import Project
    from packjob.store.cache import Cache

    asked, cache = wishes.gather(Project.load(Path.cwd())), Cache(folders.cache())
    with cache.in_use():
        locked = lockfile.as_nix(lockfile.ensure(asked, platform_of(platform, site), cache), nix)
        closure = labels.closure(image := build(asked, locked, cache), cache)
    print(records.dumps(document(asked.project.name, image.digest, locked, closure)), end="")


def _digest(text: str) -> str:
    if found := re.fullmatch(r"(?:(?:\S+@)?sha256:)?([0-9a-f]{64})", text.strip().lower()):
        return f"sha256:{found[1]}"
    raise InputError(f'--expect: "{text}" is not a digest. Give what `packjob build` printed.')


def _listing(title: str, lines: Sequence[object]) -> None:
    if lines:
        print(title, *lines[:MOST_LINES], sep="\n  ")
    if len(lines) > MOST_LINES:
        print(f"  and {len(lines) - MOST_LINES} more, which --json lists")

"""Choose the version of each Python package with uv, or take it from another tool's lock."""

import re
import zipfile
from collections.abc import Mapping, Sequence

from packaging.markers import Marker

from packjob import progress
from packjob.build.lock.files.requirements import normalised
from packjob.build.lock.pypi.uv import Entry, Uv, UvError
from packjob.errors import InputError, PackjobError, redacted
from packjob.pins import Package

_OWN_EDITABLE = re.compile(r"^(-e|--editable)[\s=]*(?=\.(?!\.)(?!.*\.\.))")


def solve(uv: Uv, keep: Sequence[Package], present: Mapping[str, str]) -> list[Entry]:
    """Return the packages to add to those that are `present`, which are kept if possible."""
    try:
        return attempt(uv, keep, present)
    except UvError as error:
        raise explained(uv, error) from None


def attempt(uv: Uv, keep: Sequence[Package], present: Mapping[str, str]) -> list[Entry]:
    """Do as `solve`, but raise uv's own report."""
    requested = uv.requested
    added = [line.text for line in requested.added]
    if requested.solved is not None:
        fixed = [e for e in applicable(uv) if present.get(e["name"], "") != e.get("version")]
        versions = {**present, **{e["name"]: e.get("version", "0") for e in fixed}}
        stubs = {name: _stub(uv, name, version) for name, version in versions.items() if added}
        entries = uv.solve(added, constraints=[*stubs.values()], keep=keep) if added else []
        return fixed + [entry for entry in entries if entry["name"] not in stubs]
    requirements = [_at_kept_commit(text, keep) for text in uv.requirements]
    if not requirements and not added:
        return []
    flags = ["--refresh"] if any(re.match(r"-e|--editable|\.", r) for r in requirements) else []
    if requested.pyproject:
        requirements = []
        flags += [requested.pyproject, *(f"--extra={extra}" for extra in requested.extras)]
    if uv.cutoff.day:  # an old setuptools cannot describe an editable package
        requirements = [_OWN_EDITABLE.sub("", text) for text in requirements]
    # A stub has no extras, so a package that is requested with extras comes from the index.
    with_extras = {line.name for line in requested.pip if re.match(r"[\w.-]+ ?\[", line.text)}
    stubs = {n: _stub(uv, n, v) for n, v in present.items() if n not in with_extras}
    while True:
        constraints = [*(line.text for line in requested.constraints), *stubs.values()]
        try:
            entries = uv.solve(requirements + added, *flags, constraints=constraints, keep=keep)
        except UvError as error:
            named = stubs.keys() & set(re.findall(r"[a-z0-9-]+", str(error)))
            if not named or not re.search("No solution found|conflicting URLs", str(error)):
                raise
            stubs = {name: line for name, line in stubs.items() if name not in named}
        else:
            return [entry for entry in entries if entry["name"] not in stubs]


def explained(uv: Uv, error: UvError) -> PackjobError:
    report, target = str(error), uv.target
    origins = f"\nThey come from:{lines}" if (lines := uv.requested.mentioned_lines(report)) else ""
    if re.search(r"build backend|Failed to build|Failed to download and build", report) and (
        "Git operation" not in report
    ):
        end = "\n".join(report.splitlines()[:3] + report.splitlines()[3:][-20:])
        return PackjobError(
            f"{end}\nPin a version that has a wheel for Python {target.python}, take the package "
            "from environment.conda, or pin its tools in environment.build_tools."
        )
    if re.search(r"Failed to (fetch|download)|Git operation", report):
        return PackjobError(
            f"{report}\nCheck the address, the network and your pip or uv settings."
        )
    if "No solution found" not in report:
        files = ", ".join(dict.fromkeys(line.file for line in uv.requested.pip))
        return InputError(f"{files}: {report}\nCorrect the file.")
    return InputError(
        f"{report}{origins}\nChange the pins, or choose another environment.python or --platform "
        f"than Python {target.python} on {target.platform}."
    )


def applicable(uv: Uv) -> list[Entry]:
    chosen = {"extras": frozenset(uv.requested.extras), "dependency_groups": frozenset(["default"])}
    environment = {**uv.target.markers, **chosen}
    return [
        entry
        for entry in uv.requested.solved or []
        if "marker" not in entry or Marker(entry["marker"]).evaluate(environment, "lock_file")  # type: ignore[arg-type]
    ]


def _at_kept_commit(text: str, keep: Sequence[Package]) -> str:
    """Point a git requirement at its pinned commit, where it stays until the lock is upgraded."""
    if not (found := re.search(r"git\+(\w+://[^/\s]*/[^\s@#]*)(?:@[^\s#]*)?", text)):
        return text
    for package in keep:
        repository, _, commit = package.file.rpartition("@")
        if package.source == "git" and redacted(repository) == redacted(found[1]):
            return text.replace(found[0], f"git+{found[1]}@{commit}")
    return text


def _stub(uv: Uv, name: str, version: str) -> str:
    """Return a constraint that makes uv use an empty wheel with no dependencies for the package."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = uv.cache.scratch() / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{name} @ {path.as_uri()}"


def report_unlocked(uv: Uv, entries: list[Entry]) -> None:
    locked = {line.name for line in uv.requested.constraints}
    names = [normalised(e["name"]) for e in entries if "wheels" in e or "sdist" in e]
    if uv.requested.complete and (missing := [name for name in names if name not in locked]):
        progress.say(
            f"  {uv.requested.complete} lacks {', '.join(missing)}, so the newest is taken"
        )

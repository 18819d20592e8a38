"""Find the current URLs of pinned files. Only uv knows which indexes apply, so it is asked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packjob.build.lock.package_files import Addresses
from packjob.build.lock.pypi import artifacts, host_settings, solver
from packjob.build.lock.pypi.uv import Entry, Uv, UvError
from packjob.errors import PackjobError
from packjob.pins import Package
from packjob.spec.settings import Settings


def on_indexes(packages: Sequence[Package], uv: Uv) -> Addresses:
    """Return each package's URLs. Those from another tool's lock come after the user's mirror."""
    try:
        return _on_indexes(packages, uv)
    except PackjobError:
        if not host_settings.links():
            raise
    # These come last, since uv would prefer a site's own build of a pinned version.
    return _on_indexes(packages, replace(uv, uses_host_links=True))


def _on_indexes(packages: Sequence[Package], uv: Uv) -> Addresses:
    foreign = uv.requested.solved or []
    # A version like 2.1+cpu is only on the index that such a lock names.
    searchable = [package for package in packages if not foreign or "+" not in package.version]
    flags = [uv.requested.pyproject] if uv.requested.pyproject else []
    entries = []
    for group in _rounds(searchable):
        pins = [f"{package.name}=={package.version}" for package in group]
        try:
            entries += _solve_alone(uv, pins, flags)
        except UvError as error:
            if not foreign:
                raise solver.explained(uv, error) from None
    return matched(packages, entries + foreign, uv)


def prebuilt_address(url: str) -> str:
    """Return where to download a prebuilt wheel, or the page that lists it."""
    url, mirror = url.replace("+", "%2B"), Settings.load().prebuilt_mirror
    return f"{mirror.rstrip('/')}/{url.removeprefix('https://')}" if mirror else url


def direct(uv: Uv) -> list[Entry]:
    """Return the entries of requirements that are URLs, whatever the other requirements are."""
    requirements = [text for text in uv.requirements if re.search(r"(?<!git\+)https?://", text)]
    try:
        return uv.solve(requirements, "--no-deps") if requirements else []
    except UvError as error:
        raise solver.explained(uv, error) from None


def matched(packages: Sequence[Package], entries: list[Entry], uv: Uv) -> Addresses:
    logins, addresses = uv.logins(), {}
    for package in packages:
        same_name = (entry for entry in entries if entry["name"] == package.name)
        named = [
            o for entry in same_name for o in artifacts.every(entry) if o.filename == package.file
        ]
        if not named:
            raise PackjobError(
                f"{package.file} is pinned, but your package index does not offer it. "
                "Check your pip or uv settings, or run `packjob lock --upgrade`."
            )
        named.sort(key=lambda artifact: artifact.sha256 not in (None, package.sha256))
        addresses[package] = list(dict.fromkeys(artifacts.with_login(o.url, logins) for o in named))
    return addresses


def _solve_alone(uv: Uv, pins: list[str], flags: list[str]) -> list[Entry]:
    """Solve with pyproject.toml, which may name an index.

    Retry without it, since it may also rule out a build tool's version.
    """
    try:
        return uv.solve(pins, "--no-deps", *flags)
    except UvError:
        if not flags:
            raise
    return uv.solve(pins, "--no-deps")


def _rounds(packages: Sequence[Package]) -> Iterator[list[Package]]:
    """Yield groups with one version of each package. Two builds may pin a tool differently."""
    waiting = list(packages)
    while waiting:
        group = list({package.name: package for package in waiting}.values())
        yield group
        waiting = [package for package in waiting if package not in group]

"""Where pinned files are to be had today. Only uv knows which indexes apply, so it is asked."""

from collections.abc import Iterator, Sequence

from packjob.build.lock.package_files import Addresses
from packjob.build.lock.pypi import artifacts, solver
from packjob.build.lock.pypi.uv import Entry, Uv, UvError
from packjob.errors import PackjobError
from packjob.pins import Package


def on_indexes(packages: Sequence[Package], uv: Uv) -> Addresses:
    """Another tool's lock has addresses of its own, which come after the user's mirror."""
    foreign = uv.asked.solved or []
    # A version like 2.1+cpu is only on the index that such a lock names.
    askable = [package for package in packages if not foreign or "+" not in package.version]
    flags = [uv.asked.pyproject] if uv.asked.pyproject else []
    entries = []
    for group in _rounds(askable):
        pins = [f"{package.name}=={package.version}" for package in group]
        try:
            entries += _solve_alone(uv, pins, flags)
        except UvError as error:
            if not foreign:
                raise solver.explained(uv, error) from None
    return matched(packages, entries + foreign, uv)


def matched(packages: Sequence[Package], entries: list[Entry], uv: Uv) -> Addresses:
    logins, addresses = uv.logins(), {}
    for package in packages:
        own = (entry for entry in entries if entry["name"] == package.name)
        named = [o for entry in own for o in artifacts.every(entry) if o.filename == package.file]
        if not named:
            raise PackjobError(
                f"{package.file} is pinned, but your package index does not offer it. "
                "Check your pip or uv settings, or run `packjob lock --upgrade`."
            )
        named.sort(key=lambda offer: offer.sha256 not in (None, package.sha256))
        addresses[package] = list(dict.fromkeys(artifacts.with_login(o.url, logins) for o in named))
    return addresses


def _solve_alone(uv: Uv, pins: list[str], flags: list[str]) -> list[Entry]:
    """A pyproject.toml may name a package's index, but also rule out a build tool's version."""
    try:
        return uv.solve(pins, "--no-deps", *flags)
    except UvError:
        if not flags:
            raise
    return uv.solve(pins, "--no-deps")


def _rounds(packages: Sequence[Package]) -> Iterator[list[Package]]:
    """Two source builds may pin one tool at two versions, which uv cannot be asked together."""
    waiting = list(packages)
    while waiting:
        group = list({package.name: package for package in waiting}.values())
        yield group
        waiting = [package for package in waiting if package not in group]

"""Pin the build tools of each source package."""

from collections.abc import Sequence
from dataclasses import replace

from packjob.build.lock.files.requirements import Line, Requirements
from packjob.build.lock.pypi.pinning import Pinner
from packjob.build.lock.pypi.uv import Uv, UvError
from packjob.build.lock.sdists import build_environment, wheel_builder
from packjob.build.lock.sdists.source import Source
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.pins import Build, Package


def draft(sources: Sources, uv: Uv, package: Package, subdirectory: str) -> tuple[Build, list[str]]:
    """Return the build that the package's files declare, and the requirements for its tools."""
    sources.fetch([package])
    with sources.cache.workspace() as scratch:
        source = Source.unpack(sources.cache, package, subdirectory, scratch / "source")
        requires = [*source.requires, *uv.build_tools]
        build = Build(package.name, subdirectory, source.compiles, _pin(uv, package, requires))
    return build, requires


def finish(sources: Sources, uv: Uv, package: Package, build: Build, requires: list[str]) -> Build:
    """Add the tools that only running the backend reveals, such as an old `setup_requires`."""
    if not build_environment.can_build(sources, build):
        return build  # it can be locked here, though not built
    if needs := wheel_builder.needs(sources, package, build):
        return replace(build, tools=_pin(uv, package, requires + needs, build.tools))
    return build


def _pin(
    uv: Uv, package: Package, requires: list[str], keep: Sequence[Package] = ()
) -> list[Package]:
    # The project's indexes apply, but not its hashes or --no-binary options.
    indexes = [line for line in uv.requested.pip if _names_an_index(line)]
    uv = replace(uv, requested=Requirements(pip=indexes))
    try:
        entries = uv.solve(requires, "--only-binary=:all:", keep=keep) if requires else []
    except UvError as error:
        raise InputError(
            f"{package.name} {package.version} must be built from source, and its tools cannot be "
            f"resolved: {error}\n"
            "Pin a version that has a wheel, or choose another environment.python."
        ) from None
    return sorted(map(Pinner(uv).pin, entries))


def _names_an_index(line: Line) -> bool:
    return line.text.startswith(
        ("-i", "--index", "--extra-index", "--find", "--no-index", "--trusted-host")
    )

"""Find the other packages of an environment that a source package uses while it builds."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import PathDistribution

from packaging.requirements import InvalidRequirement, Requirement

from packjob.build.archives.entries import explain_errors
from packjob.build.lock.files.requirements import normalised
from packjob.build.lock.pypi import known_tools, sdist_metadata
from packjob.build.lock.sources import Sources
from packjob.build.lock.target import Target
from packjob.pins import Package


@dataclass(frozen=True)
class Siblings:
    sources: Sources
    target: Target
    present: Mapping[str, str]  # the versions of the packages from conda or the base

    @property
    def versions(self) -> dict[str, str]:
        return {**self.present, **{p.name: p.version for p in self.sources.locked.distributions}}

    def providing(self, modules: Iterable[str]) -> set[str]:
        versions = self.versions
        return {name for module in modules for name in known_tools.providers(module, versions)}

    def meeting(self, text: str) -> str | None:
        """Return the package that can stand for a requirement of a build."""
        if not (requirement := self._applicable(text, "")) or requirement.url or requirement.extras:
            return None
        name = normalised(requirement.name)
        if name in known_tools.OWN or (version := self.versions.get(name)) is None:
            return None
        # An extension loads only into the torch that it was compiled for.
        return name if name == "torch" or requirement.specifier.contains(version, True) else None

    def closure(self, names: Iterable[str]) -> set[str]:
        """Return the packages with all that they depend on."""
        locked = {package.name: package for package in self.sources.locked.distributions}
        seen: set[tuple[str, str]] = set()
        level = {(name, "") for name in names}
        while level:
            seen |= level
            self.sources.fetch(sorted({locked[name] for name, _ in level if name in locked}))
            level = {
                dependency
                for name, extra in level
                if name in locked
                for dependency in self._dependencies(locked[name], extra)
                if dependency[0] in locked or dependency[0] in self.present
            } - seen
        return {name for name, _ in seen}

    def _dependencies(self, package: Package, extra: str) -> Iterator[tuple[str, str]]:
        archive = self.sources.cache.path(package.sha256)
        with explain_errors(package.filename):
            if package.is_wheel:
                with zipfile.ZipFile(archive) as wheel:
                    infos = [p for p in zipfile.Path(wheel).iterdir() if p.suffix == ".dist-info"]
                    texts = PathDistribution(infos[0]).requires if infos else None
            else:
                texts = sdist_metadata.requirements(archive)
        for text in texts or []:
            if requirement := self._applicable(text, extra):
                name = normalised(requirement.name)
                yield from ((name, each) for each in ("", *requirement.extras))

    def _applicable(self, text: str, extra: str) -> Requirement | None:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            return None
        markers = self.target.markers | {"extra": extra}
        return (
            None if requirement.marker and not requirement.marker.evaluate(markers) else requirement
        )

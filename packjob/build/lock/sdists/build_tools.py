"""Plan each source build: pin its tools, and name the other packages that it uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from packjob.build.lock.files.requirements import Line, Requirements
from packjob.build.lock.pypi import known_tools
from packjob.build.lock.pypi.pinning import Pinner
from packjob.build.lock.pypi.uv import Uv, UvError
from packjob.build.lock.sdists import build_environment, wheel_builder
from packjob.build.lock.sdists.cuda_builds import Torch
from packjob.build.lock.sdists.hooks import BuildError
from packjob.build.lock.sdists.scripts import Scripts
from packjob.build.lock.sdists.siblings import Siblings
from packjob.build.lock.sdists.source import Source
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.pins import Build, Environment, Package

# It compiles its kernels as the job runs. Given torch, its setup.py only demands nvcc.
_BUILT_ALONE = ("deepspeed",)


@dataclass
class _Needs:
    requires: list[str]
    modules: set[str]
    limits: list[str]  # they give way to `requires`


@dataclass
class Planner:
    uv: Uv
    earlier: Environment | None
    present: Mapping[str, str]  # the versions of the packages from conda or the base
    _drafts: dict[str, tuple[list[str], Scripts]] = field(default_factory=dict)
    _finished: dict[str, Build] = field(default_factory=dict)

    def draft(self, sources: Sources, package: Package, subdirectory: str) -> Build:
        """Return a build without its tools. It tells whether the system needs a compiler."""
        sources.fetch([package])
        with sources.cache.workspace() as scratch:
            source = Source.unpack(sources.cache, package, subdirectory, scratch / "source")
            scripts = Scripts() if package.name in _BUILT_ALONE else Scripts.read(source.home)
            self._drafts[package.name] = source.requires, scripts
            return Build(package.name, subdirectory, source.compiles, [])

    def finish(self, sources: Sources) -> list[Build]:
        """Complete the drafts. Backends are run for it, so the system must be pinned first."""
        for build in sources.locked.builds:
            self._finish(sources, build, ())
        return [build for _, build in sorted(self._finished.items())]

    def _finish(self, sources: Sources, draft: Build, waiting: tuple[str, ...]) -> None:
        """`waiting` has the builds that use this one, which it therefore cannot use."""
        if draft.package in self._finished:
            return
        package = next(p for p in sources.locked.distributions if p.name == draft.package)
        siblings = Siblings(sources, self.uv.target, self.present)
        needs, waiting = self._needs(draft, siblings), (*waiting, package.name)
        build, is_complete = draft, False
        while True:
            names = siblings.providing(needs.modules)
            names |= {name for text in needs.requires if (name := siblings.meeting(text))}
            names -= {line.name for line in self._users_tools if not siblings.meeting(line.text)}
            uses = siblings.closure(names - set(waiting)) - set(waiting)
            for other in (each for each in sources.locked.builds if each.package in uses):
                self._finish(sources, other, waiting)
            if kept := self._kept(sources.locked, package, draft, uses):
                build = kept
                break
            tools = self._tools(package, needs, siblings, uses, build.tools)
            build = replace(build, tools=tools, uses=sorted(uses))
            now = replace(
                sources, locked=replace(sources.locked, builds=[*self._finished.values()])
            )
            if is_complete or not build_environment.can_build(now, build):
                break  # it may be locked here, though not built
            try:
                asked = wheel_builder.needs(now, package, build)
            except BuildError as error:
                if not self._learn(needs, error.log, siblings):
                    raise
            else:
                if not asked:
                    break
                needs.requires, is_complete = needs.requires + asked, True
        self._finished[package.name] = build

    @property
    def _users_tools(self) -> list[Line]:
        return [Line("", text) for text in self.uv.build_tools]

    def _needs(self, draft: Build, siblings: Siblings) -> _Needs:
        declared, scripts = self._drafts[draft.package]
        usual = scripts.required.intersection(known_tools.FOR_EXTENSIONS if draft.compiles else ())
        undeclared = [known_tools.BY_MODULE[module] for module in sorted(usual)]
        limits = known_tools.limits(scripts.text, self.uv.target.python)
        torch = Torch.of(siblings.sources.locked, self.present)
        if "torch" in scripts.modules and torch and torch.needs_pkg_resources:
            limits.append("setuptools<70")
        requires = [*declared, *self.uv.build_tools]
        names = {Line("", text).name for text in requires}
        requires += [name for name in undeclared if name not in names]
        return _Needs(requires, set(scripts.modules), limits)

    def _learn(self, needs: _Needs, log: str, siblings: Siblings) -> bool:
        """Add what a failure shows to be missing, and return whether there is anything new."""
        before = len(needs.requires), len(needs.modules), len(needs.limits)
        needs.limits += sorted({*known_tools.limits(log, self.uv.target.python)} - {*needs.limits})
        if module := known_tools.missing_module(log):
            tool = known_tools.BY_MODULE.get(module)
            if siblings.providing([module]):
                needs.modules.add(module)
            elif tool and tool not in needs.requires:
                needs.requires.append(tool)
        return before != (len(needs.requires), len(needs.modules), len(needs.limits))

    def _kept(
        self, locked: Environment, package: Package, draft: Build, uses: set[str]
    ) -> Build | None:
        earlier = self.earlier
        if not earlier or not (kept := earlier.build_of(package)):
            return None
        is_same = (
            (earlier.platform, earlier.python) == (locked.platform, locked.python)
            and earlier.inputs.get("environment.build_tools", []) == sorted(self.uv.build_tools)
            and kept.subdirectory == draft.subdirectory
            and earlier.used_by(kept) == locked.used_by(kept)
            and uses <= {*kept.uses} <= {*self.present, *(p.name for p in locked.distributions)}
        )
        return kept if is_same else None

    def _tools(
        self,
        package: Package,
        needs: _Needs,
        siblings: Siblings,
        uses: set[str],
        keep: Sequence[Package],
    ) -> list[Package]:
        requires = [text for text in needs.requires if siblings.meeting(text) not in uses]
        # A tool's own dependency would hide the environment's, so the same version is preferred.
        keep = [*keep, *(p for p in siblings.sources.locked.of("pypi") if p.name in uses)]
        # The project's indexes apply, but not its hashes or --no-binary options.
        indexes = [line for line in self.uv.requested.pip if _names_an_index(line)]
        uv, report = replace(self.uv, requested=Requirements(pip=indexes)), ""
        for limits in [needs.limits, []] if needs.limits else [[]]:
            try:
                entries = uv.solve(requires, "--only-binary=:all:", constraints=limits, keep=keep)
            except UvError as error:
                report = str(error)
            else:
                return sorted(map(Pinner(uv).pin, entries))
        raise InputError(
            f"{package.name} {package.version} must be built from source, and its tools cannot be "
            f"resolved: {report}\n"
            "Pin a version that has a wheel, or choose another environment.python."
        )


def _names_an_index(line: Line) -> bool:
    return line.text.startswith(
        ("-i", "--index", "--extra-index", "--find", "--no-index", "--trusted-host")
    )

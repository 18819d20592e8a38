"""Lock an environment's Python packages: wheels, source builds and the project's editables."""

from dataclasses import replace

from packjob import progress
from packjob.build.lock import conda_contents, own_package, tools
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.files import setup_py
from packjob.build.lock.history import History
from packjob.build.lock.imports import missing
from packjob.build.lock.pypi import completion, editables, pinning, solver
from packjob.build.lock.pypi.recovery import Recovery
from packjob.build.lock.pypi.uv import Entry, Uv, UvError
from packjob.build.lock.sdists.build_tools import Planner
from packjob.build.lock.sdists.prebuilt import Prebuilt
from packjob.build.lock.sources import Sources
from packjob.pins import EditablePackage, Environment, Package
from packjob.spec.paths import is_inside


class Distributions:
    def __init__(
        self, spec: EnvironmentSpec, uv: Uv, earlier: Environment | None, history: History
    ) -> None:
        self._spec, self._uv, self._earlier, self._history = spec, uv, earlier, history
        self._planner = Planner(uv, earlier, {})

    def add_to(self, locked: Environment, present: dict[str, str]) -> Environment:
        """Add the Python packages.

        `present` has the versions of those that the base image provides.
        """
        requested, folder = self._uv.requested, self._spec.folder
        imports = self._spec.imports
        is_asked = requested.pip or requested.solved or requested.package or requested.added
        if not (is_asked or imports.uses or own_package.lacking_roots(imports, [])):
            return locked
        sources = Sources(self._spec, locked, self._uv.cache)
        self._uv = replace(self._uv, interpreter=tools.python(locked, sources.cache, sources.fetch))
        from_conda, modules = conda_contents.python_packages(sources)
        present = present | {k: v for found in from_conda.values() for k, v in found.items()}

        keep = self._kept()
        recovery = Recovery(self._uv, self._history, missing.imported(imports))
        entries = completion.solve(self._spec, recovery, keep, present, modules)
        self._uv = recovery.uv
        editable_folders = {path for entry in entries if (path := self._editable_folder(entry))}
        described = [found for path in sorted(editable_folders) if (found := self._describe(path))]
        imported = {package.folder for package in described}
        entries = [entry for entry in entries if self._editable_folder(entry) not in imported]
        if requested.package and requested.package not in editable_folders:
            if setup_py.builds_an_extension(folder / requested.package):
                entries += self._solve([(folder / requested.package).as_uri()])
            else:
                described += self._try_describe(requested.package)

        described += own_package.for_imports(imports, described, entries, self._try_describe)

        packages = list(map(pinning.Pinner(self._uv, keep).pin, entries))
        pinned = replace(locked, packages=packages + locked.packages)
        prebuilt = Prebuilt(pinned, present, self._uv.target, sources.cache, self._earlier)
        packages = list(map(prebuilt.instead_of, packages))
        self._planner = Planner(self._uv, self._earlier, present)
        builds = [
            self._planner.draft(sources, package, pinning.subdirectory(entry))
            for package, entry in zip(packages, entries, strict=True)
            if not package.is_wheel
        ]
        names = {package.name for package in packages}
        replaced = [package for package, found in from_conda.items() if names & found.keys()]
        for package in replaced:
            progress.say(f"  conda's {package.name} {package.version} is replaced by pip's")
        others = [package for package in locked.packages if package not in replaced]
        added = sorted(line.text for line in self._uv.requested.added)
        return replace(
            locked, packages=others + packages, builds=builds, own=described, added=added
        )

    def finish(self, locked: Environment) -> Environment:
        """Ask each new build's backend for its remaining tools. The system must be pinned first."""
        sources = Sources(self._spec, locked, self._uv.cache)
        return replace(locked, builds=self._planner.finish(sources))

    def _kept(self) -> list[Package]:
        """Return the pins to keep.

        Git commits are kept unless a line that names a repository changed.
        """
        if not self._earlier:
            return []

        def lines_with_urls(inputs: dict[str, list[str]]) -> set[str]:
            return {line for lines in inputs.values() for line in lines if _may_name_git(line)}

        is_same = lines_with_urls(self._earlier.inputs) <= lines_with_urls(self._spec.inputs)
        return [p for p in self._earlier.distributions if is_same or p.source != "git"]

    def _editable_folder(self, entry: Entry) -> str | None:
        """Return the entry's folder if the job can import it from the snapshot, without a compiler.

        A folder outside the project is in the snapshot only if it is requested as editable.
        """
        if "directory" not in entry or not (path := pinning.path_of(entry, self._uv)):
            return None
        is_editable = (
            entry["directory"].get("editable") or entry["name"] in self._uv.requested.editable
        )
        is_code = is_inside(path) or is_editable
        return (
            path if is_code and not setup_py.builds_an_extension(self._spec.folder / path) else None
        )

    def _solve(self, requirements: list[str]) -> list[Entry]:
        try:
            return self._uv.solve(requirements, "--no-deps", "--refresh")
        except UvError as error:
            raise solver.explained(self._uv, error) from None

    def _describe(self, folder: str) -> EditablePackage | None:
        try:
            return editables.describe(folder, self._uv)
        except UvError as error:
            raise solver.explained(self._uv, error) from None

    def _try_describe(self, folder: str) -> list[EditablePackage]:
        """Describe the package if it builds.

        Many projects name a backend but run only as scripts.
        """
        try:
            return [found] if (found := editables.describe(folder, self._uv)) else []
        except UvError:
            progress.say("  the project does not build as a package, so it is not installed")
            return []


def _may_name_git(line: str) -> bool:
    return "<address " in line or '"git"' in line or line.startswith("content ")

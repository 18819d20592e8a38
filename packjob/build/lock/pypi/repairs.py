"""Get uv past a source package whose setup.py fails when uv runs it to learn its requirements."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packjob import progress, records
from packjob.build.archives.entries import explain_errors
from packjob.build.lock.pypi import artifacts, known_tools, old_setuptools, sdist_metadata
from packjob.build.lock.pypi.uv import Uv, UvError
from packjob.store import downloads

_FAILED = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==([^`\s]+)`")
_EXTRA = re.compile(r"extra == ['\"]([\w.-]+)")
_LACKS_CUDA = re.compile(r"CUDA_HOME|\bnvcc\b")
# These declare torch as a tool. uv would download the newest, only to fail for lack of nvcc.
_GIVEN_NO_TOOLS = ("causal-conv1d", "flash-attn", "mamba-ssm")
_SYSTEM_SETTINGS = Path("/etc/uv/uv.toml")
# These ask for pytz>=2011k. uv cannot parse that, and would go back to pandas 0.11 from source.
_UNREADABLE = {
    ("pandas", version): [f"numpy>={numpy}", f"python-dateutil>={dateutil}", "pytz"]
    for numpy, dateutil, versions in (
        ("1.7", "2", "0.19.0 0.19.1 0.19.2 0.20.0 0.20.1 0.20.2 0.20.3"),
        ("1.9", "2", "0.21.0 0.21.1 0.22.0"),
        ("1.9", "2.5", "0.23.0 0.23.1 0.23.2 0.23.3 0.23.4"),
        ("1.12", "2.5", "0.24.0 0.24.1 0.24.2"),
    )
    for version in versions.split()
}


@dataclass(frozen=True)
class RepairingUv(Uv):
    """Tries again when a setup.py lacks something that its real build will be given.

    Copies share what has been learnt.
    """

    _releases: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # their requirements
    _tools: dict[Path, list[str]] = field(default_factory=dict)  # by interpreter
    _retries: bool = True

    def pip(self, command: str, requirements: Sequence[str], *arguments: str) -> str:
        is_in_place = command == "compile"  # a package is installed only from a copy
        while True:
            try:
                with old_setuptools.tidying(self.folder, requirements if is_in_place else ()):
                    return super().pip(command, requirements, *arguments)
            except UvError as error:
                plain = [re.sub(r"^(-e|--editable)[ =]*", "", text) for text in requirements]
                is_old = command == "compile" and old_setuptools.NOT_EDITABLE in str(error)
                if is_old and plain != requirements:
                    requirements = plain  # the metadata is the same
                elif not (self._retries and replace(self, _retries=False)._repair(str(error))):
                    raise

    def _repair(self, report: str) -> bool:
        """Learn from uv's report of a failure, and return whether another try can get further."""
        if "build backend" not in report:
            return False
        tools = self._tools_for(report)
        is_known = tools or _LACKS_CUDA.search(report) or known_tools.limits(report, "3.11")
        return bool(is_known) and (self._read_archive(report) or self._install(tools))

    def _tools_for(self, report: str) -> list[str]:
        """Return the requirements that may mend a failure, at the project's versions if any."""
        tools = known_tools.limits(report, self.target.python)
        if module := known_tools.missing_module(report):
            lines = self.requested.pip + self.requested.constraints
            names = known_tools.providers(module, [line.name for line in lines if line.name])
            own = [line.text.partition(" --hash")[0] for line in lines if line.name in names]
            known = known_tools.BY_MODULE | {"torch": "torch"}
            tools += own or ([known[module]] if module in known else [])
        return tools

    def _read_archive(self, report: str) -> bool:
        """Take a release's requirements from its archive, which costs no download of its tools."""
        found = _FAILED.search(report)
        if not found or (release := (found[1], found[2])) in self._releases:
            return False
        lister = replace(self, _releases={release: []})  # which does not build it
        try:
            file = artifacts.Artifact.of(
                lister.solve(["==".join(release)], "--no-deps")[0]["sdist"]
            )
        except (UvError, LookupError):
            return False
        if not (file.sha256 and self.cache.is_intact(sha256 := file.sha256)):
            urls, meter = [artifacts.with_login(file.url, self.logins())], progress.Meter()
            sha256 = downloads.download(self.cache, file.filename, urls, file.sha256, meter).sha256
        with explain_errors(file.filename):
            listed = sdist_metadata.requirements(self.cache.path(sha256))
        if listed is not None:
            self._releases[release] = listed
        return listed is not None

    def _install(self, tools: list[str]) -> bool:
        """Put tools on the path of every build, since uv may not yet know the package's name."""
        earlier = self._tools.get(self.interpreter, [])
        if not (new := [tool for tool in dict.fromkeys(tools) if tool not in earlier]):
            return False
        progress.say(f"  a setup.py needs {', '.join(new)} to tell its requirements")
        flags = ["--only-binary=:all:", "--target", str(self._folder(earlier + new))]
        try:
            self.pip("install", earlier + new, "-r", "{}", *flags)
        except UvError:
            return False
        self._tools[self.interpreter] = earlier + new
        return True

    def _folder(self, tools: list[str]) -> Path:
        return self.cache.scratch() / records.fingerprint([str(self.interpreter), tools])

    def _environment(self, options: list[str], scratch: Path) -> dict[str, str]:
        (scratch / "uv").mkdir()
        (scratch / "uv/uv.toml").write_text(self._settings(), "utf-8")
        found = super()._environment(options, scratch) | {"XDG_CONFIG_DIRS": str(scratch)}
        if self.target.python.startswith(("3.6", "3.7")):  # it has no PYTHONPYCACHEPREFIX
            found["PYTHONDONTWRITEBYTECODE"] = "1"
        tools = self._tools.get(self.interpreter)
        return found | ({"PYTHONPATH": str(self._folder(tools))} if tools else {})

    def _settings(self) -> str:
        """Add to uv's settings at the system's level, so that the user's still apply."""
        folders = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
        places = [*(Path(each, "uv/uv.toml") for each in folders.split(":")), _SYSTEM_SETTINGS]
        system = next((path.read_text("utf-8") for path in places if path.is_file()), "")
        tables = ", ".join(
            f'{{name = "{name}", version = "{version}", requires-dist = {json.dumps(listed)}, '
            f"provides-extra = {json.dumps(re.findall(_EXTRA, ' '.join(listed)))}}}"
            for (name, version), listed in (_UNREADABLE | self._releases).items()
        )
        ours = {
            "dependency-metadata": f"[{tables}]",
            "no-build-isolation-package": json.dumps(_GIVEN_NO_TOOLS),
        }
        return "".join(f"{k} = {value}\n" for k, value in ours.items() if k not in system) + system

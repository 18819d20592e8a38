"""Run uv for the image's Python version and platform."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uv import find_uv_bin

from packjob import progress
from packjob.build.lock.files import encoding, pylock, pyproject, toml
from packjob.build.lock.files.requirements import Requirements, normalised
from packjob.build.lock.pypi import host_settings
from packjob.build.lock.pypi.cutoff import Cutoff
from packjob.build.lock.target import Target
from packjob.errors import check_disk_full, redacted
from packjob.pins import Package
from packjob.store import layout
from packjob.store.cache import Cache

Entry = dict[str, Any]  # a package, as pylock.toml has it

# Resolving can run an untrusted build script, which must not see the user's other variables.
_PASSED = ("*_PROXY", "*_proxy", "SSL_CERT_*", "XDG_*", "HOME", "NETRC", "PATH", "TMPDIR")
_FOR_GIT = ("GIT_*", "SSH_AUTH_SOCK")
_LOGIN = ("USERNAME", "PASSWORD")
_OPTION = re.compile(r"-(?!e|-editable|[rc]|-requirement|-constraint)")


class UvError(Exception):
    """Holds uv's report."""


class _UndatedError(Exception):
    """Reports packages whose files uv left out, because their index gives no upload dates."""

    def __init__(self, names: set[str], output: str) -> None:
        self.names, self.output = names, output


@dataclass(frozen=True)
class Uv:
    requested: Requirements
    folder: Path
    target: Target
    cache: Cache
    interpreter: Path = Path(sys.executable)  # runs the build scripts
    build_tools: Sequence[str] = ()
    cutoff: Cutoff = field(default_factory=Cutoff)
    wheels_only: Sequence[str] = ()  # packages whose source archives are not to be used
    uses_host_links: bool = False  # whether pip's find-links on this machine count

    @property
    def requirements(self) -> list[str]:
        return [line.text for line in self.requested.pip if not _OPTION.match(line.text)]

    def relative(self, path: str | Path) -> str:
        """Make a path from uv's output relative to the project."""
        return os.path.relpath(os.path.realpath(path), self.folder.resolve())

    def solve(
        self,
        requirements: Sequence[str],
        *flags: str,
        constraints: Sequence[str] = (),
        keep: Sequence[Package] = (),
    ) -> list[Entry]:
        with self.cache.workspace() as scratch:
            # uv prefers the versions that it finds in its output file.
            solution = scratch / "pylock.toml"
            kept = ", ".join(f'{{name = "{p.name}", version = "{p.version}"}}' for p in keep)
            solution.write_text(
                f'lock-version = "1.0"\ncreated-by = "packjob"\npackages = [{kept}]'
            )
            flags += tuple(f"--only-binary={name}" for name in self.wheels_only)
            try:
                listing = self._compile(requirements, constraints, "-o", str(solution), *flags)
            except _UndatedError as error:
                # Such files are allowed up to the version that the other indexes had on the day.
                found = tomllib.loads(error.output).get("packages", [])
                dated = [e for e in found if e["name"] in error.names and "version" in e]
                caps = [f"{e['name']}<={e['version'].partition('+')[0]}" for e in dated]
                again = replace(self, cutoff=self.cutoff.without(error.names), wheels_only=())
                return again.solve(
                    requirements, *flags, constraints=[*constraints, *caps], keep=keep
                )
        entries = tomllib.loads(listing).get("packages", [])
        return [pylock.with_file_urls(entry, scratch) for entry in entries]

    def logins(self) -> dict[str, str]:
        """Return the user:password of each host that has one. uv omits them from its URLs."""
        listing = self._compile([], [], "--emit-index-url", "--emit-find-links")
        listing += _expanded("\n".join([*self.requirements, *self._named_indexes()]))
        found = re.findall(r"(https?://)([^/\s]+)@([^/\s]+)", listing)
        return {scheme + host: login for scheme, login, host in found}

    def pip(self, command: str, requirements: Sequence[str], *arguments: str) -> str:
        """Run `uv pip COMMAND` and return its output. An argument `{}` is the requirements file."""
        lines = [line.text for line in self.requested.pip + self.requested.constraints]
        options = [line for line in lines if _OPTION.match(line)]
        with self.cache.workspace() as scratch:
            listed, tools = scratch / "requirements.txt", scratch / "build-tools.txt"
            listed.write_text(_expanded("\n".join([*options, *requirements])), "utf-8")
            tools.write_text("\n".join(self.build_tools), "utf-8")
            words = [find_uv_bin(), "pip", command, "--color=never", "--system-certs"]
            words += ["--no-python-downloads", "--python", str(self.interpreter)]
            words += ["--cache-dir", str(self.cache.root / layout.UV)]
            words += ["--build-constraints", str(tools), *self.cutoff.flags()]
            done = _run(
                [*words, *_flags(options), *(str(listed) if a == "{}" else a for a in arguments)],
                self.folder,
                self._environment(options, scratch),
            )
        if command == "compile" and (names := self._undated(done)):
            raise _UndatedError(names, done.stdout)
        if done.returncode:
            check_disk_full(done.stderr)
            encoding.explain_failure(done.stderr, self.folder, requirements)
            report = done.stderr[max(done.stderr.find("error:"), 0) :].removeprefix("error:")
            report = re.sub(r" in `[^`]*/requirements.txt`( at position \d+)?", "", report)
            raise UvError("\n".join(filter(str.strip, redacted(report).strip().splitlines())))
        return done.stdout

    def _undated(self, done: "subprocess.CompletedProcess[str]") -> set[str]:
        """Return the packages that lost files for want of a date. After a failure, its causes."""
        files = re.findall(r"`([^`]+?)-\d[^`]*` is missing an upload date", done.stderr)
        names = {name for name in map(normalised, files) if self.cutoff.of(name)}
        causes = set(re.findall(r"[a-z0-9-]+", done.stderr.partition("error:")[2]))
        return names & causes if done.returncode else names

    def _named_indexes(self) -> Iterator[str]:
        """Yield the indexes of pyproject.toml, each with the login from uv's variables."""
        data = toml.read(self.folder, self.requested.pyproject or pyproject.FILE)
        for index in toml.uv_indexes(data):
            stem = re.sub(r"\W", "_", f"UV_INDEX_{index.get('name')}").upper()
            pair = [quote(os.environ.get(f"{stem}_{part}", ""), "") for part in _LOGIN]
            login = f"{':'.join(pair)}@" if any(pair) else ""
            yield index["url"].replace("://", f"://{login}")

    def _compile(self, requirements: Sequence[str], constraints: Sequence[str], *flags: str) -> str:
        with tempfile.NamedTemporaryFile("w", dir=self.cache.scratch(), encoding="utf-8") as limits:
            limits.write(_expanded("\n".join(c for c in constraints if not _OPTION.match(c))))
            limits.flush()
            target = ["--python-version", self.target.python]
            target += ["--python-platform", self.target.for_uv]
            return self.pip(
                "compile", requirements, "{}", "-c", limits.name, "--no-header", *target, *flags
            )

    def _environment(self, options: list[str], scratch: Path) -> dict[str, str]:
        passed = _PASSED + (_FOR_GIT if any("git+" in text for text in self.requirements) else ())
        inherited = {
            k: v for k, v in os.environ.items() if any(fnmatch(k, name) for name in passed)
        }
        settings = host_settings.variables(self.uses_host_links)
        names_index = any(re.match(r"-i|--index-url", line) for line in options)
        if names_index and "UV_DEFAULT_INDEX" not in os.environ:
            settings.pop("UV_DEFAULT_INDEX", None)
        # Describing a package of the project must leave nothing in its folder.
        (scratch / "setup.cfg").write_text(f"[egg_info]\negg_base = {scratch}".replace("%", "%%"))
        outputs = {
            "DIST_EXTRA_CONFIG": str(scratch / "setup.cfg"),
            "PYTHONPYCACHEPREFIX": str(self.cache.scratch() / "bytecode"),
        }
        return settings | inherited | outputs


def _run(words: list[str], folder: Path, env: dict[str, str]) -> "subprocess.CompletedProcess[str]":
    with progress.waiting("resolving Python packages"):
        return subprocess.run(
            words,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def _flags(options: list[str]) -> list[str]:
    """Return flags that make uv treat a requirements file's options as pip does."""
    flags = ["--prerelease=allow"] if "--pre" in options else []
    flags += ["--no-index"] if host_settings.has_no_index() else []
    if any(line.startswith("--extra-index-url") for line in options):
        flags.append("--index-strategy=unsafe-best-match")
    hosts = (re.fullmatch(r"--trusted-host[ =](\S+)", line) for line in options)
    return flags + [f"--allow-insecure-host={host[1]}" for host in hosts if host]


def _expanded(text: str) -> str:
    """Expand `${NAME}` here, so that build scripts do not need these variables."""
    return re.sub(r"\$\{([A-Z0-9_]+)\}", lambda name: os.environ.get(name[1], name[0]), text)

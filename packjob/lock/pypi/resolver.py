"""uv, asked about the image's Python and platform."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatch

import uv

from packjob.errors import InputError, PackjobError, redacted
from packjob.lock.debian import base
from packjob.lock.pins import Python
from packjob.lock.pypi import pip_settings
from packjob.lock.wishes import Wishes
from packjob.store.cache import Cache

# Resolving can run a stranger's build script, which is to see none of the user's other variables.
_PASSED = ("UV_*", "*_PROXY", "*_proxy", "SSL_CERT_*", "XDG_*", "HOME", "NETRC", "PATH", "TMPDIR")


@dataclass(frozen=True)
class Resolver:
    asked: Wishes
    python: Python
    cache: Cache

    def compile(self, *arguments: str) -> str:
        """What `uv pip compile` prints."""
        manylinux = base.definition().glibc.replace(".", "_")
        command = [
            *(uv.find_uv_bin(), "pip", "compile", "--no-header", "--color=never"),
            *("--python", sys.executable, "--python-version", self.python.version),
            *("--python-platform", f"x86_64-manylinux_{manylinux}", "--only-binary=:all:"),
            *("--system-certs", "--cache-dir", str(self.cache.root / "uv")),
            *arguments,
        ]
        done = subprocess.run(
            command,
            cwd=self.asked.folder,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            raise self._failure(done.stderr)
        return done.stdout

    def _environment(self) -> dict[str, str]:
        lines = [line for lines in self.asked.statements.values() for line in lines]
        named = {name for line in lines for name in re.findall(r"\$\{(\w+)\}", line)}
        own = {
            name: value
            for name, value in os.environ.items()
            if name in named or any(fnmatch(name, pattern) for pattern in _PASSED)
        }
        from_pip = pip_settings.as_uv_variables()
        if "UV_INDEX_URL" in own or any(re.match(r"-i\b|--index-url", line) for line in lines):
            from_pip.pop("UV_DEFAULT_INDEX", None)
        return from_pip | own

    def _failure(self, report: str) -> PackjobError:
        told = redacted(report[max(report.find("error:"), 0) :].removeprefix("error:").strip())
        told = "\n".join(line for line in told.splitlines() if line and "--no-build" not in line)
        name = self.asked.file
        if "Failed to fetch" in told or "Failed to download" in told:
            return PackjobError(f"{name}: {told}\nCheck the network and your pip or uv settings.")
        if "No solution found" not in told:
            return InputError(f"{name}: {told}\nMend the file.")
        return InputError(
            f"{name}: {told}\nChange the pins named above, or try another environment.python. "
            f"Each package needs a wheel for Python {self.python.version} on Linux."
        )

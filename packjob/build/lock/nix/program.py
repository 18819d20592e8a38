"""Run nix or nix-portable, and choose the store that it builds in."""

import base64
import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packjob.errors import PackjobError, check_disk_full, redacted
from packjob.pins import Package
from packjob.store import layout
from packjob.store.cache import Cache

_DAEMON = Path("/nix/var/nix/daemon-socket/socket")
_DATABASE = Path("/nix/var/nix/db")
_ALWAYS = ("--extra-experimental-features", "nix-command flakes", "--option", "eval-cache", "false")
_NO_NAMESPACES = re.compile(r"namespace|unable to start build process|cloning builder process")


class NixError(Exception):
    """Holds Nix's own report."""


@dataclass(frozen=True)
class Nix:
    command: list[str]
    env: dict[str, str]
    root: Path  # the folder on this machine that holds nix/store
    cache: Cache
    folder: Path | None = None  # the working directory

    @classmethod
    def find(cls, cache: Cache, from_scratch: bool = False) -> Self:
        """Find Nix.

        Use the machine's store if it is usable and allowed, and else one in the cache.
        """
        private = cache.root.resolve() / layout.NIX  # Nix refuses a store behind a link
        if nix := shutil.which("nix"):
            if not from_scratch and (_DAEMON.exists() or os.access(_DATABASE, os.W_OK)):
                return cls([nix], {}, Path("/"), cache)
            store = ["--store", str(private), "--option", "build-users-group", ""]
            # Such a store works only in a sandbox, and the failure to make one is the true cause.
            store += ["--option", "sandbox-fallback", "false"]
            return cls([nix, *store], {}, private, cache)
        if portable := shutil.which("nix-portable"):
            private.mkdir(parents=True, exist_ok=True)
            # Without NP_GIT it installs a git of its own, and reports that on stdout.
            env = {"NP_LOCATION": str(private), "NP_GIT": shutil.which("git") or "/bin/false"}
            return cls([portable, "nix"], env, private / ".nix-portable", cache)
        raise PackjobError(
            "a Nix environment needs `nix` or `nix-portable`, and neither is on PATH. With root, "
            "install Nix (on Debian: apt install nix-bin). Without, put the one file of "
            "https://github.com/DavHau/nix-portable/releases on PATH as nix-portable."
        )

    def __call__(self, *words: str) -> str:
        # Two of nix-portable at once corrupt their store.
        with self.cache.lock("nix"):
            done = subprocess.run(
                [*self.command, *_ALWAYS, *words],
                cwd=self.folder,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        if not done.returncode:
            return done.stdout
        lines = redacted(re.sub(r"\x1b\[[\d;]*m", "", done.stderr)).splitlines()
        start = next((n for n, line in enumerate(lines) if line.startswith("error:")), 0)
        report = "".join(f"\n  {line.rstrip()}" for line in lines[start:][-25:] if line.strip())
        if self.root != Path("/") and _NO_NAMESPACES.search(report):
            raise PackjobError(
                f"Nix cannot build without /nix here, as that needs user namespaces:{report}\n"
                "Ask the admin to allow them, or have only nix-portable on PATH, which needs none."
            )
        check_disk_full(report)  # only now: the kernel refuses a namespace with the same words
        raise NixError(report)

    def build(self, *words: str) -> list[str]:
        """Build, and return the outputs' store paths."""
        (built,) = json.loads(self("build", "--no-link", "--json", *words))
        return sorted(built["outputs"].values())

    def closure(self, paths: Sequence[str]) -> dict[Package, int]:
        """Return the size of each path and of everything that the paths refer to."""
        listed = json.loads(self("path-info", "--recursive", "--json", *paths)) if paths else {}
        # A list before Nix 2.19.
        facts = {each["path"]: each for each in listed} if isinstance(listed, list) else listed
        return {
            Package.of_store(path, base64.b64decode(each["narHash"][7:]).hex()): each["narSize"]
            for path, each in sorted(facts.items())
        }

    def on_disk(self, path: str) -> Path:
        return self.root / path.lstrip("/")

"""Choose where to download Debian's files: a mirror, and then Debian's snapshot archive."""

import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from packjob.build.lock.package_files import Addresses
from packjob.pins import Debian, Package
from packjob.spec.settings import Settings

STAMP = "%Y%m%dT%H%M%SZ"
_MAIN = "https://ftp.debian.org/debian"


def roots(snapshot: str) -> list[str]:
    """Return the archives to try in order.

    A mirror drops old versions. The snapshot archive keeps them, but is slow and limits its users.
    """
    settings = Settings.load()
    mirror = settings.debian_mirror or _host_mirror() or _MAIN
    return [mirror.rstrip("/"), f"{settings.debian_snapshot.rstrip('/')}/{snapshot}"]


def locate(packages: Sequence[Package], debian: Debian) -> Addresses:
    archives = roots(debian.snapshot)
    return {package: [f"{root}/{package.file}" for root in archives] for package in packages}


def _host_mirror() -> str | None:
    if not shutil.which("apt-get") or (host := platform.freedesktop_os_release())["ID"] != "debian":
        return None
    fields = "$(RELEASE) $(COMPONENT) $(REPO_URI)"
    query = ["apt-get", "indextargets", "--no-release-info", "--format", fields]
    listing = subprocess.run(query, capture_output=True, text=True).stdout
    return mirror_among(listing, host.get("VERSION_CODENAME", "sid"))


def mirror_among(targets: str, codename: str) -> str | None:
    """Pick Debian itself from apt's sources, among which other vendors reuse its suite names."""
    found: list[tuple[bool, int, str]] = []
    for suite, component, uri in (r for r in map(str.split, targets.splitlines()) if len(r) == 3):
        if uri.startswith("mirror+file:"):  # a list of mirrors, as on Debian's cloud images
            lines = Path(uri.removeprefix("mirror+file:").rstrip("/")).read_text().split()
            uri = next((word for word in lines if word.startswith("http")), "")
        is_named_debian = uri.rstrip("/").endswith("/debian")
        is_debian_suite = suite == codename or (
            is_named_debian and suite in ("stable", "testing", "sid")
        )
        if is_debian_suite and component == "main" and uri.startswith("http"):
            found.append((not is_named_debian, len(found), uri))
    return min(found)[2] if found else None

"""Download and verify a Debian release's package index."""

import lzma
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path

from debian import deb822

from packjob import progress
from packjob.build.lock.debian import mirrors
from packjob.build.lock.debian.index import Index
from packjob.errors import PackjobError, redacted
from packjob.pins import Debian
from packjob.platforms import PLATFORMS
from packjob.store import downloads
from packjob.store.cache import Cache

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# A release is dated when it is signed, and reaches the snapshot archive some hours later.
SNAPSHOT_LAG = timedelta(days=2)


def load(suite: str, platform: str, cache: Cache) -> tuple[Debian, Index]:
    causes, packages = [], f"main/binary-{PLATFORMS[platform].architecture}/Packages.xz"
    for root in mirrors.roots(datetime.now(UTC).strftime(mirrors.STAMP)):
        try:
            return _load(f"{root}/dists/{suite}", suite, packages, cache)
        except downloads.UnavailableError as error:
            causes += error.causes
    raise downloads.UnavailableError(f"the package index of Debian {suite}", causes)


def _load(folder: str, suite: str, packages: str, cache: Cache) -> tuple[Debian, Index]:
    can_verify = bool(shutil.which("gpgv")) and KEYRING.exists()
    if not can_verify:
        folder = folder.replace("http://", "https://", 1)
    url, meter = f"{folder}/InRelease", progress.Meter()
    path = cache.path(downloads.download(cache, "InRelease", [url], None, meter).sha256)
    signed = path.read_bytes() if url.startswith("https://") else _verified(path, url)

    release = deb822.Release(signed.decode(errors="replace"))
    hashes = {file["name"]: file["sha256"] for file in release.get("SHA256", [])}
    if release.get("Codename") != suite or packages not in hashes:
        raise PackjobError(
            f"{redacted(url)} does not describe Debian {suite}. "
            "Set PACKJOB_DEBIAN_MIRROR to a Debian mirror."
        )
    if not cache.is_intact(sha256 := hashes[packages]):
        downloads.download(cache, "Packages.xz", [f"{folder}/{packages}"], sha256, meter)
    snapshot = parsedate_to_datetime(release["Date"]) + SNAPSHOT_LAG
    index = Index(lzma.decompress(cache.path(sha256).read_bytes()))
    return Debian(suite, snapshot.strftime(mirrors.STAMP)), index


def _verified(path: Path, url: str) -> bytes:
    """Check the signature, and return only the signed text."""
    command = ["gpgv", "--status-fd", "2", "--keyring", str(KEYRING), "--output", "-", str(path)]
    done = subprocess.run(command, capture_output=True)
    # A release has several signatures, and gpgv fails if it knows the keys of only some.
    verdicts = {line.split()[1] for line in done.stderr.splitlines() if line[:9] == b"[GNUPG:] "}
    if b"GOODSIG" not in verdicts or b"BADSIG" in verdicts:
        raise PackjobError(
            f"{redacted(url)} does not carry Debian's signature. Update the package "
            "debian-archive-keyring, or set PACKJOB_DEBIAN_MIRROR to an https:// mirror."
        )
    return done.stdout

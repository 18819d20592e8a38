"""Pin a user's flake by the derivation that it evaluates to."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packjob import records, text
from packjob.build.archives import unpack
from packjob.build.lock.nix.program import Nix, NixError
from packjob.errors import InputError, redacted
from packjob.pins import LOCK_FILE, Flake
from packjob.platforms import PLATFORMS
from packjob.spec.project import Project
from packjob.store import snapshot, tars
from packjob.store.cache import Cache, sha256_of

PINNED = "--no-update-lock-file"


def pin(
    project: Project, platform: str, previous: Flake | None, cache: Cache, asks_git: bool = True
) -> Flake:
    """Pin a flake.

    A remote one keeps the `previous` revision, and a local one follows its files.
    """
    written, _, name = str(project.file.environment.flake).partition("#")
    if not (folder := _folder(project, written)):
        return previous or _evaluate(project, _at_revision(written, cache), name, platform, cache)
    key = records.fingerprint(
        [sha256_of(_archive(project, folder, asks_git)), folder, name, platform]
    )
    if known := cache.get_json("flakes", key):
        return Flake(**known)
    flake = _evaluate(project, folder, name, platform, cache, asks_git)
    cache.put_json("flakes", key, flake)
    return flake


@contextmanager
def opened(nix: Nix, project: Project, reference: str, asks_git: bool) -> Iterator[tuple[Nix, str]]:
    """Yield a Nix and the flake's reference for it. A local flake is read from a snapshot."""
    with nix.cache.workspace() as scratch:
        copy = scratch / "source"
        if folder := _folder(project, reference):
            unpack.extract_snapshot(_archive(project, folder, asks_git), copy)
            if not (copy / "flake.lock").exists() and _has_inputs(copy / "flake.nix"):
                raise InputError(
                    f"the flake {folder} has inputs and no flake.lock, so nothing pins them. "
                    "Run `nix flake lock`, and commit the file."
                )
        try:
            # Versions of Nix disagree on how an address spells a path with a blank in it.
            yield (replace(nix, folder=copy), "path:.") if folder else (nix, reference)
        except NixError as error:
            report = re.sub(
                rf"(path:)?({re.escape(str(copy))}|/nix/store/\w+-source)/?", "./", str(error)
            )
            remedy = "Run `nix flake lock`." if "lock file" in report else "Correct the flake."
            raise InputError(f"the flake {reference} cannot be used:{report}\n{remedy}") from None


def _evaluate(
    project: Project, reference: str, name: str, platform: str, cache: Cache, asks_git: bool = True
) -> Flake:
    system = PLATFORMS[platform].nix
    tried = [f"{kind}.{system}.{name or 'default'}" for kind in ("packages", "devShells")]
    if name:
        tried += [f"legacyPackages.{system}.{name}", name]
    else:
        tried += [f"defaultPackage.{system}", f"devShell.{system}"]
    with opened(Nix.find(cache), project, reference, asks_git) as (nix, source):
        for attribute in tried:
            try:
                found = nix("eval", "--raw", PINNED, f"{source}#{attribute}.drvPath")
            except NixError as error:
                if "does not provide attribute" not in str(error):
                    raise
            else:
                return Flake(reference, attribute, found)
    raise InputError(
        f"the flake {reference} has neither {tried[0]} nor {tried[1]}. "
        f"Name its output in environment.nix, as in {reference}#NAME."
    )


def _at_revision(address: str, cache: Cache) -> str:
    try:
        facts = json.loads(Nix.find(cache)("flake", "metadata", "--json", PINNED, address))
    except NixError as error:
        raise InputError(
            f"the flake {redacted(address)} cannot be used:{error}\n"
            "Check its address, and that it has a flake.lock."
        ) from None
    url = str(facts["url"])
    return url if "ssh://" in url else redacted(url)


def _folder(project: Project, reference: str) -> str | None:
    """Return the flake's folder relative to the project, or None for a remote flake."""
    path = reference.removeprefix("path:").removesuffix("flake.nix") or "."
    if ":" in path or not (path.startswith((".", "/")) or (project.folder / path).is_dir()):
        return None
    if not (project.folder / path / "flake.nix").is_file():
        place = project.document.place("environment", "nix")
        raise InputError(f"{place}: there is no flake.nix in {path}.")
    relative = os.path.relpath(project.folder / path, project.folder)
    return relative if relative.startswith(".") else f"./{relative}"


def _archive(project: Project, folder: str, asks_git: bool) -> Iterator[bytes]:
    """Archive the flake's folder without packjob.lock, which depends on the flake."""
    excluded = [LOCK_FILE, *(project.inputs if folder == "." else [])]
    return tars.tar(snapshot.select((project.folder / folder).resolve(), excluded, asks_git))


def _has_inputs(file: Path) -> bool:
    return file.is_file() and bool(
        re.search(r"(?m)^[^#]*\b(inputs\s*[.=]|nixpkgs)", text.read(file))
    )

"""List what a project's image contains."""

from pathlib import Path
from typing import Any

from packjob import folders
from packjob.api.environments import DEFAULTS, EnvironmentOptions, Environments
from packjob.build.image import labels
from packjob.build.image.build import build
from packjob.build.lock import lockfile
from packjob.checks.sbom import document
from packjob.store.cache import Cache


def sbom(
    project: Path, options: EnvironmentOptions = DEFAULTS, *, nix: bool = False
) -> dict[str, Any]:
    """Build the image if needed, and return its bill of materials as a CycloneDX document."""
    spec = Environments.load(project, options).require_one("sbom")
    with (cache := Cache(folders.cache())).in_use():
        locked = lockfile.as_nix(lockfile.ensure(spec, options.resolve_platform(), cache), nix)
        image = build(spec, locked, cache)
        closure = labels.closure(image, cache)
    return document(spec.project.name, image.digest, locked, closure)

"""Find the user's login for a registry, in the files of Docker, Podman and Apptainer."""

import os
from collections.abc import Iterator
from pathlib import Path

from packjob.errors import PackjobError
from packjob.store.registry.reference import Reference


def find(reference: Reference) -> dict[str, str]:
    """Return the first login, with the keys `username` and `password`, or `identitytoken`."""
    from docker import auth, credentials, errors

    for path in filter(Path.is_file, _files()):
        try:
            config = auth.load_config(str(path))
            # Podman's keys may hold a part of the repository's path, and the longest counts.
            own = [key for key in config.auths if f"{reference.name}/".startswith(f"{key}/")]
            if own and "/" in (key := max(own, key=len)):
                found = config.auths[key]
            else:
                config["auths"] = {k: v for k, v in config.auths.items() if not _has_path(k)}
                found = config.resolve_authconfig(reference.registry)
        except (errors.DockerException, credentials.StoreError, ValueError) as error:
            raise PackjobError(
                f"the login for {reference.registry} could not be read: {error}. "
                f"Check {path}, or {advice(reference.registry)}."
            ) from None
        if found:  # the file's keys are in lower case, and a credential helper's are not
            return {key.lower(): value for key, value in found.items()}
    return {}


def advice(registry: str) -> str:
    return (
        f"run `docker login {registry}`, `podman login {registry}` or "
        f"`apptainer registry login docker://{registry}`"
    )


def _has_path(key: str) -> bool:
    return "/" in key and "://" not in key


def _files() -> Iterator[Path]:
    from docker.utils.config import find_config_file, home_dir

    home, variable = Path(home_dir()), os.environ.get
    yield from map(Path, filter(None, [variable("REGISTRY_AUTH_FILE"), find_config_file()]))
    for folder in (variable("XDG_RUNTIME_DIR"), variable("XDG_CONFIG_HOME") or home / ".config"):
        if folder:
            yield Path(folder, "containers/auth.json")
    yield from (home / name / "docker-config.json" for name in (".apptainer", ".singularity"))

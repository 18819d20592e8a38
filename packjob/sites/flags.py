"""Read the flags of `site add` as the keys of a site file."""

import os
from collections.abc import Mapping
from pathlib import Path

from packjob.errors import InputError
from packjob.sites import discovery
from packjob.spec.parsing.document import Document, Keys
from packjob.spec.site import SiteFile
from packjob.store.registry.reference import Reference

_SSH_FILE_OPTIONS = ("-F", "-i")


def parse(flags: Mapping[str, str | None]) -> SiteFile:
    """Validate keys of the file, and keys of a backend's table, which imply that backend."""
    typed = {key: text for key, text in flags.items() if text is not None}
    table = {key: typed.pop(key) for key in [*typed] if key not in SiteFile.model_fields}
    scheduler = _owner(table, typed.get("scheduler")) if table else None

    def flag_of(keys: Keys) -> str:
        return _flag(str(keys[keys[0] == scheduler]))

    own = {"scheduler": scheduler, scheduler: table} if scheduler else {}
    given = SiteFile.of(Document("flags", {**typed, **own}), flag_of)
    if given.ssh_options and not given.ssh:
        raise InputError("--ssh-options: there is no host to use them for. Add --ssh HOST.")
    if given.registry:
        Reference.parse(f"{given.registry.rstrip('/')}/project", "--registry")
    # The site will be used from other folders than this one.
    options = [
        _absolute(word) if flag in _SSH_FILE_OPTIONS and word != "none" else word
        for flag, word in zip(["", *given.ssh_options], given.ssh_options, strict=False)
    ]
    return given.model_copy(update={"ssh_options": options})


def _owner(table: Mapping[str, str], scheduler: str | None) -> str:
    """Return the backend that takes all these keys as flags."""
    known, names = discovery.by_backend(), ", ".join(map(_flag, sorted(table)))
    owners = [name for name, each in known.items() if table.keys() <= each.flags.keys()]
    if not owners:
        raise InputError(f"{names}: no scheduler takes all of these. See `packjob site add -h`.")
    if scheduler and scheduler not in owners:
        raise InputError(
            f"{_flag(min(table))} is for {' or '.join(owners)}, not for {scheduler}. "
            "Leave one flag out."
        )
    if not scheduler and len(owners) > 1:
        raise InputError(f"{names}: add --scheduler with one of {', '.join(owners)}.")
    return scheduler or owners[0]


def _flag(key: str) -> str:
    return f"--{key}".replace("_", "-")


def _absolute(path: str) -> str:
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (Path's fails on ~nobody)

"""Get the store paths and variables of a flake's package or development shell."""

import json
import re

from packjob import progress
from packjob.build.lock import local
from packjob.build.lock.nix import flakes
from packjob.build.lock.nix.flakes import PINNED
from packjob.build.lock.nix.program import Nix
from packjob.build.lock.sources import Sources
from packjob.errors import PackjobError

# These variables belong to the build in which Nix evaluated the shell.
_OF_THE_BUILD = {
    *("HOME", "PWD", "OLDPWD", "SHELL", "SHLVL", "TERM", "TZ", "TEMP", "TEMPDIR", "TMP", "TMPDIR"),
    *("NIX_BUILD_CORES", "NIX_BUILD_TOP", "NIX_ENFORCE_PURITY", "NIX_LOG_FD", "NIX_REMOTE"),
    *("NIX_SSL_CERT_FILE", "SSL_CERT_FILE", "SOURCE_DATE_EPOCH", "out", "outputs", "name", "_"),
}


def realise(nix: Nix, sources: Sources) -> tuple[list[str], dict[str, str]]:
    flake = sources.locked.flake
    assert flake is not None
    progress.say(f"Building {flake.reference}#{flake.attribute} with Nix")
    asks_git = local.asks_git(sources.locked)
    with flakes.opened(nix, sources.spec.project, flake.reference, asks_git) as (nix, source):
        flags = [PINNED, *(["--offline"] if sources.offline else [])]
        output = f"{source}#{flake.attribute}"
        if (now := nix("eval", "--raw", *flags, f"{output}.drvPath")) != flake.derivation:
            raise PackjobError(
                f"the flake {flake.reference} is locked as {flake.derivation}, and now gives "
                f"{now}. Run `packjob lock --upgrade`."
            )
        if flake.is_shell:
            paths, variables = _shell(nix, [*flags, output])
            return paths, variables if sources.locked.layer_format == 1 else _unseeded(variables)
        paths = nix.build(*flags, output)
    return paths, {"PATH": ":".join(f"{path}/bin" for path in paths)}


def _shell(nix: Nix, words: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return a development shell's store paths and variables.

    Nix records the shell in a store path that refers to all its dependencies. The record itself
    differs between versions of Nix, so neither it nor its name is kept.
    """
    with nix.cache.workspace() as scratch:
        profile = scratch / "profile"
        printed = json.loads(nix("print-dev-env", "--json", "--profile", str(profile), *words))
        record = str((profile.parent / profile.readlink()).readlink())
    variables = {
        name: variable["value"].replace(record, "/nonexistent")
        for name, variable in printed["variables"].items()
        if variable["type"] == "exported" and name not in _OF_THE_BUILD
    }
    folders = variables.get("PATH", "").split(":")
    variables["PATH"] = ":".join(folder for folder in folders if folder.startswith("/nix/"))
    text = "".join(variables.values())
    return [each.file for each in nix.closure([record]) if each.file in text], variables


def _unseeded(variables: dict[str, str]) -> dict[str, str]:
    """Replace the compiler's seed, which nixpkgs takes from the name of the shell's record."""
    seed = re.compile(r"(?<=-frandom-seed=)\w+")
    return {name: seed.sub("0", value) for name, value in variables.items()}

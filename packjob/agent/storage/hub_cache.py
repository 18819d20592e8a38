"""Show pinned models and datasets to Hugging Face's libraries, as entries of their cache."""

from __future__ import annotations

from pathlib import Path

from .. import files
from ..protocol import HOME, WORK
from ..task import HubRepository
from .workspace import place

# It is their usual cache, so none of its files become outputs.
_CACHE = f"{HOME}/.cache/huggingface/hub"


def fill(repositories: list[HubRepository], scratch: Path) -> None:
    """Link to the inputs, so that their names work from any folder and in any library."""
    for each in repositories:
        top = f"{_CACHE}/{each.kind}s--{each.name.replace('/', '--')}"
        files.remove(link := place(scratch, f"{top}/snapshots/{each.commit}"))
        link.symlink_to(scratch / WORK / each.name)
        for revision in each.revisions:
            place(scratch, f"{top}/refs/{revision}").write_text(each.commit)


def variables(scratch: Path) -> dict[str, str]:
    """Return the settings, also under their older names. Online, a newer commit could be used."""
    folder = str(scratch / _CACHE)
    return {
        "HF_HUB_CACHE": folder,
        "HUGGINGFACE_HUB_CACHE": folder,
        "HF_HUB_OFFLINE": "1",
        "TRANSFORMERS_OFFLINE": "1",
    }

"""Load the user's settings from config.yaml in the config folder and from PACKJOB_* variables."""

import os
from typing import Annotated, Self

from packjob import folders
from packjob.spec.parsing import document, quantities
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import Line, Section, matching, parsed
from packjob.spec.resources import Size

Address = Annotated[str, matching(r"https?://[^\s/]\S*", "Write an http:// or https:// address.")]


class Settings(Section):
    site: Line | None = None
    fetch_limit: Size = 1 << 10
    poll_interval: Annotated[int, parsed(quantities.seconds)] = 30
    debian_mirror: Address | None = None
    debian_snapshot: Address = "https://snapshot.debian.org/archive/debian"
    prebuilt_mirror: Address | None = None

    @classmethod
    def load(cls) -> Self:
        path = folders.config() / "config.yaml"
        saved = cls.of(document.read(path, str(path)) if path.exists() else Document(str(path)))
        given = {key: text for key in cls.model_fields if (text := os.environ.get(_variable(key)))}
        checked = cls.of(Document("the environment", given), lambda keys: _variable(keys[0]))
        return saved.model_copy(update={key: getattr(checked, key) for key in given})


def _variable(key: str | int) -> str:
    return f"PACKJOB_{key}".upper()

"""Inspect the machine on which a site's jobs are submitted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

from packjob.transport import process
from packjob.transport.base import Transport

APPTAINERS = ("apptainer", "singularity")

_SCRIPT = Path(__file__).with_suffix(".sh")


@dataclass(frozen=True)
class LoginNode:
    processor: str
    programs: list[str]  # those of the given ones that are on PATH
    has_user_namespaces: bool
    home: str
    shared_folders: dict[str, str]  # the kind of each network file system, by where it is mounted
    own_folders: list[str]  # besides home, those that the user may write to
    names: list[str] = field(default_factory=list)  # with and without its domain
    variables: dict[str, str] = field(default_factory=dict)  # for the paths in a preset

    @classmethod
    def of(cls, transport: Transport, programs: Iterable[str]) -> Self:
        reply = transport.run(".", process.script(_SCRIPT.read_text(), *programs))
        return cls.parse(reply.output_of(f"sh on {transport.name}"))

    @classmethod
    def parse(cls, answer: str) -> Self:
        facts = defaultdict(list)
        for word, _, value in (line.partition(" ") for line in answer.splitlines()):
            if value:
                facts[word].append(value)
        variables = dict(each.split("=", 1) for each in facts["variable"] if "=" in each)
        variables["INITIAL"] = variables.get("USER", "")[:1]
        variables["HOST"] = "".join(facts["name"][:1]).partition(".")[0]
        return cls(
            processor="".join(facts["processor"]),
            programs=facts["program"],
            has_user_namespaces=bool(facts["namespaces"]),
            home="".join(facts["home"]),
            shared_folders=dict(mount.split() for mount in facts["mount"]),
            own_folders=list(dict.fromkeys(facts["own"])),
            names=facts["name"],
            variables={name: value for name, value in variables.items() if value},
        )

    @property
    def has_apptainer(self) -> bool:
        return any(name in self.programs for name in APPTAINERS)

    def is_shared(self, folder: str) -> bool:
        """Check whether a folder is on a network file system. An exported local disk is missed."""
        return any(map(PurePosixPath(folder).is_relative_to, self.shared_folders))

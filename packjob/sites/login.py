"""The machine on which a site's jobs are submitted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from packjob.transport import process
from packjob.transport.base import Transport

_SCRIPT = Path(__file__).with_suffix(".sh")


@dataclass(frozen=True)
class LoginNode:
    processor: str
    programs: list[str]  # of those that were looked for
    has_user_namespaces: bool
    home: str
    shared_folders: dict[str, str]  # the kind of each network file system, by where it is mounted
    own_folders: list[str]  # besides home, those that the user may write to

    @classmethod
    def of(cls, host: Transport, programs: Iterable[str]) -> Self:
        reply = host.run(".", process.script(_SCRIPT.read_text(), *programs))
        return cls.parse(reply.output_of(f"sh on {host.name}"))

    @classmethod
    def parse(cls, answer: str) -> Self:
        told = defaultdict(list)
        for word, _, value in (line.partition(" ") for line in answer.splitlines()):
            if value:
                told[word].append(value)
        return cls(
            processor="".join(told["processor"]),
            programs=told["program"],
            has_user_namespaces=bool(told["namespaces"]),
            home="".join(told["home"]),
            shared_folders=dict(mount.split() for mount in told["mount"]),
            own_folders=list(dict.fromkeys(told["own"])),
        )

    def is_shared(self, folder: str) -> bool:
        """Whether it lies on a network file system. A local disk may be exported all the same."""
        return any(map(PurePosixPath(folder).is_relative_to, self.shared_folders))

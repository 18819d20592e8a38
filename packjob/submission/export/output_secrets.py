"""Search a job's outputs for secrets. Unlike its code, they were written with those at hand."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Self

from packjob import tokens
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.store import leaks
from packjob.store.cache import Blob, chunks
from packjob.store.selection import token_files
from packjob.submission.export.archive import step
from packjob.text import without_controls

MIN_LENGTH = 6  # a shorter value is in any large file by chance
_OVERLAP = 4096  # longer than any token's pattern needs

_REMEDY = "Leave it out with --exclude PATTERN."


@dataclass(frozen=True)
class SecretSearch:
    values: tuple[bytes, ...]

    @classmethod
    def for_plans(cls, plans: Sequence[Plan]) -> Self:
        """Take the values of the job's secrets from the environment, as a submission does."""
        names = [name for plan in plans for step in plan.by_step() for name in step.secrets]
        for name in (name for name in names if not os.environ.get(name)):
            raise InputError(
                f"--with-outputs: the job had the secret {name}, which is not set here, so its "
                f"outputs cannot be searched for it. Run `export {name}=...` first."
            )
        names += (name for plan in plans for name in leaks.passed_secrets(plan))
        values = {os.fsencode(os.environ.get(name, "")).strip() for name in names}
        return cls(tuple(value for value in values if len(value) >= MIN_LENGTH))

    def hashed(self, files: Mapping[str, Path]) -> dict[str, Blob]:
        """Return each file's hash, or refuse if any has a secret. Each is read only once."""
        blobs, found = {}, []
        sizes = {name: path.stat().st_size for name, path in files.items()}
        with step("Searching the outputs for secrets", sum(sizes.values())) as meter:
            for name, path in files.items():
                with path.open("rb") as file:
                    content = meter.watch(without_controls(name), chunks(file), sizes[name])
                    blobs[name], has_secret = self._read(PurePath(name), content)
                if self.is_in(os.fsencode(name)):
                    found.append("the name of a file")
                elif has_secret:
                    found.append(without_controls(name))
        leaks.refuse("the export", found, _REMEDY)
        return blobs

    def is_in(self, content: bytes, seeks_tokens: bool = True) -> bool:
        if any(value in content for value in self.values):
            return True
        return seeks_tokens and tokens.is_in(content.replace(b"\0", b" "))

    def _read(self, name: PurePath, content: Iterable[bytes]) -> tuple[Blob, bool]:
        """Of a binary file only the first chunk is searched for tokens, since that is slow.

        A pickle of a trainer's settings fits there, as do those at the start of a checkpoint.
        """
        hasher, size, tail = hashlib.sha256(), 0, b""
        overlap = max([_OVERLAP, *map(len, self.values)])
        has_secret, is_text = any(map(token_files.is_secret_folder, name.parents)), True
        for chunk in content:
            if not size:
                has_secret |= token_files.is_token_file(name, chunk[: token_files.MAX_BYTES + 1])
                is_text = b"\0" not in chunk
            has_secret = has_secret or self.is_in(tail + chunk, is_text or not size)
            hasher.update(chunk)
            size, tail = size + len(chunk), chunk[-overlap:]
        return Blob(hasher.hexdigest(), size), has_secret

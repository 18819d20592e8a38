"""Replace secrets in a job's file with references to variables of the user's shell."""

import re
import shlex
from collections.abc import Collection
from dataclasses import replace

from packjob import credentials
from packjob.importers.job import COMMAND, SECRETS, Job, Keys
from packjob.spec.commands import SHELL

MIN_LENGTH = 6  # a shorter value could appear anywhere by chance

_REFERENCE = re.compile(r"\$\{(\w+)\}")


def reference(name: str) -> str:
    return f"${{{name}}}"


def has_reference(text: str) -> bool:
    names = (name.rstrip("_") for name in _REFERENCE.findall(text))
    return any(
        credentials.is_secret_name(name)
        or name in credentials.TOKEN_PATTERNS
        or name.endswith("_KEY")
        for name in names
    )


class Redactor:
    """Replaces secrets, and remembers each one to find it again in other text."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by value

    def redact(self, text: str) -> str:
        for name, value in credentials.find_all(text):
            self._remember(name, value)
        for value in sorted(self._names, key=len, reverse=True):
            replacement = reference(self._names[value])
            if len(value) < MIN_LENGTH:
                text = re.sub(
                    rf"(?<![^=/ ])(['\"]?){re.escape(value)}\1(?![\w./])", replacement, text
                )
            else:
                text = text.replace(f"'{value}'", f'"{replacement}"').replace(value, replacement)
        return text

    def redact_job(self, job: Job) -> Job:
        """Remove the values of the job's secrets, and list their names under `secrets`."""
        names: list[str] = []
        kept: Keys = {}
        for key, value in job.keys.items():
            if key[0] == "env" and isinstance(value, str) and self._is_secret(key[1], value):
                names.append(key[1])
            elif key == COMMAND and isinstance(value, list):
                kept[key] = self._command(value, names)
            elif isinstance(value, list):
                kept[key] = [self.redact(each) for each in value]
            else:
                is_secret_key = key[0] == "htcondor" and credentials.is_secret(
                    key[-1].lstrip("+"), value
                )
                kept[key] = reference(key[-1].lstrip("+")) if is_secret_key else self.redact(value)
        if names:
            kept[SECRETS] = list(dict.fromkeys(names))
        variables = {n: value for n, value in job.variables.items() if self.redact(value) == value}
        return replace(job, keys=kept, variables=variables)

    def _is_secret(self, name: str, value: str) -> bool:
        if credentials.is_secret(name, value):
            self._remember(name, value)
        return has_reference(self.redact(value)) or value in self._names

    def _command(self, words: list[str], names: list[str]) -> list[str]:
        if words[:2] == SHELL and len(words) == 3:
            script = _unquote_references(self.redact(words[2]), self._names.values())
        else:
            self.redact(shlex.join(words))
            hidden = [self.redact(word) for word in words]
            if hidden == words and not any(map(has_reference, words)):
                return words
            interpreter = ["python"] if words[0].endswith(".py") else []
            script = " ".join(map(_quoted, interpreter + hidden))
        known = self._names.values()
        names += [
            n
            for n in re.findall(r"\$\{?(\w+)", script)
            if n in known or credentials.is_secret_name(n)
        ]
        return [*SHELL, script]

    def _remember(self, name: str, value: str) -> None:
        name = re.sub(r"\W", "_", name).upper()
        while value not in self._names and name in self._names.values():
            name += "_"
        self._names.setdefault(value, name)


def _unquote_references(script: str, names: Collection[str]) -> str:
    """Move secret references out of single quotes, where a shell would not expand them."""

    def unquoted(found: re.Match[str]) -> str:
        return f"'\"{found[0]}\"'" if found[1] in names else found[0]

    def rewritten(piece: re.Match[str]) -> str:
        return _REFERENCE.sub(unquoted, piece[0]) if piece[0][0] == "'" else piece[0]

    return re.sub(r"""\\.|"(?:\\.|[^"\\])*"|'[^'\n]*'""", rewritten, script)


def _quoted(word: str) -> str:
    """Quote a word so that a shell expands its secret references and nothing else."""
    pieces = _REFERENCE.split(word)
    parts = (f'"{reference(p)}"' if n % 2 else shlex.quote(p) for n, p in enumerate(pieces) if p)
    return "".join(parts) or "''"

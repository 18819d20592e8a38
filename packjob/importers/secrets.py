"""Secrets that were copied into a job's file. Each gives way to a variable of the user's shell."""

import re
import shlex
from collections.abc import Collection
from dataclasses import replace

from packjob import credentials
from packjob.importers.job import COMMAND, SECRETS, Job, Keys
from packjob.spec.commands import SHELL

SHORTEST = 6  # a shorter value could stand anywhere by chance

_REFERENCE = re.compile(r"\$\{(\w+)\}")


def reference(name: str) -> str:
    return f"${{{name}}}"


def is_referred_to(text: str) -> bool:
    names = (name.rstrip("_") for name in _REFERENCE.findall(text))
    return any(
        credentials.is_secret_name(name)
        or name in credentials.TOKEN_PATTERNS
        or name.endswith("_KEY")
        for name in names
    )


class Vault:
    """Remembers each secret that it has met, so as to know it again in any other text."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by value

    def hidden(self, text: str) -> str:
        for name, value in credentials.find_all(text):
            self._keep(name, value)
        for value in sorted(self._names, key=len, reverse=True):
            own = reference(self._names[value])
            if len(value) < SHORTEST:
                text = re.sub(rf"(?<![^=/ ])(['\"]?){re.escape(value)}\1(?![\w./])", own, text)
            else:
                text = text.replace(f"'{value}'", f'"{own}"').replace(value, own)
        return text

    def cleared(self, job: Job) -> Job:
        """The job without its secrets' values, and with their names under `secrets`."""
        names: list[str] = []
        kept: Keys = {}
        for key, value in job.keys.items():
            if key[0] == "env" and isinstance(value, str) and self._is_secret(key[1], value):
                names.append(key[1])
            elif key == COMMAND and isinstance(value, list):
                kept[key] = self._command(value, names)
            elif isinstance(value, list):
                kept[key] = [self.hidden(each) for each in value]
            else:
                is_own = key[0] == "htcondor" and credentials.is_secret(key[-1].lstrip("+"), value)
                kept[key] = reference(key[-1].lstrip("+")) if is_own else self.hidden(value)
        if names:
            kept[SECRETS] = list(dict.fromkeys(names))
        variables = {n: value for n, value in job.variables.items() if self.hidden(value) == value}
        return replace(job, keys=kept, variables=variables)

    def _is_secret(self, name: str, value: str) -> bool:
        if credentials.is_secret(name, value):
            self._keep(name, value)
        return is_referred_to(self.hidden(value)) or value in self._names

    def _command(self, words: list[str], names: list[str]) -> list[str]:
        if words[:2] == SHELL and len(words) == 3:
            script = _live(self.hidden(words[2]), self._names.values())
        else:
            self.hidden(shlex.join(words))
            hidden = [self.hidden(word) for word in words]
            if hidden == words and not any(map(is_referred_to, words)):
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

    def _keep(self, name: str, value: str) -> None:
        name = re.sub(r"\W", "_", name).upper()
        while value not in self._names and name in self._names.values():
            name += "_"
        self._names.setdefault(value, name)


def _live(script: str, names: Collection[str]) -> str:
    """A shell fills in nothing within single quotes, so a secret's reference steps out of them."""

    def stepped_out(found: re.Match[str]) -> str:
        return f"'\"{found[0]}\"'" if found[1] in names else found[0]

    def mended(piece: re.Match[str]) -> str:
        return _REFERENCE.sub(stepped_out, piece[0]) if piece[0][0] == "'" else piece[0]

    return re.sub(r"""\\.|"(?:\\.|[^"\\])*"|'[^'\n]*'""", mended, script)


def _quoted(word: str) -> str:
    """For a shell, which is to fill in the references and nothing else."""
    pieces = _REFERENCE.split(word)
    parts = (f'"{reference(p)}"' if n % 2 else shlex.quote(p) for n, p in enumerate(pieces) if p)
    return "".join(parts) or "''"

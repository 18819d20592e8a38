"""Secrets that were copied into a job's file. Each gives way to a variable of the user's shell."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import replace

from packjob import tokens
from packjob.importers.job import COMMAND, SECRETS, Job, Keys
from packjob.spec.commands import SHELL

SHORTEST = 6  # a shorter value could stand anywhere by chance

_NAMED = re.compile(
    r"(?i)(?!(\w*_)?([be]os|pad|unk|sep|cls|mask|start|stop|end|special)_token)"  # a tokenizer's
    r"((\w*_)?(token|secret|credentials?|passphrase|webhook(_url)?)|\w*passw(or)?d"
    r"|\w+_(pass|auth|pat)|(\w*_)?(db|\w*sql)_pwd"
    r"|(\w*_)?(api|access|secret|private|license|account|app|auth|wandb|openai)_?key(_id)?)"
)
_HARMLESS = re.compile(r"(?i)|\d{1,5}|true|false|yes|no|none|[$<[].*|[~.]*/[\w./-]*", re.S)
_VALUE = re.compile(r"""(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"';]+))""")
_SETTING = re.compile(
    r"(?<![\w-])(?:(?:--)?([A-Za-z_][\w-]{,99})[ \t]*=[ \t]*|--([\w-]{1,99})[ \t]+(?!-))"
)
_SHAPES = {name: shape.in_command for name, shape in tokens.SHAPES.items() if shape.in_command}
_SHAPE = re.compile("|".join(f"(?P<{name}>{shape})" for name, shape in _SHAPES.items()))
# What stands before a secret, in the commands that take one under no telling name.
_WITHIN_COMMAND = r"\b(?:[^\n;|&]|\\\n){,300}?\s"
_LEADS = {
    "WANDB_API_KEY": r"wandb login(?: +--(?:relogin|cloud|verify|host[= ]\S+))* +(?=\S{20})",
    "CURL_PASSWORD": rf"curl{_WITHIN_COMMAND}(?:-u *|--user +)[^\s:]+:",
    "SSH_PASSWORD": r"sshpass +-p *",
    "MYSQL_PASSWORD": rf"(?:mysql|mysqldump|mariadb){_WITHIN_COMMAND}-p",
    "REGISTRY_PASSWORD": rf"(?:docker|podman|registry|remote) login{_WITHIN_COMMAND}-p +",
    "HEADER_TOKEN": r"(?i:authorization: *(?:token|basic) |(?:api-key|(?:private|auth)-token):) *+",
}
_LED = {name: re.compile(rf"\b{lead}{_VALUE.pattern}") for name, lead in _LEADS.items()}
_REFERENCE = re.compile(r"\$\{(\w+)\}")


def is_named_as_one(name: str) -> bool:
    return bool(_NAMED.fullmatch(name.replace("-", "_")))


def is_one(name: str, value: str) -> bool:
    is_named = is_named_as_one(name) or (name.endswith("_KEY") and len(value) >= 16)
    return bool((is_named and not _HARMLESS.fullmatch(value)) or _SHAPE.search(value))


def is_in(command: str) -> bool:
    return any(_within(command))


def reference(name: str) -> str:
    return f"${{{name}}}"


def is_referred_to(text: str) -> bool:
    names = (name.rstrip("_") for name in _REFERENCE.findall(text))
    return any(is_named_as_one(name) or name in _SHAPES or name.endswith("_KEY") for name in names)


class Vault:
    """Remembers each secret that it has met, so as to know it again in any other text."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by value

    def hidden(self, text: str) -> str:
        for name, value in _within(text):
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
                is_own = key[0] == "htcondor" and is_one(key[-1].lstrip("+"), value)
                kept[key] = reference(key[-1].lstrip("+")) if is_own else self.hidden(value)
        if names:
            kept[SECRETS] = list(dict.fromkeys(names))
        variables = {n: value for n, value in job.variables.items() if self.hidden(value) == value}
        return replace(job, keys=kept, variables=variables)

    def _is_secret(self, name: str, value: str) -> bool:
        if is_one(name, value):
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
        names += [n for n in re.findall(r"\$\{?(\w+)", script) if n in known or is_named_as_one(n)]
        return [*SHELL, script]

    def _keep(self, name: str, value: str) -> None:
        name = re.sub(r"\W", "_", name).upper()
        while value not in self._names and name in self._names.values():
            name += "_"
        self._names.setdefault(value, name)


def _within(text: str) -> Iterator[tuple[str, str]]:
    for setting in _SETTING.finditer(text):
        name = setting[1] or setting[2]
        if is_named_as_one(name) or name.isupper():
            given = _VALUE.match(text, setting.end())
            if given and is_one(name, value := "".join(given.groups(""))):
                yield name, value
    for name, pattern in _LED.items():
        values = (found[1] or found[2] or found[3] or "" for found in pattern.finditer(text))
        yield from ((name, value) for value in values if not _HARMLESS.fullmatch(value))
    for found in _SHAPE.finditer(text):
        yield found.lastgroup or "", found[0]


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

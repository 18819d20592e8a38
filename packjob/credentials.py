"""Detect secrets in variables and command lines, by their names and by their shapes."""

import re
from collections.abc import Iterator

from packjob import tokens

_SECRET_NAME = re.compile(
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
TOKEN_PATTERNS = {
    name: shape.in_command for name, shape in tokens.SHAPES.items() if shape.in_command
}
_TOKEN = re.compile("|".join(f"(?P<{name}>{shape})" for name, shape in TOKEN_PATTERNS.items()))
# The text before a secret, for commands whose flag does not show that it takes one.
_WITHIN_COMMAND = r"\b(?:[^\n;|&]|\\\n){,300}?\s"
_PREFIXES = {
    "WANDB_API_KEY": r"wandb login(?: +--(?:relogin|cloud|verify|host[= ]\S+))* +(?=\S{20})",
    "CURL_PASSWORD": rf"curl{_WITHIN_COMMAND}(?:-u *|--user +)[^\s:]+:",
    "SSH_PASSWORD": r"sshpass +-p *",
    "MYSQL_PASSWORD": rf"(?:mysql|mysqldump|mariadb){_WITHIN_COMMAND}-p",
    "REGISTRY_PASSWORD": rf"(?:docker|podman|registry|remote) login{_WITHIN_COMMAND}-p +",
    "HEADER_TOKEN": r"(?i:authorization: *(?:token|basic) |(?:api-key|(?:private|auth)-token):) *+",
}
_PREFIXED = {name: re.compile(rf"\b{prefix}{_VALUE.pattern}") for name, prefix in _PREFIXES.items()}


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name.replace("-", "_")))


def is_secret(name: str, value: str) -> bool:
    is_named = is_secret_name(name) or (name.endswith("_KEY") and len(value) >= 16)
    return bool((is_named and not _HARMLESS.fullmatch(value)) or _TOKEN.search(value))


def find_all(text: str) -> Iterator[tuple[str, str]]:
    """Yield a variable name and the value of each secret in a command or a script."""
    for setting in _SETTING.finditer(text):
        name = setting[1] or setting[2]
        if is_secret_name(name) or name.isupper():
            found = _VALUE.match(text, setting.end())
            if found and is_secret(name, value := "".join(found.groups(""))):
                yield name, value
    for name, pattern in _PREFIXED.items():
        values = (found[1] or found[2] or found[3] or "" for found in pattern.finditer(text))
        yield from ((name, value) for value in values if not _HARMLESS.fullmatch(value))
    for found in _TOKEN.finditer(text):
        yield found.lastgroup or "", found[0]

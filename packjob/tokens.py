"""Recognize well-known kinds of access token."""

import functools
import re
from dataclasses import dataclass

from packjob import text


@dataclass(frozen=True)
class Shape:
    """Holds the patterns for one kind of token.

    The pattern for commands may be loose. A match in a file keeps the file out of the job, so that
    pattern is exact. It starts with a literal where it can, which makes the search fast.
    """

    in_command: str | None
    in_file: str | None


_WEBHOOK = r"https://(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/[\w/-]"
_IS = r"""["']?\]?\s*[=:,]\s*["']?"""

SHAPES = {
    "HF_TOKEN": Shape(r"\bhf_[A-Za-z0-9]{20,}", r"hf_[A-Za-z0-9]{30,}\b"),
    "GITHUB_TOKEN": Shape(
        r"\b(?:gh[pousr]_|github_pat_)\w{20,}", r"g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{50,})"
    ),
    "GITLAB_TOKEN": Shape(r"\bglpat-[\w-]{20,}", r"glpat-[\w-]{20,}"),
    "API_KEY": Shape(
        r"\bsk-[\w-]{20,}", r"sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{32,}|[A-Za-z0-9]{32,})"
    ),
    # Require a digit, which protein sequences lack, and skip the public key ids in signed URLs.
    "AWS_ACCESS_KEY_ID": Shape(
        r"\bA[KS]IA[A-Z0-9]{16}\b",
        r"A[KS]IA(?<!Credential=....)(?<!AWSAccessKeyId=....)(?=[A-Z]*\d)[A-Z0-9]{16}\b",
    ),
    "BEARER_TOKEN": Shape(r"(?<=Bearer )[\w.~+/=-]{8,}|\beyJ[\w-]+\.[\w-]+\.[\w-]+", None),
    "URL_LOGIN": Shape(r"(?<=://)[^\s/@:$]+:[^\s/@$]+(?=@)", None),
    "WEBHOOK_URL": Shape(_WEBHOOK + "{20,}", _WEBHOOK + "{40,}"),
    "SLACK_TOKEN": Shape(r"\bxox[abp]-[\w-]{20,}", r"xox[abp]-\d[\w-]{20,}"),
    "TELEGRAM_TOKEN": Shape(r"(?<=/bot)\d{6,}:[\w-]{30,}", r"bot\d{6,}:[\w-]{30,}"),
    "PRIVATE_KEY": Shape(
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*",
        r"""-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\[nr]|[\s"',])+[A-Za-z0-9+/]{40}""",
    ),
    "AWS_SECRET_ACCESS_KEY": Shape(
        None, rf"(?:aws_secret_access_key|AWS_SECRET_ACCESS_KEY){_IS}[A-Za-z0-9+/]{{40}}(?![\w+/])"
    ),
    "AZURE_STORAGE_KEY": Shape(None, r"AccountKey=[A-Za-z0-9+/]{86}=="),
    "GOOGLE_TOKEN": Shape(None, r"AIza[\w-]{35}(?![\w-])"),
    "GOOGLE_CLIENT_SECRET": Shape(None, r"GOCSPX-[\w-]{28}"),
    "KAGGLE_KEY": Shape(None, r'username":\s*"[^"\n]*",\s*"key":\s*"[0-9a-f]{32}"'),
    "DOCKER_AUTH": Shape(None, r'auths":\s*\{\s*"[^"\n]*":\s*\{\s*"auth":\s*"[\w+/=]{16,}"'),
    "NPM_TOKEN": Shape(None, r"npm_[A-Za-z0-9]{36}\b"),
    "PYPI_TOKEN": Shape(None, r"pypi-AgE[\w-]{50,}"),
    "WANDB_API_KEY": Shape(
        None,
        rf"(?:WANDB_(?:API_)?KEY{_IS}|wandb(?:_(?:api_)?key{_IS}| login +|\.login\(\s*key{_IS}))"
        r"[0-9a-f]{40}\b|wandb_v1_\w{40,}",
    ),
}

_PLACEHOLDER = re.compile(r"(?i)x{6}|0{8}|example|your[_-]|placeholder|change[_-]?me")


def is_in(content: bytes) -> bool:
    """Return whether a file's content contains what looks like a real token."""
    source = as_text(content)
    return any(
        _starts_a_word(source, found.start()) and not is_placeholder(found[0])
        for pattern in _for_files()
        for found in pattern.finditer(source)
    )


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value))


def as_text(content: bytes) -> str:
    """Decode a text file. Return "" for a binary file."""
    source = text.decode(content)
    return "" if "\0" in source[:8000] else source


def _starts_a_word(source: str, at: int) -> bool:
    before = source[max(at - 2, 0) : at]
    return not before[-1:].isalnum() or before == r"\n"  # as a notebook ends a line


@functools.cache
def _for_files() -> list[re.Pattern[str]]:
    return [re.compile(shape.in_file) for shape in SHAPES.values() if shape.in_file]

"""Recognise the files that exist to hold a secret, by their names and by their content."""

import re
from pathlib import PurePath

from packjob import tokens

MAX_BYTES = 64 << 10  # a larger file is data, whatever is in it

_FOLDER = re.compile(r"\.(ssh|aws|gnupg|kaggle|secrets)|\.env(\..*)?")
_KEY_STORES = {".p12", ".pfx", ".ppk", ".keytab"}
_CONFIG = r"\.(json|ya?ml|toml|ini|cfg|conf|txt|csv)"
_SERVICE = "hf|hugging_?face|wandb|comet|neptune|kaggle|openai|anthropic|github|gitlab|gh|slack"
_NAMES = (
    r".*\.(env|kubeconfig)|\.env\..*|\.envrc|\.flaskenv",
    r"[._]netrc|\.(git-credentials|pypirc|npmrc|dockercfg|s3cfg|boto|pgpass|databrickscfg)",
    r"\.my(login)?\.cnf|\.passwd-s3fs|\.vault-token|\.comet\.config|\.modal\.toml|\.?rclone\.conf",
    r"kaggle\.json|kubeconfig|id_(rsa|dsa|ecdsa|ed25519)|x509up_u\d+|\.tokens?|\.secrets?",
    rf"\.?(({_SERVICE})[._-](api[._-]?|access[._-])?(token|key)|api[_-]?(token|keys?))({_CONFIG})?",
    rf"\.?(access|auth)[_-]token({_CONFIG})?|\.?secrets\.(json|ya?ml|toml|ini)",
    rf"\.?((aws|gcp|gcs|google|azure|application_default)[._-])?credentials({_CONFIG})?",
    r"client_secrets?(_.*)?\.json|.*_accesskeys\.csv|accesstokens\.json|msal_token_cache\.\w+",
)
_NAME = re.compile("|".join(_NAMES), re.I)
_NAME_IN_FOLDER = re.compile(
    r"\.docker/config\.json|\.kube/config|\.?huggingface/(token|stored_tokens)|gh/hosts\.yml"
    r"|containers/auth\.json|pypoetry/auth\.toml|gcloud/\w+\.db|\.azure/\w+\.(json|bin)"
    r"|\.(apptainer|singularity)/(docker-config\.json|remote\.yaml)|tokens\.d/.*"
)
_TEMPLATE = re.compile(r"(?i)(^|[._-])(example|sample|template|tmpl|dist)($|\.)")
# A tokenizer's vocabulary often has such a name too, so the content decides.
_SUSPECT_NAME = re.compile(
    r"(?i)(^|[._-])(token|key|secret|password|cred(ential)?|auth|env)s?($|[._-])"
)
_OPAQUE = r"(?=[\w.+/=-]*\d)(?=[\w.+/=-]*[A-Za-z])[A-Za-z0-9][\w.+/=-]{19,}"
_SETTING = re.compile(
    rf"""(?i)(?:token|(?:api|access|secret)[_-]?key|secret|password)["']?[ \t]*[=:][ \t]*"""
    rf"""["']?({_OPAQUE})"""
)
# A key's header where a key file has it: at the start of a line or of a JSON value.
_PRIVATE_KEY = re.compile(rb'(?:^\W{0,3}|"private_key"\s*:\s*")-----BEGIN [A-Z ]*PRIVATE KEY', re.M)
# A job or a rebuild breaks without these, so they are never left out.
_SOURCE = re.compile(
    r"(?i).*\.(py[iwx]?|ipynb|(ba|z|c)?sh|sbatch|slurm|bsub|sub|r|rmd|jl|m|lua|pl|rb|php|[cm]?js"
    r"|[jt]sx?|go|rs|java|scala|kt|c|cc|cpp|cuh?|h|hpp|f|f90|nix|smk|nf|sql|mk|cmake|lock)"
    r"|(make|docker|container|snake|just)file.*|packjob\.yaml|pyproject\.toml|setup\.cfg"
    r"|pylock.*\.toml|.*(requirements|constraints).*\.(txt|in)|environment.*\.ya?ml"
)


def is_secret_folder(path: PurePath) -> bool:
    return bool(_FOLDER.fullmatch(path.name))


def has_token_name(path: PurePath) -> bool:
    if path.suffix in _KEY_STORES or is_secret_folder(path.parent):
        return True
    if _NAME_IN_FOLDER.fullmatch(f"{path.parent.name}/{path.name}"):
        return True
    is_named = is_secret_folder(path) or _NAME.fullmatch(path.name)
    return bool(is_named) and not _TEMPLATE.search(path.name)


def is_token_file(path: PurePath, head: bytes) -> bool:
    """Decide by the name and by `head`, which is the file's first MAX_BYTES + 1 bytes."""
    if has_token_name(path):
        return True
    if _SOURCE.fullmatch(path.name) or head.startswith(b"#!"):
        return False
    if has_private_key(head):
        return True
    return len(head) <= MAX_BYTES and (
        tokens.is_in(head) or _has_suspect_name_and_value(path, head)
    )


def has_private_key(head: bytes) -> bool:
    return b"PRIVATE KEY" in head and bool(_PRIVATE_KEY.search(head))


def _has_suspect_name_and_value(path: PurePath, content: bytes) -> bool:
    if not (_SUSPECT_NAME.search(path.name) or _NAME.fullmatch(path.name)):
        return False
    source = tokens.as_text(content).strip()
    values = [source] if re.fullmatch(_OPAQUE, source) else _SETTING.findall(source)
    return not all(map(tokens.is_placeholder, values))

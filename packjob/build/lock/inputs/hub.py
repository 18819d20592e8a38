"""List a repository of the Hugging Face Hub, with the user's own endpoint and token."""

import re
from dataclasses import dataclass

from huggingface_hub import HfApi, errors, hf_hub_url
from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from packjob import progress
from packjob.build.lock.inputs import weights
from packjob.errors import InputError, PackjobError, redacted
from packjob.spec.hub_paths import DEFAULT_REVISION, HubPath

LIST_TIMEOUT_S = 60
MAX_LISTED = 30

_LOG_IN = "run `hf auth login` or set HF_TOKEN on this machine"
_SHARD = re.compile(r"-\d+-of-\d+")


@dataclass(frozen=True)
class Listing:
    commit: str
    files: dict[str, str | None]  # the Hub knows the SHA-256 only of large files


def listing(source: HubPath) -> Listing:
    """Return the revision's commit, and the files that a job needs."""
    whole = _whole(source)
    if source.path in whole.files:
        return Listing(whole.commit, {source.path: whole.files[source.path]})
    top = source.path and f"{source.path}/"
    inner = [name.removeprefix(top) for name in whole.files if name.startswith(top)]
    if not inner:
        tops = sorted({name.partition("/")[0] for name in whole.files})[:MAX_LISTED]
        raise InputError(f"inputs: {source} does not exist. The repository has: {', '.join(tops)}")
    wanted = weights.wanted(inner) if source.kind == "model" else inner
    _refuse_alternatives(source, wanted)
    if left_out := sorted({*inner} - {*wanted}):
        progress.say(
            f"  left out {progress.counted(len(left_out), 'file')} with the weights in other "
            f"forms. To get one, add an input such as {source}/{left_out[-1]}"
        )
    return Listing(whole.commit, {top + name: whole.files[top + name] for name in wanted})


def url(source: HubPath, commit: str, name: str) -> str:
    return hf_hub_url(source.repository, name, repo_type=source.kind, revision=commit)


def headers() -> dict[str, str]:
    """Return the user's token, if any. httpx drops it when the Hub redirects to another host."""
    return build_hf_headers(library_name="packjob")


def _whole(source: HubPath) -> Listing:
    ask = HfApi().dataset_info if source.kind == "dataset" else HfApi().model_info
    try:
        info = ask(
            source.repository, revision=source.revision, files_metadata=True, timeout=LIST_TIMEOUT_S
        )
    except errors.GatedRepoError:
        raise InputError(
            f"inputs: {source} is gated. Accept its terms on its page, and {_LOG_IN}."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(
            f"inputs: {source.repository} has no revision {source.revision}. "
            "Name one of its branches, tags or commits."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise _not_found(source) from None
    except (HTTPError, OSError, ValueError) as error:
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (403, 404):
            raise _not_found(source) from None
        cause = redacted(str(error).strip().partition("\n")[0])
        raise PackjobError(
            f"inputs: the Hub could not be asked about {source}: {cause}. "
            "Check the network, HF_ENDPOINT and HF_HUB_OFFLINE."
        ) from None
    files = {it.rfilename: it.lfs.sha256 if it.lfs else None for it in info.siblings or ()}
    return Listing(info.sha or "", files)


def _not_found(source: HubPath) -> InputError:
    other = "a dataset is hf://datasets/ORG/NAME" if source.kind == "model" else "it is a dataset"
    at = "" if source.revision == DEFAULT_REVISION else f" at the revision {source.revision}"
    return InputError(
        f"inputs: the Hub shows you no {source.kind} {source.repository}{at}. Check the spelling, "
        f"and that {other}. If it is private, {_LOG_IN}."
    )


def _refuse_alternatives(source: HubPath, names: list[str]) -> None:
    """A repository of GGUF files has the same model in many sizes, and a job needs one."""
    models = sorted(name for name in names if name.endswith(".gguf") and "mmproj" not in name)
    if source.kind == "model" and len({_SHARD.sub("", name) for name in models}) > 1:
        raise InputError(
            f"inputs: {source} has {len(models)} GGUF files. Name the one that the job loads, "
            f"as in {source}/{models[0]}"
        )

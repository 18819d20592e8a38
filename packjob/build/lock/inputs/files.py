"""Download the files of an input, to pin them or to pack them for a job."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from packjob import progress, records
from packjob.errors import InputError, PackjobError
from packjob.pins import PinnedInput
from packjob.spec import hub_paths, paths
from packjob.store import downloads
from packjob.store.cache import Blob, Cache
from packjob.store.tars import Member, tar


def pin(source: str, cache: Cache, commit: str | None = None) -> PinnedInput:
    """Pin an input as it is now, or as it is at a commit."""
    files: Mapping[str, str | None] = {paths.place(source): None}
    if on_hub := hub_paths.of(source):
        from packjob.build.lock.inputs import hub

        listing = hub.listing(replace(on_hub, revision=commit) if commit else on_hub)
        commit, files = listing.commit, listing.files
    unknown = {name: sha256 for name, sha256 in files.items() if not sha256}
    found = _download(source, commit, unknown, cache)
    return PinnedInput(source, commit, {name: files[name] or found[name] for name in sorted(files)})


def archive(pinned: PinnedInput, cache: Cache) -> Blob:
    """Return the input as a tar file. Only the first call needs the network."""
    on_hub = hub_paths.of(pinned.source)
    top = f"{on_hub.repository}/" if on_hub else ""

    def pack() -> Blob:
        missing = {name: it for name, it in pinned.files.items() if not cache.is_intact(it)}
        _download(pinned.source, pinned.commit, missing, cache)
        members = [Member(top + name, cache.path(it)) for name, it in sorted(pinned.files.items())]
        with progress.step(f"Packing the input {pinned.source}") as meter:
            return cache.add(meter.watch(pinned.source, tar(members), None))

    return cache.derived("inputs", records.fingerprint([top, pinned.files]), pack)


def exact_name(pinned: PinnedInput) -> str:
    """Return the name under which a run records the input. On the Hub it has the commit."""
    if (on_hub := hub_paths.of(pinned.source)) and pinned.commit:
        return str(replace(on_hub, revision=pinned.commit))
    return pinned.source


def restore(name: str, recorded: Blob, cache: Cache) -> bool:
    """Download a run's input again, and return whether it is the same."""
    with suppress(PackjobError):
        return archive(pin(name, cache), cache) == recorded
    return False


def _download(
    source: str, commit: str | None, files: Mapping[str, str | None], cache: Cache
) -> dict[str, str]:
    """Return the files' hashes. One that is given has to match."""
    if not files:
        return {}
    urls, headers = dict.fromkeys(files, source), None
    if (on_hub := hub_paths.of(source)) and commit:
        from packjob.build.lock.inputs import hub

        urls, headers = {name: hub.url(on_hub, commit, name) for name in files}, hub.headers()
    with progress.step(f"Fetching the input {source}") as meter:
        try:
            return {
                name: downloads.download(cache, name, [urls[name]], sha256, meter, headers).sha256
                for name, sha256 in files.items()
            }
        except downloads.UnavailableError as error:
            raise _explained(source, error) from None


def _explained(source: str, error: downloads.UnavailableError) -> PackjobError:
    if error.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        return error
    status = f"{error.status} {HTTPStatus(error.status).phrase}"
    if error.status != HTTPStatus.NOT_FOUND:
        remedy = "Put its login in ~/.netrc."
        if hub_paths.of(source):
            remedy = "Accept its terms on its page, and run `hf auth login` or set HF_TOKEN."
        return InputError(f"inputs: {source} is not open to you ({status}). {remedy}")
    return InputError(f"inputs: {source} was not found ({status}). Correct the address.")

"""Download files into the cache, and verify their hashes."""

import netrc
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx

from packjob.errors import PackjobError, redacted
from packjob.progress import Meter
from packjob.store import web
from packjob.store.cache import Blob, Cache, MismatchError, chunks

_ALREADY_COMPLETE = httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE


class UnavailableError(PackjobError):
    """Reports that none of a file's URLs worked."""

    def __init__(self, name: str, causes: Sequence[str], status: int | None = None) -> None:
        """`status` is the HTTP status of the last refusal."""
        self.causes, self.status = list(causes), status
        tried = "".join(f"\n  {cause}" for cause in causes)
        super().__init__(
            f"{name} could not be fetched:{tried}\nCheck the network and your mirror settings, "
            "and run the command again: the download resumes where it stopped."
        )


def download(
    cache: Cache,
    name: str,
    urls: Sequence[str],
    sha256: str | None,
    meter: Meter,
    headers: dict[str, str] | None = None,
) -> Blob:
    """Fetch from the first address that has the file. `sha256` is None only while pinning it."""
    causes, status = [], None
    for url in urls:
        try:
            if url.startswith("file:"):
                return _copy(cache, name, url, sha256, meter)
            return web.with_retries(
                partial(_attempt, cache, name, url, sha256, meter, headers or {})
            )
        except MismatchError as error:
            raise PackjobError(
                f"{name}: hash mismatch. It is pinned to sha256 {sha256}, but as {redacted(url)} "
                f"serves it {error}. Try another mirror; if you trust the new file, "
                "run `packjob lock --upgrade`."
            ) from None
        except httpx.HTTPError as error:
            causes.append(f"{redacted(url)}: {web.cause(error)}")
            if isinstance(error, httpx.HTTPStatusError):
                status = error.response.status_code
        except (httpx.InvalidURL, FileNotFoundError) as error:
            causes.append(f"{redacted(url)}: {error}")
    raise UnavailableError(name, causes, status)


def _copy(cache: Cache, name: str, url: str, sha256: str | None, meter: Meter) -> Blob:
    path = Path(url2pathname(urlsplit(url).path))
    with path.open("rb") as file:
        return cache.add(meter.watch(name, chunks(file), path.stat().st_size), sha256)


def _attempt(
    cache: Cache, name: str, url: str, sha256: str | None, meter: Meter, headers: dict[str, str]
) -> Blob:
    """Resume an earlier partial download, and start over if the result has the wrong hash."""
    with cache.unfinished(sha256) as path:
        while True:
            with path.open("ab") as file:
                start = file.tell()
                request_headers = headers | ({"Range": f"bytes={start}-"} if start else {})
                login = None if headers else _saved_login(url)
                with web.client().stream(
                    "GET", url, headers=request_headers, auth=login
                ) as response:
                    if not start or response.status_code != _ALREADY_COMPLETE:
                        response.raise_for_status()
                        if response.status_code != httpx.codes.PARTIAL_CONTENT:
                            file.truncate(start := 0)
                        total = int(response.headers.get("Content-Length", 0)) or None
                        file.writelines(meter.watch(name, response.iter_bytes(), total))
            try:
                return cache.adopt(path, sha256)
            except MismatchError:
                if not start:
                    raise


def _saved_login(url: str) -> httpx.Auth | None:
    if not httpx.URL(url).userinfo:
        with suppress(OSError, netrc.NetrcParseError):
            return httpx.NetRCAuth(os.environ.get("NETRC"))
    return None

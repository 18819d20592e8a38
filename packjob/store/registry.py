"""The push side of the OCI distribution protocol."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import httpx

from packjob import parallel, progress
from packjob.errors import PackjobError
from packjob.store import web
from packjob.store.cache import Blob, Cache
from packjob.store.reference import HUB, Reference
from packjob.store.registry_auth import Authorizer

CONNECTIONS = 4


class Repository:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._authorizer = Authorizer(reference)

    def push(self, cache: Cache, blobs: Sequence[Blob], manifest: Blob, kind: str) -> None:
        """Send the blobs that the repository lacks, and then the manifest that names them."""
        with self._explained():
            self._has(manifest)  # logs in once, before the threads would each do so
            present = parallel.each(self._has, blobs, CONNECTIONS)
            missing = [blob for blob, there in zip(blobs, present, strict=True) if not there]
            if missing:
                count = progress.counted(len(missing), "blob")
                with progress.step(f"Pushing {count} to {self._reference.name}") as meter:
                    parallel.each(lambda b: self._upload(cache, b, meter), missing, CONNECTIONS)
            url = f"{self._base}/manifests/{self._reference.tag or manifest.digest}"
            headers = {"Content-Type": kind, "Content-Length": str(manifest.size)}
            web.patiently(lambda: self._send("PUT", url, headers, lambda: cache.read(manifest)))

    def _has(self, blob: Blob) -> bool:
        try:
            web.patiently(lambda: self._send("HEAD", f"{self._base}/blobs/{blob.digest}"))
        except httpx.HTTPStatusError as error:
            if error.response.status_code == httpx.codes.NOT_FOUND:
                return False
            raise
        return True

    def _upload(self, cache: Cache, blob: Blob, meter: progress.Meter) -> None:
        def attempt() -> None:
            opened = self._send("POST", f"{self._base}/blobs/uploads/")
            session = opened.url.join(opened.headers.get("Location", ""))
            self._send(
                "PUT",
                str(session.copy_merge_params({"digest": blob.digest})),
                {"Content-Type": "application/octet-stream", "Content-Length": str(blob.size)},
                lambda: meter.watch(blob.sha256[:12], cache.read(blob), blob.size),
            )

        web.patiently(attempt)

    def _send(
        self,
        method: str,
        url: str,
        headers: dict[str, str] | None = None,
        content: Callable[[], Iterable[bytes]] | None = None,
    ) -> httpx.Response:
        def once() -> httpx.Response:
            # An upload may be handed to a storage host, which must not see the login.
            own = httpx.URL(url).netloc == httpx.URL(self._base).netloc
            sent = (self._authorizer.headers if own else {}) | (headers or {})
            return web.client().request(method, url, headers=sent, content=content and content())

        response = once()
        if response.status_code == httpx.codes.UNAUTHORIZED:
            self._authorizer.answer(response.headers.get("WWW-Authenticate", ""))
            response = once()
        return response.raise_for_status()

    @functools.cached_property
    def _base(self) -> str:
        """Like Docker, speaks plain HTTP only to a registry on this machine that has no TLS."""
        registry = self._reference.registry
        host = "registry-1.docker.io" if registry == HUB else registry
        scheme = "https"
        if self._reference.is_loopback:
            try:
                web.client().get(f"https://{host}/v2/", timeout=5)
            except httpx.TransportError:
                scheme = "http"
        return f"{scheme}://{host}/v2/{self._reference.repository}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        registry, name = self._reference.registry, self._reference.name
        try:
            yield
        except httpx.HTTPStatusError as error:
            cause = web.cause(error)
            with suppress(ValueError, LookupError, TypeError):
                cause += f" ({error.response.json()['errors'][0]['message']})"
            if error.response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                remedy = f"Run `docker login {registry}`, and check that you may write there."
            else:
                remedy = "Check the name, or try again later; what was sent is kept."
            raise PackjobError(
                f"{name}: the registry refused the push: {cause}. {remedy}"
            ) from None
        except httpx.HTTPError as error:
            raise PackjobError(
                f"the registry {registry} cannot be reached: {web.cause(error)}. "
                "Check its name and the network."
            ) from None

"""Send requests to one repository, in the OCI distribution protocol."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import httpx

from packjob.errors import PackjobError
from packjob.store import web
from packjob.store.cache import Blob
from packjob.store.registry import logins
from packjob.store.registry.auth import Authorizer
from packjob.store.registry.reference import HUB, Reference

CONNECTIONS = 4

_DENIED = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)


class Session:
    def __init__(self, reference: Reference, purpose: Literal["pull", "push"]) -> None:
        self._reference = reference
        self._purpose = purpose
        self._authorizer = Authorizer(reference, "pull,push" if purpose == "push" else "pull")

    @property
    def login(self) -> dict[str, str]:
        """Return the authorization headers of the last successful request."""
        return self._authorizer.headers

    def has(self, blob: Blob) -> bool:
        try:
            web.with_retries(lambda: self._look_up(f"{self.base}/blobs/{blob.digest}"))
        except httpx.HTTPStatusError as error:
            if error.response.status_code == httpx.codes.NOT_FOUND:
                return False
            raise
        return True

    def _look_up(self, url: str) -> None:
        """Some registries, such as ECR Public, refuse HEAD for a blob although GET works."""
        try:
            self.send("HEAD", url)
        except httpx.HTTPStatusError as error:
            if error.response.status_code not in (*_DENIED, httpx.codes.METHOD_NOT_ALLOWED):
                raise
            # The body is not read, since a server may ignore the range.
            headers = self.login | {"Range": "bytes=0-0"}
            with web.client().stream("GET", url, headers=headers) as response:
                response.raise_for_status()

    def send(
        self,
        method: str,
        url: str,
        headers: dict[str, str] | None = None,
        content: Callable[[], Iterable[bytes]] | None = None,
    ) -> httpx.Response:
        def once() -> httpx.Response:
            # An upload may be handed to a storage host, which must not see the login.
            is_registry = httpx.URL(url).netloc == httpx.URL(self.base).netloc
            sent = (self._authorizer.headers if is_registry else {}) | (headers or {})
            return web.client().request(method, url, headers=sent, content=content and content())

        response = once()
        if response.status_code == httpx.codes.UNAUTHORIZED:
            self._authorizer.answer(response.headers.get("WWW-Authenticate", ""))
            response = once()
        return response.raise_for_status()

    @functools.cached_property
    def base(self) -> str:
        """Return the repository's URL.

        As in Docker, only a local registry without TLS uses HTTP.
        """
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
    def explained(self) -> Iterator[None]:
        registry, name = self._reference.registry, self._reference.name
        try:
            yield
        except httpx.HTTPStatusError as error:
            cause = web.cause(error)
            with suppress(ValueError, LookupError, TypeError, httpx.ResponseNotRead):
                cause += f" ({error.response.json()['errors'][0]['message']})"
            if error.response.status_code in _DENIED:
                remedy = f"Check that you may {self._purpose}, and {logins.advice(registry)}."
            else:
                remedy = "Check the name, or try again later; finished transfers are kept."
            raise PackjobError(
                f"{name}: the registry refused the {self._purpose}: {cause}. {remedy}"
            ) from None
        except httpx.HTTPError as error:
            raise PackjobError(
                f"the registry {registry} cannot be reached: {web.cause(error)}. "
                "Check its name and the network."
            ) from None
